"""The general solver for the hinge loss, the sum over k and i of max(0, 1 - y_ki score_ki)."""

from copy import copy, deepcopy
from typing import Self

import numpy as np

from dwsc.base.checks import check_size
from dwsc.estimators.scores import class_signs
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.interior_point import interior_work, solve_interior
from dwsc.selection.common.linear import column_means
from dwsc.selection.common.subproblem import Solution, magnitudes, penalty, penalty_conjugate
from dwsc.selection.hinge.face import Face, Iterate, newton_step
from dwsc.selection.hinge.intercepts import intercept_and_gap
from dwsc.selection.hinge.pivoting import pivot

# Margins differ by up to this much, so that no two kinks coincide and pivoting cannot cycle.
JITTER = 1e-7
LEAST_TOL = 10 * JITTER
MAX_ENTRIES = 60_000_000  # its two copies of X take 1 GB
PIVOTS_PER_CALL = 64
MAX_PIVOTS_PER_UNKNOWN = 100
# Once pivoting has cost this share of an interior-point solve, it restarts from the result of one.
PIVOT_BUDGET = 0.35
INTERIOR_TOL = 1e-4


class ActiveSetSolver:
    """A primal active-set method for the subproblem with the loss weight `c` and the classes `y`.

    It always pivots to the optimum, so `tol` only judges the result. The gap is mostly of rounding
    size, but near ties keep a trace of the jitter, so `tol` is at least 1e-6.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float, groups: Groups) -> None:
        self.c = float(c)
        self.tol = max(tol, LEAST_TOL)
        self.signs = class_signs(y)
        jitter = JITTER * np.random.default_rng(0).random(self.signs.shape)
        self.margins = self.signs * (1 + jitter)  # the scores that lie on the margin

        # Groups are padded to one size with columns of zeros. X is kept by rows and by columns.
        self.slots = groups.slots
        self.n_groups = groups.size
        width = self.n_groups * int(np.bincount(groups.owners).max())
        remedy = "Train on a sample, make any groups more even, or use `loss='logistic'`"
        check_size("The hinge loss", len(X) * width, MAX_ENTRIES, "rows times features", remedy)
        self.mean = column_means(X)
        self.columns = np.zeros((width, len(X)))
        self.columns[self.slots] = X.T
        self.columns[self.slots] -= self.mean[:, None]
        self.X = np.ascontiguousarray(self.columns.T)
        self.largest_entries = np.maximum(self.X.max(axis=0), -self.X.min(axis=0))
        self.bias_scale = float(np.vdot(self.X, self.X) / X.size) or 1.0

        # The interior-point method takes only two classes without groups.
        has_interior = len(self.signs) == 1 and width == self.n_groups
        self.work_budget = PIVOT_BUDGET * interior_work(*self.X.shape) if has_interior else np.inf
        self._start_from(np.zeros((len(self.signs), width)), intercept=0.0)

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        n_unknowns = self.iterate.coef.size + self.iterate.duals.size
        budget = self.work_budget
        for _ in range(0, MAX_PIVOTS_PER_UNKNOWN * n_unknowns, PIVOTS_PER_CALL):
            if self._pivot():
                break
            budget -= PIVOTS_PER_CALL * self._work_of_a_pivot()
            if budget < 0:
                self._restart_near_optimum()
                budget = np.inf
        return magnitudes(self._by_group(self.iterate.coef))

    def solution(self) -> Solution:
        coef = self._coef_without_jitter()
        duals = self.signs * np.clip(self.signs * self.iterate.duals, 0, self.c)
        correlations = self._by_group(duals @ self.X)
        dual = np.abs(duals).sum() - penalty_conjugate(correlations, self.l1_weights)
        cost = penalty(self._by_group(coef), self.l1_weights)
        intercept, gap = intercept_and_gap(coef @ self.columns, self.signs, self.c, cost, dual)
        coef = coef[:, self.slots]
        return Solution(coef, intercept - coef @ self.mean, gap)

    def fork(self) -> Self:
        twin = copy(self)
        twin.iterate = deepcopy(self.iterate)
        twin.face = deepcopy(self.face)
        return twin

    def _start_from(self, coef: np.ndarray, intercept: float) -> None:
        """Begin with no pair on its margin. `coef` must be 0, or have one score and no groups."""
        residuals = self.margins - coef @ self.columns - intercept
        has_loss = residuals * self.signs > 0
        duals = self.c * self.signs * has_loss
        self.iterate = Iterate(
            coef=coef,
            residuals=residuals,
            sides=np.where(has_loss, self.signs, -self.signs),
            duals=duals,
            correlations=duals @ self.X,
            dual_sums=duals.sum(axis=1),
        )
        ties = self._by_group(np.sign(coef))
        self.face = Face(
            ties=ties,
            n_tied=np.count_nonzero(ties, axis=0).astype(np.int64),
            active=np.zeros((0, 2), np.int64),
            n_active=np.zeros(1, np.int64),
            factor=np.zeros((0, 0)),
            bias_scale=self.bias_scale,
        )

    def _pivot(self) -> bool:
        """Take a batch of pivots. Returns True at the optimum."""
        # The kernel cannot enlarge the face's buffers, and each pivot may activate a pair.
        if len(self.face.active) < self.face.n_active[0] + PIVOTS_PER_CALL:
            more = (0, PIVOTS_PER_CALL + 8)
            self.face = self.face._replace(
                active=np.pad(self.face.active, (more, (0, 0))),
                factor=np.pad(self.face.factor, more),
            )
        problem = (self.X, self.columns, self.signs, self.c, self.l1_weights)
        return pivot(*problem, self.face, self.iterate, PIVOTS_PER_CALL)

    def _work_of_a_pivot(self) -> int:
        """About how many numbers a pivot reads on the current face."""
        n, d = self.X.shape
        return n * (20 + int(self.face.n_tied.sum())) + 5 * d * int(self.face.n_active[0])

    def _restart_near_optimum(self) -> None:
        """Jump to an interior-point solution. Pivoting then makes its zeros and margins exact."""
        [signs] = self.signs
        costs = np.full(len(signs), self.c)
        near = solve_interior(self.X, signs, costs, self.l1_weights, ridge=1.0, tol=INTERIOR_TOL)
        self._start_from(near.coef[None], near.intercept)

    def _by_group(self, weights: np.ndarray) -> np.ndarray:
        """A view with a column for each group, and a row for each score and member."""
        return weights.reshape(-1, self.n_groups)

    def _coef_without_jitter(self) -> np.ndarray:
        """The weights that minimise on the final face when all margins are 1."""
        coef = self.iterate.coef
        residuals = self.signs - coef @ self.columns  # the step finds the intercepts anew
        unjittered = self.iterate._replace(residuals=residuals)
        coef_step, _, _ = newton_step(self.X, self.l1_weights, self.face, unjittered)
        in_use = np.resize(self.face.n_tied, len(self.columns)) > 0
        coef = np.where(in_use, coef + coef_step, 0)
        # Features that only the jitter called for now have weights of rounding size.
        coef[:, magnitudes(coef) * self.largest_entries < 1e-11] = 0
        return coef
