"""Basis pursuit on polynomial terms: the classifier, and its whole path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from dwsc.base.checks import check_choice, check_positive, check_solver
from dwsc.base.errors import InputError
from dwsc.estimators.base import number_classes
from dwsc.estimators.scores import class_signs
from dwsc.estimators.tuning import Point
from dwsc.selection.base import PolynomialSelector
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.monomials import PolynomialFit, evaluate, monomials, term_names
from dwsc.selection.programs.solver import make_solver
from dwsc.selection.pursuit.path import Path, duals_and_gap, follow_path

SOLVED_GAP = 1e-4


@dataclass(frozen=True)
class PursuitFit(PolynomialFit):
    """A polynomial classifier with its duals, and the lambda of each score."""

    dual_coef: np.ndarray  # (n_scores, n)
    sparsity: np.ndarray  # (n_scores,)


class _ScoreFit(NamedTuple):
    """The solution for one class against the rest."""

    coef: np.ndarray
    intercept: float
    duals: np.ndarray
    lam: float
    n_iter: int
    gap: float


class BasisPursuitClassifier(PolynomialSelector):
    """The polynomial of least l1 norm that separates the classes, each against the rest.

    With theta the weights of the polynomial's terms, it minimises::

        sum_i hinge_i^2 / 2 + sparsity |theta|_1        (soft margin)
        |theta|_1,  with every hinge_i = 0              (hard margin)

    A feature is selected if any class uses a term that holds it. X is not rescaled.

    Parameters
    ----------
    sparsity : float, optional
        Any positive number. By default, each score takes the knot of its path that has the highest
        Bayesian evidence, so no rows are held out. A hard margin has no use for it.
    degree : int, default=1
        The terms are all monomials of the features up to this degree.
    margin : {"soft", "hard"}, default="soft"
        "hard" refuses classes that the terms cannot separate.
    precision : float or None, default=1.0
        The inverse variance of the noise in the evidence. None fits it, which favours more terms.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.
        It still leaves the choice of a knot to the path.

    Attributes
    ----------
    coef_ : ndarray of shape (n_scores, n_terms)
        The weights of the terms.
    intercept_ : ndarray of shape (n_scores,)
        The biases, which are not penalised.
    term_names_ : ndarray of shape (n_terms,)
        What each column of `coef_` multiplies, such as "age", "age^2" or "age*weight".
    terms_ : ndarray of shape (n_terms, degree)
        The same as the numbers of the features to multiply, padded with -1.
    dual_coef_ : ndarray of shape (n_scores, n_samples)
        The multiplier of each training row.
    sparsity_ : ndarray of shape (n_scores,)
        The given or chosen `sparsity` of each score, or 0 for a hard margin.
    n_iter_ : int
        The knots passed, summed over the scores.
    gap_ : float
        The largest relative duality gap of any score.
    converged_ : bool
        Whether that is at most 0.0001. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> model = BasisPursuitClassifier(degree=2, margin="hard")
    >>> model = model.fit([[-2], [0], [2]], ["out", "in", "out"])
    >>> model.term_names_.tolist(), model.coef_[0].round(3).tolist()
    (['x0', 'x0^2'], [0.0, 0.5])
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
        check_choice("`margin`", self.margin, ("soft", "hard"))
        check_solver(self.solver)
        terms = monomials(X, self.degree)
        Phi = evaluate(terms, X)
        fit_score = self._fit_soft_margin if self.margin == "soft" else self._fit_hard_margin
        scores = [fit_score(Phi, t) for t in class_signs(y)]
        gap = float(np.max([score.gap for score in scores]))
        fit = PursuitFit(
            coef=np.array([score.coef for score in scores]),
            intercept=np.array([score.intercept for score in scores]),
            n_iter=sum(score.n_iter for score in scores),
            gap=gap,
            converged=gap <= SOLVED_GAP,
            terms=terms,
            dual_coef=np.array([score.duals for score in scores]),
            sparsity=np.array([score.lam for score in scores]),
        )
        return [fit]

    def _fit_soft_margin(self, Phi: np.ndarray, t: np.ndarray) -> _ScoreFit:
        if self.sparsity is not None:
            check_positive("`sparsity`", self.sparsity)
        path = follow_path(Phi, t, self.precision, stop=self.sparsity)
        knot = path.best if self.sparsity is None else -1
        lam = self.sparsity or path.lambdas[knot]
        coef = path.coef[knot].copy()  # a view would keep the whole path in memory
        intercept = path.intercept[knot]
        if self.solver == "cvxpy":
            from dwsc.selection.pursuit.oracle import PursuitOracle

            oracle = PursuitOracle(Phi, t)
            oracle.minimise(np.full(len(coef), lam))
            [coef], [intercept], _ = oracle.solution()
        duals, gap = duals_and_gap(Phi, t, lam, coef, intercept)
        return _ScoreFit(coef, intercept, duals, lam, len(path.lambdas), gap)

    def _fit_hard_margin(self, Phi: np.ndarray, t: np.ndarray) -> _ScoreFit:
        groups = Groups.singletons(Phi.shape[1])
        costs = np.full((1, len(t)), np.inf)
        solver = make_solver(self.solver, Phi, t[None], costs, groups)
        solver.minimise(np.ones(groups.size))
        [coef], [intercept], gap = solver.solution()
        return _ScoreFit(coef, intercept, solver.duals[0], lam=0.0, n_iter=1, gap=gap)


def basis_pursuit_path(
    X: ArrayLike, y: ArrayLike, *, degree: int = 1, precision: float | None = 1.0
) -> Path:
    """Find every soft-margin basis-pursuit solution for two classes, exactly.

    The weights theta that minimise  sum_i hinge_i^2 / 2 + lambda |theta|_1  are piecewise linear in
    lambda. The path lists the knots, from the empty model down to a millionth of its lambda.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Used as it is. The columns of a DataFrame name the terms.
    y : array-like of shape (n_samples,)
        Two classes. Scores are positive for the second in sorted order.
    degree : int, default=1
        The terms are all monomials of the features up to this degree.
    precision : float or None, default=1.0
        The inverse variance of the noise in the evidence. None fits it, which favours more terms.

    Returns
    -------
    Path
        `lambdas`, `intercept` and the log `evidence`, each of shape (n_knots,); `coef`, of shape
        (n_knots, n_terms); the terms' `names`; `best`, the knot of the highest evidence; and
        `complete`, which is False if a limit on the knots ended the path.

    Examples
    --------
    >>> path = basis_pursuit_path([[-1, -1], [1, 1], [-1, 1], [1, -1]], [1, 1, 0, 0], degree=2)
    >>> float(path.lambdas[0]), path.names[path.coef[-1] != 0].tolist()
    (4.0, ['x0*x1'])
    """
    samples, labels = check_X_y(X, y)
    classes, numbers = number_classes(labels)
    if len(classes) > 2:
        raise InputError(
            f"A path is for two classes, but y holds {len(classes)}. Set one against the rest."
        )
    terms = monomials(samples, degree)
    [t] = class_signs(numbers)
    path = follow_path(evaluate(terms, samples), t, precision)
    return path._replace(names=term_names(terms, getattr(X, "columns", None)))
