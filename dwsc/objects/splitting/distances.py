"""The distance from each labelled voxel to the nearest voxel of another label, up to a limit.

Squared distances are integers, so a voxel has the same one in any box that reaches far enough
around it. What lies outside the array counts as more of the same label.
"""

import numpy as np

from dwsc.base.compiled import kernel

_UNIT = 256  # the squared length of a step of 1


def distances_of(labels: np.ndarray, spacing: np.ndarray, limit: float) -> np.ndarray:
    """The distances, for a C-contiguous array whose least `spacing` (z, y, x) is 1.

    >>> distances_of(np.array([[[0, 1, 1, 1, 2, 2, 2, 2]]], np.uint8), np.ones(3), limit=3)
    array([[[0., 1., 2., 1., 1., 2., 3., 3.]]], dtype=float32)
    """
    z_step, y_step, x_step = np.rint(_UNIT * spacing**2).astype(int).tolist()
    squares = np.empty(labels.shape, np.int32)
    spare = np.empty_like(squares)
    _along_rows(labels, x_step, int(_UNIT * limit**2), squares)
    _across_rows(labels, squares, 0, 1, y_step, spare)
    _across_rows(labels, spare, 1, 0, z_step, squares)
    distances = spare.view(np.float32)
    np.multiply(squares, np.float32(1 / _UNIT), out=distances, dtype=np.float32)
    return np.sqrt(distances, out=distances)


@kernel
def _along_rows(labels: np.ndarray, step: int, limit: int, squares: np.ndarray) -> None:
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            row = labels[z, y]
            start = 0
            while start < width:
                stop = start + 1
                while stop < width and row[stop] == row[start]:
                    stop += 1
                for x in range(start, stop):
                    left = step * (x - start + 1) ** 2 if start else limit
                    right = step * (stop - x) ** 2 if stop < width else limit
                    squares[z, y, x] = min(left, right, limit) if row[start] else 0
                start = stop


@kernel
def _across_rows(
    labels: np.ndarray, squares: np.ndarray, dz: int, dy: int, step: int, result: np.ndarray
) -> None:
    """Try the rows at 1, 2, ... times (dz, dy), until none can lead to a nearer edge."""
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            own = labels[z, y]
            best = result[z, y]
            for x in range(width):
                best[x] = squares[z, y, x]
            for away in range(1, depth if dz else height):
                farthest = np.int32(0)
                for x in range(width):
                    farthest = max(farthest, best[x])
                if step * away**2 >= farthest:
                    break
                gap = np.int32(step * away**2)
                for side in (-away, away):
                    if 0 <= z + side * dz < depth and 0 <= y + side * dy < height:
                        theirs = labels[z + side * dz, y + side * dy]
                        onward = squares[z + side * dz, y + side * dy]
                        for x in range(width):
                            rest = np.int32(onward[x] * (theirs[x] == own[x]))
                            best[x] = min(best[x], np.int32(gap + rest))
