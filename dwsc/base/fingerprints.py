"""Digests that are the same in every process, for recognising inputs, outputs and tasks."""

import dataclasses
import hashlib
import json
import os
import sys
import zlib
from collections.abc import Iterable
from functools import partial, reduce
from pathlib import Path
from types import MappingProxyType, MethodType
from typing import Any, Self

import numpy as np

from dwsc.base.locations import is_location, is_remote, list_files, local_files

#: The `metadata` of a dataclass field that a release has added. The field counts only when it
#: differs from its default, so what earlier releases wrote is still recognised.
ADDED = MappingProxyType({"added": True})

_SAMPLE_BYTES = 2**15
_SAMPLED_FILES = 4
_JSON_SCALARS = frozenset({str, int, float, bool, type(None)})


class Fingerprint(str):
    """A digest, together with the inputs that it knows only from the outside.

    Files are known by name, size and time, and a Dask array by its name, because that is quick.
    Their contents can change while those stay, so `sources` lists them for `engine.evidence` to
    check before a result is reused. A source is a tuple of paths, or a Dask array. A fingerprint
    that is made from others has all their sources.
    """

    sources: tuple[Any, ...]

    def __new__(cls, digest: str, sources: Iterable[Any] = ()) -> Self:
        self = super().__new__(cls, digest)
        self.sources = tuple(sources)
        return self


def fingerprint(*parts: Any) -> Fingerprint:
    """A digest of plain data, arrays, dataclasses and functions.

    An object that has an `identity` counts as that, and a dataclass as its fields in order. The
    names of classes do not count, so they can change from one release to the next.

    >>> fingerprint(lambda x: x + 1) == fingerprint(lambda x: x + 2)
    False
    """
    flattener = _Flattener(with_classes=False)
    digest = _digest(flattener.flatten(parts))
    return Fingerprint(digest, flattener.sources.values())


def task_fingerprint(*parts: Any) -> str:
    """As `fingerprint`, but objects of different classes differ, since they do different things."""
    return _digest(_Flattener(with_classes=True).flatten(parts))


def _digest(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()[:32]


class _Flattener:
    """Turns values into what JSON can hold, and gathers the sources of fingerprints among them."""

    def __init__(self, with_classes: bool) -> None:
        self.with_classes = with_classes
        self.sources: dict[int, Any] = {}

    def flatten(self, value: Any) -> Any:
        if type(value) in _JSON_SCALARS:
            return value
        if isinstance(value, Fingerprint):
            self.sources.update((id(source), source) for source in value.sources)
        if isinstance(value, str | int | float):
            return value
        flat: Any
        if isinstance(value, list | tuple):
            flat = [self.flatten(item) for item in value]
        elif isinstance(value, dict):
            flat = {key: self.flatten(item) for key, item in value.items()}
        else:
            flat = self.flatten(_stand_in(value))
        return [type(value).__qualname__, flat] if self.with_classes else flat


def _stand_in(value: Any) -> Any:
    """Something simpler that differs whenever `value` does."""
    if isinstance(value, type | np.ufunc):  # their `identity` means something else
        return _name_or_pickle(value)
    if hasattr(value, "identity"):
        return value.identity
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject:  # its bytes are addresses
            return value.tolist()
        content = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return str(value.dtype), value.shape, content
    if dataclasses.is_dataclass(value):
        return _field_values(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if is_location(value) or isinstance(value, np.dtype):
        return str(value)
    return _name_or_pickle(value)


def _field_values(record: Any) -> list[Any]:
    values = []
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if not field.metadata.get("added"):
            values.append(value)
        elif fingerprint(value) != fingerprint(_default_of(field)):
            values.append({field.name: value})
    return values


def _default_of(field: dataclasses.Field) -> Any:
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()


def _name_or_pickle(value: Any) -> Any:
    """The name of an importable class or function, or else all its code and state.

    Closures, lambdas and callable objects share their names with others that do something else.
    """
    module = getattr(value, "__module__", None) or ""
    name = getattr(value, "__qualname__", "")
    named = reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)
    )
    if named is value and module != "__main__":
        return module, name
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except Exception:  # an object's own pickling may raise anything
        return os.urandom(16)  # nothing can be shown to equal it


def fingerprint_files(*paths: Path) -> Fingerprint:
    """A digest of the names, sizes and times or ETags of files, and of all files below folders.

    Two scans that were unpacked from archives can agree in all of these, so a little of their
    content counts too.
    """
    listings = [list_files(path) for path in paths]
    files = [file for path in paths if not is_remote(path) for file in local_files(path)]
    sampled = files[:: len(files) // _SAMPLED_FILES + 1]
    digest = _digest([listings, [_sample_checksum(Path(file)) for file in sampled]])
    return Fingerprint(digest, [tuple(path.absolute() for path in paths)])


def change_times(identity: str) -> list[int]:
    """When each local file that a fingerprint stands for last changed, by the system's own record.

    No program can set these times back. On Windows they only say when a file was created.
    """
    sources = [source for source in getattr(identity, "sources", ()) if isinstance(source, tuple)]
    paths = {path for source in sources for path in source if not is_remote(path)}
    files = [file for path in paths for file in local_files(path)]
    return sorted(os.stat(file).st_ctime_ns for file in files)  # noqa: PTH116


def _sample_checksum(path: Path) -> int:
    """A checksum of the start and the middle of a file."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
        file.seek(path.stat().st_size // 2)
        return zlib.crc32(start + file.read(_SAMPLE_BYTES))
