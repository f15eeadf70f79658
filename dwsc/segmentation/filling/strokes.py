"""Strokes, of which the nearest hints at a voxel's class."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import ndimage

from dwsc.base.boxes import Box, Shape
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.filling.drawing import Drawing, Interpolation, read_classes
from dwsc.segmentation.labels import UNKNOWN, block_shape_of

#: The coarse grid has about this many cells at most, for all classes together.
_MAX_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Strokes(Drawing):
    """Distances are taken on a coarse grid, whose cells have so many voxels as `cell_shape`.

    `touched` is a mask (classes, z, y, x) of the cells through which a class's strokes pass.
    """

    cell_shape: Shape
    touched: np.ndarray

    @classmethod
    def read(cls, labels: Volume, values: tuple[int, ...]) -> Self:
        cell_shape = _cell_shape(labels, _MAX_CELLS / len(values))
        blocks = labels.box.split(block_shape_of(labels.grid.shape))
        find = partial(_touched_cells, labels, values, cell_shape)
        touched = np.zeros((len(values), *labels.box.counts(cell_shape)), bool)
        for cells in run_tasks("Reading strokes", find, blocks):
            touched.flat[cells] = True
        return cls(labels, values, cell_shape, touched)

    def known(self, box: Box) -> np.ndarray:
        classes = read_classes(self.labels, self.values, box)
        voxels, cells = _cells_of(classes, box, self.cell_shape)
        classes[voxels] = np.where(self.touched[cells], classes[voxels], UNKNOWN)
        return classes

    def nearness(self, box: Box) -> np.ndarray:
        nearness = self._nearness_of_cells
        for axis, (start, stop) in enumerate(box.ranges):
            centres = (np.arange(start, stop) + 0.5) / self.cell_shape[axis] - 0.5
            nearness = _linear(centres, nearness.shape[axis + 1]).apply(nearness, axis)
        return nearness

    def folds(self, count: int) -> list[Self]:
        """All keep the stroke of a class that has only one, which so cannot be tested."""
        kept = np.array([self.touched] * count)
        for index, cells in enumerate(self.touched):
            strokes, n_strokes = ndimage.label(cells, np.ones((3, 3, 3)))
            for fold in range(count if n_strokes > 1 else 0):
                kept[fold, index] &= strokes % count != fold
        return [replace(self, touched=cells) for cells in kept if (cells != self.touched).any()]

    @cached_property
    def _nearness_of_cells(self) -> np.ndarray:
        """(b - a) / (b + a) for the distances a to a class, and b to any other.

        It needs no scale, and tends to 0 far from all strokes.
        """
        spacing = self.labels.grid.spacing * self.cell_shape
        spacing /= spacing.min()
        own = np.array([ndimage.distance_transform_edt(~cells, spacing) for cells in self.touched])
        nearest, next_nearest = np.partition(own, 1, axis=0)[:2]
        other = np.where(own == nearest, next_nearest, nearest)
        return ((other - own) / (other + own + 1)).astype(np.float32)


def _cell_shape(labels: Volume, most: float) -> Shape:
    """The smallest cells, about as long as wide, of which the scan has at `most` so many."""
    spacing = labels.grid.spacing
    cell = np.ones(3, int)
    while math.prod(labels.box.counts(cell.tolist())) > most:
        lengths = np.where(cell < labels.grid.shape, cell * spacing, np.inf)
        cell[lengths.argmin()] += 1
    return tuple(cell.tolist())


def _touched_cells(
    labels: Volume, values: tuple[int, ...], cell_shape: Shape, block: Box
) -> np.ndarray:
    """Flat indices into (classes, z, y, x)."""
    _, cells = _cells_of(read_classes(labels, values, block), block, cell_shape)
    return np.unique(np.ravel_multi_index(cells, (len(values), *labels.box.counts(cell_shape))))


def _cells_of(classes: np.ndarray, box: Box, cell_shape: Shape) -> tuple[tuple, tuple]:
    """The indices (z, y, x) of the known voxels, and (class, z, y, x) of their cells."""
    voxels = np.nonzero(classes != UNKNOWN)
    cells = (np.transpose(voxels) + box.start) // cell_shape
    return voxels, (classes[voxels], *cells.T)


def _linear(places: np.ndarray, size: int) -> Interpolation:
    low, fraction = np.divmod(places, 1)
    sources = np.clip(low.astype(int)[:, None] + [0, 1], 0, size - 1)
    return Interpolation(sources, np.column_stack([1 - fraction, fraction]).astype(np.float32))
