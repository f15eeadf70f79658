"""The active-set method for the quadratic program in a box that is the dual of an SVM.

    minimise over s:    g's + s'(H + damping I) s / 2,      for the step s = a - start
    subject to          0 <= y a <= C,      and for each intercept, its duals a sum to 0

The duals a carry the signs of their labels y = +-1. With several intercepts, each owns an equal run
of consecutive duals. A dual is free while it may move, and is otherwise fixed at a bound.
"""

from typing import NamedTuple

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

LEAST_VIOLATION = 1e-12  # of a margin


class BoxQP(NamedTuple):
    """What stays the same as the duals move."""

    hessian: np.ndarray  # (n, n)
    signs: np.ndarray  # (n,): y
    C: float  # may be infinite
    damping: float  # keeps a singular Hessian regular
    n_intercepts: int  # may be 0
    # The factor holds this much more between any two duals of one intercept. That improves its
    # condition, and changes no step, since steps keep the sums.
    augmentation: float


@kernel
def solve_box_qp(
    problem: BoxQP, start: np.ndarray, gradient: np.ndarray, max_releases: int
) -> np.ndarray:
    """The duals that minimise the problem from a feasible `start`, where the gradient is as given.

    At most `max_releases` duals are released from a bound. With 0, only the duals that start inside
    the box move.
    """
    duals = start.copy()
    gradient = gradient.copy()
    free, n_free = _initially_free(problem, duals)
    capacity = min(n_free + max_releases, len(duals))
    factor = np.empty((capacity, capacity))
    for size in range(1, n_free + 1):
        _extend_factor(problem, free[:size], factor)

    for n_releases in range(max_releases + 1):
        before = duals.copy()
        n_free, intercepts = _minimise_over_free(problem, duals, gradient, free[:n_free], factor)
        if n_releases == max_releases:
            break
        for i in range(len(duals)):
            if duals[i] != before[i]:
                add_scaled(gradient, duals[i] - before[i], problem.hessian[i])
                gradient[i] += (duals[i] - before[i]) * problem.damping
        released = _worst_violator(problem, duals, gradient, intercepts, free[:n_free])
        if released < 0:
            break
        free[n_free] = released
        n_free += 1
        _extend_factor(problem, free[:n_free], factor)
    return duals


@kernel
def _initially_free(problem: BoxQP, duals: np.ndarray) -> tuple[np.ndarray, int]:
    """A buffer that starts with the indices of the duals inside the box, and their number."""
    run_length = _run_length(problem)
    free = np.empty(len(duals), np.int64)
    n_free = 0
    for i in range(len(duals)):
        # An intercept is read from a free dual, so its last one is free if no other is.
        ends_run = problem.n_intercepts > 0 and (i + 1) % run_length == 0
        is_needed = ends_run and (n_free == 0 or free[n_free - 1] <= i - run_length)
        if is_needed or 0 < problem.signs[i] * duals[i] < problem.C:
            free[n_free] = i
            n_free += 1
    return free, n_free


@kernel
def _run_length(problem: BoxQP) -> int:
    """How many duals each intercept owns."""
    return len(problem.signs) // max(problem.n_intercepts, 1)


@kernel
def _extend_factor(problem: BoxQP, free: np.ndarray, factor: np.ndarray) -> None:
    """Extend the Cholesky factor of the free duals' Hessian by the last of them."""
    last = free[-1]
    run_length = _run_length(problem)
    first_of_run = last - last % run_length
    hessian_row = problem.hessian[last]
    row = np.empty(len(free))
    for m in range(len(free)):
        same_run = first_of_run <= free[m] < first_of_run + run_length
        row[m] = hessian_row[free[m]] + problem.augmentation * same_run
    row[-1] += problem.damping
    append_row(factor, row)


