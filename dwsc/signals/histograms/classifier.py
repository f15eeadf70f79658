"""The default classifier of signals and texture patches."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from dwsc.base.checks import check_between, check_count
from dwsc.base.errors import InputError
from dwsc.base.options import DEFAULT_SEED
from dwsc.base.summaries import Displayed
from dwsc.io.signals.collection import Signals, Span
from dwsc.signals.histograms.bands import MAX_LEVELS
from dwsc.signals.histograms.learning import Learner
from dwsc.signals.histograms.model import BandModel
from dwsc.signals.histograms.octaves import octave_edges
from dwsc.signals.inputs import SignalEstimator, labelled
from dwsc.signals.memory import run_within_limit
from dwsc.wavelets.filters import Wavelet


class WaveletHistogramClassifier(ClassifierMixin, Displayed, SignalEstimator):
    """A kernel ridge classifier on the histograms and waveforms of undecimated wavelet bands.

    Each band is measured over the whole signal and over each third of it. Where that lowers the
    leave-one-out error, the bands' values at fixed times count too. Signals are not normalised, so
    their amplitude counts. If they differ in length (as a list, or ending in NaN), the model takes
    any length. Beyond 6,000 signals, a sample chooses 2,048 features, and all signals are then read
    in chunks.

    Parameters
    ----------
    wavelets : sequence, default ("haar", "db2", "sym4")
        Finite wavelets, each by name or as lattice angles.
    adapted : {0, 1, 2}, default 2
        How many further wavelets, of 4 and 6 taps, are fitted to the classes.
    levels : int, optional
        From 1 to 12. By default two fewer than the bits of the length, and at most 12.
    max_features : int, optional
        Make the model linear in at most this many histogram features, chosen by a sparse logistic
        model. Bands that are left unused are not computed.
    ndim : {1, 2}, optional
        Whether X of three axes holds signals with channels (1) or images (2). By default it holds
        images if both sides are at least 8, and neither is over twice the other.
    random_state : int or None, default 0
        Seed of the samples of signals and bands.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    channels_ : int
        Channels of a signal.
    shape_ : tuple of int
        Samples of one channel of the longest training signal.
    rate_ : float or None
        Samples a second, if that came with the signals.
    ragged_ : bool
        Whether the training signals differed in length.
    cutting_ : Cutting or None
        How the signals were cut, if they were windows of recordings.

    Examples
    --------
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

    def fit(self, X: ArrayLike | Signals, y: ArrayLike) -> Self:
        """Learn the classes.

        Parameters
        ----------
        X : array_like or Signals
            Signals or images, one a record, or what `dwsc.open_signals` gives.
        y : array_like
            The label of each record.
        """
        learner = self._learner()
        signals, self.classes_, classes = labelled(X, y, self.ndim)
        self._remember(X, signals)
        is_ragged = partial(_is_ragged, signals)
        self.ragged_ = not signals.windows and any(
            run_within_limit("Checking signals", is_ragged, signals.spans())
        )
        self.model_ = learner.fit(signals, classes)
        return self

    def decision_function(self, X: ArrayLike | Signals) -> np.ndarray:
        """Scores (records, classes). For two classes they are (records,), positive for the second.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        scores = self._scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike | Signals) -> np.ndarray:
        """Probabilities (records, classes), calibrated on held-out scores.

        Those are from the folds of `dwsc signals train`, or else from leaving one signal out.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        return self.probabilities_of(self.decision_function(X))

    def probabilities_of(self, scores: np.ndarray) -> np.ndarray:
        """What `predict_proba` gives, without computing the scores again.

        Parameters
        ----------
        scores : ndarray
            What `decision_function` gave.
        """
        if self.calibration_:
            return self.calibration_(scores)
        by_class = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return softmax(by_class * self.model_.sharpness, axis=1)

    def predict(self, X: ArrayLike | Signals) -> np.ndarray:
        """The label of each record.

        Parameters
        ----------
        X : array_like or Signals
            Signals like those of `fit`.
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def band_importances(self, rate: float | None = None) -> list[dict[str, Any]]:
        """Each channel's octaves, by falling `share` of the variance of the training scores.

        Parameters
        ----------
        rate : float, optional
            Samples a second. By default it is the rate that came with the signals.

        Returns
        -------
        list of dict
            Each has `channel` (its name, or its number from 1) and `share`. With a rate, its
            octave is `low_hz` to `high_hz`, and else `low_cycles` to `high_cycles`, in cycles a
            sample.
        """
        rate = rate or self.rate_
        unit = "hz" if rate else "cycles"
        shares = self.model_.octave_shares()
        edges = (octave_edges(shares.shape[1] - 1) * (rate or 1)).tolist()
        octaves = [
            {
                "channel": self.cutting_.channels[channel] if self.cutting_ else channel + 1,
                f"low_{unit}": edges[octave + 1],
                f"high_{unit}": edges[octave],
                "share": float(share),
            }
            for (channel, octave), share in np.ndenumerate(shares)
        ]
        return sorted(octaves, key=itemgetter("share"), reverse=True)

    def describe(self) -> dict[str, Any]:
        """The classes, the signals' layout and the most important octaves, as plain data."""
        return {
            **self._described(),
            "selected_features": len(self.model_.used),
            "waveform_share": self.model_.waveform_share,
            "bands": self.band_importances()[:8],
        }

    def bytes_to_fit(self, signals: Signals) -> int:
        return self._learner().memory(signals)

    def _learner(self) -> Learner:
        wavelets = (self.wavelets,) if isinstance(self.wavelets, str) else tuple(self.wavelets)
        if self.adapted not in (0, 1, 2) or not len(wavelets) + self.adapted:
            raise InputError(
                f"`adapted` is {self.adapted}; it can be 0, 1 or 2, and there must be a wavelet."
            )
        if self.levels is not None:
            check_between("`levels`", self.levels, 1, MAX_LEVELS)
        if self.max_features is not None:
            check_count("`max_features`", self.max_features)
        seed = np.random.default_rng(self.random_state).integers(2**32)
        return Learner(wavelets, self.adapted, self.levels, self.max_features, int(seed))

    def _scores(self, X: ArrayLike | Signals) -> np.ndarray:
        signals = self._like_training(X)
        score = partial(_scores, self.model_, self.ragged_, signals)
        return np.concatenate(list(run_within_limit("Classifying", score, signals.spans())))


def _is_ragged(signals: Signals, span: Span) -> bool:
    shortest = min(signals.read(rows)[1].min() for rows in signals.chunks(span))
    return bool(shortest < signals.shape[-1])


def _scores(model: BandModel, ragged: bool, signals: Signals, span: Span) -> np.ndarray:
    why_whole = None if ragged else "the model was trained on whole signals. Fill or remove it."
    scores = [model.scores(*signals.read(rows, why_whole)) for rows in signals.chunks(span)]
    return np.concatenate(scores)
