"""The second filter bank: the seven undecimated detail bands of a finite wavelet, on each level of the pyramid."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store

#: By their number of taps. A wavelet's place here is part of the model format.
WAVELETS = {"haar": 2, "db2": 4, "db3": 6, "sym4": 8}
_PASSES = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")
#: Each filter by its number: its wavelet, and its passes along (z, y, x).
FILTERS = [(name, passes) for name in WAVELETS for passes in _PASSES]


def reach_of(number: int) -> int:
    return WAVELETS[FILTERS[number][0]] // 2


def detail_bands(voxels: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
    """The responses to some FILTERS, stacked along z. Each is valid from its reach inwards.

    Rows of `voxels` must be longer than LANES.
    """
    depth, height, width = voxels.shape
    strides = height * width, width, 1
    stack = np.zeros((len(numbers) * depth, height, width), np.float32)
    # Along the flattened array, what wraps around a row's end lands only where nothing is valid.
    done = {(name, ""): voxels.ravel() for name in WAVELETS}
    for place, number in enumerate(numbers):
        name, passes = FILTERS[number]
        for axis, stride in enumerate(strides):
            if (name, passes[: axis + 1]) not in done:
                out = (
                    stack[place * depth :].ravel()
                    if axis == 2
                    else np.zeros(voxels.size, np.float32)
                )
                _convolve(
                    done[name, passes[:axis]],
                    _taps(name)["LH".index(passes[axis])],
                    stride,
                    voxels.size,
                    out,
                )
                done[name, passes[: axis + 1]] = out
    return stack


@cache
def _taps(name: str) -> np.ndarray:
    from dwsc.wavelets.filters import finite_taps

    return (finite_taps(name) / np.sqrt(2)).astype(np.float32)


@kernel
def _convolve(
    source: np.ndarray, taps: np.ndarray, stride: int, size: int, out: np.ndarray
) -> None:
    """The last lanes step back to overlap the ones before, so every value takes the same instructions."""
    ahead = len(taps) // 2 * stride
    first, last = ahead - stride, size - ahead - LANES
    for start in range(first, last + LANES, LANES):
        at, total = min(start, last), splat(0)
        for tap in range(len(taps)):
            total = multiply_add(splat(taps[tap]), load(source, at + ahead - tap * stride), total)
        store(out, at, total)
