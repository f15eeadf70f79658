"""The exact line search of the active-set method.

Along a step the objective is a parabola with kinks: where a pair crosses its margin, and where a
weight meets its feature's magnitude. Time runs from 0 to 1 over the whole step.
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled
from dwsc.selection.hinge.face import (
    WHOLE_FEATURE,
    Face,
    Iterate,
    change_ties,
    factor_pair,
    project,
    set_dual,
)

LEAST_NOISE = 1e-14
FLAT = 1e-12  # a slope this small, in units of c, counts as 0
# A kink is (k, i) for a pair that reaches its margin, or (TIE, j) for a feature whose ties change.
TIE = -1


@kernel
def line_search(
    X: np.ndarray,
    signs: np.ndarray,
    c: float,
    l1_weights: np.ndarray,
    face: Face,
    iterate: Iterate,
    step: np.ndarray,
    rates: np.ndarray,
    slope: float,
    curvature: float,
) -> bool:
    """Go to the lowest point along the weights' `step`, which changes the scores by `rates`.

    The objective starts with the given slope and curvature, and each kink that is passed adds to
    the slope. A kink that stops the search joins the face. Returns True if none was met.
    """
    ties = face.ties
    n_tied = face.n_tied
    sides = iterate.sides
    tied_coef = iterate.coef.reshape(ties.shape)
    tied_step = step.reshape(ties.shape)
    horizon = 1.0 if curvature > 0 or slope == 0 else np.inf

    # Active pairs should not move, so their rates show the rounding. A kink that nears more slowly
    # than that may be linearly dependent on the face, and is ignored.
    noise = LEAST_NOISE
    for m in range(face.n_active[0]):
        k, i = face.active[m, 0], face.active[m, 1]
        noise = max(noise, 1e3 * abs(rates[k, i]))
        rates[k, i] = 0
    weight_noise = noise / np.sqrt(face.bias_scale) / 100
    times, kinks, n_kinks = find_kinks(face, iterate, step, rates, horizon, noise, weight_noise)

    # Few of the kinks are passed, so a heap is quicker than sorting them.
    for place in range(n_kinks // 2, -1, -1):
        sift_down(times, kinks, n_kinks, place)
    time = 0.0
    met_kink = False
    stopped = False
    k = index = weight = 0
    sign = 0.0
    while n_kinks > 0 and not stopped:
        sift_down(times, kinks, n_kinks, 0)
        if times[0] >= horizon or slope + curvature * times[0] > 0:
            break
        time = max(time, times[0])
        k, index = kinks[0, 0], kinks[0, 1]
        met_kink = True
        if k == TIE:
            _, weight, sign, speed = next_tie(
                ties, n_tied[index], tied_coef, tied_step, index, weight_noise
            )
            slope += l1_weights[index] * speed
            # Passing would undo several ties at once, and the factor changes by one at a time.
            stopped = slope + curvature * time >= 0 or n_tied[index] > 1
            if not stopped:
                for other in range(len(ties)):
                    ties[other, index] = sign * (other == weight)
                following = next_tie(ties, n_tied[index], tied_coef, tied_step, index, weight_noise)
                times[0] = following[0]
        else:
            slope += c * abs(rates[k, index])
            stopped = slope + curvature * time >= -FLAT * c
            if not stopped:
                sides[k, index] *= -1
                has_loss = sides[k, index] == signs[k, index]
                set_dual(X, iterate, k, index, c * signs[k, index] * has_loss)
                times[0] = np.inf
    if not stopped:
        time = -slope / curvature if curvature > 0 else max(time, 1.0)

    for score in range(len(signs)):
        add_scaled(iterate.coef[score], time, step[score])
        add_scaled(iterate.residuals[score], -time, rates[score])
    if stopped and k == TIE:
        if n_tied[index] == len(ties):  # they have all reached 0
            weight = WHOLE_FEATURE
            sign = 0.0
        change_ties(X, face, index, weight, sign)
        project(ties, n_tied, iterate.coef)
    elif stopped:
        m = face.n_active[0]
        face.active[m, 0], face.active[m, 1] = k, index
        face.n_active[0] += 1
        sides[k, index] = 0
        iterate.residuals[k, index] = 0
        factor_pair(X, face, m)
    return not met_kink


@kernel
def find_kinks(
    face: Face,
    iterate: Iterate,
    step: np.ndarray,
    rates: np.ndarray,
    horizon: float,
    noise: float,
    weight_noise: float,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Buffers of the times and the kinks before the `horizon`, and how many there are."""
    ties = face.ties
    n_tied = face.n_tied
    residuals = iterate.residuals
    sides = iterate.sides
    capacity = rates.size + len(n_tied)
    times = np.empty(capacity)
    kinks = np.empty((capacity, 2), np.int64)
    n_kinks = 0
    for k in range(len(rates)):
        for i in range(rates.shape[1]):
            speed = sides[k, i] * rates[k, i]
            if (speed > noise) & (sides[k, i] * residuals[k, i] < horizon * speed):
                times[n_kinks] = residuals[k, i] / rates[k, i]
                kinks[n_kinks, 0], kinks[n_kinks, 1] = k, i
                n_kinks += 1

    tied_coef = iterate.coef.reshape(ties.shape)
    tied_step = step.reshape(ties.shape)
    for j in range(len(n_tied)):
        if n_tied[j] > 0:
            times[n_kinks] = next_tie(ties, n_tied[j], tied_coef, tied_step, j, weight_noise)[0]
            kinks[n_kinks, 0], kinks[n_kinks, 1] = TIE, j
            n_kinks += times[n_kinks] < horizon
    return times, kinks, n_kinks


@kernel
def next_tie(
    ties: np.ndarray, n_tied: int, coef: np.ndarray, step: np.ndarray, j: int, noise: float
) -> tuple[float, int, float, float]:
    """When a weight of feature j next meets +-v_j along the step: (time, k, sign, closing speed).

    If all the weights are tied, the only meeting left is with their own negatives, at v_j = 0.
    """
    magnitude = 0.0
    growth = 0.0
    for k in range(len(ties)):
        if ties[k, j] != 0:
            magnitude = ties[k, j] * coef[k, j]
            growth = ties[k, j] * step[k, j]
    first = (np.inf, 0, 0.0, 0.0)
    for k in range(len(ties)):
        if ties[k, j] == 0 or n_tied == len(ties):
            for sign in (-1.0, 1.0):
                speed = sign * step[k, j] - growth
                distance = magnitude - sign * coef[k, j]
                if speed > noise and distance / speed < first[0]:
                    first = (distance / speed, k, sign, speed)
    return first


@kernel
def sift_down(times: np.ndarray, kinks: np.ndarray, n_kinks: int, place: int) -> None:
    """Restore below `place` the binary heap whose first kink is the earliest."""
    while 2 * place + 1 < n_kinks:
        child = 2 * place + 1
        child += child + 1 < n_kinks and times[child + 1] < times[child]  # the earlier of the two
        if times[place] <= times[child]:
            return
        times[place], times[child] = times[child], times[place]
        for part in range(2):
            kinks[place, part], kinks[child, part] = kinks[child, part], kinks[place, part]
        place = child
