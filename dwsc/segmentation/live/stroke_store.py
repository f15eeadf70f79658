"""Strokes on disk: an OME-Zarr label image in which only the chunks with a label exist.

Each file is replaced in one step, once its content is on the disk. So whenever a program or a
machine stops, the store holds what had been saved, and any zarr reader opens it.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import zarr
from numcodecs import Zstd
from zarr.codecs import ZstdCodec

from dwsc.base.boxes import Shape
from dwsc.base.errors import DamageError, InputError, reading
from dwsc.base.locations import is_remote
from dwsc.engine.destinations import appearing_whole
from dwsc.io.stores import attribute_of, store_at
from dwsc.io.volumes.formats.omezarr import VOXELS, open_file
from dwsc.io.volumes.formats.omezarr.metadata import ome_attribute, own_attribute
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import SPACE, Layout

DTYPE = np.dtype("<u2")
_MARK = "strokes"
_CHUNK_SIDE = 64


def chunk_shape_for(shape: Shape) -> Shape:
    """Cubes, since planes across any axis are drawn in."""
    return tuple(min(size, _CHUNK_SIDE) for size in shape)


def holds_strokes(path: Path) -> bool:
    """Whether `path` is a store that dwsc made for drawing in, and so may change."""
    return not is_remote(path) and bool(attribute_of(path, "dwsc").get(_MARK))


@dataclass(frozen=True)
class StrokeStore:
    """The store at `path`, for a scan on `grid`."""

    path: Path
    grid: Grid

    @classmethod
    def create(cls, path: Path, grid: Grid) -> Self:
        """A store without labels. It counts as one only after `write_layout`."""
        zarr.create_array(
            store_at(path / VOXELS),
            shape=grid.shape,
            chunks=chunk_shape_for(grid.shape),
            dtype=DTYPE,
            compressors=ZstdCodec(level=1, checksum=True),
            dimension_names=SPACE,
        )
        return cls(path.absolute(), grid)

    def read_layout(self) -> Layout:
        stored = open_file(self.path).layout
        tolerance = 0.01 * self.grid.spacing.min()
        is_placed_alike = np.allclose(stored.grid.affine, self.grid.affine, 1e-5, tolerance)
        can_be_compared = stored.grid.measured and self.grid.measured
        if stored.grid.shape != self.grid.shape or (can_be_compared and not is_placed_alike):
            raise InputError(
                f"{self.path} holds strokes for a scan of another shape or place. Open it with "
                "that scan, or name a new store for this one's."
            )
        return replace(stored, grid=self.grid)

    def write_layout(self, layout: Layout) -> None:
        attributes = {
            "dwsc": own_attribute(layout) | {_MARK: True},
            "ome": ome_attribute(layout, 1),
        }
        root = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        _replace(self.path / "zarr.json", json.dumps(root).encode())

    def read_chunks(self) -> dict[Shape, bytes]:
        """All the compressed chunks, by their first voxel."""
        chunks = {}
        sides = chunk_shape_for(self.grid.shape)
        with reading(self.path, "strokes"):
            for file in (self.path / VOXELS / "c").glob("*/*/*"):
                if all(part.isdecimal() for part in file.parts[-3:]):
                    place = np.array(file.parts[-3:], int)
                    chunks[tuple((place * sides).tolist())] = _checked(file)
        return chunks

    def read_chunk(self, corner: Shape) -> bytes | None:
        file = self._file_of(corner)
        return file.read_bytes() if file.exists() else None

    def write_chunk(self, corner: Shape, packed: bytes | None) -> None:
        """Without content, the chunk is removed."""
        if packed:
            _replace(self._file_of(corner), packed)
        else:
            self._file_of(corner).unlink(missing_ok=True)

    def _file_of(self, corner: Shape) -> Path:
        place = np.floor_divide(corner, chunk_shape_for(self.grid.shape))
        return self.path.joinpath(VOXELS, "c", *map(str, place))


def _replace(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(file) as temporary:
        temporary.write_bytes(content)


def _checked(file: Path) -> bytes:
    content = file.read_bytes()
    try:
        Zstd().decode(content)
    except (RuntimeError, ValueError):
        raise DamageError(f"{file} is damaged, and without it the other strokes open") from None
    return content
