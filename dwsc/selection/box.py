"""Minimising a quadratic of signed duals, which lie in a box and sum to 0 for each score, by an active-set method.

Pairs of a score and a sample are numbered in C order. The factor is of the free pairs' Hessian, plus a constant within
each score, which changes no step as steps keep the sums.
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import (
    add_scaled,
    append_row,
    delete_row,
    dot,
    schur_factor,
    solve_lower,
    solve_upper,
)


@kernel
def box_minimum(
    H: np.ndarray,
    scale: float,
    damping: float,
    gradient: np.ndarray,
    y: np.ndarray,
    start: np.ndarray,
    c: float,
) -> np.ndarray:
    """The a with 0 <= y a <= c that minimises gradient's + s'(H + damping) s / 2 for s = a - start.

    `scale` is the usual size of H's diagonal.
    """
    (n_scores, n), signs, a, gradient = y.shape, y.reshape(-1), start.copy(), gradient.copy()
    free, size, factor = np.empty(len(a), np.int64), 0, np.empty((len(a), len(a)))
    is_free, counts = np.zeros(len(a), np.bool_), np.zeros(n_scores, np.int64)
    for pair in range(len(a)):
        # A score's intercept is read from a free pair, so it needs one.
        if 0 < signs[pair] * a[pair] < c or (pair % n == n - 1 and counts[pair // n] == 0):
            free[size], is_free[pair], size = pair, True, size + 1
            counts[pair // n] += 1
            _factor_last(H, scale, damping, n, free[:size], factor)
    for _ in range(10 * len(a)):
        step, intercepts = _face_step(factor, gradient, a.reshape(y.shape), free[:size], counts)
        time, blocked, bound = 1.0, -1, 0.0
        for m in range(size):
            ahead = c * signs[free[m]] * (signs[free[m]] * step[m] > 0)
            if step[m] != 0 and (ahead - a[free[m]]) / step[m] < time:
                time, blocked, bound = (ahead - a[free[m]]) / step[m], m, ahead
        for m in range(size):
            a[free[m]] += time * step[m]
            add_scaled(gradient, time * step[m], H[free[m]])
            gradient[free[m]] += time * step[m] * damping
        if blocked >= 0:
            a[free[blocked]], is_free[free[blocked]] = bound, False
            counts[free[blocked] // n] -= 1
            delete_row(factor, size, blocked)
            size -= 1
            for m in range(blocked, size):
                free[m] = free[m + 1]
            continue
        strongest, urged = 1e-12, -1
        for k in range(n_scores):
            for pair in range(k * n, (k + 1) * n):
                urge = (1 if a[pair] else -1) * signs[pair] * (gradient[pair] + intercepts[k])
                if not is_free[pair] and urge > strongest:
                    strongest, urged = urge, pair
        if urged < 0:
            break
        free[size], is_free[urged], size = urged, True, size + 1
        counts[urged // n] += 1
        _factor_last(H, scale, damping, n, free[:size], factor)
    return a


@kernel
def _factor_last(
    H: np.ndarray, scale: float, damping: float, n: int, free: np.ndarray, factor: np.ndarray
) -> None:
    """Extend the factor by the last `free` pair."""
    row, last = np.empty(len(free)), free[-1]
    first = last - last % n
    for m in range(len(free)):
        row[m] = H[last, free[m]] + 1e-4 * scale * (first <= free[m] < first + n)
    row[-1] += damping
    append_row(factor, row)


@kernel
def _face_step(
    factor: np.ndarray, gradient: np.ndarray, a: np.ndarray, free: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's step for the `free` pairs, which also cancels the rounding in the sums, and the intercepts there."""
    n_scores, n = a.shape
    step, members = np.empty(len(free)), np.zeros((n_scores, len(free)))
    for m in range(len(free)):
        step[m], members[free[m] // n, m] = -gradient[free[m]], 1
    solve_lower(factor, step)
    schur, intercepts = schur_factor(factor, members), np.empty(n_scores)
    for k in range(n_scores):
        intercepts[k] = dot(members[k], step) + a[k].sum() * (counts[k] > 1)
    solve_lower(schur, intercepts)
    solve_upper(schur, intercepts)
    for k in range(n_scores):
        add_scaled(step, -intercepts[k], members[k])
    solve_upper(factor, step)
    for m in range(len(free)):
        step[m] *= counts[free[m] // n] > 1
    return step, intercepts
