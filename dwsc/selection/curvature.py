"""A quadratic model of the logistic loss that is cheap to build, to store and to minimise.

Each score has its own Hessian, estimated from the samples where the loss bends most. What that leaves out
(sampling error, the coupling of the scores, drift since it was built) BFGS corrections learn from the steps.
Parameters are (n_scores, d + 1) arrays, with the intercepts in the last column.
"""

from copy import copy
from typing import Self

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.subproblem import clipping_level

MIN_ROWS = 1000
MAX_CORRECTIONS = 30
MAX_WORK = 2e9  # multiplications that one minimisation of the model may take


class Curvature:
    """The matrix B = blockdiag(R_k' R_k) + sum_r sign_r u_r u_r', for the loss c sum_i loss_i.

    `bends` (n_scores, n) holds the second derivatives of c loss_i. B acts on centred parameters: the
    intercept is the score at the bend-weighted mean of X, which uncouples it from the weights.
    """

    def __init__(self, X: np.ndarray, bends: np.ndarray, rows_per_feature: int) -> None:
        self.bends = bends
        n_scores, n_features = len(bends), X.shape[1]
        self.centres = np.zeros((n_scores, n_features))
        self.intercept_bends = bends.sum(axis=1)
        # roots[j, k] is column j of R_k. The last row of R_k belongs to the intercept alone.
        self.roots = np.zeros((n_features + 1, n_scores, min(X.shape) + 1), np.float32)
        for k in range(n_scores):
            self.centres[k], root = _centre_and_root(
                X, bends[k], max(MIN_ROWS, rows_per_feature * n_features)
            )
            self.roots[:-1, k, : len(root)] = root.T
        self.roots[-1, :, -1] = np.sqrt(self.intercept_bends)
        self.diagonal = np.einsum("jkr,jkr->jk", self.roots, self.roots).astype(float)
        self.corrections = np.zeros((n_features + 1, n_scores, 0))
        self.signs = np.zeros(0)

    def is_stale(self, bends: np.ndarray) -> bool:
        """Whether a new model would be worth its cost."""
        drift = np.abs(bends - self.bends).sum(axis=1) / (bends + self.bends).sum(axis=1)
        return len(self.signs) >= 2 * MAX_CORRECTIONS or drift.mean() > 0.3 or drift.max() > 0.6

    def centred(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient with respect to the centred parameters."""
        return np.hstack([gradient[:, :-1] - gradient[:, -1:] * self.centres, gradient[:, -1:]])

    def minimiser(
        self, parameters: np.ndarray, gradient: np.ndarray, l1_weights: np.ndarray
    ) -> np.ndarray:
        """Roughly, the parameters that minimise the model of the loss plus the exact penalty."""
        # A diagonal bound on each feature's block of B lets all its weights move at once.
        raising = np.abs(self.corrections[:, :, self.signs > 0])
        bound = self.diagonal + np.einsum("jkr,jr->jk", raising, raising.sum(axis=1))
        moved, slopes = parameters.T.copy(), self.centred(gradient).T.copy()
        descend(
            self.roots, self.corrections, self.signs, bound, slopes, np.append(l1_weights, 0), moved
        )
        moved = moved.T.copy()
        moved[:, -1] -= np.sum((moved - parameters)[:, :-1] * self.centres, axis=1)
        return moved

    def corrected(self, step: np.ndarray, gradient_change: np.ndarray) -> Self:
        """The BFGS update, which makes B map `step` to `gradient_change`."""
        step, seen = step.T.copy(), self.centred(gradient_change).T
        step[-1] += np.sum(step[:-1] * self.centres.T, axis=0)
        expected = self.corrections @ (self.signs * np.tensordot(step, self.corrections))
        for k in range(step.shape[1]):
            root = self.roots[:, k]
            expected[:, k] += root @ (step[:, k].astype(np.float32) @ root)
        seen_bend, expected_bend = np.sum(step * seen), np.sum(step * expected)
        if not 0 < 1e-4 * expected_bend < seen_bend:
            return self
        updated = copy(self)
        pair = [seen / np.sqrt(seen_bend), expected / np.sqrt(expected_bend)]
        updated.corrections = np.ascontiguousarray(np.dstack([self.corrections, *pair]))
        updated.signs = np.append(self.signs, [1.0, -1.0])
        return updated


def _centre_and_root(
    X: np.ndarray, bends: np.ndarray, most_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of X, and an R of at most min(n, d) rows with R'R near the weighted scatter."""
    chosen, weights = _sample_by_weight(bends, most_rows)
    rows = X[chosen]
    centre = (weights / weights.sum()).astype(X.dtype) @ rows
    rows -= centre
    rows *= np.sqrt(weights).astype(X.dtype)[:, None]
    if len(rows) <= X.shape[1]:
        return centre, rows
    scatter = (rows.T @ rows).astype(float)
    # Collinear columns make the scatter singular, and rounding then makes it indefinite.
    diagonal = np.diag_indices_from(scatter)
    scatter[diagonal] += X.shape[1] * np.finfo(X.dtype).eps * scatter[diagonal] + 1e-9
    return centre, np.linalg.cholesky(scatter).T


def _sample_by_weight(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` indices at even steps of the cumulative weight, and the weight that each stands for."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    chances = np.minimum(1, size * weights / weights.sum())
    chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return chosen, weights[chosen] / chances[chosen]


@kernel
def descend(
    roots: np.ndarray,
    corrections: np.ndarray,
    signs: np.ndarray,
    bound: np.ndarray,
    slopes: np.ndarray,
    l1_weights: np.ndarray,
    parameters: np.ndarray,
) -> None:
    """Coordinate descent on slopes's + s'Bs / 2 + penalty(parameters + s), in place.

    Arrays are indexed by column first, then by score.
    """
    n_columns, n_scores, n_rows = roots.shape
    root_image, correction_image = np.zeros((n_scores, n_rows), np.float32), np.zeros(len(signs))
    targets, stiffness = np.zeros(n_scores), np.zeros(n_scores)
    order, in_use = np.arange(n_columns), np.zeros(n_columns)
    total_gain, shuffler = 0.0, 1
    for sweep in range(max(50, min(10_000, int(MAX_WORK / roots.size)))):
        gain = 0.0
        for position in range(n_columns):
            # In a fixed order, correlated neighbours would undo each other's work.
            shuffler = shuffler * 48271 % 2147483647
            other = position + shuffler % (n_columns - position)
            j = order[other]
            order[other], order[position] = order[position], j
            if sweep % 5 and not in_use[j]:
                continue
            ridge = 1.0 * (j < n_columns - 1)
            for k in range(n_scores):
                slope = slopes[j, k] + ridge * parameters[j, k] + dot(roots[j, k], root_image[k])
                slope += dot(corrections[j, k], correction_image)
                stiffness[k] = bound[j, k] + ridge
                targets[k] = parameters[j, k] - slope / stiffness[k]
            level = in_use[j] = clipping_level(targets, stiffness, l1_weights[j])
            for k in range(n_scores):
                moved = min(max(targets[k], -level), level)
                change, parameters[j, k] = moved - parameters[j, k], moved
                if change != 0:
                    gain += stiffness[k] * change**2
                    add_scaled(root_image[k], np.float32(change), roots[j, k])
                    for r in range(len(signs)):
                        correction_image[r] += change * signs[r] * corrections[j, k, r]
        total_gain += gain
        if (sweep + 1) * gain <= 0.02 * total_gain:
            break
