"""The rules for the path of any output: inputs are never replaced, and other files on request."""

import logging
import os
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dwsc.base.errors import InputError
from dwsc.base.locations import beside, is_remote, portable_name

log = logging.getLogger(__name__)

#: A place in a file system, after all the folders that hold it.
Lineage = tuple[Hashable, ...]


def check_paths(reads: Iterable[Path], writes: Iterable[Path]) -> None:
    """Refuse any of `writes` that is, holds or lies in one of `reads`, or another of `writes`.

    Paths are compared by the files that they lead to, so links and letter case hide nothing. The
    time taken is linear in the number of paths.
    """
    places = _Places()
    # What a write may not be or lie in, and what it may not be because that holds something.
    taken: dict[Hashable, str] = {}
    holding: dict[Hashable, str] = {}

    def take(lineage: Lineage, description: str) -> None:
        taken[lineage[-1]] = description
        holding.update(dict.fromkeys(lineage[:-1], description))

    for source in dict.fromkeys(reads):
        for path in _with_linked(source):
            take(places.lineage(path), f"the input {path}")
    for path in writes:
        lineage = places.lineage(path)
        inside = next((taken[place] for place in lineage if place in taken), None)
        if other := inside or holding.get(lineage[-1]):
            raise InputError(f"The output {path} overlaps {other}. Choose another path.")
        take(lineage, f"the output {path}")


def _with_linked(source: Path) -> Iterator[Path]:
    """An input and, if it is a folder, each symbolic link in it, whose target may lie elsewhere."""
    yield source
    waiting = [] if is_remote(source) or not source.is_dir() else [str(source)]
    seen = {os.path.realpath(folder) for folder in waiting}
    for folder in waiting:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    target = os.path.realpath(entry)
                    if target in seen or source.resolve().is_relative_to(target):
                        continue
                    seen.add(target)
                    yield Path(entry)
                if entry.is_dir():
                    waiting.append(entry.path)


class _Places:
    """Gives paths keys that are equal if they lead to the same place. Each folder is asked once."""

    def __init__(self) -> None:
        self._of_real_path = cache(self._look_up)

    def lineage(self, path: Any) -> Lineage:
        if not is_remote(path):
            return self._of_real_path(os.path.realpath(path))
        parts = os.path.normpath(path.path).replace(os.sep, "/").strip("/").split("/")
        return tuple((type(path.fs).__name__, *parts[: depth + 1]) for depth in range(len(parts)))

    def _look_up(self, path: str) -> Lineage:
        folder, name = os.path.split(path)
        above = self._of_real_path(folder) if name else ()
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            if status.st_ino:  # some network drives number no files
                return (*above, (status.st_dev, status.st_ino))
        return (*above, (above[-1:], portable_name(name or path)))


def claim(path: Path, reason: str, overwrite: bool, is_store: bool = False) -> None:
    """Insist on `overwrite` for what is at `path`. No folder but a store is ever replaced."""
    if path.is_dir() and not is_store:
        raise InputError(f"{path} is a folder, which dwsc never replaces. Choose another path.")
    if not overwrite:
        raise InputError(
            f"{path} already exists and {reason}. Choose another path, or pass `overwrite=True`."
        )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other run works on a local `path`. The system frees a killed run's lock."""
    if is_remote(path):
        yield
        return
    lock = FileLock(beside(path, "lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another run that is writing %s.", path)
        lock.acquire()
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror} ({error.filename}). Choose another path."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file, so there filelock does it after
            beside(path, "lock").unlink()
        lock.release()


@contextmanager
def appearing_whole(path: Any) -> Iterator[Path]:
    """Yield a local path with the same ending, which becomes `path` if the block ends well.

    The caller must have `locked` the path.
    """
    if is_remote(path):
        with tempfile.TemporaryDirectory() as folder:
            temporary = Path(folder, path.name)
            yield temporary
            path.fs.put_file(str(temporary), path.path)
        return
    temporary = path.with_name(f".unfinished.{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, overwrite: bool) -> None:
    """Write a small file, unless it is there already."""
    with locked(path):
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return
        if path.exists():
            claim(path, "holds something else", overwrite)
        with appearing_whole(path) as temporary:
            temporary.write_bytes(content)
