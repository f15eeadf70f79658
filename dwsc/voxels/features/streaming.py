"""Serving boxes of a volume from a few slabs, so that a pass along one axis computes each voxel once."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel

Reader = Callable[[Box], np.ndarray]


class Stream:
    """The voxels of `region`, fetched with `read` in slabs that are divided at `cuts` along `axis`.

    A slab is dropped once a request starts more than `memory` planes past it. Going back is right, but slow.
    """

    def __init__(
        self, read: Reader, region: Box, axis: int, cuts: Iterable[int], memory: int = 0
    ) -> None:
        first, last = region.start[axis], region.stop[axis]
        self._cuts = [first, *(cut for cut in cuts if first < cut < last), last]
        self._read, self._region, self._axis, self._memory = read, region, axis, memory
        self._slabs: dict[int, tuple[Box, np.ndarray]] = {}

    def __call__(self, box: Box) -> np.ndarray:
        """A float32 copy of `box`. Outside the region, the nearest voxel repeats."""
        inside = box.clip(self._region)
        start, stop = inside.start[self._axis], inside.stop[self._axis]
        for passed in [
            slab for slab in self._slabs if self._cuts[slab + 1] <= start - self._memory
        ]:
            del self._slabs[passed]
        voxels = np.empty(box.shape, np.float32)
        for slab in range(bisect_right(self._cuts, start) - 1, bisect_left(self._cuts, stop)):
            if slab not in self._slabs:
                extent = self._region.along(self._axis, *self._cuts[slab : slab + 2])
                self._slabs[slab] = extent, self._read(extent)
            extent, values = self._slabs[slab]
            part = inside.clip(extent)
            _copy_as_floats(values[part.within(extent)], voxels, part.within(box))
        if inside != box:
            _repeat_edges(voxels, inside.within(box))
        return voxels


def _copy_as_floats(source: np.ndarray, voxels: np.ndarray, place: tuple[slice, ...]) -> None:
    """voxels[place] = source. NumPy takes several times as long to convert a flipped view."""
    z, y, x = strides = tuple([stride // source.itemsize for stride in source.strides])
    first = sum(
        [(1 - size) * min(stride, 0) for size, stride in zip(source.shape, strides, strict=True)]
    )
    span = (
        sum([(size - 1) * abs(stride) for size, stride in zip(source.shape, strides, strict=True)])
        + 1
    )
    ascending = source[:: -1 if z < 0 else 1, :: -1 if y < 0 else 1, :: -1 if x < 0 else 1]
    memory = np.lib.stride_tricks.as_strided(
        ascending, (span,), (source.itemsize,), writeable=False
    )
    _gather(memory, first, strides, source.shape, voxels, tuple([cut.start for cut in place]))


@kernel
def _gather(
    memory: np.ndarray, first: int, strides: Shape, shape: Shape, voxels: np.ndarray, corner: Shape
) -> None:
    width, step = shape[2], strides[2]
    for z in range(shape[0]):
        for y in range(shape[1]):
            at, row = (
                first + z * strides[0] + y * strides[1],
                voxels[corner[0] + z, corner[1] + y, corner[2] :],
            )
            if abs(step) != 1:
                for x in range(width):
                    row[x] = memory[np.uintp(at + x * step)]
                continue
            # Apart, the two directions vectorise.
            line = memory[at if step > 0 else at - width + 1 :]
            if step > 0:
                for x in range(width):
                    row[x] = line[x]
            else:
                for x in range(width):
                    row[x] = line[np.uintp(width - 1 - x)]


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
