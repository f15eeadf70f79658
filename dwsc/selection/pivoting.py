"""The primal active-set method for the hinge subproblem: a walk from face to face that only goes downhill.

Each pivot heads for the minimum of the current face. If a kink of the objective stops it, the kink becomes
part of the face. If it arrives, the constraint whose multiplier is most wrong is released, and when
there is none the point is optimal.
"""

from typing import NamedTuple

import numpy as np

from dwsc.compiled import kernel
from dwsc.selection.dense import add_scaled, delete_row, dot
from dwsc.selection.face import Face, change_ties, factor_pair, newton_step, project

NOISE = 1e-12
# Putting the held pairs right before more features enter saves up to nine pivots in ten.
PAIR_PRIORITY = 15.0
# For each score, this many features may be released together, if their violations are near the worst.
FEATURES_AT_ONCE = 8
NEAR_WORST = 0.3


class Point(NamedTuple):
    """Where the walk stands. Indices k, i and j run over scores, samples and features."""

    coef: np.ndarray  # (k, j)
    shortfall: np.ndarray  # (k, i): the score that would be on the margin, less the actual one
    side: np.ndarray  # (k, i): the sign that the shortfall is taken to have; 0 for a held pair
    duals: np.ndarray  # (k, i): c y short of the margin, 0 beyond it, free when held
    pull: np.ndarray  # (k, j): duals @ X
    imbalance: np.ndarray  # (k,): the sums of the duals


@kernel
def set_dual(X: np.ndarray, point: Point, k: int, i: int, value: float) -> None:
    change = value - point.duals[k, i]
    point.duals[k, i] = value
    point.imbalance[k] += change
    add_scaled(point.pull[k], change, X[i])


@kernel
def next_tie(
    ties: np.ndarray, n_tied: int, coef: np.ndarray, step: np.ndarray, j: int, noise: float
) -> tuple:
    """When a weight of feature j next meets +-v_j along the step: (time, k, sign, closing speed).

    If all the weights are tied, the only meeting left is with their own negatives, at v_j = 0.
    """
    magnitude = growth = 0.0
    for k in range(len(ties)):
        if ties[k, j] != 0:
            magnitude, growth = ties[k, j] * coef[k, j], ties[k, j] * step[k, j]
    first = (np.inf, 0, 0.0, 0.0)
    for k in range(len(ties)):
        if ties[k, j] == 0 or n_tied == len(ties):
            for sign in (-1.0, 1.0):
                speed = sign * step[k, j] - growth
                if speed > noise and (magnitude - sign * coef[k, j]) / speed < first[0]:
                    first = ((magnitude - sign * coef[k, j]) / speed, k, sign, speed)
    return first


