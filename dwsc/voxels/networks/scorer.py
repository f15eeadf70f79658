"""The fused scorer: linear functions of the features, computed without forming the features.

Window and interpolation are linear, so they can act after the weights:

    scores = bias + sum over bands of upsample(window(sum over channels c of weights[c, bin of c]))

A channel costs one table look-up for 16 scores.
"""

from collections.abc import Sequence

import numpy as np

from dwsc.base.compiled import constant, kernel
from dwsc.base.lanes import LANES, aligned_empty, in_lanes, load, splat, store
from dwsc.voxels.features.bands import Band, Bank, Patch, read_patch
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.streaming import Reader

_UNROLLED = 4  # samples whose table rows are summed at once, which hides the latency of each sum


class FusedScorer:
    """Scores with `weights` (channels, bins, scores) and `bias` (scores,), for bins cut at `edges`."""

    def __init__(
        self, bank: Bank, edges: np.ndarray, weights: np.ndarray, bias: np.ndarray
    ) -> None:
        self._bank, self._edges, self._bias = bank, edges, in_lanes(bias)
        self._tables = [
            [in_lanes(weights[band.members] / band.window**3) for band in bands] for bands in bank
        ]

    def __call__(self, pyramid: Sequence[Reader], region: Region, level: int = 0) -> np.ndarray:
        """The scores at the samples of `region` on `level`, without finer channels: (groups, samples, LANES).

        A few spare samples follow the region's.
        """
        scores = aligned_empty(len(self._bias), region.size + _UNROLLED - 1, LANES)
        if level + 1 < len(self._bank):
            parents, (z, y, x) = region.coarser(), region.box.start
            _upsample(
                self(pyramid, parents, level + 1),
                parents.numbers(),
                region.runs,
                z % 2,
                y % 2,
                x % 2,
                scores,
            )
        else:
            scores[:] = self._bias[:, None]
        if level < len(self._bank) and self._bank[level]:
            patch = read_patch(pyramid[level], self._bank[level], region.box)
            for band, tables in zip(self._bank[level], self._tables[level], strict=True):
                self._add_band(band, tables, patch, region, scores)
        return scores

    def _add_band(
        self, band: Band, tables: np.ndarray, patch: Patch, region: Region, scores: np.ndarray
    ) -> None:
        counted = region.grow(band.window // 2)
        bins = band.bins(patch, counted, self._edges)
        _, height, width = counted.box.shape
        for group_tables, group_scores in zip(tables, scores, strict=True):
            if band.window == 1:
                _sum_rows(bins, group_tables, 0, region.size, group_scores, 0, True)
            else:
                planes = aligned_empty(band.window, height, width + _UNROLLED - 1, LANES)
                _add_windowed(
                    bins,
                    counted.runs,
                    group_tables,
                    constant(band.window),
                    planes,
                    region.runs,
                    group_scores,
                )


@kernel
def _upsample(
    coarse: np.ndarray,
    numbers: np.ndarray,
    runs: np.ndarray,
    z0: int,
    y0: int,
    x0: int,
    scores: np.ndarray,
) -> None:
    """Interpolate to the runs, whose corner is at (z0, y0, x0) half-samples from that of `numbers`."""
    row = np.empty((numbers.shape[2], LANES), np.float32)
    for group in range(len(scores)):
        source, target = group * coarse.shape[1], group * scores.shape[1]
        for run in range(len(runs)):
            z, y, x, length = runs[run, 0] + z0, runs[run, 1] + y0, runs[run, 2] + x0, runs[run, 3]
            below, above, left = z >> 1, (z + 1) >> 1, x >> 1
            a, b = (
                source + numbers[below, y >> 1, left],
                source + numbers[below, (y + 1) >> 1, left],
            )
            c, d = (
                source + numbers[above, y >> 1, left],
                source + numbers[above, (y + 1) >> 1, left],
            )
            for i in range(((x + length) >> 1) - left + 1):
                near = load(coarse, (a + i) * LANES) + load(coarse, (b + i) * LANES)
                far = load(coarse, (c + i) * LANES) + load(coarse, (d + i) * LANES)
                store(row, i * LANES, (near + far) * splat(1 / 8))
            for i in range(x & 1, (x & 1) + length):
                store(
                    scores,
                    target * LANES,
                    load(row, (i >> 1) * LANES) + load(row, ((i + 1) >> 1) * LANES),
                )
                target += 1


@kernel
def _sum_rows(
    bins: np.ndarray,
    tables: np.ndarray,
    first: int,
    count: int,
    out: np.ndarray,
    at: int,
    add: bool,
) -> None:
    """Store or `add` the sum of each sample's table rows, from sample `first` to place `at`. Both overrun."""
    size = tables.shape[1] * LANES
    one, two, three = np.uintp(1), np.uintp(2), np.uintp(3)
    for step in range(0, count, _UNROLLED):
        i, to, table = np.uintp(first + step), (at + step) * LANES, 0
        a = b = c = d = splat(0)
        if add:
            a, b, c, d = (
                load(out, to),
                load(out, to + LANES),
                load(out, to + 2 * LANES),
                load(out, to + 3 * LANES),
            )
        for channel in range(len(tables)):
            a += load(tables, table + bins[channel, i] * LANES)
            b += load(tables, table + bins[channel, i + one] * LANES)
            c += load(tables, table + bins[channel, i + two] * LANES)
            d += load(tables, table + bins[channel, i + three] * LANES)
            table += size
        store(out, to, a)
        store(out, to + LANES, b)
        store(out, to + 2 * LANES, c)
        store(out, to + 3 * LANES, d)


@kernel
def _add_windowed(
    bins: np.ndarray,
    counted: np.ndarray,
    tables: np.ndarray,
    side: tuple[int, ...],
    planes: np.ndarray,
    runs: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Sum the table rows of each `counted` sample into a ring of `planes`, and each window of those into `scores`."""
    window, height, width = len(side), planes.shape[1], planes.shape[2]
    columns = np.empty((width, LANES), np.float32)
    rows = np.empty(window * window, np.int64)
    pending, sample, target = 0, 0, 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        last_row = (z + window - 1) * height + y + window - 1
        while (
            pending < len(counted)
            and counted[pending, 0] * height + counted[pending, 1] <= last_row
        ):
            at = (counted[pending, 0] % window * height + counted[pending, 1]) * width + counted[
                pending, 2
            ]
            _sum_rows(bins, tables, sample, counted[pending, 3], planes, at, False)
            sample += counted[pending, 3]
            pending += 1
        for i in range(window):
            for j in range(window):
                rows[i * window + j] = ((z + i) % window * height + y + j) * width + x
        for i in range(length + window - 1):
            total = load(planes, (rows[0] + i) * LANES)
            for row in range(1, window * window):
                total += load(planes, (rows[row] + i) * LANES)
            store(columns, i * LANES, total)
        for i in range(length):
            total = load(scores, target * LANES)
            for j in range(window):
                total += load(columns, (i + j) * LANES)
            store(scores, target * LANES, total)
            target += 1
