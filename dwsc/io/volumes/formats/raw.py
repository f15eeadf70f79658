"""Voxels that follow one another in a file, bare or as one compressed stream, as most formats store them."""

import bz2
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, igzip_lib, isal_zlib

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.decoding import DecodedWhole, Scratch, read_mapped

_PIECE_BYTES = 2**23


class _Inflated:
    """A zlib stream, as a file to read."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.inflater = file, igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)

    def readinto(self, target: memoryview) -> int:
        content = b""
        while not content and not self.inflater.eof:
            packed = self.file.read(_PIECE_BYTES) if self.inflater.needs_input else b""
            if self.inflater.needs_input and not packed:
                raise EOFError("it ends too soon")
            content = self.inflater.decompress(packed, min(len(target), _PIECE_BYTES))
        target[: len(content)] = content
        return len(content)


#: How to open each kind of stream, and the most that it can shrink data by.
_CODECS: dict[str, tuple[Callable[[BinaryIO], Any], int]] = {
    # Unlike igzip.open, its reader copies nothing, and seldom waits for other threads to release the interpreter.
    "gzip": (partial(isal_zlib._GzipReader, buffersize=_PIECE_BYTES), 1032),
    "zlib": (_Inflated, 1032),
    "bzip2": (bz2.open, 46_000_000),
}


@dataclass(frozen=True)
class RawVoxels:
    """A (z, y, x) array in C order, `offset` bytes into a file or, with a `codec`, `skip` into the stream there."""

    path: Path
    kind: str
    shape: Shape
    stored: np.dtype
    offset: int = 0
    codec: str | None = None
    skip: int = 0

    def reader(self) -> Callable[[Box], np.ndarray]:
        """A function from a box to its voxels, in this machine's byte order."""
        promised = self.skip + math.prod(self.shape) * self.stored.itemsize
        held = (self.path.stat().st_size - self.offset) * (
            _CODECS[self.codec][1] if self.codec else 1
        )
        if promised > held or self.offset < 0:
            raise ValueError(
                f"its header promises {promised:,} bytes, more than {self.path.name} holds"
            )
        if not self.codec:
            return partial(self._in_native_order, self._read_bare)
        identity = fingerprint(self, fingerprint_files(self.path))
        unpacked = DecodedWhole(identity, str(self.path), self.shape, self.stored, self._unpack)
        return partial(self._in_native_order, unpacked.read)

    def _in_native_order(self, read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
        with reading(self.path, self.kind):
            return read(box).astype(self.stored.newbyteorder("="), copy=False)

    def _read_bare(self, box: Box) -> np.ndarray:
        return read_mapped(self.path, self.offset + self.skip, self.shape, self.stored, box)

    def _unpack(self, scratch: Scratch) -> None:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            stream = _CODECS[str(self.codec)][0](file)
            _fill(np.empty(self.skip, np.uint8), stream)
            for window in scratch.views():
                _fill(window.reshape(-1).view(np.uint8), stream)
            while stream.readinto(np.empty(2**16, np.uint8).data):  # the checksum comes last
                pass


def _fill(target: np.ndarray, stream: Any) -> None:
    filled = 0
    while filled < target.size:
        if not (count := stream.readinto(target.data[filled:])):
            raise ValueError("its header promises more voxels than it holds")
        filled += count


@contextmanager
def gzipped(file: BinaryIO) -> Iterator[Any]:
    """A stream into `file` that records neither its name nor the time, so that equal voxels give equal bytes."""
    with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        yield stream


def write_slabs(file: Any, slabs: Iterable[np.ndarray], dtype: np.dtype) -> None:
    for slab in slabs:
        file.write(slab.astype(dtype, copy=False).reshape(-1).view(np.uint8).data)
