"""Noticing that a file has changed since it was opened, so that no result mixes two scans.

A file that is held open can still be read after another has taken its name. Any other is refused.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakValueDictionary, finalize

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError

# macOS lets a process open 256 files. On Windows, no other program could replace an open one.
_MAX_HELD_FILES = 64 if os.name == "posix" else 0


class FileVersion(NamedTuple):
    """What the file system said of a file when it was opened."""

    path: str
    size: int
    modified: int
    inode: int
    status_changed: int

    @classmethod
    def of(cls, path: str) -> "FileVersion":
        status = os.stat(path)  # noqa: PTH116 (pathlib is slow for thousands of slices)
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    def check(self) -> None:
        """Refuse a file that has gone, been written to, or been replaced."""
        try:
            now = FileVersion.of(self.path)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{self.path} has gone since it was opened, or a worker cannot see it. "
                "Keep it in place, on storage that all workers share."
            ) from None
        written = (now.size, now.modified) != (self.size, self.modified)
        # Neither alone is a change: some mounts renumber inodes, and chmod changes the status.
        replaced = now.inode != self.inode and now.status_changed != self.status_changed
        if written or replaced:
            raise changed(self.path)


def changed(name: object) -> InputError:
    return InputError(f"{name} has changed since it was opened. Open it, or run this, again.")


class HeldFile:
    """The file that is at `path` now, which stays open while this object lives.

    It is read by its path instead in other processes, and when too many files are held already.
    """

    def __init__(self, path: Path) -> None:
        self._version = FileVersion.of(str(path.absolute()))
        self._handle = _handles.get(self._version)
        if self._handle is None and len(_handles) < _MAX_HELD_FILES:
            self._handle = _handles.setdefault(self._version, _Handle(path))

    def __getstate__(self) -> dict:
        return {"_version": self._version}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Threads share its position, so only one at a time may read it as a stream."""
        if handle := _handles.get(self._version):
            yield handle.file
            return
        with Path(self._version.path).open("rb") as file:
            yield file


class _Handle:
    def __init__(self, path: Path) -> None:
        self.file = path.open("rb", buffering=0)
        finalize(self, self.file.close)


_handles: WeakValueDictionary[FileVersion, _Handle] = WeakValueDictionary()
if _MAX_HELD_FILES:  # a forked process would share the positions in these files
    os.register_at_fork(after_in_child=_handles.clear)


def _is_held_intact(version: FileVersion) -> bool:
    handle = _handles.get(version)
    if handle is None:
        return False
    status = os.fstat(handle.file.fileno())
    return (status.st_size, status.st_mtime_ns) == (version.size, version.modified)


class GuardedRead:
    """A volume's `read` that gives voxels only while its `files` are as they are now.

    With `file_per_plane`, plane z is in `files[z]`, and a read looks only at the files it needs.
    """

    def __init__(
        self, read: Callable[[Box], np.ndarray], files: Sequence[Path], file_per_plane: bool = False
    ) -> None:
        self._read = read
        self._versions = [FileVersion.of(str(file.absolute())) for file in files]
        self._file_per_plane = file_per_plane

    def __call__(self, box: Box) -> np.ndarray:
        self._check(box)
        try:
            return self._read(box)
        finally:  # a change in mid-read also explains any error of the reader
            self._check(box)

    def _check(self, box: Box) -> None:
        if self._file_per_plane:  # slices are read by their paths, whoever else holds one
            versions = self._versions[box.slices[0]]
        else:
            versions = [version for version in self._versions if not _is_held_intact(version)]
        for version in versions:
            version.check()
