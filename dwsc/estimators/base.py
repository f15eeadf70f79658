"""What every classifier shares: validation, the grid of its open parameters, and its fitted attributes."""

import dataclasses
import warnings
from collections.abc import Sequence
from copy import copy
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.base.errors import InputError
from dwsc.estimators.scores import Fit
from dwsc.estimators.tuning import (
    best_point,
    error_weights,
    grid_rows,
    has_rare_class,
    held_out_masks,
    weighted_errors,
)

FLOATS = [np.float64, np.float32]
#: A value for each parameter that can be chosen by held-out error.
Point = dict[str, Any]


class Classifier(ClassifierMixin, BaseEstimator):
    """Subclasses supply `_fit_points`. Each field of a fit that it returns becomes an attribute, as `coef_`."""

    _fit_type: ClassVar[Any]
    #: What is tried for a parameter that is None, as `grid` gives it.
    _candidates: ClassVar[dict[str, tuple]] = {}
    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X, (n, d), as it is: scale it beforehand if its columns differ in size."""
        samples, classes = self._take(X, y)
        point = self._given() | self._choose(samples, classes)
        [fit] = self._fit_points(samples, classes, [point])
        warn_unless_converged(self._keep(point, fit))
        return self

    def grid(self, X: ArrayLike) -> dict[str, Sequence]:
        """The candidates of each parameter that is None. Earlier ones win ties, and the last key runs along a row."""
        return {
            name: values for name, values in self._candidates.items() if getattr(self, name) is None
        }

    def fit_row(self, X: ArrayLike, y: ArrayLike, row: Point) -> list[Self]:
        """A fitted clone for each value of the grid's last key, with its other keys as in `row`.

        The fits share their work. None of them warns: see their `converged_`.
        """
        template = clone(self)
        samples, classes = template._take(X, y)
        points = self._points(self.grid(samples), row)
        fits = self._fit_points(samples, classes, points)
        return [
            copy(template).set_params(**point)._keep(point, fit)
            for point, fit in zip(points, fits, strict=True)
        ]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) scores, or for two classes (n,) that are positive for `classes_[1]`."""
        scores = self._class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of the highest score; the first of them in a tie."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def fitted(self) -> Any:
        """The fitted state as plain arrays, which scores rows without checking them."""
        check_is_fitted(self, "converged_")
        return self._fit_type(
            *(getattr(self, f"{field.name}_") for field in dataclasses.fields(self._fit_type))
        )

    @property
    def identity(self) -> tuple[str, dict[str, Any]]:
        """What stands for the unfitted estimator in a fingerprint."""
        parameters = self.get_params()
        return type(self).__name__, {
            name: np.array(value, object).tolist() for name, value in parameters.items()
        }

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> Sequence[Fit]:
        """A fit for each of the points, which differ in one parameter. y holds the classes 0..K-1."""
        raise NotImplementedError

    def _take(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        samples, labels = validate_data(self, X, y, dtype=FLOATS)
        self.classes_, classes = number_classes(labels)
        return samples, classes

    def _keep(self, point: Point, fit: Fit) -> Self:
        for name, value in (point | vars(fit)).items():
            setattr(self, f"{name}_", value)
        return self

    def _given(self) -> Point:
        return {name: getattr(self, name) for name in self._candidates}

    def _points(self, grid: dict[str, Sequence], row: Point) -> list[Point]:
        if not grid:
            return [self._given()]
        last = list(grid)[-1]
        return [self._given() | row | {last: value} for value in grid[last]]

    def _choose(self, X: np.ndarray, y: np.ndarray) -> Point:
        if not (grid := self.grid(X)):
            return {}
        masks, rows = held_out_masks(y, self.random_state), grid_rows(grid)
        weights = error_weights(y, masks, has_rare_class(y))
        errors = np.zeros((len(rows), len(list(grid.values())[-1])))
        for held in masks:
            kept, tested = (X[~held], y[~held]), (X[held], y[held], weights[held])
            errors += [
                weighted_errors(self._fit_points(*kept, self._points(grid, row)), *tested)
                for row in rows
            ]
        return best_point(grid, errors)

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.fitted().class_scores(validate_data(self, X, dtype=FLOATS, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = getattr(self, "kernel", None) == "chi2"
        return tags


def runs(points: Sequence[Point], fixed: str, varying: str) -> list[tuple[Any, list]]:
    """Each value of the parameter `fixed`, with the values of the other that go with it."""
    return [
        (value, [point[varying] for point in run])
        for value, run in groupby(points, itemgetter(fixed))
    ]


def number_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the number of each row's class."""
    check_classification_targets(labels)
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y holds only one class, {classes[0]}; at least two are needed")
    return classes, numbers


def warn_unless_converged(model: Any) -> None:
    if not model.converged_:
        warnings.warn(
            f"{type(model).__name__} had not converged after {model.n_iter_} steps, with a gap of "
            f"{model.gap_:.1e}; scale the features, regularise more, or allow more steps",
            ConvergenceWarning,
            stacklevel=3,
        )
