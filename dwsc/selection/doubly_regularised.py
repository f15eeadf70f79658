"""The doubly regularised classifiers as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if

from dwsc.estimators.base import group_points
from dwsc.estimators.tuning import Point
from dwsc.selection.base import Selector
from dwsc.selection.common import dca
from dwsc.selection.common.linear import LinearFit
from dwsc.selection.grid import DEFAULT_TOL, THESIS_C, THESIS_D, fit_row


class DoublyRegularisedSVC(Selector):
    """What `L2L1SVC` and `L2L0SVC` share."""

    _fit_type = LinearFit
    _candidates: ClassVar = {"C": THESIS_C[::-1], "D": THESIS_D}

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        groups: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.D = D
        self.loss = loss
        self.groups = groups
        self.tol = tol
        self.solver = solver
        self.random_state = random_state

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability. Only the logistic loss has this method.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._class_scores(X), axis=1)

    def _penalty_options(self) -> dict[str, Any]:
        """The arguments of `fit_row` that set the sparsity term."""
        raise NotImplementedError

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[LinearFit]:
        options: dict[str, Any] = {
            "loss": self.loss,
            "groups": self.groups,
            "tol": self.tol,
            "solver": self.solver,
        }
        fits = []
        for C, Ds in group_points(points, "C", "D"):
            fits += fit_row(X, y, C, Ds, **options, **self._penalty_options())
        return fits


class L2L1SVC(DoublyRegularisedSVC):
    """A linear SVM that selects features by an l1 penalty beside its l2 penalty.

    With v_j = max_k |W_kj|, so that all classes share one set of features, it minimises::

        (C / n) loss + |W|^2 / 2 + D sum_j v_j

    The problem is convex. X is not rescaled, so standardise it first.

    Parameters
    ----------
    C : float, optional
        The weight of the mean loss. By default, chosen by held-out error from ln C = 0, ..., 10.
    D : float, optional
        The weight of the sparsity term. By default, chosen with `C` from ln D = -5, ..., 5.
    loss : {"hinge", "logistic"}, default="hinge"
        "hinge" sets each class against the rest. It slows down steeply with the number of classes
        and rows, and refuses what would take too long. "logistic" is multinomial, with a score of 0
        for the first class, and gives `predict_proba`.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group share one v, so they are selected
        together. Needs the hinge loss or cvxpy.
    tol : float, default=1e-8
        The relative duality gap that counts as solved. The tuned solvers take it as at least 1e-6
        for the hinge loss, and for the logistic loss on float32 rows.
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
    C_, D_ : float
        The given or chosen `C` and `D`.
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
    >>> L2L1SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"]).get_support().tolist()
    [True, False]
    """

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l1"}


class L2L0SVC(DoublyRegularisedSVC):
    """A linear SVM that selects features by penalising their number beside its l2 penalty.

    With v_j = max_k |W_kj|, so that all classes share one set of features, it minimises::

        (C / n) loss + |W|^2 / 2 + D sum_j (1 - exp(-5 v_j))

    The last term is a smooth count of the features in use. It is not convex, so the result is the
    local minimum that the difference-of-convex algorithm (DCA) reaches. It usually keeps fewer
    features than `L2L1SVC`. X is not rescaled, so standardise it first.

    Parameters
    ----------
    C : float, optional
        The weight of the mean loss. By default, chosen by held-out error from ln C = 0, ..., 10.
    D : float, optional
        The weight of the sparsity term. By default, chosen with `C` from ln D = -5, ..., 5.
    loss : {"hinge", "logistic"}, default="hinge"
        "hinge" sets each class against the rest. It slows down steeply with the number of classes
        and rows, and refuses what would take too long. "logistic" is multinomial, with a score of 0
        for the first class, and gives `predict_proba`.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group share one v, so they are selected
        together. Needs the hinge loss or cvxpy.
    start : {"ones", "zeros"}, default="ones"
        The v from which DCA starts. "zeros" gives sparser models.
    max_steps : int, default=500
        The most convex problems that DCA solves for one fit.
    tol : float, default=1e-8
        The relative duality gap that counts as solved. The tuned solvers take it as at least 1e-6
        for the hinge loss, and for the logistic loss on float32 rows.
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
    C_, D_ : float
        The given or chosen `C` and `D`.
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
    >>> model = L2L0SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"])
    >>> model.get_support().tolist(), model.predict([[3.0, 0.0]]).tolist()
    ([True, False], ['b'])
    """

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        groups: ArrayLike | None = None,
        start: str = "ones",
        max_steps: int = dca.MAX_STEPS,
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            C, D, loss=loss, groups=groups, tol=tol, solver=solver, random_state=random_state
        )
        self.start = start
        self.max_steps = max_steps

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l0", "start": self.start, "max_steps": self.max_steps}
