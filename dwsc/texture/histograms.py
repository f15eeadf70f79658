"""Local histograms at chosen voxels: the features themselves, as training needs them.

Feature (channel, bin) is the share of the channel's window that falls in the bin, on the channel's own
level, interpolated linearly to the voxel.
"""

from collections.abc import Sequence

import numpy as np

from dwsc.compiled import kernel
from dwsc.texture.channels import Band
from dwsc.texture.regions import Region
from dwsc.texture.streaming import Reader


def quantile_edges(responses: np.ndarray, bins: int) -> np.ndarray:
    """Edges (channels, bins - 1) that split each column of `responses` about evenly.

    An edge lies midway between two distinct values, never on a mass of equal ones, which rounding could split.

    >>> quantile_edges(np.array([[0.0], [0], [0], [0], [2], [4]]), 3)
    array([[1., 3.]], dtype=float32)
    """
    edges = np.empty((responses.shape[1], bins - 1), np.float32)
    for channel, values in enumerate(np.sort(responses.T.astype(np.float64), axis=1)):
        # Places where the sorted values rise by more than rounding explains.
        rises = np.flatnonzero(np.diff(values) > 1e-6 * np.abs(values).mean()) + 1
        taken = 0
        for edge in range(bins - 1):
            rises = rises[rises > taken]
            if not len(rises):
                edges[channel, edge:] = np.finfo(np.float32).max
                break
            taken = rises[np.abs(rises - (taken + (len(values) - taken) / (bins - edge))).argmin()]
            edges[channel, edge] = (values[taken - 1] + values[taken]) / 2
    return edges


def responses_at(pyramid: Sequence[Reader], bands: Sequence[Band], points: np.ndarray) -> np.ndarray:
    """Each channel's value at the sample of its level at or before each voxel: (points, channels)."""
    responses = np.empty((len(points), sum(len(band.members) for band in bands)), np.float32)
    for band in bands:
        samples = points >> band.level
        region = Region.of_points(samples)
        numbers = region.numbers()[tuple((samples - region.box.start).T)]
        responses[:, band.members] = band.responses(pyramid[band.level], region)[:, numbers].T
    return responses


def histograms_at(
    pyramid: Sequence[Reader], bands: Sequence[Band], edges: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """The features of the voxels `points`: (points, channels, bins). Channels outside `bands` are zero."""
    histograms = np.zeros((len(points), len(edges), edges.shape[1] + 1), np.float32)
    regions = [Region.of_points(points)]
    for band in bands:
        while len(regions) <= band.level:
            regions.append(regions[-1].coarser())
        counted = regions[band.level].grow(band.window // 2)
        bins = np.ascontiguousarray(band.bins(pyramid[band.level], counted, edges).T)
        local = np.ascontiguousarray(points - (np.array(regions[band.level].box.start) << band.level))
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
                            histograms[point, np.uintp(members[member]), bins[sample, member]] += weight
