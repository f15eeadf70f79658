"""What every classifier shares: validation, the grid of its open parameters, and its fitted attributes."""

import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.errors import InputError
from dwsc.svm.scores import Fit
from dwsc.svm.tuning import error_weights, first_best, has_rare_class, held_out_masks, weighted_errors

FLOATS = [np.float64, np.float32]
#: A value for each parameter that can be chosen by held-out error.
Point = dict[str, Any]


class Classifier(ClassifierMixin, BaseEstimator):
    """Subclasses supply `fit_row`. Each field of the fit that it returns becomes an attribute, as `coef_`."""

    _fit_type: ClassVar[Any]
    #: What is tried for a parameter that is None. Ties go to earlier values, and earlier parameters decide first.
    _candidates: ClassVar[dict[str, tuple]] = {}
    #: The parameter that stays fixed along a row of the grid.
    _row_parameter: ClassVar[str | None] = None
    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X, (n, d), as it is: scale it beforehand if its columns differ in size."""
        samples, labels = validate_data(self, X, y, dtype=FLOATS)
        self.classes_, classes = number_classes(labels)
        point = self._choose(samples, classes)
        [fit] = self.fit_row(samples, classes, [point])
        vars(self).update({f"{name}_": value for name, value in (point | vars(fit)).items()})
        warn_unless_converged(self)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) scores, or for two classes (n,) that are positive for `classes_[1]`."""
        scores = self._class_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of the highest score; the first of them in a tie."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def fit_row(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> Sequence[Fit]:
        """A fit for each point of one row of the grid, sharing work between them. y holds the classes 0..K-1."""
        raise NotImplementedError

    def axes(self) -> dict[str, tuple]:
        """The values of each parameter on the grid."""
        given = {name: getattr(self, name) for name in self._candidates}
        return {name: self._candidates[name] if value is None else (value,) for name, value in given.items()}

    def grid(self) -> tuple[list[Point], list[list[int]]]:
        """The points, in the order in which they win ties, and the numbers of the points in each row."""
        axes = self.axes()
        points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        rows: dict[Any, list[int]] = {}
        for number, point in enumerate(points):
            rows.setdefault(self._row_parameter and point[self._row_parameter], []).append(number)
        return points, list(rows.values())

    def fitted(self) -> Any:
        """The fitted state as plain arrays, which scores rows without checking them."""
        check_is_fitted(self, "converged_")
        return self._fit_type(*(getattr(self, f"{field.name}_") for field in dataclasses.fields(self._fit_type)))

    @property
    def identity(self) -> tuple[str, dict[str, Any]]:
        """What stands for the unfitted estimator in a fingerprint."""
        parameters = self.get_params()
        return type(self).__name__, {name: np.array(value, object).tolist() for name, value in parameters.items()}

    def _choose(self, X: np.ndarray, y: np.ndarray) -> Point:
        points, rows = self.grid()
        errors = np.zeros(len(points))
        if len(points) > 1:
            masks = held_out_masks(y, self.random_state)
            weights = error_weights(y, masks, has_rare_class(y))
            for held, row in itertools.product(masks, rows):
                fits = self.fit_row(X[~held], y[~held], [points[number] for number in row])
                errors[row] += weighted_errors(fits, X[held], y[held], weights[held])
        return points[first_best(errors)]

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        return self.fitted().class_scores(validate_data(self, X, dtype=FLOATS, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = getattr(self, "kernel", None) == "chi2"
        return tags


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
