"""Cutting turned and zoomed patches out of a scan, with the known voxels that lie in them."""

from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.compiled import kernel


class Patch(NamedTuple):
    """An `image` (z, y, x, channels), and the `classes` of some `points` (n, 3) in it.

    The points run from 0 at the first corner of the patch's cells to 1 at the last.
    """

    image: np.ndarray
    points: np.ndarray
    classes: np.ndarray


def warp(source: np.ndarray, affine: np.ndarray, shape: Shape) -> np.ndarray:
    """A patch of `source` (z, y, x, channels), whose sample p lies at `affine` (3, 4) times p."""
    patch = np.empty((*shape, source.shape[3]), np.float32)
    _warp(source, affine, patch)
    return patch


@kernel
def known_points(
    classes: np.ndarray, unknown: int, affine: np.ndarray, tried: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first of the `tried` points that `affine` takes into a known voxel, with its class."""
    points = np.empty((most, 3), np.float32)
    found = np.empty(most, np.uint8)
    depth, height, width = classes.shape
    count = 0
    for i in range(len(tried)):
        z, y, x = _moved(affine, tried[i, 0], tried[i, 1], tried[i, 2])
        if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
            continue
        found[count] = classes[np.uintp(z), np.uintp(y), np.uintp(x)]
        if found[count] != unknown:
            points[count] = tried[i, 0], tried[i, 1], tried[i, 2]
            count += 1
            if count == most:
                break
    return points[:count].copy(), found[:count].copy()


@kernel
def around(position: float, size: int) -> tuple[np.uintp, np.uintp, np.float32]:
    """The samples of an axis before and after a position, and its share of the way between."""
    inside = min(max(position, 0), size - 1)
    before = int(inside)
    return np.uintp(before), np.uintp(min(before + 1, size - 1)), np.float32(inside - before)


@kernel
def _moved(affine: np.ndarray, z: float, y: float, x: float) -> tuple[float, float, float]:
    return (
        affine[0, 0] * z + affine[0, 1] * y + affine[0, 2] * x + affine[0, 3],
        affine[1, 0] * z + affine[1, 1] * y + affine[1, 2] * x + affine[1, 3],
        affine[2, 0] * z + affine[2, 1] * y + affine[2, 2] * x + affine[2, 3],
    )


@kernel
def _warp(source: np.ndarray, affine: np.ndarray, patch: np.ndarray) -> None:
    """Interpolate linearly. The source's edges repeat outwards."""
    depth, height, width, channels = source.shape
    for z, y, x in np.ndindex(patch.shape[:3]):
        position = _moved(affine, z, y, x)
        front, back, t = around(position[0], depth)
        top, bottom, u = around(position[1], height)
        left, right, v = around(position[2], width)
        for channel in range(channels):
            total = np.float32(0)
            for plane, of_plane in ((front, np.float32(1) - t), (back, t)):
                for row, of_row in ((top, np.float32(1) - u), (bottom, u)):
                    a, b = source[plane, row, left, channel], source[plane, row, right, channel]
                    total += of_plane * of_row * (a + v * (b - a))
            patch[z, y, x, channel] = total
