"""The doubly regularised classifiers as scikit-learn estimators."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.errors import InputError
from dwsc.selection.grid import DEFAULT_TOL, THESIS_C, THESIS_D, best_point, fit_row
from dwsc.selection.linear import LinearFit

FLOATS = [np.float64, np.float32]


class LinearSelector(ClassifierMixin, SelectorMixin, BaseEstimator):
    """A linear classifier whose selected features are those with a weight. Subclasses supply `_solve`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X, (n, d), as it is: scale it beforehand if its columns differ in size."""
        samples, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y holds only one class, {self.classes_[0]}; at least two are needed")
        fit = self._solve(samples, classes)
        self.coef_, self.intercept_ = fit.coef, fit.intercept
        self.n_iter_, self.gap_, self.converged_ = fit.n_iter, fit.gap, fit.converged
        if not fit.converged:
            warnings.warn(
                f"{type(self).__name__} had not converged after {fit.n_iter} steps, with a duality gap of "
                f"{fit.gap:.1e}; scale the features, or allow more steps or a larger tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) scores, or for two classes (n,) that are positive for `classes_[1]`."""
        scores = self._class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of the highest score; the first of them in a tie."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: getattr(self, "loss", None) == "logistic")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) probabilities. Only the logistic loss gives them."""
        return softmax(self._class_scores(X), axis=1)

    def _solve(self, X: np.ndarray, y: np.ndarray) -> LinearFit:
        raise NotImplementedError

    def _fitted(self) -> LinearFit:
        check_is_fitted(self, "coef_")
        return LinearFit(self.coef_, self.intercept_, self.n_iter_, self.gap_, self.converged_)

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        return self._fitted().class_scores(validate_data(self, X, dtype=FLOATS, reset=False))

    def _get_support_mask(self) -> np.ndarray:
        return self._fitted().support

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DoublyRegularisedSVC(LinearSelector):
    """What `L2L1SVC` and `L2L0SVC` share: the choice of C and D, and the final fit."""

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.D = D
        self.loss = loss
        self.tol = tol
        self.solver = solver
        self.random_state = random_state

    def _penalty_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _solve(self, X: np.ndarray, y: np.ndarray) -> LinearFit:
        self.C_, self.D_ = self._choose_point(X, y)
        return self._fit_row(X, y, self.C_, (self.D_,))[0]

    def _fit_row(self, X: np.ndarray, y: np.ndarray, C: float, Ds: tuple[float, ...]) -> list[LinearFit]:
        return fit_row(X, y, C, Ds, loss=self.loss, tol=self.tol, solver=self.solver, **self._penalty_options())

    def _choose_point(self, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
        if self.C is not None and self.D is not None:
            return self.C, self.D
        Cs = THESIS_C if self.C is None else (self.C,)
        Ds = THESIS_D if self.D is None else (self.D,)
        held_out = _half_of_each_class(y, self.random_state)
        X_train, y_train, X_test, y_test = X[~held_out], y[~held_out], X[held_out], y[held_out]
        errors = [
            [np.mean(fit.class_scores(X_test).argmax(axis=1) != y_test) for fit in fits]
            for fits in (self._fit_row(X_train, y_train, C, Ds) for C in Cs)
        ]
        i, j = best_point(np.array(errors), Cs, Ds)
        return Cs[i], Ds[j]


class L2L1SVC(DoublyRegularisedSVC):
    """Minimises  (C / n) loss + |W|^2 / 2 + D sum_j v_j,  where v_j = max_k |W_kj| spans the classes.

    - `C`, `D`: a number is used as given. `None` takes the value with the least error on a held-out half of
      each class, from ln C in 0..10 and ln D in -5..5, and `random_state` seeds that split.
    - `loss`: "hinge", each class against the rest, or multinomial "logistic", where the first class scores 0.
      The hinge loss slows down steeply with the number of classes; beyond a handful, prefer the logistic.
    - `tol`: the relative duality gap that counts as solved. `solver`: "tuned" or "cvxpy".

    Fitting sets `coef_` (one row for two classes, else one a class), `intercept_`, `classes_`, `C_`, `D_`,
    `n_iter_` (convex problems solved), `gap_` and `converged_`.

    >>> X = [[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]]
    >>> L2L1SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"]).get_support().tolist()
    [True, False]
    """

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l1"}


class L2L0SVC(DoublyRegularisedSVC):
    """Minimises  (C / n) loss + |W|^2 / 2 + D sum_j (1 - exp(-5 v_j)),  where v_j = max_k |W_kj|.

    The last term is a smooth count of the features in use. It is not convex, so the result is the local
    minimum that DCA reaches from v = `start` ("ones", or the sparser "zeros") in at most `max_steps` convex
    problems. The other parameters and the fitted attributes are those of `L2L1SVC`.

    >>> X = [[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]]
    >>> L2L0SVC(C=10, D=1).fit(X, ["a", "a", "b", "b"]).predict([[3.0, 0.0]]).tolist()
    ['b']
    """

    def __init__(
        self,
        C: float | None = None,
        D: float | None = None,
        *,
        loss: str = "hinge",
        start: str = "ones",
        max_steps: int = 500,
        tol: float = DEFAULT_TOL,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        super().__init__(C, D, loss=loss, tol=tol, solver=solver, random_state=random_state)
        self.start = start
        self.max_steps = max_steps

    def _penalty_options(self) -> dict[str, Any]:
        return {"penalty": "l0", "start": self.start, "max_steps": self.max_steps}


def _half_of_each_class(y: np.ndarray, seed: int | None) -> np.ndarray:
    """A random mask of half the samples of each class, rounded down so that every class stays in training."""
    generator = np.random.default_rng(seed)
    mask = np.zeros(len(y), bool)
    for label in range(y.max() + 1):
        members = generator.permutation(np.flatnonzero(y == label))
        mask[members[: len(members) // 2]] = True
    if not mask.any():
        raise InputError("every class has just one sample, so none can be held out to choose C and D; give both")
    return mask
