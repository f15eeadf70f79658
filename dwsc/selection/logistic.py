"""The tuned solver for the multinomial logistic loss, sum_i log(sum_k exp(score_ki)) - score of i's class.

Class 0 always scores 0, so K classes have K - 1 rows of weights.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.curvature import Curvature
from dwsc.selection.subproblem import Solution, magnitudes, penalty, penalty_conjugate

MAX_ITERATIONS = 1000
PATIENCE = 30  # iterations without a gain, after which only rounding is left
MAX_HALVINGS = 30
ROWS_PER_SUM = 256  # partial sums in the precision of X stay short
LEAST_BEND = 1e-12
LOOSE = 1e-2


class Evaluation(NamedTuple):
    """c times the loss, and its derivatives, at one point."""

    parameters: np.ndarray  # (n_scores, d + 1), intercepts last
    loss: float
    gradient: np.ndarray  # (n_scores, d + 1)
    bends: np.ndarray  # (n_scores, n): second derivatives in each score


class LogisticSolver:
    """Proximal quasi-Newton. A float32 X is read in place, which puts a floor of about 1e-6 under `tol`."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        dtype: type[np.floating] = np.float32 if X.dtype == np.float32 else np.float64
        self.X = np.ascontiguousarray(X, dtype)
        self.y, self.c = y, c
        self.rounding = 8 * float(np.finfo(dtype).eps)
        self.tol = max(tol, self.rounding)
        # The few steps of a loose solve would not repay factoring a better model.
        self.rows_per_feature = 1 if tol >= LOOSE else 4
        counts = np.bincount(y)
        parameters = np.zeros((len(counts) - 1, X.shape[1] + 1))
        parameters[:, -1] = np.log(counts[1:] / counts[0])
        self.current = self._evaluate(parameters)
        self.curvature = Curvature(self.X, self.current.bends, self.rows_per_feature)

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        values = [self._objective(self.current)]
        while self._gap() > self.tol and len(values) <= MAX_ITERATIONS and self._step():
            values.append(self._objective(self.current))
            if len(values) > PATIENCE and values[-1] >= values[-PATIENCE] * (1 - self.rounding):
                break
        return magnitudes(self.current.parameters[:, :-1])

    def solution(self) -> Solution:
        parameters = self.current.parameters
        return Solution(parameters[:, :-1].copy(), parameters[:, -1].copy(), self._gap())

    def fork(self) -> Self:
        return copy(self)  # the state is only ever replaced, never changed

    def _step(self) -> bool:
        """Move towards the model's minimum, as far as lowers the objective. False if no move does."""
        old = self.current
        if self.curvature.is_stale(old.bends):
            self.curvature = Curvature(self.X, old.bends, self.rows_per_feature)
        target = self.curvature.minimiser(old.parameters, old.gradient, self.l1_weights)
        for _ in range(MAX_HALVINGS):
            new = self._evaluate(target)
            if self._objective(new) <= self._objective(old) * (1 + self.rounding):
                self.current = new
                self.curvature = self.curvature.corrected(
                    target - old.parameters, new.gradient - old.gradient
                )
                return not np.array_equal(target, old.parameters)
            target = (target + old.parameters) / 2
        return False

    def _evaluate(self, parameters: np.ndarray) -> Evaluation:
        coef, intercept = (
            parameters[:, :-1].astype(self.X.dtype, order="C"),
            parameters[:, -1].copy(),
        )
        gradient, bends = np.zeros(parameters.shape), np.empty((len(coef), len(self.X)))
        loss = accumulate(self.X, self.y, coef, intercept, gradient, bends)
        return Evaluation(parameters, self.c * loss, self.c * gradient, self.c * bends)

    def _objective(self, point: Evaluation) -> float:
        return point.loss + penalty(point.parameters[:, :-1], self.l1_weights)

    def _gap(self) -> float:
        """The relative duality gap in the weights, plus what a Newton step in the intercepts would gain."""
        coef, pull = self.current.parameters[:, :-1], -self.curvature.centred(self.current.gradient)
        gap = penalty(coef, self.l1_weights) + penalty_conjugate(pull[:, :-1], self.l1_weights)
        gap += np.sum(pull[:, -1] ** 2 / self.current.bends.sum(axis=1)) / 2 - np.sum(
            coef * pull[:, :-1]
        )
        return float(abs(gap) / self._objective(self.current))


@kernel
def accumulate(
    X: np.ndarray,
    y: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray,
    gradient: np.ndarray,
    bends: np.ndarray,
) -> float:
    """Return the loss, add its gradient to `gradient` and fill `bends`, reading X only once."""
    n_scores, n_features = coef.shape
    scores, odds = np.zeros(n_scores), np.zeros(n_scores)
    loss = 0.0
    for first in range(0, len(X), ROWS_PER_SUM):
        partial = np.zeros(coef.shape, X.dtype)
        for i in range(first, min(first + ROWS_PER_SUM, len(X))):
            top = 0.0
            for k in range(n_scores):
                scores[k] = dot(X[i], coef[k]) + intercept[k]
                top = max(top, scores[k])
            total = np.exp(-top)
            for k in range(n_scores):
                odds[k] = np.exp(scores[k] - top)
                total += odds[k]
            loss += np.log(total) + (top - (scores[y[i] - 1] if y[i] > 0 else 0.0))
            for k in range(n_scores):
                chance = odds[k] / total
                bends[k, i] = max(chance * (1 - chance), LEAST_BEND)
                residual = chance - (y[i] == k + 1)
                # Skipping what cannot register saves time, and keeps slow subnormal numbers out.
                if abs(residual) > 1e-14:
                    gradient[k, n_features] += residual
                    add_scaled(partial[k], X.dtype.type(residual), X[i])
        for k in range(n_scores):
            for j in range(n_features):
                gradient[k, j] += partial[k, j]
    return loss
