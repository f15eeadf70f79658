"""Serving boxes of a volume from a few slabs, so that a pass along one axis computes each once."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel

#: Gives a box of one channel, by its number, as a new float32 array.
Reader = Callable[[int, Box], np.ndarray]
#: Gives a box of all the channels in use, by their numbers, in any type and memory order.
Fetcher = Callable[[Box], Mapping[int, np.ndarray]]


class SlabCache:
    """A `Reader` of `region`, which it fetches in slabs that are divided at `cuts` along `axis`.

    A slab is dropped once a request starts more than `memory` planes past it. Going back gives the
    right voxels, but slowly. Outside the region, the nearest voxel repeats.
    """

    def __init__(
        self, fetch: Fetcher, region: Box, axis: int, cuts: Iterable[int], memory: int = 0
    ) -> None:
        first, last = region.start[axis], region.stop[axis]
        self._fetch = fetch
        self._region = region
        self._axis = axis
        self._cuts = [first, *(cut for cut in cuts if first < cut < last), last]
        self._memory = memory
        self._slabs: dict[int, tuple[Box, Mapping[int, np.ndarray]]] = {}

    def __call__(self, channel: int, box: Box) -> np.ndarray:
        inside = box.clip(self._region)
        voxels = np.empty(box.shape, np.float32)
        for extent, channels in self._slabs_under(inside):
            part = inside.clip(extent)
            _copy_as_floats(channels[channel][part.within(extent)], voxels, part.within(box))
        if inside != box:
            _repeat_edges(voxels, inside.within(box))
        return voxels

    def rows(self, box: Box) -> np.ndarray:
        """A box inside the region, if the only channel has a row of values for each voxel."""
        parts = [rows[0][box.clip(slab).within(slab)] for slab, rows in self._slabs_under(box)]
        return np.concatenate(parts, self._axis)

    def _slabs_under(self, box: Box) -> Iterator[tuple[Box, Mapping[int, np.ndarray]]]:
        start, stop = box.start[self._axis], box.stop[self._axis]
        self._forget_before(start - self._memory)
        numbers = range(bisect_right(self._cuts, start) - 1, bisect_left(self._cuts, stop))
        return map(self._slab, numbers)

    def _slab(self, number: int) -> tuple[Box, Mapping[int, np.ndarray]]:
        if number not in self._slabs:
            extent = self._region.along(self._axis, *self._cuts[number : number + 2])
            self._slabs[number] = extent, self._fetch(extent)
        return self._slabs[number]

    def _forget_before(self, plane: int) -> None:
        for number in [number for number in self._slabs if self._cuts[number + 1] <= plane]:
            del self._slabs[number]


def in_pieces(compute: Reader, channels: Sequence[int], piece_shape: Sequence[int]) -> Fetcher:
    """Fetch `channels` from `compute`, in pieces that are small enough for the CPU's cache."""

    def fetch(box: Box) -> dict[int, np.ndarray]:
        voxels = {channel: np.empty(box.shape, np.float32) for channel in channels}
        depth, height, width = piece_shape
        height *= max(depth // box.shape[0], 1)  # a thin box has room for more rows
        for piece in box.split((depth, height, width)):
            for channel in channels:
                voxels[channel][piece.within(box)] = compute(channel, piece)
        return voxels

    return fetch


def _copy_as_floats(source: np.ndarray, voxels: np.ndarray, place: tuple[slice, ...]) -> None:
    """Do `voxels[place] = source`. NumPy takes several times as long to convert a flipped view."""
    strides = tuple([stride // source.itemsize for stride in source.strides])
    # The kernel sees all the memory that the view spans, as one flat array.
    first = 0
    span = 1
    for size, stride in zip(source.shape, strides, strict=True):
        first += (1 - size) * min(stride, 0)
        span += (size - 1) * abs(stride)
    ascending = source[tuple([slice(None, None, -1 if stride < 0 else 1) for stride in strides])]
    memory = np.lib.stride_tricks.as_strided(
        ascending, (span,), (source.itemsize,), writeable=False
    )
    corner = tuple([cut.start for cut in place])
    _gather(memory, first, strides, source.shape, voxels, corner)


@kernel
def _gather(
    memory: np.ndarray, first: int, strides: Shape, shape: Shape, voxels: np.ndarray, corner: Shape
) -> None:
    width = shape[2]
    step = strides[2]
    for z in range(shape[0]):
        for y in range(shape[1]):
            at = first + z * strides[0] + y * strides[1]
            row = voxels[corner[0] + z, corner[1] + y, corner[2] :]
            # As loops of their own, the two commonest steps vectorise.
            if step == 1:
                line = memory[at:]
                for x in range(width):
                    row[x] = line[x]
            elif step == -1:
                line = memory[at - width + 1 :]
                for x in range(width):
                    row[x] = line[np.uintp(width - 1 - x)]
            else:
                for x in range(width):
                    row[x] = memory[np.uintp(at + x * step)]


def _repeat_edges(voxels: np.ndarray, filled: tuple[slice, ...]) -> None:
    for axis in reversed(range(voxels.ndim)):
        planes = voxels[filled[:axis]].swapaxes(0, axis)
        known = filled[axis]
        planes[: known.start] = planes[known.start]
        planes[known.stop :] = planes[known.stop - 1]
