"""The dual of an SVM without a bias, on a given kernel matrix K and labels y = +-1.

    maximise  sum(alpha) - (y alpha)' K (y alpha) / 2   over  0 <= alpha <= C

Greedy coordinate ascent finds which alphas lie strictly inside the box, and the active-set method
then settles those. Ascent alone crawls when K is nearly singular, as it is for wide kernels and
hard margins.
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.box_qp import BoxQP, solve_box_qp
from dwsc.estimators.linear_algebra import add_scaled

DEFAULT_TOL = 1e-7
MAX_ROUNDS = 200
DAMPING = 1e-12  # of the largest entry of K
# Past this sum(alpha) max(K), rounding swamps the margins, so no hard margin can be found.
UNBOUNDED = 1e12
# An ascent step costs about as much as this many operations of a factorisation, for each row.
ASCENT_COST = 40


@kernel
def solve_dual(
    gram: np.ndarray, signs: np.ndarray, C: float, alpha: np.ndarray, tol: float
) -> tuple[int, float]:
    """Improve `alpha` in place, from zeros or any other point of the box. C may be infinite.

    Returns the steps taken and the largest error left in a margin: at most `tol` when solved, and
    infinite if there is no hard margin. Arrays are float64 and C-contiguous.

    >>> alpha = np.zeros(2)
    >>> solve_dual(np.eye(2), np.array([1.0, -1.0]), np.inf, alpha, 1e-9)[1], alpha.tolist()
    (0.0, [1.0, 1.0])
    """
    n = len(alpha)
    largest = 0.0
    gradient = -signs  # of the negated objective in y alpha, which is the scores less the labels
    for i in range(n):
        largest = max(largest, gram[i, i])
        if alpha[i] > 0:
            add_scaled(gradient, signs[i] * alpha[i], gram[i])
    problem = BoxQP(gram, signs, C, DAMPING * largest, 0, 0.0)

    n_steps = 0
    error = np.inf
    for _ in range(MAX_ROUNDS):
        # Ascent goes on, n steps at a time, for as long as the active-set method would take.
        n_ascents = 0
        while n_ascents == 0 or ASCENT_COST * n * n_ascents < _count_inside(alpha, C) ** 3:
            for _ in range(n):
                i, error = _steepest_coordinate(signs, C, alpha, gradient)
                if error <= tol:
                    return n_steps + n_ascents, error
                target = min(max(alpha[i] - signs[i] * gradient[i] / gram[i, i], 0.0), C)
                add_scaled(gradient, signs[i] * (target - alpha[i]), gram[i])
                alpha[i] = target
                n_ascents += 1
        n_steps += n_ascents + _settle_inside(problem, alpha, gradient)
        if np.isinf(C) and not alpha.sum() * largest < UNBOUNDED:
            return n_steps, np.inf
    return n_steps, error


@kernel
def _steepest_coordinate(
    signs: np.ndarray, C: float, alpha: np.ndarray, gradient: np.ndarray
) -> tuple[int, float]:
    """The alpha with the steepest slope that the box lets it follow, and that slope."""
    index = 0
    steepest = 0.0
    for i in range(len(alpha)):
        slope = -signs[i] * gradient[i]
        allowed = max(slope * (alpha[i] < C), -slope * (alpha[i] > 0))
        if allowed > steepest:
            index = i
            steepest = allowed
    return index, steepest


@kernel
def _count_inside(alpha: np.ndarray, C: float) -> int:
    count = 0
    for value in alpha:
        count += 0 < value < C
    return count


@kernel
def _settle_inside(problem: BoxQP, alpha: np.ndarray, gradient: np.ndarray) -> int:
    """Maximise over the alphas inside the box, and update the gradient. Returns the steps taken."""
    n_inside = _count_inside(alpha, problem.C)
    start = problem.signs * alpha
    # A plain 0 would be a literal type, for which numba compiles the solver a second time.
    duals = solve_box_qp(problem, start, gradient, np.int64(0))
    for i in range(len(alpha)):
        if duals[i] != start[i]:
            alpha[i] = abs(duals[i])
            add_scaled(gradient, duals[i] - start[i], problem.hessian[i])
    return n_inside - _count_inside(alpha, problem.C) + 1
