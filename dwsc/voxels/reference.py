"""A network's mathematics on one page, in plain NumPy and SciPy. The kernels are tested against it.

It forms every feature of every voxel, so it suits small arrays alone.
"""

import numpy as np
from scipy import ndimage

from dwsc.voxels.features.filters import Filter, GreyValue, SecondDerivative, WaveletBand
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import BLUR_TAPS
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.networks.network import Network

#: Samples by which a level is extended, which is further than any filter and window reach.
PADDING = 22


def scores(network: Network, block: np.ndarray) -> np.ndarray:
    """The class scores (classes, z, y, x) of a `block` (c, z, y, x)."""
    features = histograms(network.features, block)
    hidden = np.tensordot(features, network.weights, axes=([0, 1], [0, 1])) + network.bias
    return np.moveaxis(np.maximum(hidden, 0) @ network.head + network.head_bias, -1, 0)


def histograms(features: Histograms, block: np.ndarray) -> np.ndarray:
    """Each bin's share of a window around each voxel: (filters, bins, z, y, x)."""
    scales = features.bank.scales
    voxels = np.indices(block.shape[1:])
    result = np.empty((*features.shape, *block.shape[1:]))
    for shares, each, edges in zip(result, features.bank.filters, features.edges, strict=True):
        bins = np.searchsorted(edges, response(each, scales, block))
        window = scales.window(each.level, each.window)
        shifts = np.reshape(scales.shifts(each.level), (3, 1, 1, 1))
        on_level = voxels / 2**shifts + PADDING
        for number in range(len(shares)):
            share = ndimage.uniform_filter((bins == number).astype(float), window)
            shares[number] = ndimage.map_coordinates(share, on_level, order=1)
    return result


def response(each: Filter, scales: Scales, block: np.ndarray) -> np.ndarray:
    """A filter's values on its own level, with PADDING around."""
    level = np.pad(pyramid_level(block[each.channel], scales, each.level), PADDING, mode="edge")
    match each:
        case GreyValue(offset=offset, relative=relative):
            return np.roll(level, np.negative(offset), axis=(0, 1, 2)) - relative * level
        case SecondDerivative(direction=u):
            blurred = blur(level, scales, each.level)
            axes = np.flatnonzero(scales.active(each.level)).tolist()
            return np.sum([u[i] * u[j] * hessian(blurred, i, j) for i in axes for j in axes], 0)
        case WaveletBand(taps=taps_by_axis):
            for axis, taps in enumerate(taps_by_axis):
                level = ndimage.convolve1d(level, taps or [1], axis)
    return level


def pyramid_level(volume: np.ndarray, scales: Scales, level: int) -> np.ndarray:
    """Every second sample of the blur of the level before, along that one's active axes."""
    if level == 0:
        return volume.astype(float)
    z, y, x = np.add(scales.active(level - 1), 1)
    return blur(pyramid_level(volume, scales, level - 1), scales, level - 1)[::z, ::y, ::x]


def blur(samples: np.ndarray, scales: Scales, level: int) -> np.ndarray:
    taps = np.divide(BLUR_TAPS, sum(BLUR_TAPS))
    for axis in np.flatnonzero(scales.active(level)):
        samples = ndimage.correlate1d(samples, taps, axis, mode="nearest")
    return samples


def hessian(samples: np.ndarray, i: int, j: int) -> np.ndarray:
    """The second derivative along the axes i and j, by central differences."""
    if i == j:
        return ndimage.correlate1d(samples, [1, -2, 1], i)
    return np.gradient(np.gradient(samples, axis=i), axis=j)
