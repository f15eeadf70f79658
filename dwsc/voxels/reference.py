"""The networks' mathematics on a page, in plain NumPy and SciPy. Kernels are tested against it.

It forms every feature of every voxel, so it suits small arrays alone.
"""

import numpy as np
from scipy import ndimage

from dwsc.voxels.context.layers import DOUBLE, HALVE, Layer
from dwsc.voxels.context.network import INPUT_LEVEL, SATURATION, ContextNetwork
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


def context_scores(network: ContextNetwork, block: np.ndarray) -> np.ndarray:
    """The class scores (z, y, x, classes) at the samples of level 2."""
    inputs = network.inputs
    greys = [pyramid_level(block[c], network.scales, INPUT_LEVEL) for c in inputs.channels]
    values = (np.stack(greys, axis=-1) - inputs.centres) / inputs.spreads
    values = values / (1 + np.abs(values) / SATURATION)
    skipped = []
    for layer in network.layers:
        if HALVE in layer.steps:
            skipped.append(values)
        values = convolution(layer, values)
        if DOUBLE in layer.steps:
            depth, height, width, _ = skipped[-1].shape
            values = values[:depth, :height, :width] + skipped.pop()
    return values[..., : network.n_classes]


def convolution(layer: Layer, values: np.ndarray) -> np.ndarray:
    """One layer on `values` (z, y, x, inputs), whose edges repeat."""
    padding = [((taps - 1) // 2, taps // 2) for taps in layer.taps]
    padded = np.pad(values, [*padding, (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, layer.taps, axis=(0, 1, 2))
    sums = np.tensordot(windows, layer.weights, axes=([6, 4, 5, 3], [0, 1, 2, 3])) + layer.bias
    for axis, step in enumerate(layer.steps):
        if step == HALVE:
            sums = sums.take(range(0, sums.shape[axis], 2), axis)
        elif step == DOUBLE:
            sums = sums.repeat(2, axis)
    return np.where(sums > 0, sums, layer.slope * sums)
