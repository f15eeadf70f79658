"""A store that is written block by block, and the records of which blocks are done.

A block's record is a checksum of its stored chunks, written after them.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from isal import isal_zlib

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import is_remote, list_files
from dwsc.engine.destinations import remove
from dwsc.io.stores import attribute_of, store_at
from dwsc.io.volumes.chunks import Chunks
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.volume import Layout

_RECORDS = "records/blocks"
_RECORD_BYTES = 8


class Plan(NamedTuple):
    chunks: Shape
    block_shape: Shape


def read_header(path: Path) -> dict[str, Any]:
    """Our attribute of the store at `path`: empty if dwsc did not write it."""
    ours = attribute_of(path, "dwsc")
    return ours if {"fingerprint", "run", "block_shape", "complete"} <= set(ours) else {}


@dataclass(frozen=True, eq=False)
class BlockStore:
    """`identity` is new for each store that is created, so that no task writes to a later one at its path."""

    path: Path
    identity: str
    block_shape: Shape
    voxels: zarr.Array
    records: zarr.Array

    @classmethod
    def create(cls, path: Path, layout: Layout, plan: Plan, fingerprint: str) -> "BlockStore":
        """Replace what is at `path`. At every step it is either the old store or a partial one of ours."""
        header = {
            "fingerprint": fingerprint,
            "run": os.urandom(8).hex(),
            "block_shape": plan.block_shape,
        }
        stale = (
            [entry for entry in path.iterdir() if entry.name != "zarr.json"]
            if path.is_dir()
            else []
        )
        remove(path / _RECORDS / "zarr.json")
        root = omezarr.begin_store(path, layout, header)
        for entry in stale:
            remove(entry)
        voxels = omezarr.create_voxels(root, layout, plan.chunks)
        counts = Box.whole(layout.grid.shape).counts(plan.block_shape)
        records = root.create_array(
            _RECORDS, shape=counts, chunks=(1, 1, 1), dtype="uint64", compressors=None
        )
        return cls._of(path, header, voxels, records)

    @classmethod
    def open(cls, path: Path, fingerprint: str | None = None) -> "BlockStore | None":
        """None unless a store of ours, with this `fingerprint` if one is given, is there to be continued."""
        header = read_header(path)
        if not header or fingerprint not in (None, header["fingerprint"]):
            return None
        try:
            arrays = [
                zarr.open_array(store_at(path), path=name, zarr_format=3, mode="r+")
                for name in (omezarr.VOXELS, _RECORDS)
            ]
        except (FileNotFoundError, ValueError):
            return None
        return cls._of(path, header, *arrays)

    @classmethod
    def _of(cls, path: Path, header: dict, voxels: Any, records: Any) -> "BlockStore":
        # Looking for empty chunks takes zarr longer than storing them.
        voxels = voxels.with_config({"write_empty_chunks": True})
        return cls(path.absolute(), header["run"], tuple(header["block_shape"]), voxels, records)

    @property
    def plan(self) -> Plan:
        return Plan(self.voxels.chunks[-3:], self.block_shape)

    @property
    def blocks(self) -> list[Box]:
        return Box.whole(self.voxels.shape[-3:]).split(self.block_shape)

    @property
    def draft_path(self) -> Path:
        """Where a volume that this one is refined from is kept."""
        return self.path / "records" / "draft"

    def write(self, block: Box, pieces: Iterable[tuple[Box, np.ndarray]]) -> None:
        """Store the `pieces` that make up `block`, each of whole chunks, then record it."""
        self._check_still_there()
        chunks = Chunks.of(self.voxels)
        for box, values in pieces:
            self._check_still_there()
            chunks.write(self._with_leading(box), values)
        self.records[self._place(block)] = self._checksum(block)

    def missing(self) -> list[Box]:
        """The blocks without a record, or whose chunks no longer match it."""
        recorded = self._recorded()
        return [
            b
            for b in self.blocks
            if self._place(b) not in recorded or recorded[self._place(b)] != self._checksum(b)
        ]

    def was_edited(self, missing: list[Box]) -> bool:
        """Whether one of these blocks has a record and can still be read, which a damaged one cannot."""
        recorded = self._recorded()
        return any(self._place(block) in recorded and self._is_readable(block) for block in missing)

    def set_complete(self, layout: Layout | None, levels: int = 1) -> None:
        """Make the store an image with this `layout` or, with None, a partial output again."""
        root = zarr.open_group(store_at(self.path), mode="r+", zarr_format=3)
        omezarr.finish_store(root, layout, levels, {"level_bytes": self.level_bytes(levels - 1)})

    def level_bytes(self, count: int) -> list[int]:
        """The stored size of each coarser level, by which damage to one is found."""
        listings = [
            list_files(self.path / str(level)) if (self.path / str(level)).is_dir() else {}
            for level in range(1, count + 1)
        ]
        return [sum(size for size, _ in listing.values()) for listing in listings]

    def _check_still_there(self) -> None:
        header = read_header(self.path)
        if not header:
            raise InputError(
                f"A worker cannot see {self.path}. Put it on storage that all workers share."
            )
        if header["run"] != self.identity:
            raise WorkError(f"Another run has replaced {self.path}.")

    def _recorded(self) -> dict[Shape, int]:
        folder = self.path / _RECORDS
        names = [
            name.split("/")[2:]
            for name, (size, _) in list_files(folder).items()
            if size == _RECORD_BYTES
        ]
        return {
            tuple(map(int, place)): int.from_bytes(
                folder.joinpath("c", *place).read_bytes(), "little"
            )
            for place in names
            if "".join(place).isdecimal()
        }

    def _place(self, block: Box) -> Shape:
        return tuple(
            start // side for start, side in zip(block.start, self.block_shape, strict=True)
        )

    def _with_leading(self, box: Box) -> Box:
        return Box.of([*Box.whole(self.voxels.shape[:-3]).ranges, *box.ranges])

    def _chunks(self, block: Box) -> list[Box]:
        return self._with_leading(block).split(self.voxels.chunks)

    def _is_readable(self, block: Box) -> bool:
        try:
            for chunk in self._chunks(block):
                self.voxels[chunk.slices]
        except (ValueError, RuntimeError):
            return False
        return True

    def _checksum(self, block: Box) -> int:
        total = 0
        for chunk in self._chunks(block):
            file: Any = self.path / omezarr.VOXELS / Chunks(self.voxels).key_of(chunk)
            try:
                # An object store keeps a checksum of its own.
                content = is_remote(file) and file.fs.info(file.path).get("ETag", "").encode()
                total = isal_zlib.crc32(content or file.read_bytes(), total)
            except FileNotFoundError:
                total = isal_zlib.crc32(b"absent", total)
        return total + 1  # 0 is no record
