"""Newton's method on the dual of the hinge subproblem, with the duals a signed by their labels y.

    minimise over a:   |W|^2 / 2 - sum y a,      0 <= y a <= c,      each score's a sum to 0

W is the correlations a X, with each feature's clipped at the level where the parts cut off add up
to its l1 weight p_j. The Hessian is a Gram matrix of the (score, sample) pairs over the features in
use, so thousands of features can come and go in one step.

Unused features are screened: a correlation is computed again only once the duals have travelled far
enough for it to reach p_j.
"""

from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.box_qp import BoxQP, solve_box_qp
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.common.subproblem import clipping_level

ROUNDING = 1e-14  # of the sum of the duals, in a slope
# These two are shares of a sample's squared length. Few features leave the Hessian singular.
LEAST_DAMPING = 1e-11
AUGMENTATION = 1e-4
RELEASES_PER_DUAL = 5
MAX_LINE_STEPS = 60
#: In place of a tie, for all weights of an unused feature.
UNUSED = 2


class State(NamedTuple):
    """Indices k, i and j run over scores, samples and features."""

    duals: np.ndarray  # (k, i)
    coef: np.ndarray  # (j, k)
    ties: np.ndarray  # (j, k): the sign of a clipped weight, 0 for another, or UNUSED
    hessian: np.ndarray  # (k i, k i)
    correlations: np.ndarray  # (j, k): as they were at `updated_at`
    correlation_sums: np.ndarray  # (j,): of their absolute values
    updated_at: np.ndarray  # (j,): a value of `travelled`
    travelled: np.ndarray  # (1,): the length of the duals' path so far
    ones: tuple[float, ...]  # one for each score; loops over a tuple's length are unrolled


def initial_state(n_scores: int, n: int, d: int) -> State:
    """All duals and weights are 0."""
    return State(
        duals=np.zeros((n_scores, n)),
        coef=np.zeros((d, n_scores)),
        ties=np.full((d, n_scores), UNUSED, np.int8),
        hessian=np.zeros((n_scores * n, n_scores * n)),
        correlations=np.zeros((d, n_scores)),
        correlation_sums=np.zeros(d),
        updated_at=np.zeros(d),
        travelled=np.zeros(1),
        ones=(1.0,) * n_scores,
    )


@kernel
def newton_steps(
    columns: np.ndarray,
    norms: np.ndarray,
    signs: np.ndarray,
    c: float,
    l1_weights: np.ndarray,
    state: State,
    max_steps: int,
) -> bool:
    """Take damped Newton steps. Returns True at the optimum, where a whole step changes no tie.

    `columns` is X', `norms` are their lengths, and `signs` are the labels, (n_scores, n).
    """
    n_scores = len(state.ones)
    duals = state.duals.reshape(-1)
    flat_signs = signs.reshape(-1)
    scale = dot(norms, norms) / signs.shape[1] or 1.0
    least_damping = LEAST_DAMPING * scale
    damping = least_damping
    features = _screen(columns, norms, l1_weights, state, 0.0)
    gradient, _ = _update_weights(columns, signs, l1_weights, state, features)
    for _ in range(max_steps):
        model = BoxQP(state.hessian, flat_signs, c, damping, len(signs), AUGMENTATION * scale)
        target = solve_box_qp(model, duals, gradient, RELEASES_PER_DUAL * len(duals))
        flat_step = target - duals
        step = flat_step.reshape(signs.shape)
        distance = 0.0
        for k in range(n_scores):
            distance += np.sqrt(dot(step[k], step[k]))

        features = _screen(columns, norms, l1_weights, state, distance)
        rates = np.empty((len(features), n_scores))  # of the correlations along the step
        for m in range(len(features)):
            for k in range(n_scores):
                rates[m, k] = dot(columns[features[m]], step[k])
        gain = dot(flat_signs, flat_step)
        noise = ROUNDING * dot(flat_signs, duals)
        length = _step_length(state, l1_weights, features, rates, gain, noise)
        if length == 0:
            return True
        model_curvature = -dot(gradient, flat_step) / dot(flat_step, flat_step)

        for pair in range(len(duals)):
            # A whole step must land exactly on the bounds.
            duals[pair] = target[pair] if length == 1 else duals[pair] + length * flat_step[pair]
        state.travelled[0] += length * distance
        for m in range(len(features)):
            state.updated_at[features[m]] = state.travelled[0]
            for k in range(n_scores):
                state.correlations[features[m], k] += length * rates[m, k]
        gradient, n_changed = _update_weights(columns, signs, l1_weights, state, features)

        if length == 1 and n_changed == 0:
            if damping == least_damping:
                return True
            damping = least_damping
        elif length < 0.5:  # the model lacked curvature along the step
            damping += 0.1 * max(model_curvature, 0) * (1 / length - 1)
        elif length > 0.9:
            damping = max(damping / 4, least_damping)
    return False


@kernel
def _screen(
    columns: np.ndarray, norms: np.ndarray, l1_weights: np.ndarray, state: State, distance: float
) -> np.ndarray:
    """The features that are in use, or could enter within `distance` of the duals.

    Their correlations are brought up to date.
    """
    correlations = state.correlations
    sums = state.correlation_sums
    updated_at = state.updated_at
    ties = state.ties
    travelled = state.travelled[0]
    features = np.empty(len(norms), np.int64)
    count = 0
    for j in range(len(norms)):
        bound = sums[j] + norms[j] * (travelled + distance - updated_at[j])  # Cauchy-Schwarz
        features[count] = j
        count += (bound > l1_weights[j]) | (ties[j, 0] != UNUSED)
    for j in features[:count]:
        if updated_at[j] < travelled:
            updated_at[j] = travelled
            sums[j] = 0
            for k in range(len(state.ones)):
                correlations[j, k] = dot(columns[j], state.duals[k])
                sums[j] += abs(correlations[j, k])
    return features[:count]


