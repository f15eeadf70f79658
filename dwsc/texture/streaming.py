"""Serving boxes of a volume from a few slabs, so that a pass along one axis computes each voxel once."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dwsc.boxes import Box

Reader = Callable[[Box], np.ndarray]


class Stream:
    """The voxels of `region`, fetched with `read` in slabs that are divided at `cuts` along `axis`.

    A slab is dropped once a request starts more than `memory` planes past it. Going back is right, but slow.
    """

    def __init__(self, read: Reader, region: Box, axis: int, cuts: Iterable[int], memory: int = 0) -> None:
        first, last = region.start[axis], region.stop[axis]
        self._cuts = [first, *(cut for cut in cuts if first < cut < last), last]
        self._read, self._region, self._axis, self._memory = read, region, axis, memory
        self._slabs: dict[int, tuple[Box, np.ndarray]] = {}

    def __call__(self, box: Box) -> np.ndarray:
        """A float32 copy of `box`. Outside the region, the nearest voxel repeats."""
        inside = box.clip(self._region)
        start, stop = inside.start[self._axis], inside.stop[self._axis]
        for passed in [slab for slab in self._slabs if self._cuts[slab + 1] <= start - self._memory]:
            del self._slabs[passed]
        voxels = np.empty(box.shape, np.float32)
        for slab in range(bisect_right(self._cuts, start) - 1, bisect_left(self._cuts, stop)):
            if slab not in self._slabs:
                extent = self._region.along(self._axis, *self._cuts[slab : slab + 2])
                self._slabs[slab] = extent, self._read(extent)
            extent, values = self._slabs[slab]
            part = inside.clip(extent)
            voxels[part.within(box)] = values[part.within(extent)]
        if inside != box:
            _repeat_edges(voxels, inside.within(box))
        return voxels


def _repeat_edges(voxels: np.ndarray, filled: tuple[slice, ...]) -> None:
    for axis in reversed(range(voxels.ndim)):
        planes, known = voxels[filled[:axis]].swapaxes(0, axis), filled[axis]
        planes[: known.start] = planes[known.start]
        planes[known.stop :] = planes[known.stop - 1]


def in_pieces(compute: Reader, step: Sequence[int]) -> Reader:
    """`compute`, applied to pieces that are small enough to stay in the CPU's cache."""

    def read(box: Box) -> np.ndarray:
        voxels = np.empty(box.shape, np.float32)
        for piece in box.split(step):
            voxels[piece.within(box)] = compute(piece)
        return voxels

    return read
