"""The solver for the multinomial logistic loss.

    sum_i  log(sum_k exp(score_ki)) - (the score of sample i's class)

Class 0 always scores 0, so K classes have K - 1 rows of weights.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled, dot
from dwsc.selection.common.subproblem import Solution, magnitudes, penalty, penalty_conjugate
from dwsc.selection.logistic.quadratic_model import QuadraticModel

MAX_ITERATIONS = 1000
PATIENCE = 30  # iterations without a gain, after which only rounding is left
MAX_HALVINGS = 30
ROWS_PER_SUM = 256  # partial sums in the precision of X stay short
LEAST_CURVATURE = 1e-12
LOOSE_TOL = 1e-2


class Evaluation(NamedTuple):
    """c times the loss, and its derivatives, at one point."""

    parameters: np.ndarray  # (n_scores, d + 1), intercepts last
    loss: float
    gradient: np.ndarray  # (n_scores, d + 1)
    curvatures: np.ndarray  # (n_scores, n): the second derivative in each sample's scores


class LogisticSolver:
    """A proximal quasi-Newton method for the subproblem with the loss weight `c` and classes `y`.

    A float32 X is read in place, which puts a floor of about 1e-6 under `tol`.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        dtype: type[np.floating] = np.float32 if X.dtype == np.float32 else np.float64
        self.X = np.ascontiguousarray(X, dtype)
        self.y = y
        self.c = c
        self.rounding = 8 * float(np.finfo(dtype).eps)
        self.tol = max(tol, self.rounding)
        # The few steps of a loose solve would not repay factoring a better model.
        self.rows_per_feature = 1 if tol >= LOOSE_TOL else 4

        # The start is the best model without weights.
        counts = np.bincount(y)
        parameters = np.zeros((len(counts) - 1, X.shape[1] + 1))
        parameters[:, -1] = np.log(counts[1:] / counts[0])
        self.current = self._evaluate(parameters)
        self.model = QuadraticModel(self.X, self.current.curvatures, self.rows_per_feature)

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        values = [self._objective(self.current)]
        for _ in range(MAX_ITERATIONS):
            if not (self._gap() > self.tol and self._step()):
                break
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
        """Move towards the model's minimum, as far as lowers the objective. False if none does."""
        old = self.current
        if self.model.is_stale(old.curvatures):
            self.model = QuadraticModel(self.X, old.curvatures, self.rows_per_feature)
        target = self.model.minimiser(old.parameters, old.gradient, self.l1_weights)
        for _ in range(MAX_HALVINGS):
            new = self._evaluate(target)
            if self._objective(new) <= self._objective(old) * (1 + self.rounding):
                step = target - old.parameters
                self.current = new
                self.model = self.model.corrected(step, new.gradient - old.gradient)
                return bool(step.any())
            target = (target + old.parameters) / 2
        return False

    def _evaluate(self, parameters: np.ndarray) -> Evaluation:
        coef = parameters[:, :-1].astype(self.X.dtype, order="C")
        intercept = parameters[:, -1].copy()
        gradient = np.zeros(parameters.shape)
        curvatures = np.empty((len(coef), len(self.X)))
        loss = loss_and_derivatives(self.X, self.y, coef, intercept, gradient, curvatures)
        return Evaluation(parameters, self.c * loss, self.c * gradient, self.c * curvatures)

    def _objective(self, point: Evaluation) -> float:
        return point.loss + penalty(point.parameters[:, :-1], self.l1_weights)

    def _gap(self) -> float:
        """The relative duality gap in the weights, plus Newton's gain in the intercepts."""
        coef = self.current.parameters[:, :-1]
        gradient = self.model.centred(self.current.gradient)
        correlations = -gradient[:, :-1]
        intercept_gain = np.sum(gradient[:, -1] ** 2 / self.current.curvatures.sum(axis=1)) / 2
        gap = penalty(coef, self.l1_weights) + penalty_conjugate(correlations, self.l1_weights)
        gap += intercept_gain - np.sum(coef * correlations)
        return float(abs(gap) / self._objective(self.current))


@kernel
def loss_and_derivatives(
    X: np.ndarray,
    y: np.ndarray,
    coef: np.ndarray,
    intercept: np.ndarray,
    gradient: np.ndarray,
    curvatures: np.ndarray,
) -> float:
    """Return the loss, add its gradient to `gradient` and fill `curvatures`, in one pass over X."""
    n_scores, n_features = coef.shape
    scores = np.zeros(n_scores)
    odds = np.zeros(n_scores)
    loss = 0.0
    for first in range(0, len(X), ROWS_PER_SUM):
        partial_gradient = np.zeros(coef.shape, X.dtype)
        for i in range(first, min(first + ROWS_PER_SUM, len(X))):
            highest = 0.0  # is subtracted from the scores, so that exp cannot overflow
            for k in range(n_scores):
                scores[k] = dot(X[i], coef[k]) + intercept[k]
                highest = max(highest, scores[k])
            total = np.exp(-highest)
            for k in range(n_scores):
                odds[k] = np.exp(scores[k] - highest)
                total += odds[k]
            own_score = scores[y[i] - 1] if y[i] > 0 else 0.0
            loss += np.log(total) + (highest - own_score)
            for k in range(n_scores):
                probability = odds[k] / total
                curvatures[k, i] = max(probability * (1 - probability), LEAST_CURVATURE)
                residual = probability - (y[i] == k + 1)
                # Skipping what cannot register saves time, and keeps slow subnormal numbers out.
                if abs(residual) > 1e-14:
                    gradient[k, n_features] += residual
                    add_scaled(partial_gradient[k], X.dtype.type(residual), X[i])
        for k in range(n_scores):
            for j in range(n_features):
                gradient[k, j] += partial_gradient[k, j]
    return loss
