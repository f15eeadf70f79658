"""Which axes each level of the pyramid filters and halves, and the boxes that follow from that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from dwsc.base.boxes import Box, Shape

#: The first level of an axis that is never filtered, such as the one across a 2-D image.
NEVER = 99
#: How many samples to each side the pyramid's blur reads.
BLUR_REACH = 2
#: An axis is left alone while its samples are further apart than this many of the finest axis's.
_MAX_ANISOTROPY = 2.5


@dataclass(frozen=True)
class Scales:
    """The level on which each of z, y and x becomes active.

    Blurs, filters and windows act along a level's active axes alone, and only those are halved for
    the next level. So thick slices stay apart until the pixels have grown about as wide.

    >>> Scales.for_spacing((1, 1, 1)), Scales.for_spacing((50, 5, 5))
    (Scales(first_levels=(0, 0, 0)), Scales(first_levels=(2, 0, 0)))
    """

    first_levels: Shape = (0, 0, 0)

    @classmethod
    def for_spacing(cls, spacing: Sequence[float], plane_axis: int | None = None) -> "Scales":
        """The scales for voxels of this size. Planes across `plane_axis` are never mixed."""
        finest = min(length for axis, length in enumerate(spacing) if axis != plane_axis)
        levels = [math.ceil(math.log2(length / finest / _MAX_ANISOTROPY)) for length in spacing]
        return cls(
            tuple(NEVER if axis == plane_axis else max(levels[axis], 0) for axis in range(3))
        )

    @property
    def plane_axis(self) -> int | None:
        """The axis across the planes, if each plane is treated as an image of its own."""
        return self.first_levels.index(NEVER) if NEVER in self.first_levels else None

    def active(self, level: int, times: int = 1) -> Shape:
        """`times` for each axis that is active on `level`, and 0 for the others."""
        return _active(self.first_levels, level, times)

    def shifts(self, level: int) -> Shape:
        """How often each axis was halved: sample i of `level` lies at the voxel `i << shift`."""
        return tuple([max(level - first, 0) for first in self.first_levels])

    def window(self, level: int, width: int) -> Shape:
        """The shape of a window that is `width` samples wide along the active axes."""
        return tuple([extra + 1 for extra in self.active(level, width - 1)])

    def shape(self, level: int, voxels: Shape) -> Shape:
        """The shape of `level`, for a volume of so many `voxels`."""
        return self.cells(level, Box.whole(voxels)).stop

    def cells(self, level: int, box: Box) -> Box:
        """The samples of `level` whose cells, which start at them, hold the voxels of `box`."""
        axes = zip(box.ranges, self.shifts(level), strict=True)
        return Box.of((low >> shift, ((high - 1) >> shift) + 1) for (low, high), shift in axes)

    def coarser(self, level: int, box: Box) -> Box:
        """The samples of the next level between which those of `box`, on `level`, lie."""
        axes = zip(box.ranges, self.active(level), strict=True)
        return Box.of(
            (low // 2, high // 2 + 1) if active else (low, high) for (low, high), active in axes
        )

    def finer(self, level: int, box: Box) -> Box:
        """The samples of the previous level from which `box`, on `level`, is computed."""
        axes = zip(box.ranges, self.active(level - 1), strict=True)
        return Box.of(
            (2 * low - BLUR_REACH, 2 * high - 1 + BLUR_REACH) if active else (low, high)
            for (low, high), active in axes
        )

    def footprints(self, block: Box, margins: Sequence[Shape]) -> list[Box]:
        """On each level, the samples on which `block` depends, if it is read with `margins`."""
        boxes = []
        for level, margin in enumerate(margins):
            boxes.append(widened(block, margin))
            block = self.coarser(level, block)
        for level in reversed(range(1, len(boxes))):
            boxes[level - 1] = boxes[level - 1].hull(self.finer(level, boxes[level]))
        return boxes

    def margin_in_voxels(self, margins: Sequence[Shape]) -> Shape:
        """How far along each axis a voxel depends on others, if levels have these `margins`."""
        # The voxel just past a sample of the coarsest level looks furthest ahead, and the one
        # just before it furthest back.
        ahead = self.footprints(Box((1, 1, 1), (2, 2, 2)), margins)[0]
        return tuple(stop - 2 for stop in ahead.stop)


def widened(box: Box, margin: Shape) -> Box:
    """`box` with a `margin` of its own on each of the three axes."""
    (z0, y0, x0), (z1, y1, x1) = box
    z, y, x = margin
    return Box((z0 - z, y0 - y, x0 - x), (z1 + z, y1 + y, x1 + x))


@cache
def _active(first_levels: Shape, level: int, times: int) -> Shape:
    return tuple(times if level >= first else 0 for first in first_levels)
