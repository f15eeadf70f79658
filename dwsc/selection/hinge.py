"""The tuned solver for the hinge loss, sum over k and i of max(0, 1 - y_ki score_ki)."""

from copy import copy, deepcopy
from typing import Self

import numpy as np

from dwsc.base.checks import check_size
from dwsc.estimators.scores import class_signs
from dwsc.selection.crossover import onto_face
from dwsc.selection.face import Face, Point, newton_step
from dwsc.selection.groups import Groups
from dwsc.selection.intercepts import judge
from dwsc.selection.interior import interior_work, solve_interior
from dwsc.selection.linear import column_means
from dwsc.selection.pivoting import pivot
from dwsc.selection.subproblem import Solution, magnitudes, penalty, penalty_conjugate

# Margins differ by up to this much while pivoting, so that no two kinks coincide and the walk cannot cycle.
JITTER = 1e-7
LEAST_TOL = 10 * JITTER
MAX_ENTRIES = 60_000_000  # its two copies of X take 1 GB
PIVOTS_PER_CALL = 64
MAX_PIVOTS_PER_UNKNOWN = 100
# A walk that has cost this share of an interior-point solve gives way to one, which stops at this gap.
PATIENCE, NEAR_ENOUGH = 0.35, 1e-4


class HingeSolver:
    """An active-set method. It always walks to the optimum, so `tol` only judges the result.

    The gap is mostly of rounding size, but near ties keep a trace of the jitter, so `tol` is at least 1e-6.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float, groups: Groups) -> None:
        self.slots, self.n_groups = groups.slots, groups.size
        width = self.n_groups * int(np.bincount(groups.owners).max())
        remedy = 'Train on a sample, make any groups more even, or use loss="logistic"'
        check_size("The hinge loss", len(X) * width, MAX_ENTRIES, "rows times features", remedy)
        self.mean = column_means(X)
        self.columns = np.zeros((width, len(X)))
        self.columns[self.slots] = X.T
        self.columns[self.slots] -= self.mean[:, None]
        self.X = np.ascontiguousarray(self.columns.T)
        self.reach = np.maximum(self.X.max(axis=0), -self.X.min(axis=0))
        self.signs, self.c, self.tol = class_signs(y), float(c), max(tol, LEAST_TOL)

        shape = (len(self.signs), width)
        duals = self.c * self.signs
        self.margins = self.signs * (1 + JITTER * np.random.default_rng(0).random(duals.shape))
        self.patience = (
            PATIENCE * interior_work(*self.X.shape) if shape == (1, self.n_groups) else np.inf
        )
        self.point = Point(
            coef=np.zeros(shape),
            shortfall=self.margins.copy(),
            side=self.signs.copy(),
            duals=duals,
            pull=duals @ self.X,
            imbalance=duals.sum(axis=1),
        )
        self.face = Face(
            ties=self._by_group(np.zeros(shape)),
            n_tied=np.zeros(self.n_groups, np.int64),
            held=np.zeros((0, 2), np.int64),
            n_held=np.zeros(1, np.int64),
            factor=np.zeros((0, 0)),
            bias_scale=float(np.vdot(self.X, self.X) / X.size) or 1.0,
        )

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        n_unknowns, patience = self.point.coef.size + self.point.duals.size, self.patience
        for _ in range(0, MAX_PIVOTS_PER_UNKNOWN * n_unknowns, PIVOTS_PER_CALL):
            self._make_room()
            face, point = self.face, self.point
            if pivot(
                self.X, self.columns, self.signs, self.c, l1_weights, face, point, PIVOTS_PER_CALL
            ):
                break
            patience -= PIVOTS_PER_CALL * self._pivot_work()
            if patience < 0:
                self._cut_across()
                patience = np.inf
        return magnitudes(self._by_group(self.point.coef))

    def solution(self) -> Solution:
        coef = self._coef_without_jitter()
        duals = self.signs * np.clip(self.signs * self.point.duals, 0, self.c)
        dual = np.abs(duals).sum() - penalty_conjugate(
            self._by_group(duals @ self.X), self.l1_weights
        )
        cost = penalty(self._by_group(coef), self.l1_weights)
        intercept, gap = judge(coef @ self.columns, self.signs, self.c, cost, dual)
        coef = coef[:, self.slots]
        return Solution(coef, intercept - coef @ self.mean, gap)

    def fork(self) -> Self:
        twin = copy(self)
        twin.point, twin.face = deepcopy((self.point, self.face))
        return twin

    def _pivot_work(self) -> int:
        n, d = self.X.shape
        return n * (20 + int(self.face.n_tied.sum())) + 5 * d * int(self.face.n_held[0])

    def _cut_across(self) -> None:
        [signs], [margins] = self.signs, self.margins
        near = solve_interior(
            self.X, signs, np.full(len(signs), self.c), self.l1_weights, 1.0, NEAR_ENOUGH
        )
        self.face, self.point = onto_face(self.X, margins, self.c, self.face.bias_scale, near)

    def _by_group(self, weights: np.ndarray) -> np.ndarray:
        return weights.reshape(-1, self.n_groups)

    def _make_room(self) -> None:
        """Let the face hold as many more pairs as one call of the kernel can add."""
        held, factor = self.face.held, self.face.factor
        if len(held) < self.face.n_held[0] + PIVOTS_PER_CALL:
            more = (0, PIVOTS_PER_CALL + 8)
            self.face = self.face._replace(
                held=np.pad(held, (more, (0, 0))), factor=np.pad(factor, more)
            )

    def _coef_without_jitter(self) -> np.ndarray:
        """The weights that minimise on the final face when all margins are 1."""
        face, point = self.face, self.point
        shortfall = self.signs - point.coef @ self.columns  # the step finds the intercepts anew
        coef_step, _, _ = newton_step(
            self.X, face, point.coef, point.pull, self.l1_weights, shortfall, point.imbalance
        )
        coef = np.where(np.resize(face.n_tied, len(self.columns)) > 0, point.coef + coef_step, 0)
        # Features that only the jitter called for now have weights of rounding size.
        coef[:, magnitudes(coef) * self.reach < 1e-11] = 0
        return coef
