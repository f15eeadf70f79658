"""Two networks in turn: a coarse gate settles the easy voxels, and a fine network scores the rest.

The gate runs once for each cell of 4 x 4 x 4 voxels. Cells are anchored at the volume's corner, so what it
settles does not depend on the box that is asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.compiled import kernel
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.resampling import Taps
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.interpolation import interpolated_classes, interpolated_scores
from dwsc.voxels.networks.network import Network, Scorer

GATE_LEVEL = 2
UNSURE = 255
_NEGLIGIBLE_MARGIN = 16  # a probability under 1e-7
_SURE_MARGIN = np.log(0.97 / 0.03)  # between the best two scores


def cells_of(box: Box) -> Box:
    return Box.of((low >> GATE_LEVEL, ((high - 1) >> GATE_LEVEL) + 1) for low, high in box.ranges)


def screen(gate: Network, pyramid: Sequence[Reader], box: Box) -> tuple[np.ndarray, np.ndarray]:
    """For the cells of `box`, the gate's scores (cells, classes) and its verdicts: a class, or UNSURE."""
    scores = gate(pyramid, Region.filling(cells_of(box)), GATE_LEVEL)
    return scores, best_classes(scores, _SURE_MARGIN).reshape(cells_of(box).shape)


@dataclass(frozen=True)
class Decision:
    """The class scores of the voxels of `box`: `fine` for those in `region`, and their cell's `coarse` for others."""

    box: Box
    coarse: np.ndarray
    region: Region | None
    fine: np.ndarray

    def classes(self, values: np.ndarray, back: Sequence[Taps] | None = None) -> np.ndarray:
        """The entry in `values` of the best class of each voxel, or of the scores interpolated by the taps `back`."""
        coarse, fine = best_classes(self.coarse), best_classes(self.fine)
        if back is None:
            return self._spread(values.take(coarse), values.take(fine))
        return interpolated_classes(self._spread(coarse, fine), *self._table(), back, values)

    def probabilities(self, back: Sequence[Taps] | None = None) -> np.ndarray:
        """(z, y, x, classes), from scores that are interpolated as in `classes`."""
        if back is not None:
            return softmax(interpolated_scores(*self._table(), back))
        by_class = (np.ascontiguousarray(softmax(scores).T) for scores in (self.coarse, self.fine))
        return np.moveaxis(np.stack(list(map(self._spread, *by_class))), 0, -1)

    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        table = np.concatenate([self.coarse, self.fine])
        return self._spread(
            *np.split(np.arange(len(table), dtype=np.int32), [len(self.coarse)])
        ), table

    def _spread(self, coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
        voxels = np.empty(self.box.shape, fine.dtype)
        if len(coarse):
            _expand(coarse.reshape(cells_of(self.box).shape), self.box.start, voxels)
        if self.region:
            self.region.put(fine, voxels, self.box)
        return voxels


def decide(gate: Network | None, network: Scorer, pyramid: Sequence[Reader], box: Box) -> Decision:
    nothing = np.empty((0, network.n_classes), np.float32)
    if gate is None:
        region = Region.filling(box)
        return Decision(box, nothing, region, network(pyramid, region))
    coarse, verdicts = screen(gate, pyramid, box)
    if UNSURE not in verdicts:
        return Decision(box, coarse, None, nothing)
    unsure = np.empty(box.shape, np.uint8)
    _expand((verdicts == UNSURE).view(np.uint8), box.start, unsure)
    region = Region.of_mask(box, unsure)
    return Decision(box, coarse, region, network(pyramid, region))


def best_classes(scores: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """The first class with the highest score, or UNSURE if it leads by less than `margin`."""
    classes = np.empty(len(scores), np.uint8)
    _best_classes(scores, margin, classes)
    return classes


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    probabilities = np.array(scores, np.float32, order="C")
    _softmax(probabilities.reshape(-1, scores.shape[-1]))
    return probabilities


@kernel
def _softmax(scores: np.ndarray) -> None:
    for i in range(len(scores)):
        top, total = scores[i, 0], np.float32(0)
        for k in range(scores.shape[1]):
            top = max(top, scores[i, k])
        for k in range(scores.shape[1]):
            # Zeros for the negligible classes cost no exponential, and compress well.
            scores[i, k] = (
                np.exp(scores[i, k] - top) if scores[i, k] > top - _NEGLIGIBLE_MARGIN else 0
            )
            total += scores[i, k]
        for k in range(scores.shape[1]):
            scores[i, k] /= total


@kernel
def _best_classes(scores: np.ndarray, margin: float, classes: np.ndarray) -> None:
    for i in range(len(scores)):
        best, top, second = 0, scores[i, 0], np.float32(-np.inf)
        for k in range(1, scores.shape[1]):
            best = k if scores[i, k] > top else best
            top, second = max(top, scores[i, k]), max(second, min(top, scores[i, k]))
        classes[i] = UNSURE if top - second < margin else best


@kernel
def _expand(cells: np.ndarray, corner: tuple[int, int, int], voxels: np.ndarray) -> None:
    side = 1 << GATE_LEVEL
    z0, y0, x0 = corner[0] % side, corner[1] % side, corner[2] % side
    rows = np.empty((cells.shape[1], cells.shape[2] * side), cells.dtype)
    for z in range(len(voxels)):
        if z == 0 or (z + z0) % side == 0:
            source, target = cells[(z + z0) >> GATE_LEVEL].reshape(-1), rows.reshape(-1)
            for i in range(len(source)):
                for step in range(side):
                    target[side * i + step] = source[i]
        for y in range(voxels.shape[1]):
            row = np.uintp((y + y0) >> GATE_LEVEL)
            for x in range(voxels.shape[2]):
                voxels[z, y, x] = rows[row, np.uintp(x + x0)]
