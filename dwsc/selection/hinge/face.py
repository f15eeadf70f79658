"""Faces of the hinge subproblem: the pieces on which its objective is a plain quadratic.

A face says two things:

- of every pair (score k, sample i), whether it is beyond its margin, short of it, or active, which
  means kept exactly on it;
- of every feature j, which of its weights are tied, which means equal to +v_j or -v_j. A feature
  with no tied weight is unused.

With P the projector onto the weights that respect the ties, the active pairs have the Gram matrix
G = x_i' P x_i' + [same score] `bias_scale`, of which a Cholesky factor is kept.

Groups of features need nothing more. With X laid out as `Groups.slots` says, weights reshaped to
the shape of the ties have a row for each score and member, and a column for each group, which then
stands for a feature.
"""

from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import (
    add_outer,
    add_scaled,
    append_row,
    dot,
    schur_factor,
    solve_lower,
    solve_upper,
)

#: In place of a score's index: all weights of a feature at once.
WHOLE_FEATURE = -1
MAX_REFINEMENTS = 3


class Face(NamedTuple):
    """Indices k, i and j run over scores, samples and features; m runs over the active pairs."""

    ties: np.ndarray  # (k, j): the sign of a tied weight, else 0
    n_tied: np.ndarray  # (j,)
    active: np.ndarray  # (capacity, 2): k and i of pair m
    n_active: np.ndarray  # (1,): an array, so that kernels can change it
    factor: np.ndarray  # (capacity, capacity)
    bias_scale: float  # keeps G regular when the intercepts alone keep pairs on their margins


class Iterate(NamedTuple):
    """A point of a face, with its duals. The intercepts are implicit in the residuals."""

    coef: np.ndarray  # (k, j)
    residuals: np.ndarray  # (k, i): the score that would be on the margin, less the actual one
    sides: np.ndarray  # (k, i): the sign that the residual is taken to have; 0 for an active pair
    duals: np.ndarray  # (k, i): c y short of the margin, 0 beyond it, and free when active
    correlations: np.ndarray  # (k, j): duals @ X
    dual_sums: np.ndarray  # (k,): 0 when the intercepts are optimal


@kernel
def set_dual(X: np.ndarray, iterate: Iterate, k: int, i: int, value: float) -> None:
    """Change one dual, and the sums that hold it."""
    change = value - iterate.duals[k, i]
    iterate.duals[k, i] = value
    iterate.dual_sums[k] += change
    add_scaled(iterate.correlations[k], change, X[i])


@kernel
def project(ties: np.ndarray, n_tied: np.ndarray, weights: np.ndarray) -> None:
    """weights <- P weights: tied weights get their mean magnitude, and unused features get 0."""
    weights = weights.reshape(ties.shape)
    for j in range(len(n_tied)):
        if n_tied[j] == 1:
            continue
        total = 0.0
        for k in range(len(ties)):
            total += ties[k, j] * weights[k, j]
        for k in range(len(ties)):
            if n_tied[j] == 0:
                weights[k, j] = 0
            elif ties[k, j] != 0:
                weights[k, j] = ties[k, j] * total / n_tied[j]


@kernel
def factor_pair(X: np.ndarray, face: Face, m: int) -> None:
    """Extend the factor of the first m active pairs by pair m."""
    active = face.active
    score = active[m, 0]
    n_scores = face.ties.size // X.shape[1]
    projected = np.zeros((n_scores, X.shape[1]))
    add_scaled(projected[score], 1.0, X[active[m, 1]])
    project(face.ties, face.n_tied, projected)
    row = np.zeros(m + 1)
    for other in range(m + 1):
        k, i = active[other, 0], active[other, 1]
        row[other] = dot(X[i], projected[k]) + face.bias_scale * (k == score)
    append_row(face.factor, row)


