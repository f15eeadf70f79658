"""The difference-of-convex algorithm (DCA) for penalties that count features.

The count is smoothed to P(v) = sum_j (1 - exp(-5 v_j)). P is concave, so its tangent, a weighted l1 norm,
lies above it: minimising with the tangent in its place never raises the true objective.
"""

from collections.abc import Callable

import numpy as np

from dwsc.selection.linear import LinearFit
from dwsc.selection.subproblem import Minimiser

STEEPNESS = 5.0
SETTLED_WITHIN = 1e-5
MAX_STEPS = 500
STARTS = {"ones": 1.0, "zeros": 0.0}


def count_slopes(magnitudes: np.ndarray) -> np.ndarray:
    """The gradient of P."""
    return STEEPNESS * np.exp(-STEEPNESS * magnitudes)


def iterate(
    step: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    max_steps: int,
    within: float = SETTLED_WITHIN,
) -> tuple[int, bool]:
    """Repeat v <- step(v) until no v_j moves by more than `within` max(1, v_j).

    `step` solves the convex problem that is tangent at v. Returns the steps taken and whether v settled.
    """
    current = start
    for n_steps in range(1, max_steps + 1):
        previous, current = current, step(current)
        if np.all(np.abs(current - previous) <= within * np.maximum(1, previous)):
            return n_steps, True
    return max_steps, False


def fit_l1(solver: Minimiser, l1_weights: np.ndarray) -> LinearFit:
    """The minimum under a weighted l1 penalty, which takes one step."""
    solver.minimise(l1_weights)
    return _result(solver, 1, True)


def fit_count(solver: Minimiser, price: float, start: np.ndarray, max_steps: int) -> LinearFit:
    """A local minimum under the penalty `price` P(v)."""
    if price == 0:
        return fit_l1(solver, np.zeros(len(start)))
    return _result(
        solver, *iterate(lambda v: solver.minimise(price * count_slopes(v)), start, max_steps)
    )


def _result(solver: Minimiser, n_steps: int, settled: bool) -> LinearFit:
    coef, intercept, gap = solver.solution()
    return LinearFit(coef, intercept, n_steps, gap, converged=settled and gap <= solver.tol)
