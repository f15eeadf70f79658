"""Boxes of voxels: the unit in which every layer reads, computes and writes."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
Slices = Any  # a tuple of slices, which NumPy's annotations would refuse in `array[..., *slices]`


class Box(NamedTuple):
    """The voxels from `start` up to, but without, `stop`. A box may reach outside its volume.

    >>> Box((0, 4), (2, 10)).grow(1).clip(Box.whole((8, 8)))
    Box(start=(0, 3), stop=(3, 8))
    """

    start: Shape
    stop: Shape

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        return cls((0,) * len(shape), tuple(shape))

    @classmethod
    def of(cls, ranges: Iterable[Sequence[int]]) -> "Box":
        """The box with these (start, stop) pairs, one for each axis."""
        return cls(*zip(*[(int(low), int(high)) for low, high in ranges], strict=True))

    @property
    def ranges(self) -> Iterator[tuple[int, int]]:
        return zip(self.start, self.stop, strict=True)

    @property
    def shape(self) -> Shape:
        return tuple([max(high - low, 0) for low, high in self.ranges])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def slices(self) -> Slices:
        return tuple(map(slice, self.start, self.stop))

    def within(self, outer: "Box") -> Slices:
        """The slices that cut this box from an array that holds `outer`."""
        ranges = zip(self.start, self.stop, outer.start, strict=True)
        return tuple([slice(low - origin, high - origin) for low, high, origin in ranges])

    def grow(self, margin: int) -> "Box":
        return Box(
            tuple([low - margin for low in self.start]),
            tuple([high + margin for high in self.stop]),
        )

    def clip(self, other: "Box") -> "Box":
        """The intersection of two boxes."""
        return Box(tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop)))

    def hull(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        return Box(tuple(map(min, self.start, other.start)), tuple(map(max, self.stop, other.stop)))

    def along(self, axis: int, start: int, stop: int) -> "Box":
        """This box with another range on one axis."""
        return Box(
            (*self.start[:axis], start, *self.start[axis + 1 :]),
            (*self.stop[:axis], stop, *self.stop[axis + 1 :]),
        )

    def cells(self, step: Sequence[int]) -> list["Box"]:
        """The whole cells that this box meets, on a grid of `step` that starts at 0."""
        outer = [
            (low - low % size, high + -high % size)
            for (low, high), size in zip(self.ranges, step, strict=True)
        ]
        return Box.of(outer).split(step)

    def counts(self, step: Sequence[int]) -> Shape:
        """How many pieces `split` makes along each axis."""
        return tuple([-(-size // side) for size, side in zip(self.shape, step, strict=True)])

    def split(self, step: Sequence[int]) -> list["Box"]:
        """Pieces of shape `step` in C order, from this box's corner on. The last ones shrink."""
        pieces = [
            [(at, min(at + size, high)) for at in range(low, high, size)]
            for (low, high), size in zip(self.ranges, step, strict=True)
        ]
        return [Box.of(ranges) for ranges in itertools.product(*pieces)]


def box_around(points: np.ndarray) -> Box:
    """The smallest box that holds the voxels `points` (n, 3)."""
    return Box.of(zip(points.min(axis=0), points.max(axis=0) + 1, strict=True))


def bounds_of(mask: np.ndarray, box: Box) -> Box:
    """The smallest box around the true voxels of a `mask` that holds `box`. There must be one."""
    rows = np.asarray(mask.any(axis=2))
    profiles = (rows.any(axis=1), rows.any(axis=0), mask.any(axis=(0, 1)))
    ranges = []
    for start, profile in zip(box.start, profiles, strict=True):
        occupied = np.flatnonzero(profile)
        ranges.append((start + occupied[0], start + occupied[-1] + 1))
    return Box.of(ranges)