@kernel
def change_ties(X: np.ndarray, face: Face, j: int, k: int, sign: float) -> None:
    """Set the tie of weight (k, j) to `sign`, which adds one direction to P or takes one away.

    A sign of 0 frees the weight. For k = `WHOLE_FEATURE`, a sign of 0 drops the feature, and any
    other takes it up with the ties that the caller has written.
    """
    ties = face.ties
    n_tied = face.n_tied
    n_weights = len(ties)
    direction = np.zeros(n_weights)
    if k == WHOLE_FEATURE:
        adds_direction = sign != 0
        n_tied[j] = n_weights if adds_direction else 0
        for weight in range(n_weights):
            direction[weight] = ties[weight, j] / np.sqrt(n_weights)
            ties[weight, j] *= adds_direction
    else:
        # The direction moves this weight against the other tied ones.
        adds_direction = sign == 0
        n_others = n_tied[j] - 1 if adds_direction else n_tied[j]
        length = np.sqrt(1 + 1 / n_others)
        for weight in range(n_weights):
            direction[weight] = -ties[weight, j] / n_others / length
        direction[k] = (ties[k, j] + sign) / length
        ties[k, j] = sign
        n_tied[j] = n_others if adds_direction else n_others + 1

    # G changes by the outer product of the direction's effects on the active pairs.
    active = face.active
    effects = np.zeros(face.n_active[0])
    n_members = X.shape[1] // len(n_tied)
    for member in range(n_members):
        column = member * len(n_tied) + j
        for m in range(len(effects)):
            effects[m] += direction[active[m, 0] * n_members + member] * X[active[m, 1], column]
    if not add_outer(face.factor, effects, 1.0 if adds_direction else -1.0):
        for m in range(len(effects)):
            factor_pair(X, face, m)


@kernel
def newton_step(
    X: np.ndarray, l1_weights: np.ndarray, face: Face, iterate: Iterate
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The changes of the weights, the intercepts and the active duals that minimise on the face.

    They make W = P (correlations - p-weighted ties), and bring the active pairs' residuals and each
    score's sum of duals to 0. A score with no active pair keeps its intercept.
    """
    ties = face.ties
    n_tied = face.n_tied
    active = face.active
    n_active = face.n_active[0]
    residuals = iterate.residuals
    n_scores = len(residuals)

    # The step of the weights if no dual changed.
    coef_step = iterate.correlations - iterate.coef
    by_feature = coef_step.reshape(ties.shape)
    for k in range(len(ties)):
        for j in range(len(n_tied)):
            by_feature[k, j] -= l1_weights[j] * ties[k, j] / max(n_tied[j], 1)
    project(ties, n_tied, coef_step)

    # The intercepts are eliminated through their Schur complement.
    membership = np.zeros((n_scores, n_active))
    has_pairs = np.zeros(n_scores)
    for m in range(n_active):
        membership[active[m, 0], m] = 1
        has_pairs[active[m, 0]] = 1
    schur = schur_factor(face.factor, membership)

    # Solving through a Gram matrix loses digits, which iterative refinement wins back.
    intercept_step = np.zeros(n_scores)
    dual_step = np.zeros(n_active)
    for refinement in range(MAX_REFINEMENTS):
        correction = np.zeros(n_active)  # first the residuals left, then the duals that close them
        sums_left = np.zeros(n_scores)
        for m in range(n_active):
            k, i = active[m, 0], active[m, 1]
            correction[m] = residuals[k, i] - dot(X[i], coef_step[k]) - intercept_step[k]
            sums_left[k] += dual_step[m]
        if refinement > 0 and dot(correction, correction) < 1e-24:
            break
        solve_lower(face.factor, correction)
        shifts = np.zeros(n_scores)
        for k in range(n_scores):
            sums_left[k] = has_pairs[k] * (sums_left[k] + iterate.dual_sums[k])
            shifts[k] = dot(membership[k], correction) + sums_left[k]
        solve_lower(schur, shifts)
        solve_upper(schur, shifts)
        for k in range(n_scores):
            add_scaled(correction, -shifts[k], membership[k])
            intercept_step[k] += shifts[k] - face.bias_scale * sums_left[k]
        solve_upper(face.factor, correction)
        for m in range(n_active):
            dual_step[m] += correction[m]
            add_scaled(coef_step[active[m, 0]], correction[m], X[active[m, 1]])
        project(ties, n_tied, coef_step)
    return coef_step, intercept_step, dual_step
