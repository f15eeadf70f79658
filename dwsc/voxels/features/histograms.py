"""Local histograms at chosen voxels: the features themselves, as training needs them.

The feature (filter, bin) is the share of the filter's window whose responses fall in the bin. It
is counted on the filter's own level, and interpolated linearly to the voxel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, in_lanes, load, multiply_add, splat, store
from dwsc.voxels.features.bank import Band, FilterBank, Patches
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region

_MAX_BINS = 256
_FILTERS_AT_ONCE = 4  # their sums hide each other's latency


@dataclass(frozen=True, eq=False)
class Histograms:
    """The features of a `bank` whose responses are cut at `edges`, shaped (filters, bins - 1)."""

    bank: FilterBank = field(default_factory=FilterBank)
    edges: np.ndarray = field(default_factory=lambda: np.empty((0, 1), np.float32))

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        if self.edges.ndim != 2 or len(self.edges) != len(self.bank):
            raise ValueError("the shapes of a model's arrays disagree")
        if not 2 <= self.shape[1] <= _MAX_BINS or np.isnan(self.edges).any():
            raise ValueError("a model's bins are outside the known range")

    @property
    def shape(self) -> tuple[int, int]:
        """(filters, bins)."""
        return len(self.bank), self.edges.shape[1] + 1

    def subset(self, places: Sequence[int] | np.ndarray) -> "Histograms":
        """Those of the filters at some `places` of the bank."""
        return Histograms(self.bank.subset(places), self.edges[np.asarray(places, int)])

    def at(self, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
        """The features of the voxels `points` (n, 3), with the shape (n, filters, bins)."""
        histograms = np.empty((len(points), *self.shape), np.float32)
        one_hot = _one_hot(self.shape[1])
        for band, shifts, patches, region in _bands_around(self.bank, pyramid, points):
            counted = region.widened(band.half_window)
            bins = band.bins(patches, counted, self.edges)
            local = np.ascontiguousarray(points - np.left_shift(region.box.start, shifts))
            numbers = counted.numbers()
            _count(local, shifts, band.window, numbers, bins, band.members, one_hot, histograms)
        return histograms


def responses_at(bank: FilterBank, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
    """Each filter's value at the sample whose cell holds each voxel: (points, filters)."""
    responses = np.empty((len(points), len(bank)), np.float32)
    for band, shifts, patches, region in _bands_around(bank, pyramid, points):
        places = region.places(points >> shifts)
        responses[:, band.members] = band.responses(patches, region)[:, places].T
    return responses


def _bands_around(
    bank: FilterBank, pyramid: Pyramid, points: np.ndarray
) -> Iterator[tuple[Band, Shape, Patches, Region]]:
    """Each band, with its level's shifts, patches, and samples around the voxels `points`."""
    region = Region.of_points(points)
    for level, bands in enumerate(bank.bands):
        if level:
            region = region.coarser(bank.scales, level - 1)
        patches = bank.read_patches(pyramid, level, region.box)
        for band in bands:
            yield band, bank.scales.shifts(level), patches, region


@cache
def _one_hot(n_bins: int) -> np.ndarray:
    return in_lanes(np.eye(n_bins))


@kernel
def _count(
    points: np.ndarray,
    shifts: Shape,
    window: Shape,
    numbers: np.ndarray,
    bins: np.ndarray,
    members: np.ndarray,
    one_hot: np.ndarray,
    histograms: np.ndarray,
) -> None:
    # Window and interpolation together weigh width + 1 samples an axis: (1 - t, 1, ..., 1, t).
    weights = np.empty((3, max(window) + 1), np.float32)
    for axis in range(3):
        weights[axis] = 1 / window[axis]
    most_samples = (window[0] + 1) * (window[1] + 1) * (window[2] + 1)
    samples = np.empty(most_samples, np.uintp)
    shares = np.empty(most_samples, np.float32)
    sums = np.empty((len(members) + _FILTERS_AT_ONCE - 1, len(one_hot) * LANES), np.float32)
    for point in range(len(points)):
        for axis in range(3):
            t = (points[point, axis] % (1 << shifts[axis])) / (1 << shifts[axis])
            weights[axis, 0] = (1 - t) / window[axis]
            weights[axis, window[axis]] = t / window[axis]
        z = points[point, 0] >> shifts[0]
        y = points[point, 1] >> shifts[1]
        x = points[point, 2] >> shifts[2]
        size = 0
        for i in range(window[0] + 1):
            for j in range(window[1] + 1):
                for k in range(window[2] + 1):
                    shares[size] = weights[0, i] * weights[1, j] * weights[2, k]
                    if shares[size] > 0:
                        samples[size] = numbers[z + i, y + j, x + k]
                        size += 1
        _sum_shares(bins, samples[:size], shares, one_hot, sums)
        for member in range(len(members)):
            for k in range(histograms.shape[2]):
                histograms[point, np.uintp(members[member]), k] = sums[member, k]


@kernel
def _sum_shares(
    bins: np.ndarray, samples: np.ndarray, shares: np.ndarray, one_hot: np.ndarray, sums: np.ndarray
) -> None:
    """Add each sample's share to its bin. A histogram lies across the lanes; `sums` is overrun."""
    last = len(bins) - 1
    for first in range(0, len(bins), _FILTERS_AT_ONCE):
        bins_a = bins[first]
        bins_b = bins[min(first + 1, last)]
        bins_c = bins[min(first + 2, last)]
        bins_d = bins[min(first + 3, last)]
        for group in range(len(one_hot)):
            a = b = c = d = splat(0)
            table = group * one_hot.shape[1] * LANES
            for i in range(len(samples)):
                share = splat(shares[i])
                sample = samples[i]
                a = multiply_add(share, load(one_hot, table + bins_a[sample] * LANES), a)
                b = multiply_add(share, load(one_hot, table + bins_b[sample] * LANES), b)
                c = multiply_add(share, load(one_hot, table + bins_c[sample] * LANES), c)
                d = multiply_add(share, load(one_hot, table + bins_d[sample] * LANES), d)
            for place, total in enumerate((a, b, c, d)):
                store(sums, (first + place) * sums.shape[1] + group * LANES, total)
