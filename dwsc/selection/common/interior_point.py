"""Mehrotra's interior-point method for two classes, for solutions that use hundreds of features.

    minimise over w, b:    sum_i c_i hinge_i + ridge |w|^2 / 2 + p'|w|

Its duals x are those of the samples, in [0, c], and then those of the weights, in [-p, p]. It takes
about fifteen matrix products whatever the solution, where pivoting can take thousands of passes
over X.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

_MAX_STEPS = 60
_FRACTION_TO_BOUNDARY = 0.995
_SINGLE_PRECISION_ABOVE = 1e-3  # a relative gap
_NEGLIGIBLE_WEIGHT = 1e-6  # times the spread of its column
_LOWER, _UPPER = 0, 1


class InteriorSolution(NamedTuple):
    """The last iterate, with negligible weights set to 0."""

    coef: np.ndarray  # (d,)
    intercept: float
    duals: np.ndarray  # (n,)


def interior_work(n: int, d: int) -> float:
    """About what a solve costs, counted in the numbers that pivoting would read meanwhile."""
    return 1.5 * d**2 * (n + d) + 200 * n * d + 2e7


def solve_interior(
    X: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    l1_weights: np.ndarray,
    ridge: float,
    tol: float,
) -> InteriorSolution:
    """Solve to a relative gap of `tol`, or as near to that as rounding allows.

    X is (n, d). The labels `signs` and the `costs` c are (n,), and the `l1_weights` p are (d,).
    """
    n = len(X)
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / n)
    # The box of the duals needs an interior, even where p_j is 0.
    least_l1_weights = 1e-12 * costs.mean() * np.where(spread == 0, 1, spread)
    half_widths = np.concatenate([costs / 2, l1_weights + least_l1_weights])
    Z = np.column_stack([X, np.ones(n)]) * signs[:, None]
    iterate = _Iterate(Z, ridge, half_widths)
    with suppress(np.linalg.LinAlgError):
        for _ in range(_MAX_STEPS):
            coef = iterate.beta[:-1]
            losses = iterate.multipliers[_UPPER, :n]
            objective = costs @ losses + l1_weights @ np.abs(coef) + ridge * coef @ coef / 2
            gap = np.vdot(iterate.slacks, iterate.multipliers) / max(objective, 1e-3)
            if gap <= tol:
                break
            iterate.advance(single_precision=gap > _SINGLE_PRECISION_ABOVE)
    coef = iterate.beta[:-1]
    coef = np.where(np.abs(coef) * spread > _NEGLIGIBLE_WEIGHT, coef, 0)
    return InteriorSolution(coef, iterate.beta[-1], iterate.slacks[_LOWER, :n])


class _Direction(NamedTuple):
    """A Newton step, and the share of it that keeps the slacks and the multipliers positive."""

    beta: np.ndarray
    slacks: np.ndarray
    multipliers: np.ndarray
    slack_length: float
    multiplier_length: float


class _Iterate:
    """A point inside the box of the duals x, with the primal variables `beta` = (w, b).

    Z has the rows y_i (x_i, 1), and B is the stack of Z on -I. `slacks` and `multipliers` have one
    row for the lower bounds of x and one for the upper. At the optimum,

        B'x = ridge (w, 0)
        B beta - (1, 0) = lower multipliers - upper multipliers
        slacks * multipliers = 0
    """

    def __init__(self, Z: np.ndarray, ridge: float, half_widths: np.ndarray) -> None:
        self.Z = Z
        self.Z_single = Z.astype(np.float32)
        self.n, n_parameters = Z.shape
        self.ridges = np.append(np.full(n_parameters - 1, ridge), 0)
        self.beta = np.zeros(n_parameters)
        # The start is the middle of the box, with nearly equal products.
        self.slacks = np.array([half_widths, half_widths])
        self.multipliers = 2 * half_widths[: self.n].mean() / self.slacks
        self.multipliers[_UPPER, : self.n] += 1

    def advance(self, single_precision: bool) -> None:
        """Take one step. A predictor, aimed at products of 0, shows how far they can fall."""
        scaling = 1 / (self.multipliers / self.slacks).sum(axis=0)
        products = self.slacks * self.multipliers
        factor = self._factor(scaling, single_precision)

        predictor = self._direction(factor, scaling, -products)
        reachable = np.vdot(
            self.slacks + predictor.slack_length * predictor.slacks,
            self.multipliers + predictor.multiplier_length * predictor.multipliers,
        )
        target = (reachable / products.sum()) ** 3 * products.mean()
        second_order = predictor.slacks * predictor.multipliers
        step = self._direction(factor, scaling, target - products - second_order)

        self.slacks += _FRACTION_TO_BOUNDARY * step.slack_length * step.slacks
        self.multipliers += _FRACTION_TO_BOUNDARY * step.multiplier_length * step.multipliers
        self.beta += _FRACTION_TO_BOUNDARY * step.multiplier_length * step.beta

    def _factor(self, scaling: np.ndarray, single_precision: bool) -> np.ndarray:
        """The upper Cholesky factor of the normal equations, B' diag(scaling) B + ridge."""
        rows = self.Z_single if single_precision else self.Z
        regularisation = 5e-7 if single_precision else 1e-14  # for collinear columns
        weighted = rows * np.sqrt(scaling[: self.n, None]).astype(rows.dtype)
        normal = (weighted.T @ weighted).astype(float, copy=False)
        diagonal = np.einsum("ii->i", normal)  # a view
        diagonal += regularisation * diagonal + self.ridges + np.append(scaling[self.n :], 0)
        try:
            return np.linalg.cholesky(normal).T
        except np.linalg.LinAlgError:
            if not single_precision:
                raise
            return self._factor(scaling, single_precision=False)

    def _direction(
        self, factor: np.ndarray, scaling: np.ndarray, product_changes: np.ndarray
    ) -> _Direction:
        """Newton's step for the optimality conditions, with these changes of the products."""
        sample_duals = self.slacks[_LOWER, : self.n]
        weight_duals = (self.slacks[_LOWER, self.n :] - self.slacks[_UPPER, self.n :]) / 2
        x = np.concatenate([sample_duals, weight_duals])
        aimed = product_changes / self.slacks + self.multipliers
        residual = aimed[_LOWER] - aimed[_UPPER] - self._multiply(self.beta)
        residual[: self.n] += 1

        right_side = self._multiply_transposed(x + scaling * residual) - self.ridges * self.beta
        beta = cho_solve((factor, False), right_side, check_finite=False)
        slacks = np.outer([1, -1], scaling * (residual - self._multiply(beta)))
        multipliers = (product_changes - self.multipliers * slacks) / self.slacks
        return _Direction(
            beta,
            slacks,
            multipliers,
            slack_length=_longest_step(self.slacks, slacks),
            multiplier_length=_longest_step(self.multipliers, multipliers),
        )

    def _multiply(self, beta: np.ndarray) -> np.ndarray:
        """B beta."""
        return np.concatenate([self.Z @ beta, -beta[:-1]])

    def _multiply_transposed(self, x: np.ndarray) -> np.ndarray:
        """B'x."""
        return x[: self.n] @ self.Z - np.append(x[self.n :], 0)


def _longest_step(values: np.ndarray, step: np.ndarray) -> float:
    """The largest share of `step`, up to 1, that leaves no value below 0."""
    return -1 / min((step / values).min(), -1)
