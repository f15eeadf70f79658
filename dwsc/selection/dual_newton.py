"""Newton's method on the dual of the two-class hinge subproblem.

    minimise over a:   |w|^2 / 2 - sum a,      w = soft(Z'a, p),      0 <= a <= c,      y'a = 0

The rows of Z are y_i x_i, and `columns` is Z'. The Hessian is the n x n Gram matrix of the features in use, so
thousands of features come and go in one step.
"""

from typing import NamedTuple

import numpy as np

from dwsc.compiled import kernel
from dwsc.svm.dense import add_scaled, append_row, delete_row, dot, solve_lower, solve_upper

DAMPING = 1e-11  # of a sample's squared length: few features in use leave the Hessian singular
ROUNDING = 1e-14  # of the sum of the duals, in a slope


class State(NamedTuple):
    """Indices i and j run over samples and features. A pull is read again only once it could have reached p_j."""

    duals: np.ndarray  # (i,): a
    coef: np.ndarray  # (j,): w
    gram: np.ndarray  # (i, i): of the features where w is not 0
    pull: np.ndarray  # (j,): Z'a, when a had travelled as far as `read_at`
    read_at: np.ndarray  # (j,)
    travelled: np.ndarray  # (1,)


@kernel
def descend(
    columns: np.ndarray, lengths: np.ndarray, y: np.ndarray, c: float, p: np.ndarray, state: State, max_steps: int
) -> bool:
    """True at the optimum, where a whole step changes no weight's sign. `lengths` are the norms of the `columns`."""
    duals, scale = state.duals, dot(lengths, lengths) / len(y) or 1.0
    near = _near(columns, lengths, p, state, 0.0)
    gradient, _ = _reweigh(columns, p, state, near)
    for _ in range(max_steps):
        target = _model_minimum(state.gram, scale, gradient, y, duals, c)
        step = target - duals
        distance = np.sqrt(dot(step, step))
        near = _near(columns, lengths, p, state, distance)
        rates = np.empty(len(near))
        for m in range(len(near)):
            rates[m] = dot(columns[near[m]], step)
        time = _lowest(state.pull, p, near, rates, step.sum(), ROUNDING * duals.sum())
        if time == 0:
            return True
        for i in range(len(duals)):
            duals[i] = target[i] if time == 1 else duals[i] + time * step[i]
        state.travelled[0] += time * distance
        for m in range(len(near)):
            state.pull[near[m]] += time * rates[m]
            state.read_at[near[m]] = state.travelled[0]
        gradient, n_changed = _reweigh(columns, p, state, near)
        if time == 1 and n_changed == 0:
            return True
    return False


@kernel
def _soft(pull: float, threshold: float) -> float:
    return pull - min(max(pull, -threshold), threshold)


@kernel
def _near(columns: np.ndarray, lengths: np.ndarray, p: np.ndarray, state: State, distance: float) -> np.ndarray:
    """The features that are in use, or could be within `distance` of the duals. Their pulls are brought up to date."""
    pull, read_at, travelled = state.pull, state.read_at, state.travelled[0]
    near, count = np.empty(len(p), np.int64), 0
    for j in range(len(p)):
        near[count] = j
        count += (abs(pull[j]) + lengths[j] * (travelled + distance - read_at[j]) > p[j]) | (state.coef[j] != 0)
    for j in near[:count]:
        if read_at[j] < travelled:
            pull[j], read_at[j] = dot(columns[j], state.duals), travelled
    return near[:count]


@kernel
def _reweigh(columns: np.ndarray, p: np.ndarray, state: State, near: np.ndarray) -> tuple[np.ndarray, int]:
    """Set the weights and their Gram matrix from the pulls. Returns the gradient, and how many changed their sign."""
    n = columns.shape[1]
    gradient, moved, n_moved, n_changed = -np.ones(n), np.empty(len(near), np.int64), 0, 0
    for j in near:
        old, new = state.coef[j], _soft(state.pull[j], p[j])
        state.coef[j], moved[n_moved] = new, j
        n_moved += (old != 0) != (new != 0)
        n_changed += np.sign(old) != np.sign(new)
        if new != 0:
            add_scaled(gradient, new, columns[j])
    if n_moved:
        plain, signed = np.zeros((n_moved, n)), np.zeros((n_moved, n))
        for m in range(n_moved):
            add_scaled(plain[m], 1.0, columns[moved[m]])
            add_scaled(signed[m], 1.0 if state.coef[moved[m]] else -1.0, plain[m])
        add_scaled(state.gram.reshape(-1), 1.0, np.dot(plain.T, signed).reshape(-1))
    return gradient, n_changed


