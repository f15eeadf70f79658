"""The solver of the two-class hinge subproblem for far more features than samples.

The active-set method would take a pivot for each of thousands of features, so this one works on the dual.
"""

from copy import copy
from typing import Self

import numpy as np

from dwsc.selection.dual_newton import State, descend
from dwsc.selection.groups import Groups
from dwsc.selection.hinge import LEAST_TOL, HingeSolver
from dwsc.selection.intercepts import judge
from dwsc.selection.linear import column_means
from dwsc.selection.subproblem import Solution
from dwsc.svm.scores import class_signs

MAX_ROWS = 500
FEATURES_PER_ROW = 8
MAX_STEPS = 300


def is_wide(X: np.ndarray) -> bool:
    return len(X) <= MAX_ROWS and X.shape[1] >= FEATURES_PER_ROW * len(X)


class WideSolver:
    """Where rounding keeps it from `tol`, the active-set method takes over."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        self.problem, self.c, self.tol = (X, y), float(c), max(tol, LEAST_TOL)
        self.mean, [self.signs], (n, d) = column_means(X), class_signs(y), X.shape
        self.columns = np.ascontiguousarray((X - self.mean).T * self.signs)
        self.lengths = np.sqrt(np.einsum("ji,ji->j", self.columns, self.columns))
        self.state = State(np.zeros(n), np.zeros(d), np.zeros((n, n)), np.zeros(d), np.zeros(d), np.zeros(1))

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        return np.abs(self.state.coef if self._descend(MAX_STEPS) else self.solution().coef[0])

    def solution(self) -> Solution:
        self._descend(1)  # for the digits that damping cost the last step
        coef, duals = self.state.coef.copy(), self.state.duals
        used = np.flatnonzero(coef)
        scores, ridge = self.signs * (coef[used] @ self.columns[used]), coef @ coef / 2
        cost = ridge + self.l1_weights @ np.abs(coef)
        intercept, gap = judge(scores[None], self.signs[None], self.c, cost, duals.sum() - ridge)
        if gap <= self.tol:
            return Solution(coef[None], intercept - coef @ self.mean, gap)
        exact = HingeSolver(*self.problem, self.c, self.tol, Groups.from_labels(None, len(coef)))
        exact.minimise(self.l1_weights)
        return exact.solution()

    def fork(self) -> Self:
        twin = copy(self)
        twin.state = State(*(part.copy() for part in self.state))
        return twin

    def _descend(self, steps: int) -> bool:
        return descend(self.columns, self.lengths, self.signs, self.c, self.l1_weights, self.state, steps)
