"""The dual of the linear program as a HiGHS model, which gains groups of features on demand.

    maximise  sum_ki a_ki,      0 <= a <= c,      y_k'a_k = 0,      U_kj = X_j'(y_k a_k)

Each correlation U_kj is split into shares for the groups of j, and the absolute shares of group g
add up to at most its l1 weight p_g. New l1 weights only move bounds, so each solve resumes from the
last basis. The multipliers of the rows are the primal's W and b.
"""

from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from dwsc.base.errors import InputError
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.subproblem import NOT_SEPARABLE

LEAST_VIOLATION = 1e-7
NEGLIGIBLE_MULTIPLIER = 1e-10
_ABSENT = -1  # in place of a row's number
_OPTIONS: dict[str, int | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "simplex_scale_strategy": 0,
}


class Vertex(NamedTuple):
    """An optimal basic solution."""

    coef: np.ndarray  # (n_scores, d)
    intercept: np.ndarray  # (n_scores,)
    duals: np.ndarray  # (n_scores, n)


class RestrictedDual:
    """The dual with the constraints of only some groups. The weights of the others are 0.

    X is centred, and the labels `signs` and the `costs` c are (n_scores, n).
    """

    def __init__(self, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups) -> None:
        self.X = X
        self.signs = signs
        self.groups = groups
        self.is_hard = bool(np.isinf(costs).any())
        # A group of one weight needs no shares: the bounds go on its correlation.
        is_ungrouped = groups.size == len(groups.columns) == X.shape[1]
        self.one_weight_a_group = len(signs) == 1 and is_ungrouped

        # HiGHS's tolerances are absolute, so it sees duals and columns of about size 1.
        self.dual_unit = 1.0 if self.is_hard else float(costs.mean())
        self.spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
        self.spread[self.spread == 0] = 1
        self.group_spread = groups.magnitudes(self.spread[None])

        self.weight_rows = np.full((len(signs), X.shape[1]), _ABSENT)
        self.group_rows = np.full(groups.size, _ABSENT)
        self.highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        no_entries = sparse.csc_array((0, signs.size))
        self._add_columns(no_entries, cost=-1, upper=costs.ravel() / self.dual_unit)
        self._add_correlation_rows(np.ones((1, len(X))))  # the intercepts' rows come first

    @property
    def has_group(self) -> np.ndarray:
        """Which groups have been added."""
        return self.group_rows != _ABSENT

    @property
    def last_work(self) -> int:
        """The steps of the last solve, times the entries of the model."""
        return self.highs.getInfo().simplex_iteration_count * self.highs.getNumNz()

    def solve(self, l1_weights: np.ndarray) -> Vertex:
        """Run the simplex method from the last basis."""
        rows = self.group_rows[self.has_group]
        bounds = (l1_weights / self.dual_unit / self.group_spread)[self.has_group]
        for row, bound in zip(rows.tolist(), bounds.tolist(), strict=True):
            self.highs.changeRowBounds(row, -bound if self.one_weight_a_group else -np.inf, bound)
        self.highs.run()
        if self.is_hard and self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise InputError(NOT_SEPARABLE)

        found = self.highs.getSolution()
        multipliers = -np.array(found.row_dual)
        multipliers[np.abs(multipliers) < NEGLIGIBLE_MULTIPLIER] = 0
        scaled_coef = np.where(self.weight_rows == _ABSENT, 0, multipliers[self.weight_rows])
        scaled_duals = np.reshape(found.col_value[: self.signs.size], self.signs.shape)
        return Vertex(
            coef=scaled_coef / self.spread,
            intercept=multipliers[: len(self.signs)],
            duals=self.dual_unit * scaled_duals,
        )

    def violated_groups(self, duals: np.ndarray, l1_weights: np.ndarray) -> np.ndarray:
        """The absent groups whose correlations exceed their l1 weight, the worst first."""
        correlations = np.abs((self.signs * duals) @ self.X).sum(axis=0)
        excess = np.bincount(self.groups.owners, correlations[self.groups.columns]) - l1_weights
        is_violated = excess > LEAST_VIOLATION * self.dual_unit * self.group_spread
        violated = np.flatnonzero(is_violated & ~self.has_group)
        return violated[np.argsort(-excess[violated], kind="stable")]

    def add_groups(self, groups: np.ndarray) -> None:
        """Add the constraints of groups that share no column with those added before."""
        if not len(groups):
            return
        members = np.isin(self.groups.owners, groups)
        columns = self.groups.columns[members]
        owners = self.groups.owners[members]
        distinct = np.unique(columns)
        scaled = self.X[:, distinct] / self.spread[distinct]
        self.weight_rows[:, distinct] = self._add_correlation_rows(scaled.T)
        if self.one_weight_a_group:
            self.group_rows[owners] = self.weight_rows[0, columns]
        else:
            no_entries = sparse.csr_array((len(groups), self.signs.size))
            self.group_rows[groups] = self._add_equalities(no_entries)
            self._add_shares(columns, owners)

    def _add_shares(self, columns: np.ndarray, owners: np.ndarray) -> None:
        """Add the positive and the negative part of each score's share of a column for its owner.

        A part has one entry in its weight's row and one in its group's.
        """
        row_pairs = np.broadcast_arrays(self.weight_rows[:, columns], self.group_rows[owners])
        rows = np.stack(row_pairs, axis=-1).ravel()
        starts = np.arange(0, len(rows) + 1, 2)
        sizes = np.tile(self.spread[columns] / self.group_spread[owners], len(self.signs))
        for sign in (-1.0, 1.0):
            entries = np.column_stack([np.full(len(sizes), sign), sizes]).ravel()
            parts = sparse.csc_array((entries, rows, starts))
            self._add_columns(parts, cost=0, upper=np.full(len(sizes), np.inf))

    def _add_correlation_rows(self, columns: np.ndarray) -> np.ndarray:
        """Add a row for each score and each of the (m, n) `columns`. Returns (n_scores, m) rows."""
        m, n = columns.shape
        n_scores = len(self.signs)
        entries = (self.signs[:, None] * columns).ravel()
        duals_of_score = np.arange(n_scores * n).reshape(n_scores, 1, n)
        indices = np.broadcast_to(duals_of_score, (n_scores, m, n)).ravel()
        starts = n * np.arange(n_scores * m + 1)
        rows = sparse.csr_array((entries, indices, starts))
        return self._add_equalities(rows).reshape(n_scores, m)

    def _add_equalities(self, rows: sparse.csr_array) -> np.ndarray:
        """Add rows that equal 0, until `solve` bounds them otherwise. Returns their numbers."""
        first = self.highs.getNumRow()
        zeros = np.zeros(rows.shape[0])
        self.highs.addRows(len(zeros), zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)
        return first + np.arange(len(zeros))

    def _add_columns(self, columns: sparse.csc_array, cost: float, upper: np.ndarray) -> None:
        """Add variables from 0 to `upper`. HiGHS minimises their cost."""
        lower = np.zeros(len(upper))
        costs = np.full(len(upper), float(cost))
        entries = (columns.nnz, columns.indptr, columns.indices, columns.data)
        self.highs.addCols(len(upper), costs, lower, upper, *entries)
