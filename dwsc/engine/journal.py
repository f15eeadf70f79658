"""The results of finished tasks, kept on disk so that an interrupted run does only the rest."""

import dataclasses
import io
import pickle
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dask.sizeof import sizeof

from dwsc import __version__
from dwsc.base.errors import InputError
from dwsc.base.locations import beside, remove
from dwsc.engine.destinations import locked, write_bytes
from dwsc.engine.evidence import Evidence
from dwsc.engine.tasks import current_engine

_MARK = ".mark"
_MOST_RESULT_BYTES = 2**24
_PLAIN_DATA = {
    "builtins": {"set", "frozenset", "complex", "slice", "range"},
    "collections": {"Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}


def journal_of(output: Path) -> Path:
    """The hidden folder that keeps the tasks towards `output`."""
    return beside(output, "journal")


@contextmanager
def resuming(output: Path, evidence: Evidence) -> Iterator[None]:
    """Keep the results of tasks beside `output` until the block ends well.

    Those that an interrupted run kept are reused, if `evidence` vouches for that run's inputs.
    """
    folder = journal_of(output)
    with current_engine() as engine, locked(folder):
        mark = folder / _MARK
        if not mark.is_file() or not evidence.vouches_for(mark.read_text(errors="replace")):
            remove(folder)
            write_bytes(mark, evidence.mark.encode(), overwrite=True)
        engine.journal = Journal(folder)
        try:
            yield
        except InputError:
            remove(folder)
            raise
        finally:
            engine.journal = None
        remove(folder)


def count_kept(output: Path) -> int:
    """How many tasks towards `output` are in its journal."""
    return sum(not entry.name.startswith(".") for entry in journal_of(output).iterdir())


class Journal:
    """Results by task key. One that is too large, damaged or not plain data is computed again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, keys: Iterable[str]) -> dict[str, Any]:
        results = {}
        for key in keys:
            try:
                content = zlib.decompress(self._file(key).read_bytes())
                results[key] = _DataOnly(io.BytesIO(content)).load()
            except (FileNotFoundError, zlib.error, pickle.UnpicklingError):
                continue
        return results

    def save(self, key: str, result: Any) -> None:
        """None is not kept: its task writes to an output, which has records of its own."""
        if result is None or sizeof(result) > _MOST_RESULT_BYTES:
            return
        content = pickle.dumps(result)
        if len(content) <= _MOST_RESULT_BYTES:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file(key).write_bytes(zlib.compress(content, 0))  # for its checksum

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}-{__version__}"


class _DataOnly(pickle.Unpickler):
    """Builds arrays, containers and dwsc's records, and calls nothing else.

    Others may be able to write to an output's folder, and an ordinary pickle can run any code.
    """

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN_DATA.get(module, ()):
            return super().find_class(module, name)
        is_ours = module.startswith("dwsc.") and "__" not in module
        is_plain_name = "." not in name and not name.endswith("_")
        if is_ours and is_plain_name:
            found = super().find_class(module, name)
            if _is_record(found) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, tuple))
