"""The basis-pursuit classifier as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwsc.base.checks import check_choice, check_positive, check_solver
from dwsc.estimators.base import Point
from dwsc.estimators.scores import class_signs
from dwsc.selection.base import PolynomialSelector
from dwsc.selection.groups import Groups
from dwsc.selection.lp import make_solver
from dwsc.selection.monomials import PolynomialFit, evaluate, monomials
from dwsc.selection.path import duals_and_gap, trace

SOLVED_GAP = 1e-4


@dataclass(frozen=True)
class PursuitFit(PolynomialFit):
    dual_coef: np.ndarray  # (n_scores, n)
    sparsity: np.ndarray  # (n_scores,)


class Score(NamedTuple):
    """One class against the rest."""

    coef: np.ndarray
    intercept: float
    duals: np.ndarray
    lam: float
    n_iter: int
    gap: float


class BasisPursuitClassifier(PolynomialSelector):
    """The polynomial of least l1 norm that separates the classes, each against the rest.

    - `margin`: "soft" minimises  sum_i hinge_i^2 / 2 + sparsity |theta|_1.  "hard" minimises |theta|_1 with every
      hinge 0, and refuses classes that the terms cannot separate.
    - `sparsity`: any positive number. `None` takes the knot of the path with the highest evidence.
    - `degree`, `precision`: as for `basis_pursuit_path`.
    - `solver`: "tuned", or "cvxpy", which still leaves the choice of a knot to the path.

    Fitting sets `coef_` (a column for each of `term_names_`), `intercept_`, `dual_coef_` (a column for each training
    row), `sparsity_` (one for each score), `n_iter_` (knots passed), `gap_` and `converged_`.

    >>> model = BasisPursuitClassifier(degree=2, margin="hard").fit([[-2], [0], [2]], ["out", "in", "out"])
    >>> dict(zip(model.term_names_.tolist(), model.coef_[0].round(3).tolist()))
    {'x0': 0.0, 'x0^2': 0.5}
    """

    _fit_type = PursuitFit

    def __init__(
        self,
        sparsity: float | None = None,
        *,
        degree: int = 1,
        margin: str = "soft",
        precision: float | None = 1.0,
        solver: str = "tuned",
    ) -> None:
        self.sparsity = sparsity
        self.degree = degree
        self.margin = margin
        self.precision = precision
        self.solver = solver

    def _fit_points(
        self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]
    ) -> list[PursuitFit]:
        check_choice("margin", self.margin, ("soft", "hard"))
        check_solver(self.solver)
        terms = monomials(X, self.degree)
        Phi, solve = evaluate(terms, X), self._soft if self.margin == "soft" else self._hard
        scores = [solve(Phi, t) for t in class_signs(y)]
        coef, intercept, duals, lambdas, steps, gaps = map(np.array, zip(*scores, strict=True))
        gap = float(gaps.max())
        return [
            PursuitFit(
                coef, intercept, int(steps.sum()), gap, gap <= SOLVED_GAP, terms, duals, lambdas
            )
        ]

    def _soft(self, Phi: np.ndarray, t: np.ndarray) -> Score:
        if self.sparsity is not None:
            check_positive("sparsity", self.sparsity)
        path = trace(Phi, t, self.precision, self.sparsity)
        knot = path.best if self.sparsity is None else -1
        lam, coef, intercept = (
            self.sparsity or path.lambdas[knot],
            path.coef[knot].copy(),
            path.intercept[knot],
        )
        if self.solver == "cvxpy":
            from dwsc.selection.oracle import CvxpyPursuit

            oracle = CvxpyPursuit(Phi, t)
            oracle.minimise(np.full(len(coef), lam))
            [coef], [intercept], _ = oracle.solution()
        duals, gap = duals_and_gap(Phi, t, lam, coef, intercept)
        return Score(coef, intercept, duals, lam, len(path.lambdas), gap)

    def _hard(self, Phi: np.ndarray, t: np.ndarray) -> Score:
        groups = Groups.from_labels(None, Phi.shape[1])
        solver = make_solver(self.solver, Phi, t[None], np.full((1, len(t)), np.inf), groups)
        solver.minimise(np.ones(groups.size))
        [coef], [intercept], gap = solver.solution()
        return Score(coef, intercept, solver.duals[0], 0.0, 1, gap)