@kernel
def _lowest(pull: np.ndarray, p: np.ndarray, near: np.ndarray, rates: np.ndarray, gain: float, noise: float) -> float:
    """The best share of a step, from 0 to 1. The objective's slope along it rises in straight pieces."""
    low, high, time = 0.0, 1.0, 1.0
    for _ in range(60):
        slope, curvature = -gain, 0.0
        for m in range(len(near)):
            term = _soft(pull[near[m]] + time * rates[m], p[near[m]]) * rates[m]
            slope, curvature = slope + term, curvature + (term != 0) * rates[m] ** 2
        if abs(slope) <= noise + 1e-6 * time * curvature or (time == 1 and slope < 0):
            return time
        low, high = (time, high) if slope < 0 else (low, time)
        time -= slope / curvature
        if not low < time < high:
            time = (low + high) / 2
    return low


@kernel
def _model_minimum(
    H: np.ndarray, scale: float, gradient: np.ndarray, y: np.ndarray, start: np.ndarray, c: float
) -> np.ndarray:
    """The a in the box, with y'a = 0, that minimises gradient's + s'Hs / 2 for s = a - start. Changes `gradient`."""
    n, a = len(start), start.copy()
    free, size, factor = np.empty(n, np.int64), 0, np.empty((n, n))
    is_free = np.zeros(n, np.bool_)
    for i in range(n):
        if 0 < a[i] < c or (i == n - 1 and size == 0):  # the intercept is read from a free sample
            free[size], is_free[i], size = i, True, size + 1
            _factor_last(H, scale, y, free[:size], factor)
    for _ in range(10 * n):
        step, intercept = _face_step(factor, gradient, y, free[:size], dot(y, a))
        time, blocked = 1.0, -1
        for m in range(size):
            reach = (c * (step[m] > 0) - a[free[m]]) / step[m]
            if step[m] != 0 and reach < time:
                time, blocked = reach, m
        for m in range(size):
            a[free[m]] += time * step[m]
            add_scaled(gradient, time * step[m], H[free[m]])
            gradient[free[m]] += time * step[m] * DAMPING * scale
        if blocked >= 0:
            a[free[blocked]], is_free[free[blocked]] = c * (step[blocked] > 0), False
            delete_row(factor, size, blocked)
            size -= 1
            for m in range(blocked, size):
                free[m] = free[m + 1]
            continue
        strongest, urged = 1e-12, -1
        for i in range(n):
            urge = (1 if a[i] > 0 else -1) * (gradient[i] + intercept * y[i])
            if not is_free[i] and urge > strongest:
                strongest, urged = urge, i
        if urged < 0:
            break
        free[size], is_free[urged], size = urged, True, size + 1
        _factor_last(H, scale, y, free[:size], factor)
    return a


@kernel
def _factor_last(H: np.ndarray, scale: float, y: np.ndarray, free: np.ndarray, factor: np.ndarray) -> None:
    """Extend the factor by the last `free` sample. Adding yy' to H changes no step, as steps keep y'a."""
    row, last = np.empty(len(free)), free[-1]
    for m in range(len(free)):
        row[m] = H[last, free[m]] + 1e-4 * scale * y[last] * y[free[m]]
    row[-1] += DAMPING * scale
    append_row(factor, row)


@kernel
def _face_step(
    factor: np.ndarray, gradient: np.ndarray, y: np.ndarray, free: np.ndarray, imbalance: float
) -> tuple[np.ndarray, float]:
    """Newton's step for the `free` samples, which also cancels the rounding in y'a, and the intercept there."""
    step, signs = np.empty(len(free)), np.empty(len(free))
    for m in range(len(free)):
        step[m], signs[m] = -gradient[free[m]], y[free[m]]
    if len(free) == 1:
        return np.zeros(1), step[0] * signs[0]
    solve_lower(factor, step)
    solve_lower(factor, signs)
    intercept = (dot(signs, step) + imbalance) / dot(signs, signs)
    add_scaled(step, -intercept, signs)
    solve_upper(factor, step)
    return step, intercept
