"""The base class of dwsc's scikit-learn classifiers."""

import dataclasses
import warnings
from collections.abc import Sequence
from copy import copy
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.base.errors import InputError
from dwsc.estimators.scores import Fit
from dwsc.estimators.tuning import GridSearch, Point, has_rare_class, row_points

FLOATS = [np.float64, np.float32]


class Classifier(ClassifierMixin, BaseEstimator):
    """Checks the input, chooses the parameters that are None, and stores what was fitted.

    A subclass supplies `_fit_points`, which returns dataclasses of the type `_fit_type`. Each of
    their fields becomes a fitted attribute: `coef` becomes `coef_`.
    """

    _fit_type: ClassVar[type]
    #: The values that are tried for each parameter that may be None.
    _candidates: ClassVar[dict[str, tuple]] = {}
    random_state: int | None
    classes_: np.ndarray
    n_iter_: int
    gap_: float
    converged_: bool

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the parameters that are None by held-out error, then fit to all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Used as it is, so scale it first if its columns differ in size.
        y : array-like of shape (n_samples,)
            Labels of any type, in at least two classes.

        Returns
        -------
        self

        Warns
        -----
        ConvergenceWarning
            If the final fit did not converge.
        """
        samples, classes = self._check_training_data(X, y)
        point = self._given_point() | self._choose_point(samples, classes)
        [fit] = self._fit_points(samples, classes, [point])
        self._store(point, fit)
        warn_unless_converged(self)
        return self

    def grid(self, X: ArrayLike) -> dict[str, Sequence]:
        """List the candidates of each parameter that is None.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, whose width limits some candidates.

        Returns
        -------
        dict
            The values by parameter. Earlier values win ties, and the last key runs along a row.
        """
        candidates = self._candidates.items()
        return {name: values for name, values in candidates if getattr(self, name) is None}

    def fit_row(self, X: ArrayLike, y: ArrayLike, row: Point) -> list[Self]:
        """Fit a clone for each value of the grid's last key, with warm starts.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            As for `fit`.
        y : array-like of shape (n_samples,)
            As for `fit`.
        row : dict
            A value for each of the other keys of `grid(X)`.

        Returns
        -------
        list of estimators
            In the grid's order. None of them warns, so check their `converged_`.
        """
        template = clone(self)
        samples, classes = template._check_training_data(X, y)
        points = self._points_of_row(samples, row)
        fits = self._fit_points(samples, classes, points)
        models = [copy(template).set_params(**point) for point in points]
        for model, point, fit in zip(models, points, fits, strict=True):
            model._store(point, fit)
        return models

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score each row for each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes the shape is (n_samples,), and `classes_[1]` has the positive scores.
        """
        scores = self._class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row the class of its highest score, or the first such class in a tie.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values of `classes_`.
        """
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def fitted(self) -> Fit:
        """The fitted state as plain arrays, whose `class_scores` does not check its input."""
        check_is_fitted(self, "converged_")
        names = [field.name for field in dataclasses.fields(self._fit_type)]
        return self._fit_type(**{name: getattr(self, f"{name}_") for name in names})

    @property
    def identity(self) -> tuple[str, dict[str, Any]]:
        """What stands for the unfitted estimator in a fingerprint."""
        parameters = self.get_params().items()
        plain = {name: np.array(value, object).tolist() for name, value in parameters}
        return type(self).__name__, plain

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> Sequence[Fit]:
        """A fit for each of the points, which differ in one parameter. Classes count from 0."""
        raise NotImplementedError

    def _check_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The rows as floats and their class numbers. Records the classes and the columns."""
        samples, labels = validate_data(self, X, y, dtype=FLOATS)
        self.classes_, classes = number_classes(labels)
        return samples, classes

    def _store(self, point: Point, fit: Fit) -> None:
        for name, value in (point | vars(fit)).items():
            setattr(self, f"{name}_", value)

    def _given_point(self) -> Point:
        return {name: getattr(self, name) for name in self._candidates}

    def _points_of_row(self, X: np.ndarray, row: Point) -> list[Point]:
        return [self._given_point() | point for point in row_points(self.grid(X), row)]

    def _choose_point(self, X: np.ndarray, y: np.ndarray) -> Point:
        grid = self.grid(X)
        if not grid:
            return {}
        search = GridSearch(grid, y, self.random_state, balanced=has_rare_class(y))
        outcomes = []
        for trial in search.trials:
            held = search.held_out[trial.split]
            points = self._points_of_row(X, search.rows[trial.row])
            fits = self._fit_points(X[~held], y[~held], points)
            outcomes.append(search.measure(trial, fits, X[held]))
        return search.summarise(outcomes, X.shape[1]).best

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        fit = self.fitted()
        return fit.class_scores(validate_data(self, X, dtype=FLOATS, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = getattr(self, "kernel", None) == "chi2"
        return tags


def group_points(points: Sequence[Point], fixed: str, varying: str) -> list[tuple[Any, list]]:
    """Each value of the parameter `fixed`, with the values of `varying` that go with it.

    >>> group_points([{"C": 1, "D": 5}, {"C": 1, "D": 2}], "C", "D")
    [(1, [5, 2])]
    """
    groups = groupby(points, itemgetter(fixed))
    return [(value, [point[varying] for point in group]) for value, group in groups]


def number_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the number of each row's class."""
    check_classification_targets(labels)
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {classes[0]}; at least two are needed")
    return classes, numbers


class Iterative(Protocol):
    """An estimator that reports how well it was solved."""

    n_iter_: int
    gap_: float
    converged_: bool


def warn_unless_converged(model: Iterative) -> None:
    """Warn, at the line that called the model's `fit`."""
    if not model.converged_:
        warnings.warn(
            f"{type(model).__name__} had not converged after {model.n_iter_} steps, with a gap of "
            f"{model.gap_:.1e}; scale the features, regularise more, or allow more steps",
            ConvergenceWarning,
            stacklevel=3,
        )
