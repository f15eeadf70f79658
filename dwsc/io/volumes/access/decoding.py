"""Voxels that cannot be read in pieces. A process decodes them once, and its threads share them.

Small volumes are held in memory. Large ones go to a temporary file of bare voxels that has no name,
so the system removes it however the process ends. Arrays here may have any number of axes.
"""

import math
import mmap
import shutil
import tempfile
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal
from weakref import WeakValueDictionary, finalize

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import change_times, fingerprint

MEMORY_BYTES = 400_000_000
_WINDOW_BYTES = 2**25
_VOLUMES_A_THREAD = 2  # a scan and its labels


def windows(box: Box, shape: Shape, dtype: np.dtype) -> list[Box]:
    """`box` of an array of this `shape`, in runs of planes that are few enough to hold whole."""
    planes = _WINDOW_BYTES // _plane_bytes(shape, dtype)
    return box.split((max(planes, 1), *box.shape[1:]))


def read_mapped(
    file: Path | IO[bytes], offset: int, shape: Shape, dtype: np.dtype, box: Box
) -> np.ndarray:
    """A copy of `box` of the array that lies in C order, `offset` bytes into a file."""
    values = np.empty(box.shape, dtype)
    _copy_mapped(file, offset, shape, box, values)
    return values


def _copy_mapped(
    file: Path | IO[bytes], offset: int, shape: Shape, box: Box, target: np.ndarray
) -> None:
    """Mapped pages count as the process's memory, so only one window is mapped at a time."""
    plane_bytes = _plane_bytes(shape, target.dtype)
    if plane_bytes <= _WINDOW_BYTES:
        for window in windows(box, shape, target.dtype):
            target[window.within(box)] = _mapped(file, offset, shape, target.dtype, window, "r")
        return
    inner = Box(box.start[1:], box.stop[1:])
    for index, plane in enumerate(target, box.start[0]):
        _copy_mapped(file, offset + index * plane_bytes, shape[1:], inner, plane)


def _mapped(
    file: Path | IO[bytes],
    offset: int,
    shape: Shape,
    dtype: np.dtype,
    box: Box,
    mode: Literal["r", "r+"],
) -> np.ndarray:
    start = offset + box.start[0] * _plane_bytes(shape, dtype)
    planes = np.memmap(file, dtype, mode, start, (box.shape[0], *shape[1:]))
    return planes[(slice(None), *box.slices[1:])]


def _plane_bytes(shape: Shape, dtype: np.dtype) -> int:
    return math.prod(shape[1:]) * dtype.itemsize


class Scratch:
    """Room for an array, zero at first. `done` holds the boxes that have been filled."""

    def __init__(self, name: str, shape: Shape, dtype: np.dtype) -> None:
        self.shape = shape
        self.dtype = dtype
        self.done: set[Box] = set()
        self.locks: dict[Box, threading.Lock] = {}
        self._size = math.prod(shape) * dtype.itemsize
        self.on_disk = self._size > MEMORY_BYTES
        if self.on_disk:
            self._file = _temporary_file(name, self._size)
            finalize(self, self._file.close)
        else:
            # NumPy would ask for huge pages, which a virtual machine can be slow to find.
            memory = mmap.mmap(-1, self._size, access=mmap.ACCESS_COPY)
            self._voxels = np.frombuffer(memory, dtype).reshape(shape)

    def view(self, box: Box) -> np.ndarray:
        """Writable voxels. Keep the box to one of the `windows`."""
        if self.on_disk:
            return _mapped(self._file, 0, self.shape, self.dtype, box, "r+")
        return self._voxels[box.slices]

    def views(self) -> Iterator[np.ndarray]:
        """Writable, flat runs of voxels that make up the array in C order."""
        flat = (math.prod(self.shape),)
        for window in windows(Box.whole(flat), flat, self.dtype):
            if self.on_disk:
                yield _mapped(self._file, 0, flat, self.dtype, window, "r+")
            else:
                yield self._voxels.reshape(flat)[window.slices]

    def read(self, box: Box) -> np.ndarray:
        if self.on_disk:
            return read_mapped(self._file, 0, self.shape, self.dtype, box)
        values = self.view(box)
        values.flags.writeable = False
        return values


