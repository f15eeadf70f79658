"""The Gaussian pyramid under the steerable filters.

Level 0 is the volume. Level l + 1 is every second sample of level l after a blur by (1, 4, 6, 4, 1)/16 along
each axis, so sample i of level l lies at voxel 2^l i. Each level repeats its edge samples outwards.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel
from dwsc.voxels.features.streaming import Reader, Stream, in_pieces

BLUR_REACH = 2


def coarser(box: Box) -> Box:
    """The samples of the next level between which those of `box` lie."""
    return Box(tuple([low // 2 for low in box.start]), tuple([high // 2 + 1 for high in box.stop]))


def _finer(box: Box) -> Box:
    """The samples of the previous level that `box` is computed from."""
    return Box.of((2 * low, 2 * high - 1) for low, high in box.ranges).grow(BLUR_REACH)


def footprints(block: Box, reaches: Sequence[int]) -> list[Box]:
    """On each level, the samples that `block` depends on, if level l is read `reaches[l]` samples around."""
    boxes = []
    for reach in reaches:
        boxes.append(block.grow(reach))
        block = coarser(block)
    for level in reversed(range(len(boxes) - 1)):
        boxes[level] = boxes[level].hull(_finer(boxes[level + 1]))
    return boxes


def build_pyramid(
    volume: Reader, shape: Shape, needed: Sequence[Box], axis: int, memory: int, slab: int = 16
) -> list[Reader]:
    """A reader for each level, lazy within the `needed` footprints, for a pass along `axis`.

    `volume` gives float32 and repeats its edges. Levels are computed `slab` voxels deep at a time, and
    remember `memory` voxels behind the latest request.
    """
    levels = [volume]
    for level, footprint in enumerate(needed[1:], start=1):
        shape = tuple((size + 1) // 2 for size in shape)
        depth = max(slab >> level, 4)
        reduced = in_pieces(partial(_reduced, levels[-1]), (32, 32, 512))
        region = footprint.clip(Box.whole(shape))
        levels.append(
            Stream(reduced, region, axis, range(0, shape[axis], depth), (memory >> level) + depth)
        )
    return levels


def _reduced(finer: Reader, box: Box) -> np.ndarray:
    return blur(finer(_finer(box)), 2)


def blur(voxels: np.ndarray, step: int = 1) -> np.ndarray:
    """Every `step`-th (1 or 2) sample of the blur, where all its taps lie inside the float32 `voxels`."""
    blurred = np.empty([(size - 5) // step + 1 for size in voxels.shape], np.float32)
    _blur(voxels, step, blurred)
    return blurred


@kernel
def _binomial(
    a: np.float32, b: np.float32, c: np.float32, d: np.float32, e: np.float32
) -> np.float32:
    return (a + e + np.float32(4) * (b + d) + np.float32(6) * c) * np.float32(1 / 16)


@kernel
def _blur_across(rows: np.ndarray, first: int, out: np.ndarray) -> None:
    a, b, c, d, e = rows[first], rows[first + 1], rows[first + 2], rows[first + 3], rows[first + 4]
    for x in range(out.size):
        out[x] = _binomial(a[x], b[x], c[x], d[x], e[x])


@kernel
def _blur(voxels: np.ndarray, step: int, out: np.ndarray) -> None:
    depth, height, width = voxels.shape
    planes = voxels.reshape(depth, height * width)
    plane, row = np.empty((height, width), np.float32), np.empty(width, np.float32)
    for z in range(out.shape[0]):
        _blur_across(planes, step * z, plane.reshape(height * width))
        for y in range(out.shape[1]):
            _blur_across(plane, step * y, row)
            line = out[z, y]
            # Only a constant stride vectorises.
            if step == 1:
                for x in range(line.size):
                    line[x] = _binomial(row[x], row[x + 1], row[x + 2], row[x + 3], row[x + 4])
            else:
                for x in range(line.size):
                    i = 2 * x
                    line[x] = _binomial(row[i], row[i + 1], row[i + 2], row[i + 3], row[i + 4])