@kernel
def _magnitude(
    correlations: np.ndarray, j: int, l1_weight: float, ones: tuple[float, ...]
) -> float:
    """v_j, the level at which row j of `correlations` is clipped."""
    if len(ones) == 1:
        return max(abs(correlations[j, 0]) - l1_weight, 0.0)
    return clipping_level(correlations[j], ones, l1_weight)


@kernel
def _update_weights(
    columns: np.ndarray,
    signs: np.ndarray,
    l1_weights: np.ndarray,
    state: State,
    features: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Set the weights, the ties and the Hessian from the correlations of the `features`.

    Returns the gradient of the dual objective, and how many features changed their ties.
    """
    n_scores = len(state.ones)
    correlations = state.correlations
    sums = state.correlation_sums
    coef = state.coef
    ties = state.ties
    gradient = -signs
    changed = np.empty(len(features), np.int64)
    old_ties = np.empty((len(features), n_scores), np.int8)
    n_changed = 0
    for j in features:
        level = _magnitude(correlations, j, l1_weights[j], state.ones)
        differs = False
        sums[j] = 0
        for k in range(n_scores):
            correlation = correlations[j, k]
            coef[j, k] = min(max(correlation, -level), level)
            tie = UNUSED if level == 0 else (correlation > level) - (correlation < -level)
            differs |= ties[j, k] != tie
            old_ties[n_changed, k] = ties[j, k]
            ties[j, k] = tie
            sums[j] += abs(correlation)
            if level > 0:
                add_scaled(gradient[k], coef[j, k], columns[j])
        changed[n_changed] = j
        n_changed += differs
    if n_changed:
        for k in range(n_scores):
            for other in range(k + 1):
                _update_hessian(columns, state, changed[:n_changed], old_ties, k, other)
    return gradient.reshape(-1), n_changed


@kernel
def _update_hessian(
    columns: np.ndarray, state: State, changed: np.ndarray, old_ties: np.ndarray, k: int, other: int
) -> None:
    """Update the Hessian's blocks between two scores, for the features whose ties `changed`."""
    n = columns.shape[1]
    plain = np.empty((len(changed), n))
    weighted = np.empty((len(changed), n))
    count = 0
    for m in range(len(changed)):
        j = changed[m]
        change = _jacobian(state.ties, j, k, other) - _jacobian(old_ties, m, k, other)
        if change != 0:
            for i in range(n):
                plain[count, i] = columns[j, i]
                weighted[count, i] = change * columns[j, i]
            count += 1
    if count == 0:
        return
    block = np.dot(plain[:count].T, weighted[:count])
    for i in range(n):
        add_scaled(state.hessian[k * n + i, other * n :], 1.0, block[i])
        if k != other:
            add_scaled(state.hessian[other * n + i, k * n :], 1.0, block[i])


@kernel
def _jacobian(ties: np.ndarray, j: int, k: int, other: int) -> float:
    """The derivative of weight (j, k) in correlation (j, other). Clipped weights move as one."""
    if ties[j, k] == UNUSED:
        return 0.0
    if ties[j, k] == 0:
        return 1.0 if k == other else 0.0
    n_clipped = 0
    for score in range(ties.shape[1]):
        n_clipped += ties[j, score] != 0
    return ties[j, k] * ties[j, other] / n_clipped


@kernel
def _step_length(
    state: State,
    l1_weights: np.ndarray,
    features: np.ndarray,
    rates: np.ndarray,
    gain: float,
    noise: float,
) -> float:
    """The best share of a step, from 0 to 1. `gain` is what the whole step adds to sum y a.

    The objective's slope rises in straight pieces, so Newton's method, kept inside a bracket, soon
    finds its zero. Slopes below `noise` count as 0.
    """
    low = 0.0
    high = 1.0
    length = 1.0
    for _ in range(MAX_LINE_STEPS):
        slope, curvature = _derivatives(state, l1_weights, features, rates, gain, length)
        if length == 1:
            is_best = slope <= noise or slope < 1e-6 * curvature
        else:
            is_best = abs(slope) <= noise + 1e-3 * length * curvature
        if is_best:
            return length
        if slope < 0:
            low = length
        else:
            high = length
        length -= slope / curvature
        if not low < length < high:
            length = (low + high) / 2
    return low


@kernel
def _derivatives(
    state: State,
    l1_weights: np.ndarray,
    features: np.ndarray,
    rates: np.ndarray,
    gain: float,
    length: float,
) -> tuple[float, float]:
    """The slope and the curvature of the dual objective, after the share `length` of a step."""
    n_scores = len(state.ones)
    correlations = state.correlations
    moved = np.empty((1, n_scores))
    slope = -gain
    curvature = 0.0
    for m in range(len(features)):
        for k in range(n_scores):
            moved[0, k] = correlations[features[m], k] + length * rates[m, k]
        level = _magnitude(moved, 0, l1_weights[features[m]], state.ones)
        if level == 0:
            continue
        clipped_rate = 0.0
        n_clipped = 0
        for k in range(n_scores):
            slope += min(max(moved[0, k], -level), level) * rates[m, k]
            tie = (moved[0, k] > level) - (moved[0, k] < -level)
            clipped_rate += tie * rates[m, k]
            n_clipped += tie * tie
            curvature += (tie == 0) * rates[m, k] ** 2
        curvature += clipped_rate**2 / max(n_clipped, 1)
    return slope, curvature
