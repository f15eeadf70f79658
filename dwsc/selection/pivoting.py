"""The primal active-set method for the hinge subproblem: a walk from face to face that only goes downhill.

Each pivot heads for the minimum of the current face. If a kink of the objective stops it, the kink becomes
part of the face. If it arrives, the constraint whose multiplier is most wrong is released, and when
there is none the point is optimal.
"""

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel
from dwsc.estimators.linear_algebra import add_scaled, delete_row, dot
from dwsc.selection.face import Face, Point, change_ties, newton_step, set_dual
from dwsc.selection.linesearch import advance

NOISE = 1e-12  # of the largest dual: smaller violations are rounding
# Putting the held pairs right before more features enter saves up to nine pivots in ten.
PAIR_PRIORITY = 15.0
# For each score, this many features may be released together, if their violations are near the worst.
FEATURES_AT_ONCE = 8
NEAR_WORST = 0.3


@kernel
def feature_violations(
    l1_weights: np.ndarray, face: Face, point: Point
) -> tuple[np.ndarray, np.ndarray]:
    """How hard each feature is pulled off the face, and which weight would leave its tie (-1: all enter)."""
    ties, n_tied = face.ties, face.n_tied
    coef, pull = point.coef.reshape(ties.shape), point.pull.reshape(ties.shape)
    violations, weights = np.zeros(len(n_tied)), np.empty(len(n_tied), np.int64)
    for j in range(len(n_tied)):
        weights[j] = -1
        if n_tied[j] == 0:
            total = -l1_weights[j]
            for k in range(len(ties)):
                total += abs(pull[k, j])
            violations[j] = total / np.sqrt(len(ties))
        elif n_tied[j] > 1:
            for k in range(len(ties)):
                inward = ties[k, j] * (coef[k, j] - pull[k, j])
                if inward > violations[j]:
                    violations[j], weights[j] = inward, k
    return violations, weights


@kernel
def release(
    X: np.ndarray, signs: np.ndarray, c: float, l1_weights: np.ndarray, face: Face, point: Point
) -> bool:
    """Release the held pair or the few features whose multipliers are most wrong. False if all are right."""
    held, n_held = face.held, face.n_held[0]
    pair_weight = PAIR_PRIORITY * np.sqrt(face.bias_scale)
    worst, worst_pair, largest_dual = 0.0, 0, 1e-4 * c
    for m in range(n_held):
        dual = signs[held[m, 0], held[m, 1]] * point.duals[held[m, 0], held[m, 1]]
        largest_dual = max(largest_dual, dual)
        if pair_weight * max(-dual, dual - c) > worst:
            worst, worst_pair = pair_weight * max(-dual, dual - c), m

    rounding = NOISE * largest_dual * pair_weight
    violations, weights = feature_violations(l1_weights, face, point)
    threshold, n_released = max(worst, rounding), 0
    while n_released < FEATURES_AT_ONCE * len(face.ties):
        j = 0
        for other in range(len(violations)):
            if violations[other] > violations[j]:
                j = other
        if violations[j] <= threshold:
            break
        if n_released == 0:
            threshold = max(NEAR_WORST * violations[j], rounding)
        violations[j], n_released = 0, n_released + 1
        if weights[j] < 0:
            pull = point.pull.reshape(face.ties.shape)
            for k in range(len(pull)):
                face.ties[k, j] = 1 if pull[k, j] > 0 else -1
        change_ties(X, face, j, weights[j], 1.0 * (weights[j] < 0))
    if n_released > 0 or worst <= rounding:
        return n_released > 0

    k, i = held[worst_pair, 0], held[worst_pair, 1]
    falls_short = signs[k, i] * point.duals[k, i] > 0
    point.side[k, i] = signs[k, i] if falls_short else -signs[k, i]
    set_dual(X, point, k, i, c * signs[k, i] * falls_short)
    delete_row(face.factor, n_held, worst_pair)
    for m in range(worst_pair, n_held - 1):
        held[m, 0], held[m, 1] = held[m + 1, 0], held[m + 1, 1]
    face.n_held[0] -= 1
    return True


@summing_kernel
def score_rates(
    columns: np.ndarray, n_tied: np.ndarray, step: np.ndarray, intercept_step: np.ndarray
) -> np.ndarray:
    """step @ columns + intercept_step over the features in use, four at a time to spare memory traffic."""
    used, n_used = np.zeros(len(columns), np.int64), 0
    for first in range(0, len(columns), len(n_tied)):
        for j in range(len(n_tied)):
            used[n_used] = first + j
            n_used += n_tied[j] > 0
    rates = np.empty((len(step), columns.shape[1]))
    for k in range(len(step)):
        for i in range(columns.shape[1]):
            rates[k, i] = intercept_step[k]
    for first in range(0, n_used - 3, 4):
        p, q, r, s = used[first], used[first + 1], used[first + 2], used[first + 3]
        xp, xq, xr, xs = columns[p], columns[q], columns[r], columns[s]
        for k in range(len(step)):
            wp, wq, wr, ws = step[k, p], step[k, q], step[k, r], step[k, s]
            for i in range(columns.shape[1]):
                rates[k, i] += wp * xp[i] + wq * xq[i] + wr * xr[i] + ws * xs[i]
    for j in used[n_used - n_used % 4 : n_used]:
        for k in range(len(step)):
            add_scaled(rates[k], step[k, j], columns[j])
    return rates


@kernel
def pivot(
    X: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    c: float,
    l1_weights: np.ndarray,
    face: Face,
    point: Point,
    max_pivots: int,
) -> bool:
    """Take up to `max_pivots` pivots, each of which holds at most one more pair. True at the optimum."""
    n_scores = len(signs)
    for _ in range(max_pivots):
        # A score that holds no pair is linear in its intercept, which must first slide to a kink.
        holds = np.zeros(n_scores)
        for m in range(face.n_held[0]):
            holds[face.held[m, 0]] = 1
        slope = curvature = 0.0
        step, intercept_step = np.zeros(point.coef.shape), np.zeros(n_scores)
        for k in range(n_scores):
            if not holds[k] and abs(point.imbalance[k]) > c / 2 and slope == 0:
                intercept_step[k], slope = np.sign(point.imbalance[k]), -abs(point.imbalance[k])
        if slope == 0:
            step, intercept_step, dual_step = newton_step(
                X, face, point.coef, point.pull, l1_weights, point.shortfall, point.imbalance
            )
            for m in range(len(dual_step)):
                k, i = face.held[m, 0], face.held[m, 1]
                set_dual(X, point, k, i, point.duals[k, i] + dual_step[m])
            for k in range(n_scores):
                curvature += dot(step[k], step[k])
            slope = -curvature

        rates = score_rates(columns, face.n_tied, step, intercept_step)
        arrived = advance(X, signs, c, l1_weights, face, point, step, rates, slope, curvature)
        if arrived and not release(X, signs, c, l1_weights, face, point):
            return True
    return False
