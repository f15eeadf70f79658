"""The Gaussian pyramid under the filters.

Level 0 is the volume. The next level is every second sample after a blur by (1, 4, 6, 4, 1)/16,
along the axes that `Scales` calls active. Each level repeats its edge samples outwards.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel
from dwsc.voxels.features.scales import BLUR_REACH, Scales
from dwsc.voxels.features.slabs import Fetcher, Reader, SlabCache, in_pieces

BLUR_TAPS = (1, 4, 6, 4, 1)
_PIECE_SHAPE = (32, 32, 512)

#: Gives a box of a level as an array (z, y, x, values).
Field = Callable[[Box], np.ndarray]


class Pyramid:
    """A block of a scan as scorers get it: `pyramid[level](channel, box)` gives samples on demand.

    Its levels hold some `channels` of a `volume` of this `shape`, within their `footprints`. It is
    meant for a pass along `axis`. Levels are computed `slab_depth` voxels deep at a time, and
    remember `memory` voxels behind the latest request.
    """

    def __init__(
        self,
        volume: Reader,
        shape: Shape,
        channels: Sequence[int],
        scales: Scales,
        footprints: Sequence[Box],
        axis: int = 0,
        memory: int = 0,
        slab_depth: int = 16,
    ) -> None:
        self.shape = shape
        self.axis = axis
        self._scales = scales
        self._footprints = footprints
        self._memory = memory
        self._slab_depth = slab_depth
        self._fields: dict[object, Field] = {}
        self._levels = [volume]
        for level, footprint in enumerate(footprints[1:], start=1):
            reduce = partial(_reduced, self._levels[-1], scales, level)
            fetch = in_pieces(reduce, channels, _PIECE_SHAPE)
            self._levels.append(self._in_slabs(fetch, level, footprint))

    def __getitem__(self, level: int) -> Reader:
        return self._levels[level]

    def holding(self, levels: Sequence[Reader]) -> "Pyramid":
        """This pyramid, with `levels` that are at hand in place of its own."""
        other = copy.copy(self)
        other._levels = list(levels)
        other._fields = {}
        return other

    def remembering(self, owner: object, field: Field, level: int) -> Field:
        """The `owner`'s `field`, which follows from the level before, kept as a level is kept."""
        if owner not in self._fields:
            footprint = self._scales.coarser(level - 1, self._footprints[level - 1])
            self._fields[owner] = self._in_slabs(lambda box: {0: field(box)}, level, footprint).rows
        return self._fields[owner]

    def _in_slabs(self, fetch: Fetcher, level: int, footprint: Box) -> SlabCache:
        whole = Box.whole(self._scales.shape(level, self.shape))
        shift = self._scales.shifts(level)[self.axis]
        depth = max(self._slab_depth >> shift, 4)
        cuts = range(0, whole.stop[self.axis], depth)
        memory = (self._memory >> shift) + depth
        return SlabCache(fetch, footprint.clip(whole), self.axis, cuts, memory)


def pyramid_of_array(block: np.ndarray, scales: Scales, levels: int) -> Pyramid:
    """The pyramid of a whole array (c, z, y, x)."""
    shape = block.shape[1:]

    def fetch(box: Box) -> dict[int, np.ndarray]:
        return {channel: voxels[box.slices] for channel, voxels in enumerate(block)}

    volume = SlabCache(fetch, Box.whole(shape), axis=0, cuts=())
    footprints = [Box.whole(shape)] * levels
    return Pyramid(volume, shape, range(len(block)), scales, footprints, memory=shape[0])


def _reduced(finer: Reader, scales: Scales, level: int, channel: int, box: Box) -> np.ndarray:
    return blur(finer(channel, scales.finer(level, box)), scales.active(level - 1), step=2)


def blur(voxels: np.ndarray, active: Shape, step: int = 1) -> np.ndarray:
    """Blur float32 `voxels` along the `active` axes, keeping every `step`-th (1 or 2) sample.

    The result begins and ends where all the taps lie inside.
    """
    shape = [
        (size - 2 * BLUR_REACH - 1) // step + 1 if is_active else size
        for size, is_active in zip(voxels.shape, active, strict=True)
    ]
    blurred = np.empty(shape, np.float32)
    _blur(voxels, *(step * is_active for is_active in active), blurred)
    return blurred


@kernel
def _binomial(
    a: np.float32, b: np.float32, c: np.float32, d: np.float32, e: np.float32
) -> np.float32:
    return (a + e + np.float32(4) * (b + d) + np.float32(6) * c) * np.float32(1 / 16)


@kernel
def _blurred_row(rows: np.ndarray, number: int, step: int, scratch: np.ndarray) -> np.ndarray:
    """Row `number` of the blur across `rows`, in `scratch`. With no step, that row itself."""
    if step == 0:
        return rows[number]
    first = step * number
    a, b, c, d, e = rows[first], rows[first + 1], rows[first + 2], rows[first + 3], rows[first + 4]
    for x in range(scratch.size):
        scratch[x] = _binomial(a[x], b[x], c[x], d[x], e[x])
    return scratch


@kernel
def _blur(voxels: np.ndarray, step_z: int, step_y: int, step_x: int, out: np.ndarray) -> None:
    """An axis with the step 0 is left as it is."""
    depth, height, width = voxels.shape
    planes = voxels.reshape(depth, height * width)
    plane_scratch = np.empty(height * width, np.float32)
    row_scratch = np.empty(width, np.float32)
    for z in range(out.shape[0]):
        plane = _blurred_row(planes, z, step_z, plane_scratch).reshape(height, width)
        for y in range(out.shape[1]):
            row = _blurred_row(plane, y, step_y, row_scratch)
            line = out[z, y]
            # Only a constant stride vectorises.
            if step_x == 1:
                for x in range(line.size):
                    line[x] = _binomial(row[x], row[x + 1], row[x + 2], row[x + 3], row[x + 4])
            elif step_x == 2:
                for x in range(line.size):
                    i = 2 * x
                    line[x] = _binomial(row[i], row[i + 1], row[i + 2], row[i + 3], row[i + 4])
            else:
                for x in range(line.size):
                    line[x] = row[x]
