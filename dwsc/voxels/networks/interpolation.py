"""Carrying class scores from the working grid back to a scan's own voxels.

Scores come as a `table` (rows, classes), and a volume of `rows` that says which of them each voxel has.
"""

from collections.abc import Sequence

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.voxels.features.resampling import Taps

_MIXED = 255


def interpolated_scores(rows: np.ndarray, table: np.ndarray, taps: Sequence[Taps]) -> np.ndarray:
    """(z, y, x, classes)."""
    scores = np.empty([*(len(axis.first) for axis in taps), table.shape[1]], np.float32)
    _interpolated_scores(rows, table, *taps, scores)
    return scores


def interpolated_classes(
    classes: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    taps: Sequence[Taps],
    values: np.ndarray,
) -> np.ndarray:
    """The entry in `values` of the best class of `interpolated_scores`, given the working grid's best `classes`."""
    moved = np.empty([len(axis.first) for axis in taps], values.dtype)
    _interpolated_classes(classes, rows, table, *taps, values, moved)
    return moved


@kernel
def _blend_row(
    rows: np.ndarray,
    table: np.ndarray,
    along_z: Taps,
    along_y: Taps,
    z: int,
    y: int,
    wanted: np.ndarray,
    line: np.ndarray,
) -> None:
    """The scores at (z, y) of the new grid and the `wanted` x of the old one."""
    for x in wanted:
        for k in range(table.shape[1]):
            total = np.float32(0)
            for i in range(along_z.weights.shape[1]):
                for j in range(along_y.weights.shape[1]):
                    row = np.uintp(rows[along_z.first[z] + i, along_y.first[y] + j, x])
                    total += along_z.weights[z, i] * along_y.weights[y, j] * table[row, k]
            line[x, k] = total


@kernel
def _interpolated_scores(
    rows: np.ndarray,
    table: np.ndarray,
    along_z: Taps,
    along_y: Taps,
    along_x: Taps,
    out: np.ndarray,
) -> None:
    first, weights = along_x
    line, every = np.empty((rows.shape[2], table.shape[1]), np.float32), np.arange(rows.shape[2])
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            _blend_row(rows, table, along_z, along_y, z, y, every, line)
            for x in range(out.shape[2]):
                for k in range(table.shape[1]):
                    total = np.float32(0)
                    for tap in range(weights.shape[1]):
                        total += weights[x, tap] * line[first[x] + tap, k]
                    out[z, y, x, k] = total


@kernel
def _interpolated_classes(
    classes: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    along_z: Taps,
    along_y: Taps,
    along_x: Taps,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Where all the surrounding voxels have one best class, so has any blend of them. Only the others are blended."""
    width = classes.shape[2]
    first, weights = along_x
    dz, dy, dx = along_z.weights.shape[1] - 1, along_y.weights.shape[1] - 1, weights.shape[1] - 1
    line, agreed = np.empty((width, table.shape[1]), np.float32), np.empty(width, np.uint8)
    pattern = np.empty(len(first), values.dtype)
    mixed, wanted = np.empty(len(first), np.int64), np.empty(width, np.int64)
    z_end = 0
    while z_end < out.shape[0]:
        z_start, p, y_end = z_end, along_z.first[z_end], 0
        while z_end < out.shape[0] and along_z.first[z_end] == p:
            z_end += 1
        while y_end < out.shape[1]:
            y_start, q = y_end, along_y.first[y_end]
            while y_end < out.shape[1] and along_y.first[y_end] == q:
                y_end += 1
            for x in range(width):
                a = classes[p, q, x]
                same = (
                    (a == classes[p + dz, q, x])
                    & (a == classes[p, q + dy, x])
                    & (a == classes[p + dz, q + dy, x])
                )
                agreed[x] = a if same else _MIXED
            n_mixed = n_wanted = 0
            for x in range(len(first)):
                left = np.uintp(first[x])
                if agreed[left] != _MIXED and agreed[left] == agreed[left + np.uintp(dx)]:
                    pattern[x] = values[agreed[left]]
                else:
                    mixed[n_mixed] = x
                    n_mixed += 1
                    for source in range(
                        max(first[x], wanted[n_wanted - 1] + 1 if n_wanted else 0),
                        first[x] + dx + 1,
                    ):
                        wanted[n_wanted] = source
                        n_wanted += 1
            for z in range(z_start, z_end):
                for y in range(y_start, y_end):
                    for x in range(len(first)):
                        out[z, y, x] = pattern[x]
                    if n_mixed:
                        _blend_row(rows, table, along_z, along_y, z, y, wanted[:n_wanted], line)
                    for i in range(n_mixed):
                        x, top = mixed[i], np.float32(-np.inf)
                        for k in range(table.shape[1]):
                            total = np.float32(0)
                            for tap in range(dx + 1):
                                total += weights[x, tap] * line[first[x] + tap, k]
                            if total > top:
                                top, out[z, y, x] = total, values[k]
