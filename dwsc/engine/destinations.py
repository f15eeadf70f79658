"""The rules for the path of any output: inputs are never replaced, and other files only on request."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dwsc.base.errors import InputError
from dwsc.base.locations import beside, is_remote

log = logging.getLogger(__name__)


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that is, holds or lies in an input."""
    target = _resolved(path)
    for source in inputs:
        other = _resolved(source)
        if target.startswith(other) or other.startswith(target) or _same_file(path, source):
            raise InputError(f"The output {path} overlaps the input {source}. Choose another path.")


def _resolved(path: Path) -> str:
    return (str(path) if is_remote(path) else path.resolve().as_posix()).rstrip("/") + "/"


def _same_file(first: Path, second: Path) -> bool:
    """Also under another letter case, or through a hard link."""
    return (
        not is_remote(first)
        and not is_remote(second)
        and first.exists()
        and second.exists()
        and first.samefile(second)
    )


def claim(path: Path, reason: str, overwrite: bool, is_store: bool = False) -> None:
    """Insist on `overwrite` for what is at `path`. A folder that is not a store is never replaced."""
    if path.is_dir() and not is_store:
        raise InputError(f"{path} is a folder, which dwsc never replaces. Choose another path.")
    if not overwrite:
        raise InputError(
            f"{path} already exists and {reason}. Choose another path, or pass --overwrite."
        )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other run works on a local `path`. The system frees the lock of a run that is killed."""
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
        with suppress(OSError):
            beside(path, "lock").unlink()
        lock.release()


@contextmanager
def appearing_whole(path: Any) -> Iterator[Path]:
    """A local path with the same ending, which becomes the `locked` `path` if the block ends well."""
    if is_remote(path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            path.fs.put_file(str(Path(folder, path.name)), path.path)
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


def remove(path: Any) -> None:
    if is_remote(path):
        with suppress(FileNotFoundError):
            path.fs.rm(path.path, recursive=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
