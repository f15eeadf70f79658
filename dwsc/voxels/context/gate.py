"""The context network as a gate: it settles a cell when all its corners are sure of one class."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Box, Shape, box_around
from dwsc.base.compiled import kernel
from dwsc.voxels.context.network import OUTPUT_LEVEL, ContextNetwork
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.scores import UNSURE, Cells, best_classes

#: A fine scorer can rule a class out by this much at most. On a scan unlike the training scans its
#: scores grow without meaning, and would drown those of the context network.
MAX_LEAD = 9.0


@dataclass(frozen=True, eq=False)
class ContextGate:
    """A corner is sure if its best class is at least `min_odds` times as likely as the next."""

    network: ContextNetwork
    min_odds: float

    def __post_init__(self) -> None:
        if not self.min_odds >= 1:
            raise ValueError("a gate is outside the known range")

    def screen(self, pyramid: Pyramid, box: Box) -> tuple[Cells, np.ndarray]:
        """The cells of the voxels in `box` with their scores, and a mask of the unsure cells.

        A cell has the scores of its first corner. One more cell on each axis gives the far corners.
        """
        corners = _corners_of(self.network, pyramid, box)
        lead = math.log(self.min_odds)
        classes = best_classes(corners.scores, lead).reshape(corners.box.shape)
        for axis in np.flatnonzero(corners.shifts):
            planes = classes.swapaxes(0, axis)
            planes[:-1][planes[:-1] != planes[1:]] = UNSURE
        return corners, classes == UNSURE


def leads_at(network: ContextNetwork, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
    """For voxels (n, 3) and each class, its least lead over the others at the cell's corners."""
    box = box_around(points)
    corners = _corners_of(network, pyramid, box)
    steps = itertools.product(*({0, 1 << shift if shift else 0} for shift in corners.shifts))
    scores = np.array([corners.scores[corners.places(points + step)] for step in steps])
    second, best = np.moveaxis(np.sort(scores)[..., -2:, None], -2, 0)
    return (scores - np.where(scores == best, second, best)).min(axis=0)


def _corners_of(network: ContextNetwork, pyramid: Pyramid, box: Box) -> Cells:
    shifts = network.scales.shifts(OUTPUT_LEVEL)
    cells = network.scales.cells(OUTPUT_LEVEL, box)
    corners = Box(cells.start, tuple(np.add(cells.stop, np.sign(shifts)).tolist()))
    return Cells(corners, shifts, network.scores(pyramid, corners).reshape(corners.size, -1))


def blend(scores: np.ndarray, region: Region, cells: Cells, weight: float) -> None:
    """Make the `scores` of a region a weighted mean with those between the corners of `cells`."""
    corner = np.subtract(region.box.start, np.left_shift(cells.box.start, cells.shifts))
    corners = cells.scores.reshape(*cells.box.shape, -1)
    _blend(scores, region.runs, corner, corners, cells.shifts, np.float32(weight))


@kernel
def _blend(
    scores: np.ndarray,
    runs: np.ndarray,
    corner: np.ndarray,
    corners: np.ndarray,
    shifts: Shape,
    weight: np.float32,
) -> None:
    row = np.empty(corners.shape[2:], np.float32)
    n_classes = scores.shape[1]
    voxel = 0
    for run in range(len(runs)):
        front, back, t = _between(runs[run, 0] + corner[0], shifts[0])
        top, bottom, u = _between(runs[run, 1] + corner[1], shifts[1])
        first, length = runs[run, 2] + corner[2], runs[run, 3]
        for x in range(first >> shifts[2], _between(first + length - 1, shifts[2])[1] + 1):
            for k in range(n_classes):
                near = _mean(corners[front, top, x, k], corners[front, bottom, x, k], u)
                far = _mean(corners[back, top, x, k], corners[back, bottom, x, k], u)
                row[x, k] = _mean(near, far, t)
        for x in range(first, first + length):
            left, right, v = _between(x, shifts[2])
            best = scores[voxel, 0]
            for k in range(n_classes):
                best = max(best, scores[voxel, k])
            for k in range(n_classes):
                fine = max(scores[voxel, k] - best, np.float32(-MAX_LEAD))
                scores[voxel, k] = _mean(fine, _mean(row[left, k], row[right, k], v), weight)
            voxel += 1


@kernel
def _between(voxel: int, shift: int) -> tuple[np.uintp, np.uintp, np.float32]:
    """The corners before and after a voxel on one axis, and how far it lies towards the second."""
    before = voxel >> shift
    rest = voxel - (before << shift)
    return np.uintp(before), np.uintp(before + (rest > 0)), np.float32(rest / (1 << shift))


@kernel
def _mean(a: np.float32, b: np.float32, share_of_b: np.float32) -> np.float32:
    return a + share_of_b * (b - a)
