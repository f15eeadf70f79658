"""A store that is written block by block, and the records of which blocks are done.

A block's record is a checksum of its stored chunks, written after them.
"""

import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from dwsc.boxes import Box, Shape
from dwsc.io import omezarr
from dwsc.io.volume import Layout

_RECORDS = "records/blocks"


@dataclass(frozen=True, eq=False)
class BlockStore:
    """`identity` is new for each store that is created, so that a cluster never takes one for an earlier one."""

    path: Path
    fingerprint: str
    identity: str
    block_shape: Shape
    complete: bool
    voxels: zarr.Array
    records: zarr.Array

    @classmethod
    def create(cls, path: Path, layout: Layout, chunks: Shape, block_shape: Shape, fingerprint: str) -> "BlockStore":
        record = {"fingerprint": fingerprint, "run": os.urandom(8).hex(), "block_shape": block_shape}
        root = omezarr.create_store(path, layout, chunks, record)
        counts = [-(-size // side) for size, side in zip(layout.grid.shape, block_shape, strict=True)]
        root.create_array(_RECORDS, shape=tuple(counts), chunks=(1, 1, 1), dtype="uint64", compressors=None)
        return cls._of(path, root)

    @classmethod
    def open(cls, path: Path) -> "BlockStore | None":
        """None if dwsc did not write what is at `path`."""
        try:
            return cls._of(path, zarr.open_group(path.absolute(), mode="r+"))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @classmethod
    def _of(cls, path: Path, root: Any) -> "BlockStore":
        ours = root.attrs["dwsc"]
        plan = ours["fingerprint"], ours["run"], tuple(ours["block_shape"]), ours["complete"]
        # Looking for empty chunks takes zarr longer than storing them.
        voxels = root[omezarr.VOXELS].with_config({"write_empty_chunks": True})
        return cls(path.absolute(), *plan, voxels, root[_RECORDS])

    @property
    def blocks(self) -> list[Box]:
        return Box.whole(self.voxels.shape[-3:]).split(self.block_shape)

    def write(self, block: Box, pieces: Iterable[tuple[Box, np.ndarray]]) -> None:
        """Store the `pieces` that make up `block`, then record it."""
        for chunk in self._chunk_files(block):  # zarr would try to read a torn one
            chunk.unlink(missing_ok=True)
        for box, values in pieces:
            self.voxels[(..., *box.slices)] = values
        self.records[self._place(block)] = self._checksum(block)

    def missing(self) -> list[Box]:
        """The blocks without a record, or whose chunks no longer match it."""
        folder = self.path / _RECORDS / "c"
        recorded = {tuple(map(int, file.parts[-3:])): file.read_bytes() for file in folder.glob("*/*/*[0-9]")}
        return [
            block
            for block in self.blocks
            if self._place(block) not in recorded
            or int.from_bytes(recorded[self._place(block)], "little") != self._checksum(block)
        ]

    def finish(self, layout: Layout) -> None:
        omezarr.finish_store(zarr.open_group(self.path, mode="r+"), layout)

    def _place(self, block: Box) -> Shape:
        return tuple(start // side for start, side in zip(block.start, self.block_shape, strict=True))

    def _chunk_files(self, block: Box) -> list[Path]:
        chunks = self.voxels.chunks
        region = Box.of([*Box.whole(self.voxels.shape[:-3]).ranges, *block.ranges])
        folder = self.path / omezarr.VOXELS
        places = (tuple(np.floor_divide(chunk.start, chunks)) for chunk in region.split(chunks))
        return [folder / self.voxels.metadata.encode_chunk_key(place) for place in places]

    def _checksum(self, block: Box) -> int:
        total = 0
        for chunk in self._chunk_files(block):
            total = zlib.crc32(chunk.read_bytes() if chunk.exists() else b"absent", total)
        return total + 1  # 0 means no record
