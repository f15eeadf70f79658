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
from dwsc.io.signals.collection import Signals, standard_shape
from dwsc.io.signals.records import packed
from dwsc.io.signals.windows import Cutting
from dwsc.io.tables.names import key_of
from dwsc.signals.memory import READING_MEMORY
from dwsc.validation.calibration import Calibration

#: A collection, an array, or a list of signals of any lengths.
SignalsLike = Signals | ArrayLike


def as_signals(X: SignalsLike, ndim: int | None) -> Signals:
    """`X` as a collection. `ndim` says whether an array of three axes has channels or images."""
    if isinstance(X, Signals):
        return X
    if isinstance(X, list | tuple) and _is_ragged(X):
        records = [np.atleast_2d(np.asarray(record, float)) for record in X]
        if ndim == 2 or any(record.ndim > 2 for record in records):
            raise InputError("The images in `X` differ in size. Cut them to one size.")
        return Signals(packed(records, "X"))
    values = check_array(X, dtype=FLOATS, allow_nd=True, ensure_all_finite=False)
    return Signals(values.reshape(standard_shape(values.shape, ndim, "X")))


def _is_ragged(X: SignalsLike) -> bool:
    return isinstance(X, list | tuple) and len({np.shape(record) for record in X}) > 1


def labelled(
    X: SignalsLike, y: ArrayLike | None, ndim: int | None
) -> tuple[Signals, np.ndarray, np.ndarray]:
    """The signals, their sorted labels, and the number of each signal's class."""
    signals = as_signals(X, ndim)
    labels = column_or_1d(y, warn=True)
    check_array(labels, ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(range(len(signals)), labels)
    return signals, *number_classes(labels)


def stratified_sample(classes: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` ascending rows.

    Classes keep their proportions, but none falls below a fifth of an even share.
    """
    if len(classes) <= size:
        return np.arange(len(classes))
    counts = np.bincount(classes)
    least = max(size // (5 * len(counts)), 2)
    quotas = np.maximum(counts * size // len(classes), least)
    shuffled = rng.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    members = np.split(by_class, counts.cumsum()[:-1])
    chosen = [rows[:quota] for rows, quota in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(chosen))


class SignalEstimator(BaseEstimator):
    """An estimator that remembers the layout of its training signals, and insists on it later."""

    ndim: int | None
    #: Whether the training signals differed in length, so that any length will do.
    ragged_ = False
    #: The names of the samples, if they came from a table with a header.
    columns_: list[str] | None = None
    #: How the signals were cut, if they were windows of recordings.
    cutting_: Cutting | None = None
    #: The held-out report, which `dwsc signals train` adds.
    held_out_: dict[str, Any] | None = None
    #: What turns scores into probabilities, which it fits to the same held-out scores.
    calibration_: Calibration | None = None

    def bytes_to_fit(self, signals: Signals) -> int:
        """About the most bytes that fitting to these signals holds."""
        return READING_MEMORY + signals.loaded_bytes(len(signals))

    def _remember(self, X: SignalsLike, signals: Signals) -> None:
        self._check_features(X, reset=True)
        self.channels_ = signals.channels
        self.shape_ = signals.shape
        self.rate_ = signals.rate
        self.columns_ = signals.table.columns
        self.cutting_ = signals.windows.cutting if signals.windows else None
        self.calibration_ = None

    def _like_training(self, X: SignalsLike) -> Signals:
        """`X` as a collection, if it has the channels, length and rate of the training signals."""
        check_is_fitted(self, "shape_")
        signals = as_signals(X, len(self.shape_))
        if not self.ragged_:
            self._check_features(X, reset=False)
        any_length = self.ragged_ and len(signals.shape) == 1
        if signals.channels != self.channels_ or not (any_length or signals.shape == self.shape_):
            raise InputError(
                f"{signals.source} has {_layout(signals.channels, signals.shape)}, but the model "
                f"was trained on {_layout(self.channels_, self.shape_)}. "
                "Cut or resample the signals to that, or train on these."
            )
        if signals.rate and self.rate_ and not np.isclose(signals.rate, self.rate_, 1e-3, 0):
            raise InputError(
                f"{signals.source} is sampled at {signals.rate:g} Hz, but the model was trained "
                f"at {self.rate_:g} Hz. Resample it, or train at this rate."
            )
        names, known = signals.table.columns, self.columns_
        if names and known and names != known and set(names) == set(known):
            raise InputError(
                f"{signals.source} has its samples in another order than in training. "
                "Open it with `columns=model.columns_`."
            )
        if signals.windows and self.cutting_:
            _check_channels(signals.windows.cutting, self.cutting_, signals.source)
        return signals

    def _check_features(self, X: SignalsLike, reset: bool) -> None:
        """Record or check the number and names of an array's columns, as scikit-learn does."""
        if not isinstance(X, Signals) and not _is_ragged(X):
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _described(self) -> dict[str, Any]:
        return {
            **(self.held_out_ or {"classes": self.classes_.tolist()}),
            "channels": self.channels_,
            "samples": "any" if self.ragged_ else list(self.shape_),
            "rate": self.rate_,
            **(self.cutting_.describe() if self.cutting_ else {}),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _check_channels(cutting: Cutting, trained: Cutting, source: object) -> None:
    own, known = (
        [f"{name} {unit}".strip() for name, unit in zip(some.channels, some.units, strict=True)]
        for some in (cutting, trained)
    )
    if list(map(key_of, own)) != list(map(key_of, known)):
        raise InputError(
            f"{source} was cut with the channels {', '.join(own)}, but the model has "
            f"{', '.join(known)}. Give the recordings to dwsc predict, or open them with "
            "cutting=model.cutting_."
        )


def _layout(channels: int, shape: tuple[int, ...]) -> str:
    return f"{channels} channel{'s' * (channels > 1)} of {' x '.join(map(str, shape))} samples"
