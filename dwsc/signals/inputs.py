"""What the signal estimators accept as X and y, and samples of it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from dwsc.base.errors import InputError
from dwsc.estimators.base import FLOATS, number_classes
from dwsc.io.signals.collection import Signals, padded, standard_shape

_ARRAYS: dict[str, Any] = {"dtype": FLOATS, "allow_nd": True, "ensure_all_finite": False}


def as_signals(X: Any, ndim: int | None) -> Signals:
    """`X` is a collection, an array, or a list of signals of any lengths."""
    if isinstance(X, Signals):
        return X
    values = check_array(_rectangular(X), **_ARRAYS)
    return Signals(values.reshape(standard_shape(values.shape, ndim, "X")))


def _rectangular(X: Any) -> Any:
    if isinstance(X, list | tuple) and len({np.shape(record) for record in X}) > 1:
        return padded([np.atleast_1d(np.asarray(record, float)) for record in X], "X")
    return X


def labelled(
    X: Any, y: ArrayLike | None, ndim: int | None
) -> tuple[Signals, np.ndarray, np.ndarray]:
    """The signals, their sorted labels, and the number of each signal's class."""
    signals, labels = as_signals(X, ndim), column_or_1d(y, warn=True)
    check_consistent_length(
        range(len(signals)), check_array(labels, ensure_2d=False, dtype=None, input_name="y")
    )
    return signals, *number_classes(labels)


def stratified_sample(classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` ascending rows. Classes keep their proportions, but none falls below a fifth of an even share."""
    if len(classes) <= size:
        return np.arange(len(classes))
    counts = np.bincount(classes)
    quotas = np.maximum(counts * size // len(classes), max(size // (5 * len(counts)), 2))
    shuffled = rng.permutation(len(classes))
    members = np.split(shuffled[np.argsort(classes[shuffled], kind="stable")], counts.cumsum()[:-1])
    return np.sort(
        np.concatenate([rows[:quota] for rows, quota in zip(members, quotas, strict=True)])
    )


class SignalEstimator(BaseEstimator):
    """It remembers the layout of its training signals, and insists on it later."""

    ndim: int | None
    #: Whether the training signals differed in length, so that any length will do.
    ragged_ = False

    def _remember(self, X: Any, signals: Signals) -> None:
        if not isinstance(X, Signals):
            validate_data(self, _rectangular(X), skip_check_array=True)
        self.channels_, self.shape_, self.rate_ = signals.channels, signals.shape, signals.rate

    def _like_training(self, X: Any) -> Signals:
        check_is_fitted(self, "shape_")
        signals = as_signals(X, len(self.shape_))
        if not isinstance(X, Signals) and not self.ragged_:
            validate_data(self, _rectangular(X), reset=False, skip_check_array=True)
        alike = signals.shape == self.shape_ or (self.ragged_ and len(signals.shape) == 1)
        if signals.channels != self.channels_ or not alike:
            raise InputError(
                f"{signals.source} has {_layout(signals.channels, signals.shape)}, but the model was trained on "
                f"{_layout(self.channels_, self.shape_)}. Cut or resample the signals to that, or train on these."
            )
        if signals.rate and self.rate_ and not np.isclose(signals.rate, self.rate_):
            raise InputError(
                f"{signals.source} is sampled at {signals.rate:g} Hz, but the model was trained at {self.rate_:g} Hz. "
                "Resample it, or train at this rate."
            )
        return signals

    def _described(self) -> dict[str, Any]:
        lengths = "any" if self.ragged_ else list(self.shape_)
        classes = getattr(
            self, "held_out_", {"classes": self.classes_.tolist()}
        )  # the command adds that report
        return {**classes, "channels": self.channels_, "samples": lengths, "rate": self.rate_}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _layout(channels: int, shape: tuple[int, ...]) -> str:
    return f"{channels} channel{'s' * (channels > 1)} of {' x '.join(map(str, shape))} samples"
