"""Mehrotra's interior-point method for two classes, for solutions that use hundreds of features.

    minimise over w, b:    sum_i c_i hinge_i + ridge |w|^2 / 2 + p'|w|

Its duals x are those of the samples, in [0, c], and then those of the weights, in [-p, p]. It takes about fifteen
matrix products whatever the solution, where pivoting can take thousands of passes over X.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

_MAX_STEPS = 60
_TO_THE_BOUNDARY = 0.995
_SINGLE_PRECISION_ABOVE = 1e-3  # of the gap
_NO_WEIGHT = 1e-6  # times the spread of its column


class Interior(NamedTuple):
    coef: np.ndarray  # (d,), with exact zeros
    intercept: float
    duals: np.ndarray  # (n,)
    on_margin: np.ndarray  # (n,)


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
) -> Interior:
    """Up to a relative gap of `tol`, or as near to that as rounding allows."""
    n, spread = len(X), np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    reach = np.concatenate(
        [costs / 2, l1_weights + 1e-12 * costs.mean() * (spread + (spread == 0))]
    )
    point = _Point(np.column_stack([X, np.ones(n)]) * signs[:, None], ridge, reach)
    with suppress(np.linalg.LinAlgError):
        for _ in range(_MAX_STEPS):
            coef = point.beta[:-1]
            objective = (
                costs @ point.multipliers[1, :n]
                + l1_weights @ np.abs(coef)
                + ridge * coef @ coef / 2
            )
            if (gap := np.vdot(point.slacks, point.multipliers) / max(objective, 1e-3)) <= tol:
                break
            point.advance(rough=gap > _SINGLE_PRECISION_ABOVE)
    coef, slacks = point.beta[:-1], point.slacks[:, :n]
    on_margin = (slacks / slacks.min(axis=0).max() > point.multipliers[:, :n]).all(axis=0)
    return Interior(
        np.where(np.abs(coef) * spread > _NO_WEIGHT, coef, 0), point.beta[-1], slacks[0], on_margin
    )


class _Point:
    """`beta` is (w, b), and Z has the rows y_i (x_i, 1). `slacks` and `multipliers` have a row for the lower and one
    for the upper bounds of x, which lie `reach` from its middle. With B the stack of Z on -I, the optimum has

        B'x = ridge (w, 0),      B beta - (1, 0) = lower multipliers - upper multipliers,      slacks * multipliers = 0
    """

    def __init__(self, Z: np.ndarray, ridge: float, reach: np.ndarray) -> None:
        self.Z, self.single, self.n = Z, Z.astype(np.float32), len(Z)
        self.beta, self.ridges = np.zeros(Z.shape[1]), np.append(np.full(Z.shape[1] - 1, ridge), 0)
        self.slacks, self.multipliers = (
            np.array([reach] * 2),
            np.array([2 * reach[: self.n].mean() / reach] * 2),
        )
        self.multipliers[1, : self.n] += 1

    def advance(self, rough: bool) -> None:
        """A trial step towards products of 0 shows how far the real one can lower them."""
        give, products = (
            1 / (self.multipliers / self.slacks).sum(axis=0),
            self.slacks * self.multipliers,
        )
        factor = self._factor(give, rough)
        _, slacks, multipliers, lengths = self._direction(factor, give, -products)
        reached = np.vdot(
            self.slacks + lengths[0] * slacks, self.multipliers + lengths[1] * multipliers
        )
        target = (reached / products.sum()) ** 3 * products.mean()
        beta, slacks, multipliers, lengths = self._direction(
            factor, give, target - products - slacks * multipliers
        )
        self.slacks += _TO_THE_BOUNDARY * lengths[0] * slacks
        self.multipliers += _TO_THE_BOUNDARY * lengths[1] * multipliers
        self.beta += _TO_THE_BOUNDARY * lengths[1] * beta

    def _factor(self, give: np.ndarray, rough: bool) -> np.ndarray:
        """Of the normal equations B' diag(give) B + ridge. Collinear columns need the nudge."""
        rows, nudge = (self.single, 5e-7) if rough else (self.Z, 1e-14)
        weighted = rows * np.sqrt(give[: self.n, None]).astype(rows.dtype)
        normal = (weighted.T @ weighted).astype(float, copy=False)
        diagonal = np.einsum("ii->i", normal)
        diagonal += nudge * diagonal + self.ridges + np.append(give[self.n :], 0)
        try:
            return np.linalg.cholesky(normal).T
        except np.linalg.LinAlgError:
            if not rough:
                raise
            return self._factor(give, rough=False)

    def _direction(self, factor: np.ndarray, give: np.ndarray, changes: np.ndarray) -> tuple:
        """Newton's steps of beta, the slacks and the multipliers for these `changes` of the products, and how much of
        each of the last two stays positive."""
        x = np.concatenate([self.slacks[0, : self.n], np.subtract(*self.slacks[:, self.n :]) / 2])
        urge = np.subtract(*(changes / self.slacks + self.multipliers)) - self._times(self.beta)
        urge[: self.n] += 1
        imbalance = self._transposed(x + give * urge) - self.ridges * self.beta
        beta = cho_solve((factor, False), imbalance, check_finite=False)
        slacks = np.outer([1, -1], give * (urge - self._times(beta)))
        multipliers = (changes - self.multipliers * slacks) / self.slacks
        falls = (slacks / self.slacks).min(), (multipliers / self.multipliers).min()
        return beta, slacks, multipliers, [-1 / min(fall, -1) for fall in falls]

    def _times(self, beta: np.ndarray) -> np.ndarray:
        return np.concatenate([self.Z @ beta, -beta[:-1]])

    def _transposed(self, x: np.ndarray) -> np.ndarray:
        return x[: self.n] @ self.Z - np.append(x[self.n :], 0)
