"""The energies of decimated 1-D transforms for many filters, 16 signals at a time and without storing a detail."""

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
    """The sum of squares of each level (filters, levels, signals), for `taps` (filters, 2, length)."""
    count, length = signals.shape
    energies = np.empty((len(taps), levels, count + -count % LANES))
    rows = aligned_empty(3, taps.shape[2] + length, LANES, dtype=np.float64)
    _cascade(
        np.ascontiguousarray(signals, np.float64), taps, constant(taps.shape[2]), rows, energies
    )
    return energies[:, :, :count]


@kernel
def _cascade(
    signals: np.ndarray,
    taps: np.ndarray,
    width: tuple[int, ...],
    rows: np.ndarray,
    energies: np.ndarray,
) -> None:
    """The first of the `rows` keeps the signals and the others take turns. Each starts with its periodic margin."""
    margin, (_, levels, stride), size = len(width) - 1, energies.shape, rows.shape[1]
    for first in range(0, len(signals), LANES):
        into_lanes(signals, first, rows[0, margin:])
        for pair in range(len(taps)):
            source, n = margin, signals.shape[1]
            for level in range(levels):
                if n % 2:
                    store(rows, (source + n) * LANES, load(rows, (source + n - 1) * LANES))
                    n += 1
                for back in range(1, margin + 1):
                    store(rows, (source - back) * LANES, load(rows, (source - back + n) * LANES))
                target, energy = (1 + level % 2) * size + margin, splat_double(0)
                for k in range(n // 2):
                    low = high = splat_double(0)
                    for m in range(len(width)):
                        sample = load(rows, (source + 2 * k - m) * LANES)
                        low = multiply_add(splat_double(taps[pair, 0, m]), sample, low)
                        high = multiply_add(splat_double(taps[pair, 1, m]), sample, high)
                    store(rows, (target + k) * LANES, low)
                    energy = multiply_add(high, high, energy)
                store(energies, (pair * levels + level) * stride + first, energy)
                source, n = target, n // 2
