"""A store that is written block by block, and the records of which blocks are done.

A block's record is a checksum of its stored chunks, and is written after them. The records are
a zarr array inside the store, with one file for each block.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import zarr
from isal import isal_zlib

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import is_remote, list_files, remove
from dwsc.engine.blockwise.planning import Plan
from dwsc.engine.tasks import in_batches, run_tasks
from dwsc.io.stores import attribute_of, store_at
from dwsc.io.volumes.access.chunks import Chunks
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.volume import Layout

_RECORDS = "records/blocks"
_RECORD_BYTES = 8
_BLOCKS_A_CHECK = 16
_RECORD_NAME = re.compile(r"blocks/c/(\d+)/(\d+)/(\d+)")


class Check(NamedTuple):
    """The blocks that are `missing`: without a record, or with chunks that no longer match it.

    The store was `edited` if one of the latter can be read, which a damaged one cannot.
    """

    missing: list[Box]
    edited: bool


def read_header(path: Path) -> dict[str, Any]:
    """Our attribute of the store at `path`: empty if dwsc did not write it."""
    ours = attribute_of(path, "dwsc")
    return ours if {"fingerprint", "run", "block_shape", "complete"} <= set(ours) else {}


@dataclass(frozen=True, eq=False)
class BlockStore:
    """An OME-Zarr store with a record of each finished block.

    `mark` says what its voxels are made from (see `engine.evidence`). `identity` is new for each
    store that is created, so that no task writes to a later one at the same path.
    """

    path: Path
    identity: str
    mark: str
    block_shape: Shape
    voxels: zarr.Array
    records: zarr.Array

    @classmethod
    def create(cls, path: Path, layout: Layout, plan: Plan, mark: str) -> Self:
        """Replace what is at `path`. At each step it is the old store or a partial one of ours."""
        header = {"fingerprint": mark, "run": os.urandom(8).hex(), "block_shape": plan.block_shape}
        old_entries = list(path.iterdir()) if path.is_dir() else []
        # Without this file, the old records cannot be taken for those of the new header.
        remove(path / _RECORDS / "zarr.json")
        root = omezarr.begin_store(path, layout, header)
        for entry in old_entries:
            if entry.name != "zarr.json":
                remove(entry)
        voxels = omezarr.create_voxels(root, layout, plan.chunks)
        counts = Box.whole(layout.grid.shape).counts(plan.block_shape)
        records = root.create_array(
            _RECORDS, shape=counts, chunks=(1, 1, 1), dtype="uint64", compressors=None
        )
        return cls._of(path, header, voxels, records)

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """The store at `path`, or None if none of ours is there to be continued."""
        header = read_header(path)
        if not header:
            return None
        try:
            voxels, records = (
                zarr.open_array(store_at(path), path=name, zarr_format=3, mode="r+")
                for name in (omezarr.VOXELS, _RECORDS)
            )
        except (FileNotFoundError, ValueError):
            return None
        return cls._of(path, header, voxels, records)

    @classmethod
    def _of(cls, path: Path, header: dict, voxels: zarr.Array, records: zarr.Array) -> Self:
        return cls(
            path=path.absolute(),
            identity=header["run"],
            mark=header["fingerprint"],
            block_shape=tuple(header["block_shape"]),
            # Looking for empty chunks takes zarr longer than storing them.
            voxels=voxels.with_config({"write_empty_chunks": True}),
            records=records,
        )

    @property
    def plan(self) -> Plan:
        return Plan(self.voxels.chunks[-3:], self.block_shape)

    @property
    def blocks(self) -> list[Box]:
        return Box.whole(self.voxels.shape[-3:]).split(self.block_shape)

    @property
    def block_count(self) -> int:
        return self.records.size

    @property
    def draft_path(self) -> Path:
        """Where the volume that this one is refined from is kept."""
        return self.path / "records" / "draft"

    @property
    def shelf_path(self) -> Path:
        """Where tasks leave what they find in the draft."""
        return self.path / "records" / "shelf"

    def write(self, block: Box, pieces: Iterable[tuple[Box, np.ndarray]]) -> None:
        """Store the `pieces` that make up `block`, each of whole chunks, and then record it."""
        self._check_still_there()
        chunks = Chunks.of(self.voxels)
        for box, values in pieces:
            self._check_still_there()
            chunks.write(self._with_leading_axes(box), values)
        files = self._files_of(block)
        # S3's ETags spare a download at each check, but serve only if a copy can recompute them.
        by_etags = is_remote(self.path) and _etag(files[0]) == _etag_on_s3(files[0])
        self.records[self._place(block)] = _checksum(files, _etag if by_etags else _content)

    def recorded(self) -> list[Box]:
        """The blocks that have a whole record. No chunk is looked at."""
        places = set()
        for name, file in list_files(self.path / _RECORDS).items():
            if (match := _RECORD_NAME.fullmatch(name)) and file.size == _RECORD_BYTES:
                places.add(tuple(map(int, match.groups())))
        return [block for block in self.blocks if self._place(block) in places]

    def check(self) -> Check:
        """Compare each block with its record. The workers read the chunks."""
        recorded = self.recorded()
        if len(recorded) > 1:
            # No task may be taken for one of an earlier check.
            task = partial(self._faults_among, occasion=os.urandom(8).hex())
            by_batch = run_tasks("Checking blocks", task, in_batches(recorded, _BLOCKS_A_CHECK))
        else:
            by_batch = [self._faults_among(recorded)]
        faults = {block: edited for batch in by_batch for block, edited in batch.items()}
        whole = set(recorded) - faults.keys()
        return Check([block for block in self.blocks if block not in whole], any(faults.values()))

    def set_complete(self, layout: Layout | None, levels: int = 1) -> None:
        """Make the store an image with this `layout` or, with None, a partial output again."""
        root = zarr.open_group(store_at(self.path), mode="r+", zarr_format=3)
        omezarr.finish_store(root, layout, levels, {"level_bytes": self.level_bytes(levels - 1)})

    def level_bytes(self, count: int) -> list[int]:
        """The stored size of each coarser level, by which damage to one is found."""
        folders = [self.path / str(level) for level in range(1, count + 1)]
        return [
            sum(file.size for file in list_files(folder).values()) if folder.is_dir() else 0
            for folder in folders
        ]

    def _check_still_there(self) -> None:
        header = read_header(self.path)
        if not header:
            raise InputError(
                f"A worker cannot see {self.path}. Put it on storage that all workers share."
            )
        if header["run"] != self.identity:
            raise WorkError(f"Another run has replaced {self.path}.")

    def _faults_among(self, blocks: Sequence[Box], occasion: str = "") -> dict[Box, bool]:
        """Those that do not match their records, and whether each can still be read."""
        self._check_still_there()
        return {block: self._is_readable(block) for block in blocks if not self._matches(block)}

    def _matches(self, block: Box) -> bool:
        """The store may have been copied to or from S3, so the record can be of either kind."""
        file = self.path.joinpath(_RECORDS, "c", *map(str, self._place(block)))
        record = int.from_bytes(file.read_bytes(), "little")
        files = self._files_of(block)
        kinds = (_etag, _content, _etag_on_s3) if is_remote(self.path) else (_content, _etag_on_s3)
        return any(_checksum(files, kind) == record for kind in kinds)

    def _is_readable(self, block: Box) -> bool:
        try:
            for chunk in self._chunks_of(block):
                self.voxels[chunk.slices]
        except (ValueError, RuntimeError):
            return False
        return True

    def _place(self, block: Box) -> Shape:
        """The block's index in the grid of blocks."""
        return tuple(
            start // side for start, side in zip(block.start, self.block_shape, strict=True)
        )

    def _with_leading_axes(self, box: Box) -> Box:
        return Box.of([*Box.whole(self.voxels.shape[:-3]).ranges, *box.ranges])

    def _chunks_of(self, block: Box) -> list[Box]:
        return self._with_leading_axes(block).split(self.voxels.chunks)

    def _files_of(self, block: Box) -> list[Path]:
        folder = self.path / omezarr.VOXELS
        return [folder / Chunks(self.voxels).key_of(chunk) for chunk in self._chunks_of(block)]


def _checksum(files: list[Path], summarise: Callable[[Path], bytes]) -> int:
    total = 0
    for file in files:
        try:
            total = isal_zlib.crc32(summarise(file), total)
        except FileNotFoundError:
            total = isal_zlib.crc32(b"absent", total)
    return total + 1  # zarr would not store a record of 0


def _content(file: Path) -> bytes:
    return file.read_bytes()


def _etag(file: Any) -> bytes:
    return file.fs.info(file.path).get("ETag", "").encode()


def _etag_on_s3(file: Path) -> bytes:
    """The ETag that S3 gives this content, unless the bucket is encrypted with its owner's keys."""
    return f'"{hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()}"'.encode()
