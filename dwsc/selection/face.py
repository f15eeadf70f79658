"""Faces of the hinge subproblem: the pieces on which its objective is a plain quadratic.

A face says of every pair (score k, sample i) whether it is beyond its margin, short of it, or held on it,
and of every feature which of its weights are tied to the magnitude v_j, and with what sign. A feature with
no tied weight is unused. With P the projector onto the weights that respect the ties, the held pairs have
the Gram matrix G = x_i' P x_i' + [same score] `bias_scale`, of which a Cholesky factor is kept.

Groups of features need nothing more. With X laid out as `Groups.slots` says, weights reshaped to the shape of the
ties have a column for each group, which then stands for a feature, and a row for each score and member.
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


class Face(NamedTuple):
    """Indices k, i and j run over scores, samples and features; m runs over the held pairs."""

    ties: np.ndarray  # (k, j): the sign of a tied weight, else 0
    n_tied: np.ndarray  # (j,)
    held: np.ndarray  # (capacity, 2): k and i of pair m
    n_held: np.ndarray  # (1,): an array, so that kernels can change it
    factor: np.ndarray  # (capacity, capacity)
    bias_scale: float  # keeps G regular when the intercepts alone hold pairs in place


class Point(NamedTuple):
    """A point of a face, with its duals."""

    coef: np.ndarray  # (k, j)
    shortfall: np.ndarray  # (k, i): the score that would be on the margin, less the actual one
    side: np.ndarray  # (k, i): the sign that the shortfall is taken to have; 0 for a held pair
    duals: np.ndarray  # (k, i): c y short of the margin, 0 beyond it, free when held
    pull: np.ndarray  # (k, j): duals @ X
    imbalance: np.ndarray  # (k,): the sums of the duals


@kernel
def set_dual(X: np.ndarray, point: Point, k: int, i: int, value: float) -> None:
    """Change one dual, and the sums that hold it."""
    change = value - point.duals[k, i]
    point.duals[k, i] = value
    point.imbalance[k] += change
    add_scaled(point.pull[k], change, X[i])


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
    """Extend the factor of the first m held pairs by pair m."""
    held = face.held
    projected = np.zeros((face.ties.size // X.shape[1], X.shape[1]))
    add_scaled(projected[held[m, 0]], 1.0, X[held[m, 1]])
    project(face.ties, face.n_tied, projected)
    row = np.zeros(m + 1)
    for other in range(m + 1):
        k, i = held[other, 0], held[other, 1]
        row[other] = dot(X[i], projected[k]) + face.bias_scale * (k == held[m, 0])
    append_row(face.factor, row)


@kernel
def change_ties(X: np.ndarray, face: Face, j: int, k: int, sign: float) -> None:
    """Set the tie of weight (k, j) to `sign`, which adds one direction to P or takes one away.

    A sign of 0 frees the weight. For k < 0 the whole feature changes: a sign of 0 drops it, and any other
    takes it up with the ties that the caller has written.
    """
    ties, n_tied = face.ties, face.n_tied
    n_scores = len(ties)
    direction = np.zeros(n_scores)
    if k < 0:
        widens = sign != 0
        n_tied[j] = n_scores * widens
        for score in range(n_scores):
            direction[score] = ties[score, j] / np.sqrt(n_scores)
            ties[score, j] *= widens
    else:
        widens = sign == 0
        n_others = n_tied[j] - widens
        length = np.sqrt(1 + 1 / n_others)
        for score in range(n_scores):
            direction[score] = -ties[score, j] / n_others / length
        direction[k] = (ties[k, j] + sign) / length
        ties[k, j] = sign
        n_tied[j] = n_others + (not widens)

    column, n_members = np.zeros(face.n_held[0]), X.shape[1] // len(n_tied)
    for member in range(n_members):
        for m in range(len(column)):
            column[m] += (
                direction[face.held[m, 0] * n_members + member]
                * X[face.held[m, 1], member * len(n_tied) + j]
            )
    if not add_outer(face.factor, column, 1.0 if widens else -1.0):
        for m in range(len(column)):
            factor_pair(X, face, m)


@kernel
def newton_step(
    X: np.ndarray,
    face: Face,
    coef: np.ndarray,
    pull: np.ndarray,
    l1_weights: np.ndarray,
    shortfall: np.ndarray,
    imbalance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The changes of the weights, the intercepts and the held pairs' duals that minimise on the face.

    They make W = P (pull - p-weighted ties), close the `shortfall` (k, i) of every held pair, and cancel the
    `imbalance` (k,), which is the sum of each score's duals. A score that holds no pair keeps its intercept.
    """
    ties, n_tied, held, factor = face.ties, face.n_tied, face.held, face.factor
    n_scores, n_held = len(coef), face.n_held[0]
    coef_step, intercept_step, dual_step = pull - coef, np.zeros(n_scores), np.zeros(n_held)
    by_feature = coef_step.reshape(ties.shape)
    for k in range(len(ties)):
        for j in range(len(n_tied)):
            by_feature[k, j] -= l1_weights[j] * ties[k, j] / max(n_tied[j], 1)
    project(ties, n_tied, coef_step)

    # The intercepts are eliminated through their Schur complement.
    membership = np.zeros((n_scores, n_held))
    for m in range(n_held):
        membership[held[m, 0], m] = 1
    schur = schur_factor(factor, membership)

    # Solving through a Gram matrix loses digits, which further rounds win back.
    for attempt in range(3):
        duals, leftover, has_pairs = np.zeros(n_held), np.zeros(n_scores), np.zeros(n_scores)
        for m in range(n_held):
            k, i = held[m, 0], held[m, 1]
            duals[m] = shortfall[k, i] - dot(X[i], coef_step[k]) - intercept_step[k]
            leftover[k] += dual_step[m]
            has_pairs[k] = 1
        if attempt > 0 and dot(duals, duals) < 1e-24:
            break
        solve_lower(factor, duals)
        shift = np.zeros(n_scores)
        for k in range(n_scores):
            leftover[k] = has_pairs[k] * (leftover[k] + imbalance[k])
            shift[k] = dot(membership[k], duals) + leftover[k]
        solve_lower(schur, shift)
        solve_upper(schur, shift)
        for k in range(n_scores):
            add_scaled(duals, -shift[k], membership[k])
            intercept_step[k] += shift[k] - face.bias_scale * leftover[k]
        solve_upper(factor, duals)
        for m in range(n_held):
            dual_step[m] += duals[m]
            add_scaled(coef_step[held[m, 0]], duals[m], X[held[m, 1]])
        project(ties, n_tied, coef_step)
    return coef_step, intercept_step, dual_step
