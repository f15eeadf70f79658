"""Carrying class scores from the working grid back to a scan's own voxels.

Scores come as a `table` (rows, classes), and a volume of `rows` that says which row each voxel has.
"""

from collections.abc import Sequence

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.voxels.features.resampling import Taps

_MIXED = 255


def interpolated_scores(rows: np.ndarray, table: np.ndarray, taps: Sequence[Taps]) -> np.ndarray:
    """The scores on the grid that `taps` define: (z, y, x, classes)."""
    shape = [len(axis.first) for axis in taps]
    scores = np.empty([*shape, table.shape[1]], np.float32)
    _interpolated_scores(rows, table, *taps, scores)
    return scores


def interpolated_classes(
    classes: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    taps: Sequence[Taps],
    values: np.ndarray,
) -> np.ndarray:
    """The entry in `values` of the best class of `interpolated_scores`, without computing them all.

    Where the best `classes` of all the surrounding working voxels agree, so does any blend of them.
    """
    labels = np.empty([len(axis.first) for axis in taps], values.dtype)
    _interpolated_classes(classes, rows, table, *taps, values, labels)
    return labels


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
    """Fill `line` with the scores at (z, y) of the new grid and the `wanted` x of the old one."""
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
    line = np.empty((rows.shape[2], table.shape[1]), np.float32)
    every_x = np.arange(rows.shape[2])
    for z in range(out.shape[0]):
        for y in range(out.shape[1]):
            _blend_row(rows, table, along_z, along_y, z, y, every_x, line)
            for x in range(out.shape[2]):
                for k in range(table.shape[1]):
                    total = np.float32(0)
                    for tap in range(weights.shape[1]):
                        total += weights[x, tap] * line[first[x] + tap, k]
                    out[z, y, x, k] = total


@kernel
def _end_of_group(first: np.ndarray, start: int) -> int:
    """Where the outputs end that read the same inputs as the output `start`."""
    stop = start
    while stop < len(first) and first[stop] == first[start]:
        stop += 1
    return stop


@kernel
def _settle_row(
    agreed: np.ndarray,
    along_x: Taps,
    values: np.ndarray,
    settled: np.ndarray,
    mixed: np.ndarray,
    wanted: np.ndarray,
) -> tuple[int, int]:
    """Sort a new row's voxels into `settled` and `mixed` ones, and list the old x that these want.

    It returns how many are mixed, and how many are wanted.
    """
    first = along_x.first
    dx = along_x.weights.shape[1] - 1
    n_mixed = 0
    n_wanted = 0
    for x in range(len(first)):
        left = np.uintp(first[x])
        if agreed[left] != _MIXED and agreed[left] == agreed[left + np.uintp(dx)]:
            settled[x] = values[agreed[left]]
            continue
        mixed[n_mixed] = x
        n_mixed += 1
        not_yet_wanted = wanted[n_wanted - 1] + 1 if n_wanted else 0
        for source in range(max(first[x], not_yet_wanted), first[x] + dx + 1):
            wanted[n_wanted] = source
            n_wanted += 1
    return n_mixed, n_wanted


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
    """New rows that lie between the same four old rows share the sorting of their voxels."""
    width = classes.shape[2]
    first, weights = along_x
    dz = along_z.weights.shape[1] - 1
    dy = along_y.weights.shape[1] - 1
    line = np.empty((width, table.shape[1]), np.float32)
    agreed = np.empty(width, np.uint8)
    wanted = np.empty(width, np.int64)
    settled = np.empty(len(first), values.dtype)
    mixed = np.empty(len(first), np.int64)
    z_stop = 0
    while z_stop < out.shape[0]:
        z_start, z_stop = z_stop, _end_of_group(along_z.first, z_stop)
        y_stop = 0
        while y_stop < out.shape[1]:
            y_start, y_stop = y_stop, _end_of_group(along_y.first, y_stop)
            p, q = along_z.first[z_start], along_y.first[y_start]
            for x in range(width):
                best = classes[p, q, x]
                same = best == classes[p + dz, q, x]
                same &= best == classes[p, q + dy, x]
                same &= best == classes[p + dz, q + dy, x]
                agreed[x] = best if same else _MIXED
            n_mixed, n_wanted = _settle_row(agreed, along_x, values, settled, mixed, wanted)
            for z in range(z_start, z_stop):
                for y in range(y_start, y_stop):
                    for x in range(len(first)):
                        out[z, y, x] = settled[x]
                    if n_mixed:
                        _blend_row(rows, table, along_z, along_y, z, y, wanted[:n_wanted], line)
                    for i in range(n_mixed):
                        x = mixed[i]
                        top = np.float32(-np.inf)
                        for k in range(table.shape[1]):
                            total = np.float32(0)
                            for tap in range(weights.shape[1]):
                                total += weights[x, tap] * line[first[x] + tap, k]
                            if total > top:
                                top = total
                                out[z, y, x] = values[k]
