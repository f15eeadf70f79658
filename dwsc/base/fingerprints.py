"""Digests that are the same in every process, for recognising inputs, outputs and tasks."""

import dataclasses
import hashlib
import json
import zlib
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np

from dwsc.base.locations import is_location, is_remote, list_files

_TASTE_BYTES = 2**15


def fingerprint(*parts: Any) -> str:
    """A digest of plain data, arrays, dataclasses and functions. An object's `identity` stands for it."""
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if hasattr(value, "identity"):
        return value.identity
    if isinstance(value, np.ndarray | np.generic):
        return (
            str(value.dtype),
            value.shape,
            hashlib.sha256(np.ascontiguousarray(value).data).hexdigest(),
        )
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if is_location(value) or isinstance(value, np.dtype):
        return str(value)
    return value.__module__, value.__qualname__


def fingerprint_files(*paths: Path) -> str:
    """A digest of the names, sizes and modification times or ETags of files, and of all files below folders.

    Two scans unpacked from archives can agree in all of these, so a little of their content counts too.
    """
    listings = list(map(list_files, paths))
    files = [
        (path, name) for path, listing in zip(paths, listings, strict=True) for name in listing
    ]
    some = [(path, name) for path, name in files[:: len(files) // 4 + 1] if not is_remote(path)]
    return fingerprint(
        listings, [_taste(Path(f"{path}{name.removeprefix(path.name)}")) for path, name in some]
    )


def _taste(path: Path) -> int:
    with path.open("rb") as file:
        start = file.read(_TASTE_BYTES)
        file.seek(path.stat().st_size // 2)
        return zlib.crc32(start + file.read(_TASTE_BYTES))
