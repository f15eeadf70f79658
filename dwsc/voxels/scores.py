"""The class scores of a box of voxels, and the labels and probabilities that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import constant, kernel
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.resampling import Taps
from dwsc.voxels.rescaling import interpolated_classes, interpolated_scores

#: In place of a class, where no class leads by enough.
UNSURE = 255
_NEGLIGIBLE_MARGIN = 16  # a probability under 1e-7


class Cells(NamedTuple):
    """A `box` of cells, each `1 << shift` voxels wide, with a row of `scores` each."""

    box: Box
    shifts: Shape
    scores: np.ndarray

    def places(self, points: np.ndarray) -> np.ndarray:
        """The rows of the cells that hold the voxels `points` (n, 3)."""
        cells = (points >> self.shifts) - self.box.start
        return np.ravel_multi_index(tuple(cells.T), self.box.shape)

    def spread(self, values: np.ndarray, voxels: np.ndarray, box: Box) -> None:
        """Fill the `voxels` of `box` with the value of their cell."""
        by_cell = values.reshape(self.box.shape)
        _expand(by_cell, box.start, self.shifts, constant(1 << self.shifts[2]), voxels)


@dataclass(frozen=True)
class BoxScores:
    """The voxels of `region` have a row of `scores` each. Others share their cell's row."""

    box: Box
    region: Region | None
    scores: np.ndarray
    cells: Cells | None = None

    def classes(self, values: np.ndarray, taps: Sequence[Taps] | None = None) -> np.ndarray:
        """The entry in `values` of each voxel's best class: (z, y, x).

        With `taps`, the scores are first interpolated to another grid.
        """
        of_cells = best_classes(self._cell_scores)
        of_region = best_classes(self.scores)
        if taps is None:
            return self._spread(values.take(of_cells), values.take(of_region))
        return interpolated_classes(self._spread(of_cells, of_region), *self._table(), taps, values)

    def probabilities(self, taps: Sequence[Taps] | None = None) -> np.ndarray:
        """The softmax of the scores, which `taps` interpolate first: (z, y, x, classes)."""
        if taps is not None:
            return softmax(interpolated_scores(*self._table(), taps))
        by_class = self._spread_columns(softmax(self._cell_scores), softmax(self.scores))
        return np.moveaxis(by_class, 0, -1)

    def dense(self) -> np.ndarray:
        """The scores as an array (classes, z, y, x)."""
        return self._spread_columns(self._cell_scores, self.scores)

    @property
    def _cell_scores(self) -> np.ndarray:
        return self.cells.scores if self.cells else self.scores[:0]

    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's row in a table of all the scores, and that table."""
        table = np.concatenate([self._cell_scores, self.scores])
        rows = np.arange(len(table), dtype=np.int32)
        return self._spread(*np.split(rows, [len(self._cell_scores)])), table

    def _spread_columns(self, of_cells: np.ndarray, of_region: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(of_cells.T), np.ascontiguousarray(of_region.T)
        return np.stack(list(map(self._spread, *columns)))

    def _spread(self, of_cells: np.ndarray, of_region: np.ndarray) -> np.ndarray:
        voxels = np.empty(self.box.shape, of_region.dtype)
        if self.cells:
            self.cells.spread(of_cells, voxels, self.box)
        if self.region:
            self.region.put(of_region, voxels, self.box)
        return voxels


def best_classes(scores: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """For each row, the first class with the top score, or UNSURE if it leads by under `margin`."""
    classes = np.empty(len(scores), np.uint8)
    _best_classes(scores, margin, classes)
    return classes


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from scores, over the last axis."""
    probabilities = np.array(scores, np.float32, order="C")
    _softmax(probabilities.reshape(-1, scores.shape[-1]))
    return probabilities


@kernel
def _softmax(scores: np.ndarray) -> None:
    for i in range(len(scores)):
        top = scores[i, 0]
        for k in range(scores.shape[1]):
            top = max(top, scores[i, k])
        total = np.float32(0)
        for k in range(scores.shape[1]):
            # Zeros for the negligible classes cost no exponential, and compress well.
            matters = scores[i, k] > top - _NEGLIGIBLE_MARGIN
            scores[i, k] = np.exp(scores[i, k] - top) if matters else 0
            total += scores[i, k]
        for k in range(scores.shape[1]):
            scores[i, k] /= total


@kernel
def _best_classes(scores: np.ndarray, margin: float, classes: np.ndarray) -> None:
    for i in range(len(scores)):
        best = 0
        top = scores[i, 0]
        second = np.float32(-np.inf)
        for k in range(1, scores.shape[1]):
            best = k if scores[i, k] > top else best
            second = max(second, min(top, scores[i, k]))
            top = max(top, scores[i, k])
        classes[i] = UNSURE if top - second < margin else best


@kernel
def _expand(
    cells: np.ndarray, corner: Shape, shifts: Shape, cell_width: tuple[int, ...], voxels: np.ndarray
) -> None:
    """`corner` is the first of the `voxels`, which may lie inside its cell."""
    width = len(cell_width)
    z0 = corner[0] % (1 << shifts[0])
    y0 = corner[1] % (1 << shifts[1])
    x0 = corner[2] % width
    rows = np.empty((cells.shape[1], cells.shape[2] * width), cells.dtype)
    for z in range(len(voxels)):
        if z == 0 or (z + z0) % (1 << shifts[0]) == 0:
            source = cells[(z + z0) >> shifts[0]].reshape(-1)
            target = rows.reshape(-1)
            for i in range(len(source)):
                for step in range(width):
                    target[width * i + step] = source[i]
        for y in range(voxels.shape[1]):
            row = np.uintp((y + y0) >> shifts[1])
            for x in range(voxels.shape[2]):
                voxels[z, y, x] = rows[row, np.uintp(x + x0)]
