"""The classifiers that solve linear programs: RLP, the l1-SVM, and linear and quadratic FSV."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_positive, check_size, check_sparsity
from dwsc.estimators.scores import class_signs
from dwsc.estimators.tuning import Point
from dwsc.selection.base import PolynomialSelector, Selector
from dwsc.selection.common import dca
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.linear import LinearFit
from dwsc.selection.common.monomials import PolynomialFit, evaluate, monomials
from dwsc.selection.common.subproblem import Solver
from dwsc.selection.common.warm_starts import TwoStageSolver
from dwsc.selection.programs.solver import make_solver

THESIS_SPARSITY = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
BALANCE_BELOW = 0.1  # of the largest class
MAX_QUADRATIC_FEATURES = 40


class RLP(Selector):
    """Robust linear programming: the linear classifier of least hinge loss, with no penalty.

    Each class is set against the rest. Separable classes have many minimisers of the loss L, and
    this is one of them.

    Parameters
    ----------
    loss : {"auto", "uniform", "balanced"}, default="auto"
        "uniform" makes L the mean hinge loss of the rows, and "balanced" the sum of the means of
        the two sides. "auto" is uniform unless a class is under a tenth of the largest, where
        ignoring it would cost too little.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.

    Attributes
    ----------
    coef_ : ndarray of shape (n_scores, n_features)
        The weights.
    intercept_ : ndarray of shape (n_scores,)
        The biases, which are not penalised.
    n_iter_ : int
        The number of convex problems solved.
    gap_ : float
        The relative duality gap of the last of them.
    converged_ : bool
        Whether the fit reached its tolerance. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> RLP().fit([[0.0], [1.0], [3.0]], ["low", "low", "high"]).predict([[4.0]]).tolist()
    ['high']
    """

    _fit_type = LinearFit

    def __init__(self, *, loss: str = "auto", solver: str = "tuned") -> None:
        self.loss = loss
        self.solver = solver

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        solver = _solver_for(self, X, y, Groups.singletons(X.shape[1]))
        return [dca.fit_l1(solver, np.zeros(X.shape[1]))]


class L1SVC(Selector):
    """A linear SVM with an l1 penalty alone, which selects features or groups of them.

    With L the hinge loss of each class against the rest, and v_g the largest |weight| in group g,
    it solves the linear program that minimises::

        (1 - sparsity) L + sparsity sum_g v_g

    X is not rescaled, so standardise it first.

    Parameters
    ----------
    sparsity : float, optional
        The penalty's share of the objective, in [0, 1). By default, chosen by held-out error from
        0.95, 0.9, 0.8, ..., 0.1, 0.05, 0.02, 0.01.
    loss : {"auto", "uniform", "balanced"}, default="auto"
        "uniform" makes L the mean hinge loss of the rows, and "balanced" the sum of the means of
        the two sides. "auto" is uniform unless a class is under a tenth of the largest, where
        ignoring it would cost too little.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group are selected together. By default each
        feature is a group, which spans the classes.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

    Attributes
    ----------
    coef_ : ndarray of shape (n_scores, n_features)
        The weights W. Those of a dropped feature are 0.
    intercept_ : ndarray of shape (n_scores,)
        The biases, which are not penalised.
    sparsity_ : float
        The given or chosen `sparsity`.
    n_iter_ : int
        The number of convex problems solved.
    gap_ : float
        The relative duality gap of the last of them.
    converged_ : bool
        Whether the fit reached its tolerance. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]]
    >>> L1SVC(0.1).fit(X, [0, 0, 1, 1]).get_support().tolist()
    [True, False]
    """

    _fit_type = LinearFit
    _candidates: ClassVar = {"sparsity": (*THESIS_SPARSITY, 0.02, 0.01)}

    def __init__(
        self,
        sparsity: float | None = None,
        *,
        loss: str = "auto",
        groups: ArrayLike | None = None,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.sparsity = sparsity
        self.loss = loss
        self.groups = groups
        self.solver = solver
        self.random_state = random_state

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        groups = Groups.from_labels(self.groups, X.shape[1])
        solver = _solver_for(self, X, y, groups)
        weights = _penalty_weights(points)
        return [dca.fit_l1(solver, np.full(groups.size, weight)) for weight in weights]


class FSV(Selector):
    """Feature selection by concave minimisation: a linear classifier on very few features.

    With L the hinge loss of each class against the rest, and v_g the largest |weight| in group g,
    it minimises::

        (1 - sparsity) L + sparsity sum_g (1 - exp(-5 v_g))

    The result is the local minimum that the difference-of-convex algorithm (DCA) reaches by a
    sequence of linear programs. X is not rescaled, so standardise it first.

    Parameters
    ----------
    sparsity : float, optional
        The penalty's share of the objective, in [0, 1). By default, chosen by held-out error from
        0.95, 0.9, 0.8, ..., 0.1, 0.05.
    loss : {"auto", "uniform", "balanced"}, default="auto"
        "uniform" makes L the mean hinge loss of the rows, and "balanced" the sum of the means of
        the two sides. "auto" is uniform unless a class is under a tenth of the largest, where
        ignoring it would cost too little.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group are selected together. By default each
        feature is a group, which spans the classes.
    start : {"ones", "zeros", "rlp"}, default="ones"
        The v from which DCA starts. "zeros" gives sparser models; "rlp" is the weights of `RLP`.
    max_steps : int, default=500
        The most convex problems that DCA solves for one fit.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

    Attributes
    ----------
    coef_ : ndarray of shape (n_scores, n_features)
        The weights W. Those of a dropped feature are 0.
    intercept_ : ndarray of shape (n_scores,)
        The biases, which are not penalised.
    sparsity_ : float
        The given or chosen `sparsity`.
    n_iter_ : int
        The number of convex problems solved.
    gap_ : float
        The relative duality gap of the last of them.
    converged_ : bool
        Whether the fit reached its tolerance. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[-1.0, 0.1, 0.0], [-2.0, -0.1, 0.1], [1.0, 0.1, 0.1], [2.0, -0.1, 0.0]]
    >>> FSV(0.1, groups=["a", "b", "b"]).fit(X, [0, 0, 1, 1]).get_support().tolist()
    [True, False, False]
    """

    _fit_type = LinearFit
    _candidates: ClassVar = {"sparsity": THESIS_SPARSITY}

    def __init__(
        self,
        sparsity: float | None = None,
        *,
        loss: str = "auto",
        groups: ArrayLike | None = None,
        start: str = "ones",
        max_steps: int = dca.MAX_STEPS,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.sparsity = sparsity
        self.loss = loss
        self.groups = groups
        self.start = start
        self.max_steps = max_steps
        self.solver = solver
        self.random_state = random_state

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        return _fit_counts(self, X, y, Groups.from_labels(self.groups, X.shape[1]), points)


class QuadraticFSV(PolynomialSelector):
    """`FSV` with a quadratic boundary, for at most 40 features.

    The classifier is linear in all terms x_j and x_j x_k. With L the hinge loss of each class
    against the rest, and v_j the largest |weight| of any term that holds x_j, it minimises::

        (1 - sparsity) L + sparsity sum_j (1 - exp(-5 v_j))

    So it selects original features, and `get_support` is about those.

    Parameters
    ----------
    sparsity : float, optional
        The penalty's share of the objective, in [0, 1). By default, chosen by held-out error from
        0.95, 0.9, 0.8, ..., 0.1, 0.05.
    loss : {"auto", "uniform", "balanced"}, default="auto"
        "uniform" makes L the mean hinge loss of the rows, and "balanced" the sum of the means of
        the two sides. "auto" is uniform unless a class is under a tenth of the largest, where
        ignoring it would cost too little.
    start : {"ones", "zeros", "rlp"}, default="ones"
        The v from which DCA starts. "zeros" gives sparser models; "rlp" is the weights of `RLP`.
    max_steps : int, default=500
        The most convex problems that DCA solves for one fit.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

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
    sparsity_ : float
        The given or chosen `sparsity`.
    n_iter_ : int
        The number of convex problems solved.
    gap_ : float
        The relative duality gap of the last of them.
    converged_ : bool
        Whether the fit reached its tolerance. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[-1.0, -1.0, 0.1], [1.0, 1.0, 0.1], [-1.0, 1.0, 0.1], [1.0, -1.0, 0.1]]
    >>> QuadraticFSV(0.1).fit(X, [0, 0, 1, 1]).get_support().tolist()
    [True, True, False]
    """

    _candidates: ClassVar = {"sparsity": THESIS_SPARSITY}

    def __init__(
        self,
        sparsity: float | None = None,
        *,
        loss: str = "auto",
        start: str = "ones",
        max_steps: int = dca.MAX_STEPS,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.sparsity = sparsity
        self.loss = loss
        self.start = start
        self.max_steps = max_steps
        self.solver = solver
        self.random_state = random_state

    def _fit_points(
        self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]
    ) -> list[PolynomialFit]:
        remedy = "Select features first, or use AlignmentSelector (`method='alignment'`)"
        check_size("Quadratic FSV", X.shape[1], MAX_QUADRATIC_FEATURES, "features", remedy)
        terms = monomials(X, 2)
        fits = _fit_counts(self, evaluate(terms, X), y, Groups.from_terms(terms), points)
        return [PolynomialFit(**vars(fit), terms=terms) for fit in fits]


def _fit_counts(
    model: FSV | QuadraticFSV, X: np.ndarray, y: np.ndarray, groups: Groups, points: Sequence[Point]
) -> list[LinearFit]:
    """Run DCA for each point's sparsity."""
    check_choice("`start`", model.start, (*dca.STARTS, "rlp"))
    check_positive("`max_steps`", model.max_steps)
    weights = _penalty_weights(points)
    first = _solver_for(model, X, y, groups)
    later = _solver_for(model, X, y, groups)
    if model.start == "rlp":
        start = first.minimise(np.zeros(groups.size))
    else:
        start = np.full(groups.size, dca.STARTS[model.start])
    return [
        dca.fit_count(TwoStageSolver(first, later), weight, start, model.max_steps)
        for weight in weights
    ]


def _penalty_weights(points: Sequence[Point]) -> list[float]:
    """For each point, the weight of the penalty when the loss has the weight 1."""
    for point in points:
        check_sparsity(point["sparsity"])
    return [point["sparsity"] / (1 - point["sparsity"]) for point in points]


def _solver_for(
    model: RLP | L1SVC | FSV | QuadraticFSV, X: np.ndarray, y: np.ndarray, groups: Groups
) -> Solver:
    return make_solver(model.solver, X, class_signs(y), _hinge_costs(model.loss, y), groups)


def _hinge_costs(loss: str, y: np.ndarray) -> np.ndarray:
    """The weight of each hinge in the loss, (n_scores, n)."""
    check_choice("`loss`", loss, ("auto", "uniform", "balanced"))
    if loss == "auto":
        counts = np.bincount(y)
        loss = "balanced" if counts.min() < BALANCE_BELOW * counts.max() else "uniform"
    signs = class_signs(y)
    if loss == "uniform":
        return np.full(signs.shape, 1 / len(y))
    n_positive = (signs > 0).sum(axis=1, keepdims=True)
    return 1 / np.where(signs > 0, n_positive, len(y) - n_positive)
