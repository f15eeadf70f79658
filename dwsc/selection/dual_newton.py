"""Newton's method on the dual of the hinge subproblem, with the duals signed by their labels y.

    minimise over a:   |W|^2 / 2 - sum y a,      0 <= y a <= c,      each score's a sum to 0

W is the pull a X, with each feature's clipped where the parts cut off add up to p_j. The Hessian is a Gram matrix of
the (score, sample) pairs over the features in use, so thousands of features come and go in one step.
"""

from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.box import box_minimum
from dwsc.selection.subproblem import clipping_level

ROUNDING = 1e-14  # of the sum of the duals, in a slope
LEAST_DAMPING = (
    1e-11  # of a sample's squared length: few features in use leave the Hessian singular
)
UNUSED = 2


class State(NamedTuple):
    """Indices k, i and j run over scores, samples and features. A pull is read again only once it could reach p_j."""

    duals: np.ndarray  # (k, i)
    coef: np.ndarray  # (j, k)
    ties: np.ndarray  # (j, k): the sign of a clipped weight, 0 for another, and UNUSED for all of an unused feature
    gram: np.ndarray  # (k i, k i)
    pull: np.ndarray  # (j, k), when the duals had travelled as far as `read_at`
    loads: np.ndarray  # (j,): the sum of its sizes
    read_at: np.ndarray  # (j,)
    travelled: np.ndarray  # (1,)
    scores: tuple[float, ...]  # a 1 for each; kernels are compiled for its length


def initial_state(n_scores: int, n: int, d: int) -> State:
    coef, ties, gram = (
        np.zeros((d, n_scores)),
        np.full((d, n_scores), UNUSED, np.int8),
        np.zeros([n_scores * n] * 2),
    )
    duals, pull = np.zeros((n_scores, n)), coef.copy()
    return State(
        duals, coef, ties, gram, pull, np.zeros(d), np.zeros(d), np.zeros(1), (1.0,) * n_scores
    )


@kernel
def descend(
    columns: np.ndarray,
    lengths: np.ndarray,
    y: np.ndarray,
    c: float,
    p: np.ndarray,
    state: State,
    max_steps: int,
) -> bool:
    """True at the optimum, where a whole step changes no tie. `columns` is X', and `lengths` are their norms."""
    duals, signs, scale = (
        state.duals.reshape(-1),
        y.reshape(-1),
        dot(lengths, lengths) / y.shape[1] or 1.0,
    )
    gradient, _ = _reweigh(columns, y, p, state, _near(columns, lengths, p, state, 0.0))
    damping = least = LEAST_DAMPING * scale
    for _ in range(max_steps):
        target = box_minimum(state.gram, scale, damping, gradient, y, duals, c)
        step, distance = (target - duals).reshape(y.shape), 0.0
        for k in range(len(state.scores)):
            distance += np.sqrt(dot(step[k], step[k]))
        near = _near(columns, lengths, p, state, distance)
        rates = np.empty((len(near), len(y)))
        for m in range(len(near)):
            for k in range(len(state.scores)):
                rates[m, k] = dot(columns[near[m]], step[k])
        time = _lowest(
            state, p, near, rates, dot(signs, step.reshape(-1)), ROUNDING * dot(signs, duals)
        )
        if time == 0:
            return True
        bend = -dot(gradient, step.reshape(-1)) / dot(step.reshape(-1), step.reshape(-1))
        for pair in range(len(duals)):
            duals[pair] = (
                target[pair] if time == 1 else duals[pair] + time * (target[pair] - duals[pair])
            )
        state.travelled[0] += time * distance
        for m in range(len(near)):
            state.read_at[near[m]] = state.travelled[0]
            for k in range(len(state.scores)):
                state.pull[near[m], k] += time * rates[m, k]
        gradient, n_changed = _reweigh(columns, y, p, state, near)
        if time == 1 and n_changed == 0:
            if damping == least:
                return True
            damping = least
        elif time < 0.5:  # the model lacked curvature along the step
            damping += 0.1 * max(bend, 0) * (1 / time - 1)
        elif time > 0.9:
            damping = max(damping / 4, least)
    return False


@kernel
def _near(
    columns: np.ndarray, lengths: np.ndarray, p: np.ndarray, state: State, distance: float
) -> np.ndarray:
    """The features that are in use, or could be within `distance` of the duals. Their pulls are brought up to date."""
    pull, loads, read_at, ties, travelled = (
        state.pull,
        state.loads,
        state.read_at,
        state.ties,
        state.travelled[0],
    )
    near, count = np.empty(len(p), np.int64), 0
    for j in range(len(p)):
        near[count] = j
        count += (loads[j] + lengths[j] * (travelled + distance - read_at[j]) > p[j]) | (
            ties[j, 0] != UNUSED
        )
    for j in near[:count]:
        if read_at[j] < travelled:
            read_at[j], loads[j] = travelled, 0
            for k in range(len(state.scores)):
                pull[j, k] = dot(columns[j], state.duals[k])
                loads[j] += abs(pull[j, k])
    return near[:count]


