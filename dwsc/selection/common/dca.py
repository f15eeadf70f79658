"""The difference-of-convex algorithm (DCA) for penalties that count features.

The count is smoothed to P(v) = sum_j (1 - exp(-5 v_j)), where v_j is the magnitude of feature j's
weights. P is concave, so its tangent, a weighted l1 norm, lies above it. Minimising with the
tangent in its place therefore never raises the true objective.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dwsc.selection.common.linear import LinearFit
from dwsc.selection.common.subproblem import Solver

STEEPNESS = 5.0
SETTLED_WITHIN = 1e-5
MAX_STEPS = 500
#: The first v_j, by the estimators' `start`.
STARTS = {"ones": 1.0, "zeros": 0.0}


class Minimum(NamedTuple):
    """Where an iteration ended."""

    point: np.ndarray
    n_iter: int
    converged: bool


def count_slopes(magnitudes: np.ndarray) -> np.ndarray:
    """The gradient of P."""
    return STEEPNESS * np.exp(-STEEPNESS * magnitudes)


def iterate(
    step: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    max_steps: int,
    within: float = SETTLED_WITHIN,
) -> Minimum:
    """Repeat v <- step(v) until no v_j moves by more than `within` max(1, v_j).

    `step` solves the convex problem that is tangent at v.
    """
    current = start
    for n_steps in range(1, max_steps + 1):
        previous = current
        current = step(previous)
        if np.all(np.abs(current - previous) <= within * np.maximum(1, previous)):
            return Minimum(current, n_steps, converged=True)
    return Minimum(current, max_steps, converged=False)


def fit_l1(solver: Solver, l1_weights: np.ndarray) -> LinearFit:
    """The minimum under a weighted l1 penalty, which takes one step."""
    solver.minimise(l1_weights)
    return _fit_of(solver, n_steps=1, settled=True)


def fit_count(solver: Solver, weight: float, start: np.ndarray, max_steps: int) -> LinearFit:
    """The local minimum under the penalty `weight` P(v) that DCA reaches from v = `start`."""
    if weight == 0:
        return fit_l1(solver, np.zeros(len(start)))
    minimum = iterate(lambda v: solver.minimise(weight * count_slopes(v)), start, max_steps)
    return _fit_of(solver, minimum.n_iter, minimum.converged)


def _fit_of(solver: Solver, n_steps: int, settled: bool) -> LinearFit:
    coef, intercept, gap = solver.solution()
    return LinearFit(coef, intercept, n_steps, gap, converged=settled and gap <= solver.tol)
