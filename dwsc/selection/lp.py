"""The linear program behind RLP, the l1-SVM, FSV and hard-margin basis pursuit, solved by HiGHS's simplex method.

    primal    min  sum_ki c_ki hinge_ki + sum_g p_g v_g,      |W_kj| <= v_g for every column j of group g
    dual      max  sum_ki a_ki,      0 <= a <= c,      y_k'a_k = 0,      U_kj = X_j'(y_k a_k)

In the dual each pull U_kj is split among the groups of j, and the shares of group g add up to at most p_g in size.
New l1 weights only move bounds there, so each solve resumes from the last basis. The multipliers of its rows are W
and b. A group gets its rows only once it is overloaded, and most never are. Where hundreds are, two classes
go to the interior-point method instead.
"""

from typing import TYPE_CHECKING

import highspy
import numpy as np
from scipy import sparse

from dwsc.base.checks import check_size, check_solver
from dwsc.base.errors import InputError
from dwsc.selection.groups import Groups
from dwsc.selection.interior import interior_work, solve_interior
from dwsc.selection.linear import column_means
from dwsc.selection.subproblem import Solution, relative_gap

if TYPE_CHECKING:
    from dwsc.selection.oracle import CvxpyProgram

MAX_MARGINS = 20_000
MAX_WORK = 4_000_000
GROUPS_AT_ONCE = 10
OVERLOAD = 1e-7
PATIENCE = 0.04  # of `interior_work`, as HiGHS is slower at each entry
TIE_BREAK = 3e-6
NOT_SEPARABLE = (
    "No hard margin separates the classes with these terms. Use a soft margin or a higher degree."
)
_OPTIONS: dict[str, int | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "simplex_scale_strategy": 0,
}