@kernel
def _level(pulls: np.ndarray, j: int, l1_weight: float, scores: tuple[float, ...]) -> float:
    """The size at which row j of `pulls` is clipped."""
    if len(scores) == 1:
        return max(abs(pulls[j, 0]) - l1_weight, 0.0)
    return clipping_level(pulls[j], scores, l1_weight)


@kernel
def _reweigh(
    columns: np.ndarray, y: np.ndarray, p: np.ndarray, state: State, near: np.ndarray
) -> tuple[np.ndarray, int]:
    """Set the weights and the Gram matrix from the pulls. Returns the gradient, and how many features changed ties."""
    pull, coef, ties, gradient = state.pull, state.coef, state.ties, -y
    changed, before, count = (
        np.empty(len(near), np.int64),
        np.empty((len(near), len(y)), np.int8),
        0,
    )
    for j in near:
        level, differs, state.loads[j] = _level(pull, j, p[j], state.scores), False, 0
        for k in range(len(state.scores)):
            coef[j, k] = min(max(pull[j, k], -level), level)
            tie = UNUSED if level == 0 else (pull[j, k] > level) - (pull[j, k] < -level)
            before[count, k], differs, ties[j, k] = ties[j, k], differs | (ties[j, k] != tie), tie
            state.loads[j] += abs(pull[j, k])
            if level > 0:
                add_scaled(gradient[k], coef[j, k], columns[j])
        changed[count] = j
        count += differs
    for k in range(len(state.scores) if count else 0):
        for other in range(k + 1):
            _update_block(columns, state, changed[:count], before, k, other)
    return gradient.reshape(-1), count


@kernel
def _update_block(
    columns: np.ndarray, state: State, changed: np.ndarray, before: np.ndarray, k: int, other: int
) -> None:
    """Mend the Gram matrix between two scores, for the `changed` features, whose ties were `before`."""
    n, count = columns.shape[1], 0
    plain, weighted = np.empty((len(changed), n)), np.empty((len(changed), n))
    for m in range(len(changed)):
        change = _coupling(state.ties, changed[m], k, other) - _coupling(before, m, k, other)
        if change != 0:
            for i in range(n):
                plain[count, i], weighted[count, i] = (
                    columns[changed[m], i],
                    change * columns[changed[m], i],
                )
            count += 1
    if count:
        block = np.dot(plain[:count].T, weighted[:count])
        for i in range(n):
            add_scaled(state.gram[k * n + i, other * n :], 1.0, block[i])
            add_scaled(state.gram[other * n + i, k * n :], 1.0 * (k != other), block[i])


@kernel
def _coupling(ties: np.ndarray, j: int, k: int, other: int) -> float:
    """How weight k of a feature follows its pull on the `other` score. Clipped weights move as one."""
    if ties[j, k] == UNUSED or ties[j, k] == 0:
        return 1.0 * (ties[j, k] == 0 and k == other)
    count = 0
    for score in range(ties.shape[1]):
        count += ties[j, score] != 0
    return ties[j, k] * ties[j, other] / count


@kernel
def _lowest(
    state: State, p: np.ndarray, near: np.ndarray, rates: np.ndarray, gain: float, noise: float
) -> float:
    """The best share of a step, from 0 to 1. The objective's slope along it rises in straight pieces."""
    low, high, time, moved = 0.0, 1.0, 1.0, np.empty((1, rates.shape[1]))
    for _ in range(60):
        slope, curvature = -gain, 0.0
        for m in range(len(near)):
            for k in range(len(state.scores)):
                moved[0, k] = state.pull[near[m], k] + time * rates[m, k]
            level, together, count = _level(moved, 0, p[near[m]], state.scores), 0.0, 0
            for k in range(len(state.scores) if level > 0 else 0):
                slope += min(max(moved[0, k], -level), level) * rates[m, k]
                tie = (moved[0, k] > level) - (moved[0, k] < -level)
                together, count = together + tie * rates[m, k], count + tie * tie
                curvature += (tie == 0) * rates[m, k] ** 2
            curvature += together**2 / max(count, 1)
        if abs(slope) <= noise + 1e-3 * time * curvature * (time < 1) or (
            time == 1 and slope < 1e-6 * curvature
        ):
            return time
        low, high = (time, high) if slope < 0 else (low, time)
        time -= slope / curvature
        if not low < time < high:
            time = (low + high) / 2
    return low
