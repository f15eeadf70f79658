"""Matrix products with few columns, where BLAS spends longer on packing than on multiplying."""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store

_ROWS = 8  # whose sums stay in registers


def thin_product(wide: np.ndarray, thin: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Compute `out = wide @ thin` in float32.

    `wide` is contiguous in either order, and the others are whole lanes wide.

    >>> thin_product(np.ones((2, 3), "f4"), np.ones((3, 16), "f4"), np.empty((2, 16), "f4"))[:, 0]
    array([3., 3.], dtype=float32)
    """
    if len(wide) < _ROWS:
        return np.matmul(wide, thin, out=out)
    down, across = (np.uintp(stride // wide.itemsize) for stride in wide.strides)
    _multiply(wide.ravel("K"), down, across, np.ascontiguousarray(thin), out)
    return out


@kernel
def _multiply(wide: np.ndarray, down: int, across: int, thin: np.ndarray, out: np.ndarray) -> None:
    """`down` and `across` are the steps through the flattened `wide`."""
    depth, width = thin.shape
    for start in range(0, len(out), _ROWS):
        row = min(start, len(out) - _ROWS)  # the last rows step back over those before them
        for column in range(0, width, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for k in range(depth):
                lanes = load(thin, k * width + column)
                at = np.uintp(row) * down + np.uintp(k) * across
                s0 = multiply_add(splat(wide[at]), lanes, s0)
                s1 = multiply_add(splat(wide[at + down]), lanes, s1)
                at += down + down
                s2 = multiply_add(splat(wide[at]), lanes, s2)
                s3 = multiply_add(splat(wide[at + down]), lanes, s3)
                at += down + down
                s4 = multiply_add(splat(wide[at]), lanes, s4)
                s5 = multiply_add(splat(wide[at + down]), lanes, s5)
                at += down + down
                s6 = multiply_add(splat(wide[at]), lanes, s6)
                s7 = multiply_add(splat(wide[at + down]), lanes, s7)
            for place, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                store(out, (row + place) * width + column, total)