@kernel
def advance(
    X: np.ndarray,
    signs: np.ndarray,
    c: float,
    l1_weights: np.ndarray,
    face: Face,
    point: Point,
    step: np.ndarray,
    rates: np.ndarray,
    slope: float,
    curvature: float,
) -> bool:
    """Go to the lowest point along `step`, which changes the scores by `rates`. True if no kink was met.

    The objective starts with the given slope and curvature, and each kink that is passed adds to the slope.
    """
    ties, n_tied, coef, shortfall, side = face.ties, face.n_tied, point.coef, point.shortfall, point.side
    n_scores, n_samples = signs.shape
    horizon = 1.0 if curvature > 0 or slope == 0 else np.inf

    # Held pairs should not move, so their rates show the rounding. Slower kinks may depend on the face.
    noise = NOISE / 100
    for m in range(face.n_held[0]):
        noise = max(noise, 1e3 * abs(rates[face.held[m, 0], face.held[m, 1]]))
        rates[face.held[m, 0], face.held[m, 1]] = 0
    weight_noise = noise / np.sqrt(face.bias_scale) / 100

    # A kink is a pair (k, i) that reaches its margin, or (-1, j) for a feature whose ties change.
    capacity = signs.size + len(n_tied)
    times, kinks, n_kinks = np.empty(capacity), np.empty((capacity, 2), np.int64), 0
    for k in range(n_scores):
        for i in range(n_samples):
            speed = side[k, i] * rates[k, i]
            if (speed > noise) & (side[k, i] * shortfall[k, i] < horizon * speed):
                times[n_kinks], kinks[n_kinks, 0], kinks[n_kinks, 1] = shortfall[k, i] / rates[k, i], k, i
                n_kinks += 1
    for j in range(len(n_tied)):
        if n_tied[j] > 0:
            times[n_kinks], kinks[n_kinks, 0], kinks[n_kinks, 1] = (
                next_tie(ties, n_tied[j], coef, step, j, weight_noise)[0],
                -1,
                j,
            )
            n_kinks += times[n_kinks] < horizon

    time, stopped, clear = 0.0, False, True
    k = index = weight = 0
    sign = 0.0
    while n_kinks > 0 and not stopped:
        nearest = 0
        for other in range(n_kinks):
            if times[other] < times[nearest]:
                nearest = other
        if times[nearest] >= horizon or slope + curvature * times[nearest] > 0:
            break
        time, k, index, clear = max(time, times[nearest]), kinks[nearest, 0], kinks[nearest, 1], False
        if k >= 0:
            slope += c * abs(rates[k, index])
            stopped = slope + curvature * time >= -NOISE * c
            if not stopped:
                side[k, index] *= -1
                set_dual(X, point, k, index, c * signs[k, index] * (side[k, index] == signs[k, index]))
                times[nearest] = np.inf
        else:
            _, weight, sign, speed = next_tie(ties, n_tied[index], coef, step, index, weight_noise)
            slope += l1_weights[index] * speed
            # Passing would undo several ties at once, and the factor changes by one at a time.
            stopped = slope + curvature * time >= 0 or n_tied[index] > 1
            if not stopped:
                for score in range(n_scores):
                    ties[score, index] = sign * (score == weight)
                times[nearest] = next_tie(ties, n_tied[index], coef, step, index, weight_noise)[0]
    if not stopped:
        time = -slope / curvature if curvature > 0 else max(time, 1.0)

    for score in range(n_scores):
        add_scaled(coef[score], time, step[score])
        add_scaled(shortfall[score], -time, rates[score])
    if stopped and k >= 0:
        m = face.n_held[0]
        face.held[m, 0], face.held[m, 1], face.n_held[0], side[k, index] = k, index, m + 1, 0
        shortfall[k, index] = 0
        factor_pair(X, face, m)
    elif stopped:
        if n_tied[index] == n_scores:
            weight, sign = -1, 0.0
        change_ties(X, face, index, weight, sign)
        project(ties, n_tied, coef)
    return clear


@kernel
def feature_violations(l1_weights: np.ndarray, face: Face, point: Point) -> tuple[np.ndarray, np.ndarray]:
    """How hard each feature is pulled off the face, and which weight would leave its tie (-1: all enter)."""
    ties, n_tied, coef, pull = face.ties, face.n_tied, point.coef, point.pull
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
    while n_released < FEATURES_AT_ONCE * len(signs):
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
            for k in range(len(signs)):
                face.ties[k, j] = 1 if point.pull[k, j] > 0 else -1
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
) -> int:
    """Take up to `max_pivots` pivots, each of which holds at most one more pair. True at the optimum."""
    n_scores, n_samples = signs.shape
    for n in range(max_pivots):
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

        rates = np.zeros(signs.shape)
        for k in range(n_scores):
            for i in range(n_samples):
                rates[k, i] = intercept_step[k]
        for j in range(len(columns)):
            if face.n_tied[j] > 0:
                for k in range(n_scores):
                    add_scaled(rates[k], step[k, j], columns[j])
        arrived = advance(X, signs, c, l1_weights, face, point, step, rates, slope, curvature)
        if arrived and not release(X, signs, c, l1_weights, face, point):
            return n + 1
    return 0
