"""Voxels that follow one another in a file, bare or as one compressed stream."""

import bz2
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Literal

import numpy as np
from isal import igzip, igzip_lib

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import DamageError, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.access.changes import HeldFile
from dwsc.io.volumes.access.decoding import DecodedWhole, Scratch, read_mapped, windows
from dwsc.io.volumes.volume import Volume

#: "deflate" is a gzip or a zlib stream.
Codec = Literal["deflate", "bzip2"]
#: The most that each codec can shrink data by.
MAX_RATIO = {None: 1, "deflate": 1032, "bzip2": 46_000_000}
# Large, because after each piece a thread may wait for others to release the interpreter.
_PIECE_BYTES = 2**23
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class RawVoxels:
    """An array in C order, which begins `offset` bytes into a file of this `kind`.

    With a `codec`, a compressed stream begins there, and the array `skip` bytes into that.
    """

    path: Path
    kind: str
    shape: Shape
    stored: np.dtype
    offset: int = 0
    codec: Codec | None = None
    skip: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.stored.itemsize

    def check_size(self) -> None:
        """Refuse a file that is too short to hold the array."""
        promised = self.skip + self.nbytes
        held = (self.path.stat().st_size - self.offset) * MAX_RATIO[self.codec]
        if promised > held or self.offset < 0:
            raise DamageError(
                f"its header promises {promised:,} bytes, more than {self.path.name} holds"
            )

    def reader(self) -> Callable[[Box], np.ndarray]:
        """A function from a box to its voxels, in this machine's byte order."""
        self.check_size()
        held = HeldFile(self.path)
        if not self.codec:
            return partial(self._in_native_order, partial(self._read_bare, held))
        identity = fingerprint(self, fingerprint_files(self.path))
        unpack = partial(self._unpack, held)
        unpacked = DecodedWhole(identity, str(self.path), self.shape, self.stored, unpack)
        return partial(self._in_native_order, unpacked.read)

    def _in_native_order(self, read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
        with reading(self.path, self.kind):
            return read(box).astype(self.stored.newbyteorder("="), copy=False)

    def _read_bare(self, held: HeldFile, box: Box) -> np.ndarray:
        with held.open() as file:
            return read_mapped(file, self.offset + self.skip, self.shape, self.stored, box)

    def _unpack(self, held: HeldFile, scratch: Scratch) -> None:
        with held.open() as file:
            file.seek(self.offset)
            pieces = _inflate(file) if self.codec == "deflate" else _pieces_of(bz2.BZ2File(file))
            runs = (view.view(np.uint8) for view in scratch.views())
            _copy_stream(pieces, self.skip, runs)


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE_BYTES), b"")


def _inflate(file: IO[bytes]) -> Iterator[bytes]:
    """The content of a zlib stream, or of all members of a gzip stream, with checksums tested."""
    packed = file.read(_PIECE_BYTES)
    wrapper = igzip_lib.DECOMP_GZIP if packed.startswith(_GZIP_MAGIC) else igzip_lib.DECOMP_ZLIB
    while True:
        inflater = igzip_lib.IgzipDecompressor(wrapper)
        while not inflater.eof:
            if inflater.needs_input and not packed and not (packed := file.read(_PIECE_BYTES)):
                raise DamageError("it ends too soon")
            try:
                yield inflater.decompress(packed, _PIECE_BYTES)
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise DamageError(f"its compressed voxels are corrupt ({error})") from error
            packed = b""
        # Some programs write a member for every 64 kB, so little is read ahead of the next.
        file.seek(-len(inflater.unused_data), 1)
        packed = file.read(2**16)
        if not packed.startswith(_GZIP_MAGIC):
            return


def _copy_stream(pieces: Iterator[bytes], skip: int, runs: Iterator[np.ndarray]) -> None:
    """Fill the `runs` with the bytes after the first `skip`, and read on to the checksum."""
    unfilled = next(runs, None)
    for piece in pieces:
        content = np.frombuffer(piece, np.uint8)[skip:]
        skip = max(skip - len(piece), 0)
        while unfilled is not None and content.size:
            count = min(content.size, unfilled.size)
            unfilled[:count] = content[:count]
            content = content[count:]
            unfilled = unfilled[count:] if count < unfilled.size else next(runs, None)
    if unfilled is not None:
        raise DamageError("its header promises more voxels than it holds")


def gzipped(file: IO[bytes]) -> igzip.IGzipFile:
    """A stream into `file` that records no name or time, so that equal voxels give equal bytes."""
    return igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)


def slabs_of_all_channels(volume: Volume) -> Iterator[np.ndarray]:
    """All voxels as arrays (c, z, y, x), some whole planes at a time."""
    _, height, width = volume.grid.shape
    channels = math.prod(volume.layout.leading)
    [first, *_] = windows(volume.box, (1, channels, height, width), volume.layout.dtype)
    # Thinner slabs would decode each chunk of a store several times.
    depth = max(first.shape[0], min(volume.chunks[0], 32))
    for slab in volume.box.split((depth, height, width)):
        yield volume.read(slab).reshape(channels, *slab.shape)


def write_slabs(file: BufferedIOBase, slabs: Iterable[np.ndarray], dtype: np.dtype) -> None:
    for slab in slabs:
        file.write(np.ascontiguousarray(slab, dtype).reshape(-1).view(np.uint8).data)
