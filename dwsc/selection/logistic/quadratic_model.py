"""A quadratic model of the logistic loss that is cheap to build, to store and to minimise.

Each score has its own Hessian, estimated from the samples where the loss curves most. That leaves
out sampling error, the coupling of the scores, and the drift since it was built, which BFGS
corrections learn from the steps. Parameters are (n_scores, d + 1), with the intercepts last.
"""

from copy import copy
from typing import Self

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.common.subproblem import clipping_level

MIN_ROWS = 1000
MAX_CORRECTIONS = 30
# Relative changes of the samples' curvatures that call for a new model.
MAX_MEAN_DRIFT = 0.3
MAX_DRIFT = 0.6

MAX_WORK = 2e9  # multiplications that one minimisation of the model may take
MIN_SWEEPS = 50
MAX_SWEEPS = 10_000
FULL_SWEEP_EVERY = 5  # the sweeps between visit only the features in use
SETTLED_BELOW = 0.02  # of the mean gain of a sweep


class QuadraticModel:
    """The matrix B = blockdiag(R_k' R_k) + sum_r sign_r u_r u_r', which stands for the Hessian.

    `curvatures`, (n_scores, n), are the loss term's second derivatives in each sample's scores.
    B acts on centred parameters: an intercept is the score at the curvature-weighted mean of X,
    which uncouples it from the weights.
    """

    def __init__(self, X: np.ndarray, curvatures: np.ndarray, rows_per_feature: int) -> None:
        n_scores = len(curvatures)
        n_features = X.shape[1]
        max_rows = max(MIN_ROWS, rows_per_feature * n_features)
        self.curvatures = curvatures
        self.centres = np.zeros((n_scores, n_features))
        # roots[j, k] is column j of R_k. The last row of R_k belongs to the intercept alone.
        self.roots = np.zeros((n_features + 1, n_scores, min(X.shape) + 1), np.float32)
        for k in range(n_scores):
            self.centres[k], root = _centre_and_root(X, curvatures[k], max_rows)
            self.roots[:-1, k, : len(root)] = root.T
        self.roots[-1, :, -1] = np.sqrt(curvatures.sum(axis=1))
        self.diagonal = np.einsum("jkr,jkr->jk", self.roots, self.roots).astype(float)
        # corrections[:, :, r] is u_r. Each BFGS update adds two.
        self.corrections = np.zeros((n_features + 1, n_scores, 0))
        self.signs = np.zeros(0)

    def is_stale(self, curvatures: np.ndarray) -> bool:
        """Whether a new model, built at these curvatures, would be worth its cost."""
        if len(self.signs) >= 2 * MAX_CORRECTIONS:
            return True
        change = np.abs(curvatures - self.curvatures).sum(axis=1)
        drift = change / (curvatures + self.curvatures).sum(axis=1)
        return drift.mean() > MAX_MEAN_DRIFT or drift.max() > MAX_DRIFT

    def centred(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient with respect to the centred parameters."""
        of_intercepts = gradient[:, -1:]
        return np.hstack([gradient[:, :-1] - of_intercepts * self.centres, of_intercepts])

    def minimiser(
        self, parameters: np.ndarray, gradient: np.ndarray, l1_weights: np.ndarray
    ) -> np.ndarray:
        """Roughly, the parameters that minimise the model of the loss plus the exact penalty."""
        # A diagonal bound on each feature's block of B lets all its weights move at once.
        raising = np.abs(self.corrections[:, :, self.signs > 0])
        bound = self.diagonal + np.einsum("jkr,jr->jk", raising, raising.sum(axis=1))
        by_column = parameters.T.copy()
        slopes = self.centred(gradient).T.copy()
        column_weights = np.append(l1_weights, 0)  # intercepts are not penalised
        coordinate_descent(
            self.roots, self.corrections, self.signs, bound, slopes, column_weights, by_column
        )
        moved = by_column.T.copy()
        coef_step = (moved - parameters)[:, :-1]
        moved[:, -1] -= np.sum(coef_step * self.centres, axis=1)  # undoes the centring
        return moved

    def corrected(self, step: np.ndarray, gradient_change: np.ndarray) -> Self:
        """The model after a BFGS update, which makes B map `step` to `gradient_change`."""
        step = step.T.copy()
        step[-1] += np.sum(step[:-1] * self.centres.T, axis=0)
        observed = self.centred(gradient_change).T
        predicted = self.corrections @ (self.signs * np.tensordot(step, self.corrections))
        for k in range(step.shape[1]):
            root = self.roots[:, k]
            predicted[:, k] += root @ (step[:, k].astype(np.float32) @ root)
        observed_curvature = np.sum(step * observed)
        predicted_curvature = np.sum(step * predicted)
        if not 0 < 1e-4 * predicted_curvature < observed_curvature:
            return self  # B would not stay safely positive definite

        added = observed / np.sqrt(observed_curvature)
        removed = predicted / np.sqrt(predicted_curvature)
        updated = copy(self)
        updated.corrections = np.ascontiguousarray(np.dstack([self.corrections, added, removed]))
        updated.signs = np.append(self.signs, [1.0, -1.0])
        return updated


def _centre_and_root(
    X: np.ndarray, curvatures: np.ndarray, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of X, and an R of at most min(n, d) rows with R'R near its scatter."""
    chosen, weights = _systematic_sample(curvatures, max_rows)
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
    try:
        return centre, np.linalg.cholesky(scatter).T
    except np.linalg.LinAlgError:  # sums of equal terms, as of categories, all round one way
        values, vectors = np.linalg.eigh(scatter)
        return centre, (vectors * np.sqrt(np.abs(values))).T


def _systematic_sample(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `size` indices at even steps of the cumulative weight, and what each stands for."""
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    probabilities = np.minimum(1, size * weights / weights.sum())
    n_chosen_so_far = np.floor(np.cumsum(probabilities) + 0.5)
    chosen = np.flatnonzero(np.diff(n_chosen_so_far, prepend=0))
    return chosen, weights[chosen] / probabilities[chosen]


@kernel
def coordinate_descent(
    roots: np.ndarray,
    corrections: np.ndarray,
    signs: np.ndarray,
    bound: np.ndarray,
    slopes: np.ndarray,
    l1_weights: np.ndarray,
    parameters: np.ndarray,
) -> None:
    """Add to `parameters` the s that roughly minimises  g's + s'Bs / 2 + penalty(parameters + s).

    g is `slopes`, and `bound` is at least B within each column. Arrays are indexed by column first,
    then by score.
    """
    n_columns, n_scores, n_rows = roots.shape
    root_products = np.zeros((n_scores, n_rows), np.float32)  # R_k s_k
    correction_products = np.zeros(len(signs))  # sign_r u_r's
    targets = np.zeros(n_scores)
    curvatures = np.zeros(n_scores)
    levels = np.zeros(n_columns)  # each column's magnitude
    order = np.arange(n_columns)
    random_state = 1
    total_gain = 0.0
    for sweep in range(max(MIN_SWEEPS, min(MAX_SWEEPS, int(MAX_WORK / roots.size)))):
        gain = 0.0
        for position in range(n_columns):
            # In a fixed order, correlated neighbours would undo each other's work. This shuffle has
            # its own Lehmer generator, so that threads share no state.
            random_state = random_state * 48271 % 2147483647
            other = position + random_state % (n_columns - position)
            order[other], order[position] = order[position], order[other]
            j = order[position]
            if sweep % FULL_SWEEP_EVERY and not levels[j]:
                continue

            ridge = 1.0 if j < n_columns - 1 else 0.0
            for k in range(n_scores):
                slope = slopes[j, k] + ridge * parameters[j, k] + dot(roots[j, k], root_products[k])
                slope += dot(corrections[j, k], correction_products)
                curvatures[k] = bound[j, k] + ridge
                targets[k] = parameters[j, k] - slope / curvatures[k]
            levels[j] = clipping_level(targets, curvatures, l1_weights[j])
            for k in range(n_scores):
                moved = min(max(targets[k], -levels[j]), levels[j])
                change = moved - parameters[j, k]
                parameters[j, k] = moved
                if change != 0:
                    gain += curvatures[k] * change**2
                    add_scaled(root_products[k], np.float32(change), roots[j, k])
                    for r in range(len(signs)):
                        correction_products[r] += change * signs[r] * corrections[j, k, r]
        total_gain += gain
        if (sweep + 1) * gain <= SETTLED_BELOW * total_gain:
            break
