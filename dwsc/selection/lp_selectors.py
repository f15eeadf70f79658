"""The classifiers that solve linear programs: RLP, the l1-SVM, and FSV with linear or quadratic terms."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_positive, check_size, check_sparsity
from dwsc.estimators.base import Point
from dwsc.estimators.scores import class_signs
from dwsc.selection import dca
from dwsc.selection.base import PolynomialSelector, Selector
from dwsc.selection.groups import Groups
from dwsc.selection.linear import LinearFit
from dwsc.selection.lp import make_solver
from dwsc.selection.monomials import PolynomialFit, evaluate, monomials
from dwsc.selection.subproblem import Minimiser, Relay

THESIS_SPARSITY = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
BALANCE_BELOW = 0.1  # of the largest class
MAX_QUADRATIC_FEATURES = 40


class RLP(Selector):
    """Robust linear programming: minimises the hinge loss L alone, each class against the rest.

    - `loss`: "uniform" is the mean over the rows, and "balanced" adds the means of the two sides. "auto" is
      uniform unless a class is under a tenth of the largest, where ignoring it would cost too little.
    - `solver`: "tuned" or "cvxpy".

    Fitting sets `coef_`, `intercept_`, `n_iter_` (linear programs solved), `gap_` and `converged_`. Separable
    classes have many minimisers, and this is one of them.

    >>> RLP().fit([[0.0], [1.0], [3.0]], ["low", "low", "high"]).predict([[4.0]]).tolist()
    ['high']
    """

    _fit_type = LinearFit

    def __init__(self, *, loss: str = "auto", solver: str = "tuned") -> None:
        self.loss = loss
        self.solver = solver

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        solver = _solver_for(self, X, y, Groups.from_labels(None, X.shape[1]))
        return [dca.fit_l1(solver, np.zeros(X.shape[1]))]


class L1SVC(Selector):
    """Minimises  (1 - sparsity) L + sparsity sum_g v_g,  where v_g is the largest |weight| in group g.

    - `sparsity`: in [0, 1). `None` takes the least held-out error over 0.95, 0.9, 0.8, ..., 0.1, 0.05, 0.02, 0.01.
    - `groups`: a label for each feature. By default each feature is a group, which spans the classes.

    The rest is as for `RLP`.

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
        return [dca.fit_l1(solver, np.full(groups.size, price)) for price in _prices(points)]


class FSV(Selector):
    """Feature selection by concave minimisation of  (1 - sparsity) L + sparsity sum_g (1 - exp(-5 v_g)).

    The result is the local minimum that DCA reaches in at most `max_steps` linear programs from v = `start`:
    "ones", the sparser "zeros", or "rlp", the weights of `RLP`. A `sparsity` of `None` is chosen from 0.95, 0.9,
    0.8, ..., 0.1, 0.05. The rest is as for `L1SVC`.

    >>> X = [[-1.0, 0.1, 0.0], [-2.0, -0.1, 0.1], [1.0, 0.1, 0.1], [2.0, -0.1, 0.0]]
    >>> bool(FSV(0.1, groups=["a", "b", "b"]).fit(X, [0, 0, 1, 1]).coef_[0, 1:].any())
    False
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
    """`FSV` on all terms x_j and x_j x_k, where v_j bounds every term that holds x_j. Takes at most 40 features.

    `coef_` has a column for each of `term_names_`, while `get_support` is about the original features.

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
        remedy = "Select features first, or use AlignmentSelector (--method alignment)"
        check_size("Quadratic FSV", X.shape[1], MAX_QUADRATIC_FEATURES, "features", remedy)
        terms = monomials(X, 2)
        fits = _fit_counts(self, evaluate(terms, X), y, Groups.from_terms(terms), points)
        return [PolynomialFit(**vars(fit), terms=terms) for fit in fits]


def _fit_counts(
    model: FSV | QuadraticFSV, X: np.ndarray, y: np.ndarray, groups: Groups, points: Sequence[Point]
) -> list[LinearFit]:
    check_choice("start", model.start, (*dca.STARTS, "rlp"))
    check_positive("max_steps", model.max_steps)
    prices = _prices(points)
    first, later = (_solver_for(model, X, y, groups) for _ in range(2))
    if model.start == "rlp":
        start = first.minimise(np.zeros(groups.size))
    else:
        start = np.full(groups.size, dca.STARTS[model.start])
    return [dca.fit_count(Relay(first, later), price, start, model.max_steps) for price in prices]


def _prices(points: Sequence[Point]) -> list[float]:
    """What the penalty costs in units of the loss."""
    for point in points:
        check_sparsity(point["sparsity"])
    return [point["sparsity"] / (1 - point["sparsity"]) for point in points]


def _solver_for(model: Any, X: np.ndarray, y: np.ndarray, groups: Groups) -> Minimiser:
    check_choice("loss", model.loss, ("auto", "uniform", "balanced"))
    signs, counts = class_signs(y), np.bincount(y)
    balanced = model.loss == "balanced" or (
        model.loss == "auto" and counts.min() < BALANCE_BELOW * counts.max()
    )
    side_sizes = (len(y) + signs * signs.sum(axis=1, keepdims=True)) / 2
    return make_solver(
        model.solver,
        X,
        signs,
        1 / side_sizes if balanced else np.full(signs.shape, 1 / len(y)),
        groups,
    )
