"""The energies of decimated 1-D transforms for many filters at once.

It takes 16 signals at a time, and never stores a detail band.
"""

import numpy as np

from dwsc.base.compiled import constant, kernel
from dwsc.base.lanes import (
    LANES,
    aligned_empty,
    into_lanes,
    load,
    multiply_add,
    splat_double,
    store,
)


def decimated_energies(signals: np.ndarray, taps: np.ndarray, levels: int) -> np.ndarray:
    """Each level's sum of squares (filters, levels, signals), for `taps` (filters, 2, length)."""
    count, length = signals.shape
    n_filters, _, n_taps = taps.shape
    energies = np.empty((n_filters, levels, count + -count % LANES))
    buffers = aligned_empty(3, n_taps + length, LANES, dtype=np.float64)
    signals = np.ascontiguousarray(signals, np.float64)
    _sum_squares(signals, taps, constant(n_taps), buffers, energies)
    return energies[:, :, :count]


@kernel
def _sum_squares(
    signals: np.ndarray,
    taps: np.ndarray,
    n_taps: tuple[int, ...],
    buffers: np.ndarray,
    energies: np.ndarray,
) -> None:
    """The first of the three `buffers` keeps the signals. The low-pass bands alternate in the rest.

    Each starts with a margin that repeats its end, which makes the convolution periodic.
    """
    margin = len(n_taps) - 1
    _, levels, padded_count = energies.shape
    buffer_length = buffers.shape[1]
    for first in range(0, len(signals), LANES):
        into_lanes(signals, first, buffers[0, margin:])
        for pair in range(len(taps)):
            source = margin
            length = signals.shape[1]
            for level in range(levels):
                if length % 2:  # repeat the last sample
                    last = load(buffers, (source + length - 1) * LANES)
                    store(buffers, (source + length) * LANES, last)
                    length += 1
                for back in range(1, margin + 1):
                    wrapped = load(buffers, (source - back + length) * LANES)
                    store(buffers, (source - back) * LANES, wrapped)

                target = (1 + level % 2) * buffer_length + margin
                energy = splat_double(0)
                for k in range(length // 2):
                    low = high = splat_double(0)
                    for m in range(len(n_taps)):
                        sample = load(buffers, (source + 2 * k - m) * LANES)
                        low = multiply_add(splat_double(taps[pair, 0, m]), sample, low)
                        high = multiply_add(splat_double(taps[pair, 1, m]), sample, high)
                    store(buffers, (target + k) * LANES, low)
                    energy = multiply_add(high, high, energy)
                store(energies, (pair * levels + level) * padded_count + first, energy)
                source = target
                length //= 2
