"""The dual of an SVM without a bias, on a given kernel matrix K and labels y = +-1:

    maximise  sum(alpha) - (y alpha)' K (y alpha) / 2   over  0 <= alpha <= C

Greedy coordinate ascent finds which alphas lie strictly inside the box, and Newton steps then settle those.
Ascent alone crawls when K is nearly singular, as it is for wide kernels and hard margins.
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import (
    add_scaled,
    append_row,
    delete_row,
    solve_lower,
    solve_upper,
)

DEFAULT_TOL = 1e-7
MAX_ROUNDS = 200
RIDGE = 1e-12  # of the diagonal: keeps the Newton system regular
# Past this sum(alpha) max(K), rounding swamps the margins: no hard margin exists, or none that can be found.
UNBOUNDED = 1e12


@kernel
def solve_dual(
    gram: np.ndarray, signs: np.ndarray, C: float, alpha: np.ndarray, tol: float
) -> tuple[int, float]:
    """Improve `alpha` in place, from zeros or any other point of the box. C may be infinite.

    Returns the steps taken and the largest error left in a margin: at most `tol` when solved, and infinite
    if there is no hard margin. Arrays are float64, and `gram` is C-contiguous.

    >>> alpha = np.zeros(2)
    >>> solve_dual(np.eye(2), np.array([1.0, -1.0]), np.inf, alpha, 1e-9)[1], alpha.tolist()
    (0.0, [1.0, 1.0])
    """
    n, largest, n_steps, error = len(alpha), 0.0, 0, np.inf
    residual = signs.copy()  # y - f(x)
    for i in range(n):
        largest = max(largest, gram[i, i])
        if alpha[i] > 0:
            add_scaled(residual, -signs[i] * alpha[i], gram[i])
    for _ in range(MAX_ROUNDS):
        n_ascents = 0
        # Ascent goes on for as long as the Newton steps would take.
        while n_ascents % n or n_ascents == 0 or 40 * n * n_ascents < len(_inside(alpha, C)) ** 3:
            i, error = _worst(signs, C, alpha, residual)
            if error <= tol:
                return n_steps + n_ascents, error
            target = min(max(alpha[i] + signs[i] * residual[i] / gram[i, i], 0.0), C)
            add_scaled(residual, signs[i] * (alpha[i] - target), gram[i])
            alpha[i] = target
            n_ascents += 1
        n_steps += n_ascents + _settle_inside(gram, signs, C, alpha, residual)
        if np.isinf(C) and not alpha.sum() * largest < UNBOUNDED:
            return n_steps, np.inf
    return n_steps, error


@kernel
def _worst(
    signs: np.ndarray, C: float, alpha: np.ndarray, residual: np.ndarray
) -> tuple[int, float]:
    """The alpha with the steepest slope that the box lets it follow, and that slope."""
    place, steepest = 0, 0.0
    for i in range(len(alpha)):
        slope = signs[i] * residual[i]
        allowed = max(slope * (alpha[i] < C), -slope * (alpha[i] > 0))
        if allowed > steepest:
            place, steepest = i, allowed
    return place, steepest


@kernel
def _inside(alpha: np.ndarray, C: float) -> np.ndarray:
    return np.flatnonzero((alpha > 0) & (alpha < C))


@kernel
def _settle_inside(
    gram: np.ndarray, signs: np.ndarray, C: float, alpha: np.ndarray, residual: np.ndarray
) -> int:
    """Maximise over the alphas inside the box, fixing each that meets a bound on the way. Returns the steps."""
    free, before = _inside(alpha, C), alpha.copy()
    size = len(free)
    factor, left = np.zeros((size, size)), residual[free]
    for m in range(size):
        row = gram[free[m]][free[: m + 1]]
        row[m] *= 1 + RIDGE
        append_row(factor, row)
    while size:
        step = left[:size].copy()
        solve_lower(factor, step)
        solve_upper(factor, step)
        length, blocked, bound = 1.0, -1, 0.0
        for m in range(size):
            step[m] *= signs[free[m]]
            ahead = C if step[m] > 0 else 0.0
            if step[m] != 0 and (ahead - alpha[free[m]]) / step[m] < length:
                length, blocked, bound = (ahead - alpha[free[m]]) / step[m], m, ahead
        for m in range(size):
            alpha[free[m]] = min(max(alpha[free[m]] + length * step[m], 0.0), C)
            left[m] *= 1 - length
        if blocked < 0:
            break
        alpha[free[blocked]] = bound
        delete_row(factor, size, blocked)
        size -= 1
        for m in range(blocked, size):
            free[m], left[m] = free[m + 1], left[m + 1]
    for i in range(len(alpha)):
        if alpha[i] != before[i]:
            add_scaled(residual, signs[i] * (before[i] - alpha[i]), gram[i])
    return len(free) - size + 1
