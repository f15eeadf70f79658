"""Noticing that a file has changed since it was opened, so that no result mixes two scans."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError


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
        for version in self._versions[box.slices[0]] if self._file_per_plane else self._versions:
            version.check()