def _temporary_file(name: str, size: int) -> IO[bytes]:
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise InputError(
            f"{name} unpacks to {size / 1e9:,.1f} GB, more than is free in {folder}. "
            "Set TMPDIR to a larger disk."
        )
    file = tempfile.TemporaryFile()  # noqa: SIM115 (its Scratch closes it)
    file.truncate(size)
    return file


class _Recent(threading.local):
    """The scratches in memory that a thread read last, which this keeps alive."""

    def __init__(self) -> None:
        self.scratches: deque[Scratch] = deque(maxlen=_VOLUMES_A_THREAD)

    def keep(self, scratch: Scratch) -> None:
        if scratch in self.scratches:
            self.scratches.remove(scratch)
        self.scratches.append(scratch)


_recent = _Recent()
_in_use: WeakValueDictionary[tuple[str, str], Scratch] = WeakValueDictionary()
_in_use_lock = threading.Lock()


@dataclass(eq=False)
class _Decoded(ABC):
    """An array that is decoded a cell at a time, when a box first meets that cell.

    Readers with the same `identity` and `name` share what is decoded. Memory is kept while some
    thread has read it lately, and a temporary file while this reader lives.
    """

    identity: str
    name: str
    shape: Shape
    dtype: np.dtype

    def __post_init__(self) -> None:
        # An edit that keeps a file's size and time must not be served from what was decoded before.
        self.identity = fingerprint(self.identity, change_times(self.identity))

    @abstractmethod
    def _cell_shape(self) -> Shape: ...

    @abstractmethod
    def _fill(self, scratch: Scratch, cell: Box) -> None: ...

    def read(self, box: Box) -> np.ndarray:
        scratch = self._scratch()
        cells = box.cells(self._cell_shape())
        # Threads that need the same cells first take those that no other is decoding.
        for wait in (False, True):
            for cell in cells:
                if cell not in scratch.done:
                    self._fill_once(scratch, cell, wait)
        if not scratch.on_disk:
            _recent.keep(scratch)
        return scratch.read(box)

    def __getstate__(self) -> dict:
        return {key: value for key, value in vars(self).items() if key != "_on_disk"}

    def _scratch(self) -> Scratch:
        key = self.identity, self.name
        with _in_use_lock:
            scratch = _in_use.get(key)
            if scratch is None:
                scratch = _in_use[key] = Scratch(self.name, self.shape, self.dtype)
        if scratch.on_disk:
            self._on_disk = scratch
        return scratch

    def _fill_once(self, scratch: Scratch, cell: Box, wait: bool) -> None:
        lock = scratch.locks.setdefault(cell, threading.Lock())
        if not lock.acquire(blocking=wait):
            return
        try:
            if cell not in scratch.done:
                self._fill(scratch, cell.clip(Box.whole(self.shape)))
                scratch.done.add(cell)
        finally:
            lock.release()


@dataclass(eq=False)
class DecodedWhole(_Decoded):
    """`fill` writes the whole array."""

    fill: Callable[[Scratch], None]

    def _cell_shape(self) -> Shape:
        return self.shape

    def _fill(self, scratch: Scratch, cell: Box) -> None:
        self.fill(scratch)


@dataclass(eq=False)
class DecodedByPlane(_Decoded):
    """`plane(z)` gives one plane, so threads decode side by side and only what is asked for."""

    plane: Callable[[int], np.ndarray]

    def _cell_shape(self) -> Shape:
        return (1, *self.shape[1:])

    def _fill(self, scratch: Scratch, cell: Box) -> None:
        scratch.view(cell)[0] = self.plane(cell.start[0])


@dataclass(eq=False)
class DecodedByCell(_Decoded):
    """`decode(box)` gives any box, and does so best for the cells of a grid of `cell_shape`."""

    cell_shape: Shape
    decode: Callable[[Box], np.ndarray]

    def _cell_shape(self) -> Shape:
        return self.cell_shape

    def _fill(self, scratch: Scratch, cell: Box) -> None:
        scratch.view(cell)[...] = self.decode(cell)
