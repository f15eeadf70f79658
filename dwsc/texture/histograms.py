"""Local histograms at chosen voxels: the features themselves, as training needs them.

Feature (channel, bin) is the share of the channel's window that falls in the bin, on the channel's own
level, interpolated linearly to the voxel.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dwsc.compiled import kernel
from dwsc.texture.bands import Band, Bank, Patch, read_patch
from dwsc.texture.regions import Region
from dwsc.texture.streaming import Reader


def _bands_at(pyramid: Sequence[Reader], bank: Bank, points: np.ndarray) -> Iterator[tuple[Band, Patch, Region]]:
    """Each band, with the patch and the samples of its level that surround the voxels `points`."""
    region = Region.of_points(points)
    for level, bands in enumerate(bank):
        region = region.coarser() if level else region
        if bands:
            patch = read_patch(pyramid[level], bands, region.box)
            yield from ((band, patch, region) for band in bands)


def responses_at(bank: Bank, pyramid: Sequence[Reader], points: np.ndarray) -> np.ndarray:
    """Each channel's value at the sample of its level at or before each voxel: (points, channels)."""
    responses = np.empty((len(points), sum(len(band.members) for bands in bank for band in bands)), np.float32)
    for band, patch, region in _bands_at(pyramid, bank, points):
        responses[:, band.members] = band.responses(patch, region)[:, region.places(points >> band.level)].T
    return responses


def histograms_at(bank: Bank, edges: np.ndarray, pyramid: Sequence[Reader], points: np.ndarray) -> np.ndarray:
    """The features of the voxels `points`, shape (n, 3): (n, channels, bins)."""
    histograms = np.zeros((len(points), len(edges), edges.shape[1] + 1), np.float32)
    for band, patch, region in _bands_at(pyramid, bank, points):
        counted = region.grow(band.window // 2)
        local = np.ascontiguousarray(points - (np.array(region.box.start) << band.level))
        bins = band.bins(patch, counted, edges)
        _count(local, band.level, band.window, counted.numbers(), bins, band.members, histograms)
    return histograms


@kernel
def _count(
    points: np.ndarray,
    level: int,
    window: int,
    numbers: np.ndarray,
    bins: np.ndarray,
    members: np.ndarray,
    histograms: np.ndarray,
) -> None:
    # Window and interpolation together weigh window + 1 samples an axis: (1 - t, 1, ..., 1, t) / window.
    weights = np.full((3, window + 1), 1 / window, np.float32)
    for point in range(len(points)):
        for axis in range(3):
            t = (points[point, axis] % (1 << level)) / (1 << level)
            weights[axis, 0], weights[axis, window] = (1 - t) / window, t / window
        z, y, x = points[point, 0] >> level, points[point, 1] >> level, points[point, 2] >> level
        for i in range(window + 1):
            for j in range(window + 1):
                for k in range(window + 1):
                    weight = weights[0, i] * weights[1, j] * weights[2, k]
                    if weight > 0:
                        sample = np.uintp(numbers[z + i, y + j, x + k])
                        for member in range(len(members)):
                            histograms[point, np.uintp(members[member]), bins[member, sample]] += weight
