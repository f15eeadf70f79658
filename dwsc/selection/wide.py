"""The solver of the hinge subproblem for far more features than samples.

The active-set method would take a pivot for each of thousands of features, so this one works on the dual.
"""

from copy import copy, deepcopy
from typing import Self

import numpy as np

from dwsc.estimators.scores import class_signs
from dwsc.selection.dual_newton import descend, initial_state
from dwsc.selection.groups import Groups
from dwsc.selection.hinge import LEAST_TOL, HingeSolver
from dwsc.selection.intercepts import judge
from dwsc.selection.linear import column_means
from dwsc.selection.subproblem import Solution, magnitudes, penalty

MAX_PAIRS = 1500
FEATURES_PER_ROW = 8
MAX_STEPS = 300


def is_wide(X: np.ndarray, y: np.ndarray) -> bool:
    return class_signs(y).size <= MAX_PAIRS and X.shape[1] >= FEATURES_PER_ROW * len(X)


class WideSolver:
    """Where rounding keeps it from `tol`, the active-set method takes over."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        self.problem, self.c, self.tol = (X, y), float(c), max(tol, LEAST_TOL)
        self.mean, self.signs = column_means(X), class_signs(y)
        self.columns = np.ascontiguousarray((X - self.mean).T)
        self.lengths = np.sqrt(np.einsum("ji,ji->j", self.columns, self.columns))
        self.state = initial_state(len(self.signs), *X.shape)

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        return magnitudes(self.state.coef.T if self._descend(MAX_STEPS) else self.solution().coef)

    def solution(self) -> Solution:
        self._descend(1)  # for the digits that damping cost the last step
        coef = self.state.coef.T.copy()
        used, dual = coef.any(axis=0), np.abs(self.state.duals).sum() - np.sum(coef**2) / 2
        scores = coef[:, used] @ self.columns[used]
        intercept, gap = judge(scores, self.signs, self.c, penalty(coef, self.l1_weights), dual)
        if gap <= self.tol:
            return Solution(coef, intercept - coef @ self.mean, gap)
        exact = HingeSolver(
            *self.problem, self.c, self.tol, Groups.from_labels(None, len(self.mean))
        )
        exact.minimise(self.l1_weights)
        return exact.solution()

    def fork(self) -> Self:
        twin = copy(self)
        twin.state = deepcopy(self.state)
        return twin

    def _descend(self, steps: int) -> bool:
        return descend(
            self.columns, self.lengths, self.signs, self.c, self.l1_weights, self.state, steps
        )
