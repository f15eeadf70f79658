"""The linear program of the hinge loss with a grouped l1 penalty.

    minimise over W, b:   sum_ki c_ki hinge_ki + sum_g p_g v_g,   |W_kj| <= v_g for j in group g

The simplex method solves its dual, which gets the rows of a group only once that group's constraint
is violated. Most never are. Where hundreds are, two classes go to the interior-point method.
"""

from typing import TYPE_CHECKING

import numpy as np

from dwsc.base.checks import check_size, check_solver
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.interior_point import interior_work, solve_interior
from dwsc.selection.common.linear import column_means
from dwsc.selection.common.subproblem import Solution, relative_gap
from dwsc.selection.programs.simplex import RestrictedDual

if TYPE_CHECKING:
    from dwsc.selection.programs.oracle import ProgramOracle

MAX_MARGINS = 20_000
MAX_WORK = 4_000_000
GROUPS_AT_ONCE = 10
# The simplex method gives way at this share of `interior_work`, as HiGHS is slow at each entry.
SIMPLEX_BUDGET = 0.04
INTERIOR_TOL = 1e-11
TIE_BREAK = 3e-6


class ProgramSolver:
    """Holds X, the labels `signs` and the `costs` c, both (n_scores, n).

    Infinite costs make the margin hard. After a solve, `duals` holds the samples' multipliers.
    """

    tol = 1e-5

    def __init__(self, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups) -> None:
        self.mean = column_means(X)
        self.X = X - self.mean
        self.signs = signs
        self.costs = costs
        self.groups = groups
        self.simplex = RestrictedDual(self.X, signs, costs, groups)
        has_interior = self.simplex.one_weight_a_group and not self.simplex.is_hard
        self.work_budget = SIMPLEX_BUDGET * interior_work(*X.shape) if has_interior else np.inf
        #: The l1 weights of the last interior-point solve. Smaller ones select even more features.
        self.dense_below: np.ndarray | None = None

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        is_dense = self.dense_below is not None and (l1_weights <= self.dense_below).all()
        if not (is_dense and self._solve_by_interior_point()):
            self._solve_by_simplex()
        return self.groups.magnitudes(self.coef)

    def solution(self) -> Solution:
        primal = self.l1_weights @ self.groups.magnitudes(self.coef)
        if not self.simplex.is_hard:
            scores = self.coef @ self.X.T + self.intercept[:, None]
            primal += np.sum(self.costs * np.maximum(1 - self.signs * scores, 0))
        gap = relative_gap(primal, self.duals.sum())
        return Solution(self.coef, self.intercept - self.coef @ self.mean, gap)

    def _solve_by_simplex(self) -> None:
        """Add violated groups until none is left, or until the interior-point method is cheaper."""
        simplex = self.simplex
        # A column of overlapping groups needs all of them, and a partial hard margin is unbounded.
        if self.groups.overlap or simplex.is_hard:
            simplex.add_groups(np.flatnonzero(~simplex.has_group))
        work = 0
        while True:
            self.coef, self.intercept, self.duals = simplex.solve(self.l1_weights)
            work += simplex.last_work
            violated = simplex.violated_groups(self.duals, self.l1_weights)
            if not len(violated):
                return
            if work > self.work_budget and self._solve_by_interior_point():
                return
            n_added = max(GROUPS_AT_ONCE, simplex.has_group.sum() // 2)
            simplex.add_groups(violated[:n_added])

    def _solve_by_interior_point(self) -> bool:
        """Returns False if rounding defeats the method, which is then not tried again."""
        # Slightly uneven weights let DCA tip towards one of equal columns, as a vertex does.
        noise = np.random.default_rng(0).random(len(self.l1_weights))
        uneven = (self.l1_weights * (1 + TIE_BREAK * noise))[self.groups.owners]
        found = solve_interior(
            self.X, self.signs[0], self.costs[0], uneven, ridge=0.0, tol=INTERIOR_TOL
        )
        self.coef = found.coef[None]
        self.intercept = np.array([found.intercept])
        self.duals = found.duals[None]
        if self.solution().gap <= self.tol:
            self.dense_below = self.l1_weights
            return True
        self.dense_below = None
        self.work_budget = np.inf
        return False


def make_solver(
    solver: str, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups
) -> "ProgramSolver | ProgramOracle":
    """The "tuned" or "cvxpy" solver for a program. Refuses one that would take too long."""
    check_solver(solver)
    method = "A linear program"
    remedy = "Train on a sample, or use L2L1SVC (`method='l2-l1'`) with `loss='logistic'`"
    check_size(method, signs.size, MAX_MARGINS, "rows (times classes, beyond two)", remedy)
    check_size(method, len(X) * min(X.shape), MAX_WORK, "rows times features", remedy)
    if solver == "cvxpy":
        from dwsc.selection.programs.oracle import ProgramOracle

        return ProgramOracle(X, signs, costs, groups)
    return ProgramSolver(X, signs, costs, groups)
