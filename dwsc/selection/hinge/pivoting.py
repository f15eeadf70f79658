"""The pivots of the primal active-set method, which go downhill from face to face.

Each pivot heads for the minimum of the current face. If a kink of the objective stops it, the kink
becomes part of the face. If it arrives, the constraint whose multiplier is most wrong is released,
and when there is none the point is optimal.
"""

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel
from dwsc.estimators.linear_algebra import add_scaled, delete_row, dot
from dwsc.selection.hinge.face import (
    WHOLE_FEATURE,
    Face,
    Iterate,
    change_ties,
    newton_step,
    set_dual,
)
from dwsc.selection.hinge.line_search import line_search

NOISE = 1e-12  # of the largest dual: smaller violations are rounding
# Putting the active pairs right before more features enter saves up to nine pivots in ten.
PAIR_PRIORITY = 15.0
# For each score, this many features may be released together, if they are nearly the worst.
FEATURES_AT_ONCE = 8
NEAR_WORST = 0.3


@kernel
def pivot(
    X: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    c: float,
    l1_weights: np.ndarray,
    face: Face,
    iterate: Iterate,
    max_pivots: int,
) -> bool:
    """Take up to `max_pivots` pivots, each of which activates at most one pair.

    `columns` is X', and `signs` are the labels, (n_scores, n). Returns True at the optimum.
    """
    n_scores = len(signs)
    for _ in range(max_pivots):
        curvature = 0.0
        sliding = unanchored_score(c, face, iterate)
        if sliding >= 0:
            step = np.zeros(iterate.coef.shape)
            intercept_step = np.zeros(n_scores)
            intercept_step[sliding] = np.sign(iterate.dual_sums[sliding])
            slope = -abs(iterate.dual_sums[sliding])
        else:
            step, intercept_step, dual_step = newton_step(X, l1_weights, face, iterate)
            for m in range(len(dual_step)):
                k, i = face.active[m, 0], face.active[m, 1]
                set_dual(X, iterate, k, i, iterate.duals[k, i] + dual_step[m])
            for k in range(n_scores):
                curvature += dot(step[k], step[k])
            slope = -curvature

        rates = score_rates(columns, face.n_tied, step, intercept_step)
        arrived = line_search(X, signs, c, l1_weights, face, iterate, step, rates, slope, curvature)
        if arrived and not release(X, signs, c, l1_weights, face, iterate):
            return True
    return False


@kernel
def unanchored_score(c: float, face: Face, iterate: Iterate) -> int:
    """The first score whose intercept must slide to a kink before a Newton step exists, or -1.

    Without an active pair, the objective is linear in the intercept, with a slope that is a whole
    multiple of c.
    """
    has_pairs = np.zeros(len(iterate.dual_sums))
    for m in range(face.n_active[0]):
        has_pairs[face.active[m, 0]] = 1
    for k in range(len(has_pairs)):
        if not has_pairs[k] and abs(iterate.dual_sums[k]) > c / 2:
            return k
    return -1


@summing_kernel
def score_rates(
    columns: np.ndarray, n_tied: np.ndarray, step: np.ndarray, intercept_step: np.ndarray
) -> np.ndarray:
    """`step @ columns + intercept_step`, reading only the features in use."""
    used = np.zeros(len(columns), np.int64)
    n_used = 0
    for first in range(0, len(columns), len(n_tied)):
        for j in range(len(n_tied)):
            used[n_used] = first + j
            n_used += n_tied[j] > 0
    rates = np.empty((len(step), columns.shape[1]))
    for k in range(len(step)):
        for i in range(columns.shape[1]):
            rates[k, i] = intercept_step[k]
    # Four columns at a time spare memory traffic.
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
def release(
    X: np.ndarray, signs: np.ndarray, c: float, l1_weights: np.ndarray, face: Face, iterate: Iterate
) -> bool:
    """Release the active pair or the few features whose multipliers are most wrong.

    Returns False if all multipliers are right.
    """
    active = face.active
    n_active = face.n_active[0]
    priority = PAIR_PRIORITY * np.sqrt(face.bias_scale)
    worst = 0.0
    worst_pair = 0
    largest_dual = 1e-4 * c
    for m in range(n_active):
        k, i = active[m, 0], active[m, 1]
        dual = signs[k, i] * iterate.duals[k, i]
        largest_dual = max(largest_dual, dual)
        violation = priority * max(-dual, dual - c)
        if violation > worst:
            worst = violation
            worst_pair = m

    rounding = NOISE * largest_dual * priority
    if release_features(X, l1_weights, face, iterate, worst, rounding):
        return True
    if worst <= rounding:
        return False

    k, i = active[worst_pair, 0], active[worst_pair, 1]
    has_loss = signs[k, i] * iterate.duals[k, i] > 0
    iterate.sides[k, i] = signs[k, i] if has_loss else -signs[k, i]
    set_dual(X, iterate, k, i, c * signs[k, i] * has_loss)
    delete_row(face.factor, n_active, worst_pair)
    for m in range(worst_pair, n_active - 1):
        active[m, 0], active[m, 1] = active[m + 1, 0], active[m + 1, 1]
    face.n_active[0] -= 1
    return True


@kernel
def release_features(
    X: np.ndarray,
    l1_weights: np.ndarray,
    face: Face,
    iterate: Iterate,
    pair_violation: float,
    rounding: float,
) -> bool:
    """Release the worst few features, if one is worse than `pair_violation`. False if none is."""
    correlations = iterate.correlations.reshape(face.ties.shape)
    violations, weights = feature_violations(l1_weights, face, iterate)
    threshold = max(pair_violation, rounding)
    for n_released in range(FEATURES_AT_ONCE * len(face.ties)):
        j = 0
        for other in range(len(violations)):
            if violations[other] > violations[j]:
                j = other
        if violations[j] <= threshold:
            return n_released > 0
        if n_released == 0:
            threshold = max(NEAR_WORST * violations[j], rounding)
        violations[j] = 0
        enters = weights[j] == WHOLE_FEATURE
        if enters:
            for k in range(len(correlations)):
                face.ties[k, j] = 1 if correlations[k, j] > 0 else -1
        change_ties(X, face, j, weights[j], 1.0 if enters else 0.0)
    return True


@kernel
def feature_violations(
    l1_weights: np.ndarray, face: Face, iterate: Iterate
) -> tuple[np.ndarray, np.ndarray]:
    """How far each feature is from its optimality condition, and which weight would be freed.

    That is `WHOLE_FEATURE` for an unused feature, which enters with all its weights tied.
    """
    ties = face.ties
    n_tied = face.n_tied
    coef = iterate.coef.reshape(ties.shape)
    correlations = iterate.correlations.reshape(ties.shape)
    violations = np.zeros(len(n_tied))
    weights = np.empty(len(n_tied), np.int64)
    for j in range(len(n_tied)):
        weights[j] = WHOLE_FEATURE
        if n_tied[j] == 0:
            excess = -l1_weights[j]
            for k in range(len(ties)):
                excess += abs(correlations[k, j])
            violations[j] = excess / np.sqrt(len(ties))
        elif n_tied[j] > 1:
            for k in range(len(ties)):
                # A weight that exceeds its correlation would shrink if it were not tied.
                excess = ties[k, j] * (coef[k, j] - correlations[k, j])
                if excess > violations[j]:
                    violations[j] = excess
                    weights[j] = k
    return violations, weights
