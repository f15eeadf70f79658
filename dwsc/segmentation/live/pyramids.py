"""The scan's pyramid where it is looked at and drawn on. Boxes and points here are standard."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from dwsc.base.boxes import Box, box_around
from dwsc.segmentation.live.indexing import by_cell
from dwsc.segmentation.working import Measure, Needs, WorkingView
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.scales import widened
from dwsc.voxels.features.slabs import SlabCache

_MEMORY = 400e6
#: Points are measured by the cell or, if that reads less, in one pass through their block.
_CELL_SHAPE = (32, 128, 128)
_BLOCK_SHAPE = (1024, 512, 512)


class Pyramids:
    """Keeps the pyramids of the boxes that were used last, with no more than `needs` reads."""

    def __init__(self, view: WorkingView, needs: Needs) -> None:
        self.view = view
        self._needs = needs
        self._kept: dict[Box, tuple[Pyramid, int]] = {}  # with their bytes, oldest first

    def around(self, box: Box, outer: Box) -> Pyramid:
        """A pyramid for `box`. If none is kept, that of the `outer` box is computed."""
        if pyramid := self._find(box):
            return pyramid
        self._kept[outer] = self._compute(outer)
        while len(self._kept) > 1 and sum(size for _, size in self._kept.values()) > _MEMORY:
            del self._kept[next(iter(self._kept))]
        return self._kept[outer][0]

    def measure(
        self, function: Measure, points: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers of some `points` (n, 3) and their rows, in turn until all are measured."""
        waiting = np.ones(len(points), bool)
        for box, (pyramid, _) in reversed(self._kept.items()):
            inside = ((points >= box.start) & (points < box.stop)).all(axis=1)
            if len(members := np.flatnonzero(inside & waiting)):
                waiting[members] = False
                yield members, self.view.measure(function, pyramid, points[members])
        others = np.flatnonzero(waiting)
        for group in self._groups(points[others]):
            members = others[group]
            pyramid = self.view.pyramid(box_around(points[members]), self._needs)
            yield members, self.view.measure(function, pyramid, points[members])

    def _groups(self, points: np.ndarray) -> Iterator[np.ndarray]:
        shrinking = math.isqrt(len(self._needs.channels))
        for _, block in by_cell(points, tuple(side // shrinking for side in _BLOCK_SHAPE)):
            cells = [block[members] for _, members in by_cell(points[block], _CELL_SHAPE)]
            apart = sum(self._voxels_read(points[cell]) for cell in cells)
            yield from cells if apart < self._voxels_read(points[block]) else [block]

    def _voxels_read(self, points: np.ndarray) -> int:
        footprint = self.view.scales.footprints(box_around(points), self._needs.margins)[0]
        stored = self.view.orientation.stored_box(footprint.clip(Box.whole(self.view.shape)))
        return math.prod(np.add(stored.shape, self.view.scan.chunks).tolist())

    def _find(self, box: Box) -> Pyramid | None:
        for outer in reversed(self._kept):
            if box.clip(outer) == box:
                self._kept[outer] = self._kept.pop(outer)
                return self._kept[outer][0]
        return None

    def _compute(self, box: Box) -> tuple[Pyramid, int]:
        """The coarse levels come from far around the box. Only what filters read is kept."""
        scales = self.view.scales
        lazy = self.view.pyramid(box, self._needs, remember=True)
        levels = []
        size = 0
        for level, margin in enumerate(self._needs.margins):
            region = widened(box, margin).clip(Box.whole(scales.shape(level, self.view.shape)))
            samples = {channel: lazy[level](channel, region) for channel in self._needs.channels}
            levels.append(SlabCache(partial(_given, samples), region, axis=0, cuts=()))
            size += sum(each.nbytes for each in samples.values())
            box = scales.coarser(level, box)
        return lazy.holding(levels), size


def _given(samples: Mapping[int, np.ndarray], box: Box) -> Mapping[int, np.ndarray]:
    return samples
