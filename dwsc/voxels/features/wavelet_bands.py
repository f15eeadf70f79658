"""Convolving a level with the separable taps of wavelet bands."""

from collections.abc import Sequence

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store
from dwsc.voxels.features.filters import WaveletBand


def convolved(voxels: np.ndarray, bands: Sequence[WaveletBand]) -> np.ndarray:
    """The responses to `bands`, stacked along z. Each is valid from its reach inwards.

    Rows of `voxels` must be longer than LANES.
    """
    _, height, width = voxels.shape
    strides = height * width, width, 1
    stack = np.zeros((len(bands), voxels.size), np.float32)
    # Bands share their first passes. Along the flattened array, what wraps around the end of a
    # row lands only where nothing is valid.
    after_passes: dict[tuple, np.ndarray] = {(): voxels.ravel()}
    for response, band in zip(stack, bands, strict=True):
        for axis, taps in enumerate(band.taps):
            passes = band.taps[: axis + 1]
            if axis < 2 and passes in after_passes:
                continue
            source = after_passes[passes[:-1]]
            target = response if axis == 2 else np.zeros_like(source)
            if taps:
                _convolve(source, np.array(taps, np.float32), strides[axis], target)
            else:
                target[:] = source
            after_passes[passes] = target
    return stack.reshape(-1, height, width)


@kernel
def _convolve(source: np.ndarray, taps: np.ndarray, stride: int, out: np.ndarray) -> None:
    ahead = len(taps) // 2 * stride
    first = (len(taps) - 1) * stride - ahead
    last = len(source) - ahead - LANES
    for start in range(first, last + LANES, LANES):
        # The last lanes step back over the ones before, so every value takes the same instructions.
        at = min(start, last)
        total = splat(0)
        for tap in range(len(taps)):
            total = multiply_add(splat(taps[tap]), load(source, at + ahead - tap * stride), total)
        store(out, at, total)
