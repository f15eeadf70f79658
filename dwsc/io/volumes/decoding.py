"""Voxels that cannot be read in pieces. A process decodes them once, and its threads share them.

Small volumes are held in memory. Large ones go to a temporary file of bare voxels that has no name, so the system
removes it however the process ends.
"""

import math
import mmap
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary, finalize

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError

MEMORY_BYTES = 400_000_000
_WINDOW_BYTES = 2**25
_VOLUMES_A_THREAD = 2  # a scan and its labels


def windows(box: Box, shape: Shape, dtype: np.dtype) -> list[Box]:
    """`box` in runs of planes, few enough to hold or map whole."""
    return box.split(
        (max(_WINDOW_BYTES // (math.prod(shape[1:]) * dtype.itemsize), 1), *box.shape[1:])
    )


def mapped(
    file: Any, offset: int, shape: Shape, dtype: np.dtype, box: Box, mode: Any = "r"
) -> np.ndarray:
    """A view of `box` in a file of bare voxels. Its pages count as memory while it lives."""
    start = offset + box.start[0] * math.prod(shape[1:]) * dtype.itemsize
    return np.memmap(file, dtype, mode, start, (box.shape[0], *shape[1:]))[
        (slice(None), *box.slices[1:])
    ]


def read_mapped(file: Any, offset: int, shape: Shape, dtype: np.dtype, box: Box) -> np.ndarray:
    values = np.empty(box.shape, dtype)
    for window in windows(box, shape, dtype):
        values[window.within(box)] = mapped(file, offset, shape, dtype, window)
    return values


class Scratch:
    """Room for a volume, zero at first. `done` marks the planes that have been filled."""

    def __init__(self, name: str, shape: Shape, dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self.lock, self.done = threading.Lock(), np.zeros(shape[0], bool)
        size = math.prod(shape) * dtype.itemsize
        self.on_disk = size > MEMORY_BYTES
        if not self.on_disk:
            # NumPy would ask for huge pages, which a virtual machine can take longer to find than we to fill them.
            self._voxels = np.frombuffer(
                mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype
            ).reshape(shape)
            return
        if size > shutil.disk_usage(folder := tempfile.gettempdir()).free:
            raise InputError(
                f"{name} unpacks to {size / 1e9:,.1f} GB, more than is free in {folder}. Set TMPDIR to a larger disk."
            )
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        finalize(self, self._file.close)
        self._file.truncate(size)

    def view(self, box: Box) -> np.ndarray:
        """Writable voxels. Keep the box to one of the `windows`."""
        return (
            mapped(self._file, 0, self.shape, self.dtype, box, "r+")
            if self.on_disk
            else self._voxels[box.slices]
        )

    def views(self) -> Iterator[np.ndarray]:
        return map(self.view, windows(Box.whole(self.shape), self.shape, self.dtype))

    def read(self, box: Box) -> np.ndarray:
        if self.on_disk:
            return read_mapped(self._file, 0, self.shape, self.dtype, box)
        values = self.view(box)
        values.flags.writeable = False
        return values


_in_use: WeakValueDictionary[str, Scratch] = WeakValueDictionary()
_in_use_lock = threading.Lock()
_thread = threading.local()


@dataclass(eq=False)
class _Decoded:
    """Memory is kept while it is among the latest that some thread asked for, and disk while this reader lives."""

    identity: str
    name: str
    shape: Shape
    dtype: np.dtype

    def __getstate__(self) -> dict:
        return {key: value for key, value in vars(self).items() if key != "_on_disk"}

    def _scratch(self) -> Scratch:
        key = f"{self.identity} {self.name}"
        with _in_use_lock:
            scratch = _in_use.get(key) or _in_use.setdefault(
                key, Scratch(self.name, self.shape, self.dtype)
            )
        if scratch.on_disk:
            self._on_disk = scratch
        return scratch


def _keep(scratch: Scratch) -> None:
    if not hasattr(_thread, "latest"):
        _thread.latest = lru_cache(_VOLUMES_A_THREAD)(id)
    if not scratch.on_disk:
        _thread.latest(scratch)


@dataclass(eq=False)
class DecodedWhole(_Decoded):
    """`fill` writes the whole volume."""

    fill: Callable[[Scratch], None]

    def read(self, box: Box) -> np.ndarray:
        scratch = self._scratch()
        with scratch.lock:
            if not scratch.done.all():
                self.fill(scratch)
                scratch.done[:] = True
        _keep(scratch)
        return scratch.read(box)


@dataclass(eq=False)
class DecodedByPlane(_Decoded):
    """`plane(z)` gives one plane, so threads decode side by side and only what is asked for."""

    plane: Callable[[int], np.ndarray]

    def read(self, box: Box) -> np.ndarray:
        scratch = self._scratch()
        _keep(scratch)
        for z in range(box.start[0], box.stop[0]):
            if not scratch.done[z]:
                scratch.view(Box.whole(self.shape).along(0, z, z + 1))[0] = self.plane(z)
                scratch.done[z] = True
        return scratch.read(box)
