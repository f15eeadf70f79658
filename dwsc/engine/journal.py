"""The results of finished tasks, kept on disk by key, so that an interrupted run does only what is missing."""

import dataclasses
import io
import pickle
import zlib
from pathlib import Path
from typing import Any

from dask.sizeof import sizeof

from dwsc import __version__

_LARGEST_RESULT = 2**24
_PLAIN = {
    "builtins": {"set", "frozenset", "complex", "slice", "range"},
    "collections": {"Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}


class _DataOnly(pickle.Unpickler):
    """Builds arrays, containers and dwsc's records, and calls nothing else: others may write to an output folder."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if (
            module.startswith("dwsc.")
            and name[-1] != "_"
            and "." not in name
            and "__" not in module
        ):
            found = super().find_class(module, name)
            is_record = isinstance(found, type) and (
                dataclasses.is_dataclass(found) or issubclass(found, tuple)
            )
            if is_record and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


class Journal:
    """A result that is too large, damaged or not plain data is simply computed again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, keys: list[str]) -> dict[str, Any]:
        results = {}
        for key in keys:
            try:
                content = zlib.decompress(self._file(key).read_bytes())
                results[key] = _DataOnly(io.BytesIO(content)).load()
            except (FileNotFoundError, zlib.error, pickle.UnpicklingError):
                continue
        return results

    def save(self, key: str, result: Any) -> None:
        """A result of None is not kept, since its task works through an output that has records of its own."""
        if result is None or sizeof(result) > _LARGEST_RESULT:
            return
        if len(content := pickle.dumps(result)) <= _LARGEST_RESULT:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file(key).write_bytes(zlib.compress(content, 0))  # for its checksum

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}-{__version__}"
