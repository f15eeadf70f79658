"""The default classifier of signals and texture patches."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from dwsc.base.checks import check_between, check_count
from dwsc.base.errors import InputError
from dwsc.base.options import DEFAULT_SEED
from dwsc.base.summaries import Displayed
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals, Span
from dwsc.signals.histograms.bands import MAX_LEVELS
from dwsc.signals.histograms.learning import Learner
from dwsc.signals.histograms.model import BandModel
from dwsc.signals.histograms.octaves import octave_edges
from dwsc.signals.inputs import SignalEstimator, labelled
from dwsc.wavelets.filters import Wavelet


class WaveletHistogramClassifier(ClassifierMixin, Displayed, SignalEstimator):
    """A linear model on histograms and energies of undecimated wavelet bands, over a signal and each third of it.

    - `wavelets`: finite ones, by name or as lattice angles. `adapted` more, of 4 and 6 taps, are fitted to y.
    - `levels`: by default two fewer than the bits of the length, and at most 12.
    - `max_features`: keep at most this many, chosen by a sparse logistic model. Unused bands are not computed.
    - `ndim`: 1 or 2, where three axes could be channels or images.

    Signals are not normalised, so their amplitude counts. If they differ in length (as a list, or ending in NaN), the
    model takes any length. Beyond 6,000 signals, a sample chooses 2,048 features and all are then read in chunks.

    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> model = WaveletHistogramClassifier().fit(X, ["slow", "slow", "fast", "fast"])
    >>> model.predict([np.sin(1.9 * np.arange(32))]).tolist()
    ['fast']
    """

    def __init__(
        self,
        wavelets: Sequence[Wavelet] = ("haar", "db2", "sym4"),
        *,
        adapted: int = 2,
        levels: int | None = None,
        max_features: int | None = None,
        ndim: int | None = None,
        random_state: int | None = DEFAULT_SEED,
    ) -> None:
        self.wavelets = wavelets
        self.adapted = adapted
        self.levels = levels
        self.max_features = max_features
        self.ndim = ndim
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        learner = self._learner()
        signals, self.classes_, classes = labelled(X, y, self.ndim)
        self._remember(X, signals)
        self.ragged_ = any(
            run_tasks("Checking signals", partial(_is_ragged, signals), signals.spans())
        )
        self.model_ = learner.fit(signals, classes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(n, classes) scores, or for two classes (n,) that are positive for `classes_[1]`."""
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """A softmax of the scores, calibrated on leave-one-out scores."""
        return softmax(self._scores(X) * self.model_.sharpness, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def band_importances(self, rate: float | None = None) -> list[dict[str, Any]]:
        """Each channel's octaves, by falling `share` of the variance of the training scores.

        An octave is `low_hz` to `high_hz` if the `rate` is given or came with the signals, and else `low_cycles` to
        `high_cycles`, in cycles a sample.
        """
        rate, shares = rate or self.rate_, self.model_.octave_shares()
        unit, edges = (
            "hz" if rate else "cycles",
            (octave_edges(shares.shape[1] - 1) * (rate or 1)).tolist(),
        )
        return [
            {
                "channel": channel + 1,
                f"low_{unit}": edges[octave + 1],
                f"high_{unit}": edges[octave],
                "share": float(share),
            }
            for (channel, octave), share in sorted(
                np.ndenumerate(shares), key=lambda item: -item[1]
            )
        ]

    def describe(self) -> dict[str, Any]:
        return {
            **self._described(),
            "selected_features": len(self.model_.used),
            "bands": self.band_importances()[:8],
        }

    def _learner(self) -> Learner:
        wavelets = (self.wavelets,) if isinstance(self.wavelets, str) else tuple(self.wavelets)
        if self.adapted not in (0, 1, 2) or not len(wavelets) + self.adapted:
            raise InputError(
                f"adapted is {self.adapted}; it can be 0, 1 or 2, and there must be a wavelet."
            )
        if self.levels is not None:
            check_between("levels", self.levels, 1, MAX_LEVELS)
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        seed = np.random.default_rng(self.random_state).integers(2**32)
        return Learner(wavelets, self.adapted, self.levels, self.max_features, int(seed))

    def _scores(self, X: Any) -> np.ndarray:
        signals = self._like_training(X)
        return np.concatenate(
            run_tasks(
                "Classifying", partial(_scores, self.model_, self.ragged_, signals), signals.spans()
            )
        )


def _is_ragged(signals: Signals, span: Span) -> bool:
    return bool(
        min(signals.read(rows)[1].min() for rows in signals.chunks(span)) < signals.shape[-1]
    )


def _scores(model: BandModel, ragged: bool, signals: Signals, span: Span) -> np.ndarray:
    need = None if ragged else "the model was trained on whole signals. Fill or remove it."
    return np.concatenate(
        [model.scores(*signals.read(rows, need)) for rows in signals.chunks(span)]
    )
