"""The labels that are being drawn. Only the chunks that hold a stroke exist."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import Zstd

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.values import blocks_to_read, read_labels
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Colour, Layout, Volume
from dwsc.segmentation.live import indexing
from dwsc.segmentation.live.stroke_store import DTYPE, StrokeStore, chunk_shape_for

#: Compressed chunks, by their first voxel.
Packed = Mapping[Shape, bytes]

_CODEC = Zstd(level=1, checksum=True)
_MAX_VALUE = np.iinfo(DTYPE).max


class Strokes(indexing.SparseArray):
    """Labels on a scan's `grid`, which are read and assigned to as a NumPy array (z, y, x) is.

    0 is unknown. With a `store`, each assignment is on disk when it returns or, without
    `autosave`, after `save`. One thread may draw while others read.

    Attributes
    ----------
    layout
        The grid, and the names and colours of the classes.
    chunks
        The compressed chunks that hold a label. An assignment puts a new mapping here, and so
        one that a reader holds never changes.
    version
        Counts the changes to the voxels.
    paths
        The store, and the files of any labels that were copied. No output may replace them.
    """

    dtype = DTYPE

    def __init__(self, grid: Grid, store: StrokeStore | None = None) -> None:
        self.shape = grid.shape
        self.chunk_shape = chunk_shape_for(grid.shape)
        self.store = store
        self.autosave = True
        self.layout = store.read_layout() if store else Layout(grid, DTYPE)
        self.chunks: Packed = store.read_chunks() if store else {}
        self.version = 0
        self.paths: tuple[Path, ...] = (store.path,) if store else ()
        self._unsaved: set[Shape] = set()

    def read(self, box: Box) -> np.ndarray:
        return read_packed(self.chunks, self.chunk_shape, box)

    def __setitem__(self, key: Any, values: Any) -> None:
        values = _as_labels(values)
        key = indexing.as_tuple(key, self.shape)
        if indexing.is_basic(key):
            changes = self._with_box(*indexing.box_of(key, self.shape), values)
        else:
            changes = self._with_points(indexing.points_of(key, self.shape), values)
        self._commit(changes)

    def name_class(self, value: int, name: str, colour: Colour | None = None) -> None:
        """Give the class `value` a name, and perhaps a colour (red, green, blue) from 0 to 255."""
        value = int(_as_labels(value))
        name = name.strip()
        others = {each.casefold() for key, each in self.layout.names.items() if key != value}
        if not value or not name or name.casefold() in others:
            raise InputError("A class needs a value from 1, and a name that no other class has.")
        names = dict(sorted((self.layout.names | {value: name}).items()))
        colours = self.layout.colours | {value: colour or self.layout.colour_of(value)}
        self.layout = replace(self.layout, names=names, colours=colours)
        if self.store:
            self.store.write_layout(self.layout)

    def copy_from(self, labels: Volume) -> None:
        """Take the voxels and the classes of `labels`, which lie on this grid."""
        for block in blocks_to_read(labels, labels.box):
            if (values := read_labels(labels, block)).any():
                self[block.slices] = values
        names = {value: name for value, name in labels.layout.names.items() if value}
        self.layout = replace(self.layout, names=names, colours=labels.layout.colours)
        self.paths += labels.paths

    def save(self) -> None:
        """Write the chunks that have changed."""
        while self.store and self._unsaved:
            corner = min(self._unsaved)
            self.store.write_chunk(corner, self.chunks.get(corner))
            self._unsaved.remove(corner)

    def values(self) -> list[int]:
        """The labels that have been drawn."""
        found = [np.unique(unpack(each, self.chunk_shape)) for each in self.chunks.values()]
        return [value for value in np.unique(np.concatenate([[0], *found])).tolist() if value]

    def some_voxel(self) -> Shape | None:
        """A labelled voxel from the middle of the strokes, if there are any."""
        if not self.chunks:
            return None
        corner = sorted(self.chunks)[len(self.chunks) // 2]
        labelled = np.argwhere(unpack(self.chunks[corner], self.chunk_shape))
        return tuple((labelled[len(labelled) // 2] + corner).tolist())

    def snapshot(self) -> Volume:
        """The strokes as they are now, which later ones do not change."""
        chunks = self.chunks
        identity = fingerprint(self.layout, sorted(chunks.items()))
        read = partial(read_packed, chunks, self.chunk_shape)
        return Volume(self.layout, read, identity, "The painting", self.paths, self.chunk_shape)

    def __repr__(self) -> str:
        place = self.store.path if self.store else "memory"
        return f"<Strokes {self.shape} in {place}: {len(self.chunks)} chunks hold labels>"

    def _with_box(self, box: Box, inner: tuple, values: np.ndarray) -> dict[Shape, bytes | None]:
        """The chunks that `box[inner] = values` would give."""
        if all(part == 0 or part.step == 1 for part in inner):
            picked = np.broadcast_to(0, box.shape)[inner].shape
            source = np.broadcast_to(_squeezed(values, len(picked)), picked).reshape(box.shape)
        else:
            source = self.read(box)
            source[inner] = values
        changes = {}
        for cell in box.cells(self.chunk_shape) if box.size else ():
            part = cell.clip(box)
            new = source[part.within(box)]
            if cell.start in self.chunks or new.any():
                changes[cell.start] = self._changed(cell.start, part.within(cell), new)
        return changes

    def _with_points(self, points: np.ndarray, values: np.ndarray) -> dict[Shape, bytes | None]:
        values = np.broadcast_to(values, points.shape[:-1]).ravel()
        points = points.reshape(-1, 3)
        changes = {}
        for cell, members in indexing.by_cell(points, self.chunk_shape):
            inside = tuple((points[members] - cell.start).T)
            changes[cell.start] = self._changed(cell.start, inside, values[members])
        return changes

    def _changed(self, corner: Shape, key: tuple, values: np.ndarray) -> bytes | None:
        """A chunk after an assignment to it, or None if it is then empty."""
        packed = self.chunks.get(corner)
        if self.store and corner not in self._unsaved:
            packed = self.store.read_chunk(corner)  # another window may have drawn in it
        chunk = unpack(packed, self.chunk_shape) if packed else np.zeros(self.chunk_shape, DTYPE)
        chunk[key] = values
        return _CODEC.encode(chunk) if chunk.any() else None

    def _commit(self, changes: dict[Shape, bytes | None]) -> None:
        changes = {at: packed for at, packed in changes.items() if packed != self.chunks.get(at)}
        if changes:
            merged = {**self.chunks, **changes}
            self.chunks = {corner: packed for corner, packed in merged.items() if packed}
            self.version += 1
            self._unsaved.update(changes)
        if self.autosave:
            self.save()


def unpack(packed: bytes, chunk_shape: Shape) -> np.ndarray:
    return _CODEC.decode(packed, np.empty(chunk_shape, DTYPE))


def read_packed(chunks: Packed, chunk_shape: Shape, box: Box) -> np.ndarray:
    labels = np.zeros(box.shape, DTYPE)
    for cell in box.cells(chunk_shape) if box.size else ():
        if packed := chunks.get(cell.start):
            part = cell.clip(box)
            labels[part.within(box)] = unpack(packed, chunk_shape)[part.within(cell)]
    return labels


def _squeezed(values: np.ndarray, ndim: int) -> np.ndarray:
    """Without further leading axes of the size 1, which an assignment in NumPy allows too."""
    return values.squeeze(tuple(range(values.ndim - ndim)))


def _as_labels(values: Any) -> np.ndarray:
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            labels = values.astype(DTYPE, copy=False)
        if labels is values or (labels == values).all():
            return labels
    raise InputError(f"Labels are whole numbers from 1 to {_MAX_VALUE}, and 0 erases them.")
