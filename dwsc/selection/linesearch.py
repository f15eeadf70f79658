"""The exact line search of the hinge solver, along which the objective is a parabola with kinks."""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled
from dwsc.selection.face import Face, Point, change_ties, factor_pair, project, set_dual

LEAST_NOISE = 1e-14
FLAT = 1e-12  # a slope this small, in units of c, counts as 0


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
def find_kinks(
    face: Face,
    point: Point,
    step: np.ndarray,
    rates: np.ndarray,
    horizon: float,
    noise: float,
    weight_noise: float,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The times, places and number of the kinks before the `horizon`.

    A place is a pair (k, i) that reaches its margin, or (-1, j) for a feature whose ties change.
    """
    ties, n_tied, coef, shortfall, side = (
        face.ties,
        face.n_tied,
        point.coef,
        point.shortfall,
        point.side,
    )
    coef, step = coef.reshape(ties.shape), step.reshape(ties.shape)
    capacity = rates.size + len(n_tied)
    times, kinks, n_kinks = np.empty(capacity), np.empty((capacity, 2), np.int64), 0
    for k in range(len(rates)):
        for i in range(rates.shape[1]):
            speed = side[k, i] * rates[k, i]
            if (speed > noise) & (side[k, i] * shortfall[k, i] < horizon * speed):
                times[n_kinks], kinks[n_kinks, 0], kinks[n_kinks, 1] = (
                    shortfall[k, i] / rates[k, i],
                    k,
                    i,
                )
                n_kinks += 1
    for j in range(len(n_tied)):
        if n_tied[j] > 0:
            times[n_kinks] = next_tie(ties, n_tied[j], coef, step, j, weight_noise)[0]
            kinks[n_kinks, 0], kinks[n_kinks, 1] = -1, j
            n_kinks += times[n_kinks] < horizon
    return times, kinks, n_kinks


@kernel
def sift_down(times: np.ndarray, kinks: np.ndarray, n_kinks: int, place: int) -> None:
    """Restore below `place` the heap whose first kink is the earliest."""
    while 2 * place + 1 < n_kinks:
        child = 2 * place + 1
        child += child + 1 < n_kinks and times[child + 1] < times[child]
        if times[place] <= times[child]:
            return
        times[place], times[child] = times[child], times[place]
        for side in range(2):
            kinks[place, side], kinks[child, side] = kinks[child, side], kinks[place, side]
        place = child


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
    ties, n_tied, coef, shortfall, side = (
        face.ties,
        face.n_tied,
        point.coef,
        point.shortfall,
        point.side,
    )
    tied_coef, tied_step = coef.reshape(ties.shape), step.reshape(ties.shape)
    horizon = 1.0 if curvature > 0 or slope == 0 else np.inf

    # Held pairs should not move, so their rates show the rounding. Slower kinks may depend on the face.
    noise = LEAST_NOISE
    for m in range(face.n_held[0]):
        noise = max(noise, 1e3 * abs(rates[face.held[m, 0], face.held[m, 1]]))
        rates[face.held[m, 0], face.held[m, 1]] = 0
    weight_noise = noise / np.sqrt(face.bias_scale) / 100
    times, kinks, n_kinks = find_kinks(face, point, step, rates, horizon, noise, weight_noise)
    time, stopped, clear = 0.0, False, True
    k = index = weight = 0
    sign = 0.0
    for place in range(n_kinks // 2, -1, -1):
        sift_down(times, kinks, n_kinks, place)
    while n_kinks > 0 and not stopped:
        sift_down(times, kinks, n_kinks, 0)
        if times[0] >= horizon or slope + curvature * times[0] > 0:
            break
        time, k, index, clear = max(time, times[0]), kinks[0, 0], kinks[0, 1], False
        if k >= 0:
            slope += c * abs(rates[k, index])
            stopped = slope + curvature * time >= -FLAT * c
            if not stopped:
                side[k, index] *= -1
                set_dual(
                    X, point, k, index, c * signs[k, index] * (side[k, index] == signs[k, index])
                )
                times[0] = np.inf
        else:
            _, weight, sign, speed = next_tie(
                ties, n_tied[index], tied_coef, tied_step, index, weight_noise
            )
            slope += l1_weights[index] * speed
            # Passing would undo several ties at once, and the factor changes by one at a time.
            stopped = slope + curvature * time >= 0 or n_tied[index] > 1
            if not stopped:
                for score in range(len(ties)):
                    ties[score, index] = sign * (score == weight)
                times[0] = next_tie(ties, n_tied[index], tied_coef, tied_step, index, weight_noise)[
                    0
                ]
    if not stopped:
        time = -slope / curvature if curvature > 0 else max(time, 1.0)

    for score in range(len(signs)):
        add_scaled(coef[score], time, step[score])
        add_scaled(shortfall[score], -time, rates[score])
    if stopped and k >= 0:
        m = face.n_held[0]
        face.held[m, 0], face.held[m, 1], face.n_held[0], side[k, index] = k, index, m + 1, 0
        shortfall[k, index] = 0
        factor_pair(X, face, m)
    elif stopped:
        if n_tied[index] == len(ties):
            weight, sign = -1, 0.0
        change_ties(X, face, index, weight, sign)
        project(ties, n_tied, coef)
    return clear
