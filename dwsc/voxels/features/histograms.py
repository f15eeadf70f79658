"""Local histograms at chosen voxels: the features themselves, as training needs them.

Feature (channel, bin) is the share of the channel's window that falls in the bin, on the channel's own
level, interpolated linearly to the voxel.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, in_lanes, load, multiply_add, splat, store
from dwsc.voxels.features.bands import Band, Bank, Patch, read_patch
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.streaming import Reader


def _bands_at(
    pyramid: Sequence[Reader], bank: Bank, points: np.ndarray
) -> Iterator[tuple[Band, Patch, Region]]:
    """Each band, with the patch and the samples of its level that surround the voxels `points`."""
    region = Region.of_points(points)
    for level, bands in enumerate(bank):
        region = region.coarser() if level else region
        if bands:
            patch = read_patch(pyramid[level], bands, region.box)
            yield from ((band, patch, region) for band in bands)


def responses_at(bank: Bank, pyramid: Sequence[Reader], points: np.ndarray) -> np.ndarray:
    """Each channel's value at the sample of its level at or before each voxel: (points, channels)."""
    responses = np.empty(
        (len(points), sum(len(band.members) for bands in bank for band in bands)), np.float32
    )
    for band, patch, region in _bands_at(pyramid, bank, points):
        responses[:, band.members] = band.responses(patch, region)[
            :, region.places(points >> band.level)
        ].T
    return responses


def histograms_at(
    bank: Bank, edges: np.ndarray, pyramid: Sequence[Reader], points: np.ndarray
) -> np.ndarray:
    """The features of the voxels `points`, shape (n, 3): (n, channels, bins)."""
    count = edges.shape[1] + 1
    histograms = np.empty((len(points), len(edges), count), np.float32)
    for band, patch, region in _bands_at(pyramid, bank, points):
        counted = region.grow(band.window // 2)
        local = np.ascontiguousarray(points - (np.array(region.box.start) << band.level))
        bins = band.bins(patch, counted, edges)
        _count(
            local,
            band.level,
            band.window,
            counted.numbers(),
            bins,
            band.members,
            _one_hot(count),
            histograms,
        )
    return histograms


@cache
def _one_hot(count: int) -> np.ndarray:
    return in_lanes(np.eye(count))


@kernel
def _count(
    points: np.ndarray,
    level: int,
    window: int,
    numbers: np.ndarray,
    bins: np.ndarray,
    members: np.ndarray,
    one_hot: np.ndarray,
    histograms: np.ndarray,
) -> None:
    # Window and interpolation together weigh window + 1 samples an axis: (1 - t, 1, ..., 1, t) / window.
    weights = np.full((3, window + 1), 1 / window, np.float32)
    samples, shares = np.empty((window + 1) ** 3, np.uintp), np.empty((window + 1) ** 3, np.float32)
    sums, count = (
        np.empty((len(members) + 3, len(one_hot) * LANES), np.float32),
        histograms.shape[2],
    )
    for point in range(len(points)):
        for axis in range(3):
            t = (points[point, axis] % (1 << level)) / (1 << level)
            weights[axis, 0], weights[axis, window] = (1 - t) / window, t / window
        z, y, x = points[point, 0] >> level, points[point, 1] >> level, points[point, 2] >> level
        size = 0
        for i in range(window + 1):
            for j in range(window + 1):
                for k in range(window + 1):
                    shares[size] = weights[0, i] * weights[1, j] * weights[2, k]
                    if shares[size] > 0:
                        samples[size] = numbers[z + i, y + j, x + k]
                        size += 1
        _sum_shares(bins, samples[:size], shares, one_hot, sums)
        for member in range(len(members)):
            for k in range(count):
                histograms[point, np.uintp(members[member]), k] = sums[member, k]


@kernel
def _sum_shares(
    bins: np.ndarray, samples: np.ndarray, shares: np.ndarray, one_hot: np.ndarray, sums: np.ndarray
) -> None:
    """A histogram lies across the lanes. Four channels at once hide each other's latency, and overrun `sums`."""
    last, width = len(bins) - 1, sums.shape[1]
    for first in range(0, len(bins), 4):
        p, q, r, s = (
            bins[first],
            bins[min(first + 1, last)],
            bins[min(first + 2, last)],
            bins[min(first + 3, last)],
        )
        for group in range(len(one_hot)):
            a = b = c = d = splat(0)
            table = group * one_hot.shape[1] * LANES
            for i in range(len(samples)):
                share, sample = splat(shares[i]), samples[i]
                a = multiply_add(share, load(one_hot, table + p[sample] * LANES), a)
                b = multiply_add(share, load(one_hot, table + q[sample] * LANES), b)
                c = multiply_add(share, load(one_hot, table + r[sample] * LANES), c)
                d = multiply_add(share, load(one_hot, table + s[sample] * LANES), d)
            for place, total in enumerate((a, b, c, d)):
                store(sums, (first + place) * width + group * LANES, total)
