"""The two-class hinge subproblem for far more features than samples, by Newton's method on its dual.

    minimise over a:   |w|^2 / 2 - sum a,      w = soft(Z'a, p),      0 <= a <= c,      y'a = 0

The rows of Z are y_i x_i. The Hessian is the n x n Gram matrix of the features in use, so thousands of features
come and go in one step, where the active-set method would take a pivot for each.
"""

from copy import copy
from typing import Self

import numpy as np
from scipy.optimize import brentq

from dwsc.compiled import kernel
from dwsc.selection.groups import Groups
from dwsc.selection.hinge import LEAST_TOL, HingeSolver, judge
from dwsc.selection.linear import column_means
from dwsc.selection.subproblem import Solution
from dwsc.svm.scores import class_signs

MAX_ROWS = 500
FEATURES_PER_ROW = 8
MAX_STEPS = 300
DAMPING = 1e-11  # of a sample's squared length: few features in use leave the Hessian singular
SOLVED_GAP = 1e-10


def is_wide(X: np.ndarray) -> bool:
    return len(X) <= MAX_ROWS and X.shape[1] >= FEATURES_PER_ROW * len(X)


class WideSolver:
    """Where rounding keeps it from `tol`, the active-set method takes over."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        self.problem, self.c, self.tol = (X, y), c, max(tol, LEAST_TOL)
        self.mean, self.signs = column_means(X), class_signs(y)[0]
        self.columns = np.ascontiguousarray((X - self.mean).T * self.signs)
        self.damping = DAMPING * (np.vdot(self.columns, self.columns) / len(X) or 1.0) * np.eye(len(X))
        self.duals, self.pull = np.zeros(len(X)), np.zeros(X.shape[1])
        self.used, self.gram = np.zeros(X.shape[1], bool), np.zeros((len(X), len(X)))

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        for _ in range(MAX_STEPS):
            coef = _soft(self.pull, l1_weights)
            used = np.flatnonzero(coef)
            margins = coef[used] @ self.columns[used] if 4 * len(used) < len(coef) else coef @ self.columns
            dual = self.duals.sum() - coef @ coef / 2
            penalty = coef @ coef / 2 + l1_weights @ np.abs(coef)
            intercept, gap = judge((self.signs * margins)[None], self.signs[None], self.c, penalty, dual)
            if gap <= SOLVED_GAP or not self._step(l1_weights, coef != 0, margins - 1):
                break
        self.found = Solution(coef[None], intercept - coef @ self.mean, gap)
        if gap > self.tol:
            exact = HingeSolver(*self.problem, self.c, self.tol, Groups.from_labels(None, len(coef)))
            exact.minimise(l1_weights)
            self.found = exact.solution()
        return np.abs(self.found.coef[0])

    def solution(self) -> Solution:
        return self.found

    def fork(self) -> Self:
        return copy(self)  # the state is only ever replaced, never changed

    def _step(self, l1_weights: np.ndarray, used: np.ndarray, gradient: np.ndarray) -> bool:
        """Go to the lowest point on the way to the minimum of the quadratic model. False if that is no way down."""
        gained, lost = self.columns[used & ~self.used], self.columns[self.used & ~used]
        self.used, self.gram = used, self.gram + gained.T @ gained - lost.T @ lost
        target = _model_minimum(self.gram + self.damping, gradient, self.signs, self.duals, float(self.c))
        step = target - self.duals
        rates = self.columns @ step
        near = np.maximum(np.abs(self.pull), np.abs(self.pull + rates)) > l1_weights
        pull, rate, weights = self.pull[near], rates[near], l1_weights[near]

        def slope(time: float) -> float:
            return _soft(pull + time * rate, weights) @ rate - step.sum()

        if slope(0) >= 0:
            return False
        time = 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, xtol=1e-16, rtol=1e-10, disp=False)
        self.duals, self.pull = target if time == 1 else self.duals + time * step, self.pull + time * rates
        return True


def _soft(pull: np.ndarray, l1_weights: np.ndarray) -> np.ndarray:
    return pull - np.minimum(np.maximum(pull, -l1_weights), l1_weights)


@kernel
def _model_minimum(H: np.ndarray, gradient: np.ndarray, y: np.ndarray, start: np.ndarray, c: float) -> np.ndarray:
    """The a in the box, with y'a = 0, that minimises gradient's + s'Hs / 2 for s = a - start."""
    a, gradient, free = start.copy(), gradient.copy(), (start > 0) & (start < c)
    if not free.any():
        free[0] = True  # the intercept is read from a free sample
    for _ in range(10 * len(a)):
        moving = np.flatnonzero(free)
        solved = _face_step(H, gradient, y, moving)
        time, blocked = 1.0, -1
        for place, i in enumerate(moving):
            if len(moving) == 1:
                solved[place] = 0
            reach = (c * (solved[place] > 0) - a[i]) / solved[place]
            if solved[place] != 0 and reach < time:
                time, blocked = reach, place
        for place, i in enumerate(moving):
            a[i] += time * solved[place]
            for j in range(len(a)):
                gradient[j] += time * solved[place] * H[i, j]
        if blocked >= 0:
            a[moving[blocked]], free[moving[blocked]] = c * (solved[blocked] > 0), False
            continue
        strongest, urged = 1e-12, -1
        for j in range(len(a)):
            urge = (1 if a[j] > 0 else -1) * (gradient[j] + solved[-1] * y[j])
            if not free[j] and urge > strongest:
                strongest, urged = urge, j
        if urged < 0:
            break
        free[urged] = True
    return a


@kernel
def _face_step(H: np.ndarray, gradient: np.ndarray, y: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Newton's step for the `moving` samples, and then the intercept."""
    bordered, target = np.zeros((len(moving) + 1, len(moving) + 1)), np.zeros(len(moving) + 1)
    for row, i in enumerate(moving):
        for column, j in enumerate(moving):
            bordered[row, column] = H[i, j]
        bordered[row, -1] = bordered[-1, row] = y[i]
        target[row] = -gradient[i]
    return np.linalg.solve(bordered, target)