class SimplexSolver:
    """Holds X, the `signs` y and the `costs` c, both (n_scores, n). Infinite costs make the margin hard."""

    tol = 1e-5

    def __init__(self, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups) -> None:
        self.mean = column_means(X)
        self.X, self.signs, self.costs, self.groups = X - self.mean, signs, costs, groups
        # HiGHS's tolerances are absolute, so it sees duals and columns of about size 1.
        self.unit = float(costs.mean()) if np.isfinite(costs).all() else 1.0
        self.spread = np.sqrt(np.einsum("ij,ij->j", self.X, self.X) / len(X))
        self.spread[self.spread == 0] = 1
        self.group_spread = groups.magnitudes(self.spread[None])
        # A group of one weight needs no shares: the bounds go on its pull.
        self.plain = len(signs) == 1 and groups.size == len(groups.columns) == X.shape[1]
        self.weight_rows = np.full((len(signs), X.shape[1]), -1)
        self.group_rows = np.full(groups.size, -1)

        self.patience = (
            PATIENCE * interior_work(*X.shape)
            if self.plain and np.isfinite(costs).all()
            else np.inf
        )
        self.crossed_at: np.ndarray | None = None
        self.highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        self._add_columns(sparse.csc_array((0, signs.size)), -1, costs.ravel() / self.unit)
        self._add_rows(np.ones((1, len(X))))

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        """Solve, and return the magnitudes v."""
        denser = self.crossed_at is not None and (l1_weights <= self.crossed_at).all()
        self.l1_weights = l1_weights
        if not (denser and self._cut_across()):
            self._walk()
        return self.groups.magnitudes(self.coef)

    def solution(self) -> Solution:
        shortfall = 1 - self.signs * (self.coef @ self.X.T + self.intercept[:, None])
        loss = np.sum(self.costs * np.maximum(shortfall, 0)) if np.isfinite(self.costs).all() else 0
        primal = loss + self.l1_weights @ self.groups.magnitudes(self.coef)
        return Solution(
            self.coef,
            self.intercept - self.coef @ self.mean,
            relative_gap(primal, self.duals.sum()),
        )

    def _walk(self) -> None:
        if self.groups.overlap or np.isinf(self.costs).any():
            self._load(np.flatnonzero(self.group_rows < 0))
        work = self._run()
        while len(overloaded := self._overloaded()):
            if work > self.patience and self._cut_across():
                return
            self._load(overloaded[: max(GROUPS_AT_ONCE, np.sum(self.group_rows >= 0) // 2)])
            work += self._run()

    def _cut_across(self) -> bool:
        """Solve by the interior-point method. If rounding defeats it, it is not tried again."""
        # Slightly uneven prices let DCA tip towards one of several equal columns, as a vertex does.
        uneven = self.l1_weights * (
            1 + TIE_BREAK * np.random.default_rng(0).random(len(self.l1_weights))
        )
        found = solve_interior(
            self.X, self.signs[0], self.costs[0], uneven[self.groups.owners], 0.0, 1e-11
        )
        self.coef, self.intercept, self.duals = (
            found.coef[None],
            np.array([found.intercept]),
            found.duals[None],
        )
        solved = self.solution().gap <= self.tol
        self.crossed_at, self.patience = (
            (self.l1_weights, self.patience) if solved else (None, np.inf)
        )
        return solved

    def _run(self) -> int:
        """Returns the work: the steps, times the entries of the model."""
        loaded = self.group_rows >= 0
        bounds = (self.l1_weights / self.unit / self.group_spread)[loaded]
        for row, bound in zip(self.group_rows[loaded].tolist(), bounds.tolist(), strict=True):
            self.highs.changeRowBounds(row, -bound if self.plain else -np.inf, bound)
        self.highs.run()
        if (
            np.isinf(self.costs).any()
            and self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal
        ):
            raise InputError(NOT_SEPARABLE)
        found = self.highs.getSolution()
        multipliers = -np.array(found.row_dual)
        multipliers[np.abs(multipliers) < 1e-10] = 0
        self.duals = self.unit * np.reshape(found.col_value[: self.signs.size], self.signs.shape)
        self.coef = np.where(self.weight_rows >= 0, multipliers[self.weight_rows], 0) / self.spread
        self.intercept = multipliers[: len(self.signs)]
        return self.highs.getInfo().simplex_iteration_count * self.highs.getNumNz()

    def _overloaded(self) -> np.ndarray:
        """The groups without rows whose pulls exceed their l1 weight, the worst first."""
        pulls = np.abs((self.signs * self.duals) @ self.X).sum(axis=0)
        excess = np.bincount(self.groups.owners, pulls[self.groups.columns]) - self.l1_weights
        found = np.flatnonzero(
            (self.group_rows < 0) & (excess > OVERLOAD * self.unit * self.group_spread)
        )
        return found[np.argsort(-excess[found], kind="stable")]

    def _load(self, groups: np.ndarray) -> None:
        if not len(groups):
            return
        members = np.isin(self.groups.owners, groups)
        columns, owners = self.groups.columns[members], self.groups.owners[members]
        new = np.unique(columns)
        self.weight_rows[:, new] = self._add_rows((self.X[:, new] / self.spread[new]).T)
        if self.plain:
            self.group_rows[owners] = self.weight_rows[0, columns]
            return
        self.group_rows[groups] = self._add_equalities(
            sparse.csr_array((len(groups), self.signs.size))
        )
        # Each share has a positive and a negative part, with one entry in its weight's row and one in its group's.
        rows = np.stack(
            np.broadcast_arrays(self.weight_rows[:, columns], self.group_rows[owners]), axis=-1
        ).ravel()
        sizes = np.tile(self.spread[columns] / self.group_spread[owners], len(self.signs))
        for sign in (-1.0, 1.0):
            entries = np.column_stack([np.full(len(sizes), sign), sizes]).ravel()
            shares = sparse.csc_array((entries, rows, np.arange(0, len(rows) + 1, 2)))
            self._add_columns(shares, 0, np.full(len(sizes), np.inf))

    def _add_rows(self, columns: np.ndarray) -> np.ndarray:
        """A row for the pull of each score on each of the `columns`, (m, n). Returns their (n_scores, m) numbers."""
        (m, n), n_scores = columns.shape, len(self.signs)
        places = np.broadcast_to(
            np.arange(n_scores * n).reshape(-1, 1, n), (n_scores, m, n)
        ).ravel()
        rows = sparse.csr_array(
            ((self.signs[:, None] * columns).ravel(), places, n * np.arange(n_scores * m + 1))
        )
        return self._add_equalities(rows).reshape(n_scores, m)

    def _add_equalities(self, rows: sparse.csr_array) -> np.ndarray:
        first, zeros = self.highs.getNumRow(), np.zeros(rows.shape[0])
        self.highs.addRows(len(zeros), zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)
        return first + np.arange(len(zeros))

    def _add_columns(self, columns: sparse.csc_array, cost: float, upper: np.ndarray) -> None:
        zeros = np.zeros(len(upper))
        self.highs.addCols(
            len(upper),
            zeros + cost,
            zeros,
            upper,
            columns.nnz,
            columns.indptr,
            columns.indices,
            columns.data,
        )


def make_solver(
    solver: str, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups
) -> "SimplexSolver | CvxpyProgram":
    check_solver(solver)
    remedy = 'Train on a sample, or use L2L1SVC(loss="logistic")'
    check_size(
        "A linear program", signs.size, MAX_MARGINS, "rows (times classes, beyond two)", remedy
    )
    check_size("A linear program", len(X) * min(X.shape), MAX_WORK, "rows times features", remedy)
    if solver == "cvxpy":
        from dwsc.selection.oracle import CvxpyProgram

        return CvxpyProgram(X, signs, costs, groups)
    return SimplexSolver(X, signs, costs, groups)
