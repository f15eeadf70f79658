"""The fused scorer: linear functions of the features, computed without forming the features.

Window and interpolation are linear, so they can act after the weights:

    scores = bias + sum over bands of upsample(window(sum over channels c of weights[c, bin of c]))

A channel costs one table look-up for 16 scores, and a channel without weights costs nothing.
"""

from collections.abc import Sequence

import numpy as np

from dwsc.compiled import kernel
from dwsc.texture.channels import Channel, bands_of
from dwsc.texture.lanes import LANES, load, splat, store
from dwsc.texture.regions import Region
from dwsc.texture.streaming import Reader


def in_lanes(values: np.ndarray) -> np.ndarray:
    """Pad the last axis with zeros to whole groups of lanes, and put the groups first: (groups, ..., LANES)."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % LANES)])
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*values.shape[:-1], -1, LANES), -2, 0), np.float32)


class FusedScorer:
    """Scores with `weights` (channels, bins, scores) and `bias` (scores,), for bins cut at `edges`."""

    def __init__(
        self, channels: Sequence[Channel], edges: np.ndarray, weights: np.ndarray, bias: np.ndarray
    ) -> None:
        self.bands = bands_of(channels, used=weights.any(axis=(1, 2)))
        self._edges = edges
        self._tables = [in_lanes(weights[band.members] / band.window**3) for band in self.bands]
        self._bias = in_lanes(bias)

    def __call__(self, pyramid: Sequence[Reader], region: Region, level: int = 0) -> np.ndarray:
        """The scores at the samples of `region` on `level`, leaving out finer channels: (groups, samples, LANES)."""
        if any(band.level > level for band in self.bands):
            parents = region.coarser()
            coarse = self(pyramid, parents, level + 1)
            scores = np.empty((len(self._bias), region.size, LANES), np.float32)
            z, y, x = region.box.start
            _upsample(coarse, parents.numbers(), region.runs, z % 2, y % 2, x % 2, scores)
        else:
            scores = np.repeat(self._bias[:, None], region.size, axis=1)
        for band, tables in zip(self.bands, self._tables, strict=True):
            if band.level == level:
                counted = region.grow(band.window // 2)
                bins = band.bins(pyramid[level], counted, self._edges)
                _, height, width = counted.box.shape
                planes = np.empty((band.window, height, width + 3, LANES), np.float32)
                for group_tables, group_scores in zip(tables, scores, strict=True):
                    _add_windowed(bins, counted.runs, group_tables, planes, region.runs, group_scores)
        return scores


@kernel
def _upsample(
    coarse: np.ndarray, numbers: np.ndarray, runs: np.ndarray, z0: int, y0: int, x0: int, scores: np.ndarray
) -> None:
    """Interpolate to the runs, whose corner is at (z0, y0, x0) half-samples from that of `numbers`."""
    row = np.empty((numbers.shape[2], LANES), np.float32)
    for group in range(len(scores)):
        source, target = group * coarse.shape[1], group * scores.shape[1]
        for run in range(len(runs)):
            z, y, x, length = runs[run, 0] + z0, runs[run, 1] + y0, runs[run, 2] + x0, runs[run, 3]
            below, above, left = z >> 1, (z + 1) >> 1, x >> 1
            a, b = source + numbers[below, y >> 1, left], source + numbers[below, (y + 1) >> 1, left]
            c, d = source + numbers[above, y >> 1, left], source + numbers[above, (y + 1) >> 1, left]
            for i in range(((x + length) >> 1) - left + 1):
                near = load(coarse, (a + i) * LANES) + load(coarse, (b + i) * LANES)
                far = load(coarse, (c + i) * LANES) + load(coarse, (d + i) * LANES)
                store(row, i * LANES, (near + far) * splat(1 / 8))
            for i in range(x & 1, (x & 1) + length):
                store(scores, target * LANES, load(row, (i >> 1) * LANES) + load(row, ((i + 1) >> 1) * LANES))
                target += 1


@kernel
def _add_windowed(
    bins: np.ndarray,
    counted: np.ndarray,
    tables: np.ndarray,
    planes: np.ndarray,
    runs: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Sum the table rows of each `counted` sample into a ring of `planes`, and each window of those into `scores`."""
    window, height, width, _ = planes.shape
    columns = np.empty((width, LANES), np.float32)
    rows = np.empty(window * window, np.int64)
    pending, sample, target = 0, np.uintp(0), 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        last_row = (z + window - 1) * height + y + window - 1
        while pending < len(counted) and counted[pending, 0] * height + counted[pending, 1] <= last_row:
            at = (counted[pending, 0] % window * height + counted[pending, 1]) * width + counted[pending, 2]
            for step in range(0, counted[pending, 3], 4):  # four sums at once hide the latency of each
                i = sample + np.uintp(step)
                a = b = c = d = splat(0)
                for channel in range(len(tables)):
                    table = channel * tables.shape[1]
                    a += load(tables, (table + bins[channel, i]) * LANES)
                    b += load(tables, (table + bins[channel, i + np.uintp(1)]) * LANES)
                    c += load(tables, (table + bins[channel, i + np.uintp(2)]) * LANES)
                    d += load(tables, (table + bins[channel, i + np.uintp(3)]) * LANES)
                store(planes, (at + step) * LANES, a)
                store(planes, (at + step + 1) * LANES, b)
                store(planes, (at + step + 2) * LANES, c)
                store(planes, (at + step + 3) * LANES, d)
            sample += np.uintp(counted[pending, 3])
            pending += 1
        for i in range(window):
            for j in range(window):
                rows[i * window + j] = ((z + i) % window * height + y + j) * width + x
        for i in range(length + window - 1):
            total = load(planes, (rows[0] + i) * LANES)
            for row in range(1, len(rows)):
                total += load(planes, (rows[row] + i) * LANES)
            store(columns, i * LANES, total)
        for i in range(length):
            total = load(scores, target * LANES)
            for j in range(window):
                total += load(columns, (i + j) * LANES)
            store(scores, target * LANES, total)
            target += 1