@kernel
def _minimise_over_free(
    problem: BoxQP, duals: np.ndarray, gradient: np.ndarray, free: np.ndarray, factor: np.ndarray
) -> tuple[int, np.ndarray]:
    """Take Newton steps, fixing each dual that meets a bound, until a whole step fits in the box.

    Changes `duals`, `free` and `factor`. Returns how many stay free, and the intercepts.
    """
    signs = problem.signs
    size = len(free)
    intercepts = np.zeros(problem.n_intercepts)
    slopes = np.empty(size)
    for m in range(size):
        slopes[m] = gradient[free[m]]
    while True:
        step = _newton_step(problem, duals, free[:size], slopes, factor, intercepts)
        length = 1.0
        blocked = -1
        blocking_bound = 0.0
        for m in range(size):
            i = free[m]
            bound = signs[i] * problem.C if signs[i] * step[m] > 0 else 0.0
            if step[m] != 0 and (bound - duals[i]) / step[m] < length:
                length = (bound - duals[i]) / step[m]
                blocked = m
                blocking_bound = bound
        for m in range(size):
            i = free[m]
            magnitude = signs[i] * (duals[i] + length * step[m])
            duals[i] = signs[i] * min(max(magnitude, 0.0), problem.C)  # against rounding
            # A whole step would cancel the slopes, so a part of it shrinks them in proportion.
            slopes[m] *= 1 - length
        if blocked < 0:
            return size, intercepts
        duals[free[blocked]] = blocking_bound
        delete_row(factor, size, blocked)
        size -= 1
        for m in range(blocked, size):
            free[m] = free[m + 1]
            slopes[m] = slopes[m + 1]


@kernel
def _newton_step(
    problem: BoxQP,
    duals: np.ndarray,
    free: np.ndarray,
    slopes: np.ndarray,
    factor: np.ndarray,
    intercepts: np.ndarray,
) -> np.ndarray:
    """Newton's step for the `free` duals, which also cancels the rounding in their sums.

    `slopes` is their gradient plus their `intercepts`, the multipliers of the sums. Both are
    changed to suit the step.
    """
    run_length = _run_length(problem)
    step = np.empty(len(free))
    for m in range(len(free)):
        step[m] = -slopes[m]
    solve_lower(factor, step)
    if problem.n_intercepts == 0:
        solve_upper(factor, step)
        return step

    membership = np.zeros((problem.n_intercepts, len(free)))
    counts = np.zeros(problem.n_intercepts, np.int64)
    for m in range(len(free)):
        membership[free[m] // run_length, m] = 1
        counts[free[m] // run_length] += 1
    schur = schur_factor(factor, membership)
    shifts = np.empty(problem.n_intercepts)
    for k in range(problem.n_intercepts):
        shifts[k] = dot(membership[k], step)
        if counts[k] > 1:
            shifts[k] += duals[k * run_length : (k + 1) * run_length].sum()
    solve_lower(schur, shifts)
    solve_upper(schur, shifts)
    for k in range(problem.n_intercepts):
        add_scaled(step, -shifts[k], membership[k])
        intercepts[k] += shifts[k]
    solve_upper(factor, step)
    for m in range(len(free)):
        k = free[m] // run_length
        slopes[m] += shifts[k]
        if counts[k] == 1:  # a lone dual cannot move without breaking its sum
            step[m] = 0
    return step


@kernel
def _worst_violator(
    problem: BoxQP,
    duals: np.ndarray,
    gradient: np.ndarray,
    intercepts: np.ndarray,
    free: np.ndarray,
) -> int:
    """The fixed dual that would gain the most by leaving its bound, or -1 at the optimum."""
    is_free = np.zeros(len(duals), np.bool_)
    for i in free:
        is_free[i] = True
    run_length = _run_length(problem)
    worst = LEAST_VIOLATION
    violator = -1
    for first in range(0, len(duals), run_length):
        intercept = intercepts[first // run_length] if problem.n_intercepts else 0.0
        for i in range(first, first + run_length):
            slope = problem.signs[i] * (gradient[i] + intercept)
            violation = slope if duals[i] else -slope
            if violation > worst and not is_free[i]:
                worst = violation
                violator = i
    return violator
