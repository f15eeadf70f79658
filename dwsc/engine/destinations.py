"""The rules for the path of any output: inputs are never replaced, and other files only on request."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dwsc.errors import InputError


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that is, holds or lies in an input, or that cannot be written."""
    target = path.resolve()
    for source in map(Path.resolve, inputs):
        same = target.exists() and source.exists() and target.samefile(source)
        if same or target.is_relative_to(source) or source.is_relative_to(target):
            raise InputError(f"The output {path} overlaps the input {source}. Choose another path.")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written, as {folder} is not a writable folder. Choose another path.")


def claim(path: Path, reason: str, overwrite: bool, is_store: bool = False) -> None:
    """Insist on `overwrite` for what is at `path`. A folder that is not a store is never replaced."""
    if path.is_dir() and not is_store:
        raise InputError(f"{path} is a folder, which dwsc never replaces. Choose another path.")
    if not overwrite:
        raise InputError(f"{path} already exists and {reason}. Choose another path, or pass --overwrite.")


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """A temporary path with the same ending, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, overwrite: bool) -> None:
    """Write a small file, unless it is there already."""
    check_destination(path, ())
    if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
        return
    if path.exists():
        claim(path, "holds something else", overwrite)
    with appearing_whole(path) as temporary:
        temporary.write_bytes(content)
