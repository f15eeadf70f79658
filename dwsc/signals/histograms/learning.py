"""Fitting the default model.

Its wavelets, bins and choice of features come from a sample that fits in memory. If that leaves
signals out, a second pass fits the weights to all of them.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.io.signals.collection import Signals
from dwsc.selection.grid import fit_row
from dwsc.signals.histograms.adapting import adapted_lowpass
from dwsc.signals.histograms.bands import levels_for, offered_bands
from dwsc.signals.histograms.features import PRIOR, BandFeatures
from dwsc.signals.histograms.model import RECORDS_AT_ONCE, BandModel
from dwsc.signals.histograms.octaves import class_contrasts
from dwsc.signals.histograms.refitting import refit_to_all
from dwsc.signals.histograms.ridge import indicators
from dwsc.signals.histograms.waveforms import MOST_WAVEFORM_FEATURES, WaveformFeatures
from dwsc.signals.histograms.weighing import Weights, fit_weights
from dwsc.signals.inputs import stratified_sample
from dwsc.signals.memory import READING_MEMORY, run_within_limit
from dwsc.wavelets.filters import Wavelet, finite_taps

MOST_IN_MEMORY = 6000  # records, whose kernel matrix takes 290 MB
_FEATURE_VALUES = 8e7  # features times records that are held at once
_BINNING_RECORDS = 128  # that choose the wavelets and the edges
_BINNING_VALUES = 2**23  # in those records together
_TUNING_RECORDS = 800  # that choose the ridge's settings
_SELECTING_RECORDS = 2000  # that choose `max_features`
_STREAMED_FEATURES = 2048  # that a model keeps if its signals do not fit in memory
_LEAST_DEVIATION = 1e-4


@dataclass(frozen=True)
class Learner:
    """The checked parameters of a WaveletHistogramClassifier, which tasks can take along."""

    wavelets: tuple[Wavelet, ...]
    adapted: int
    levels: int | None
    max_features: int | None
    seed: int

    def fit(self, signals: Signals, classes: np.ndarray) -> BandModel:
        fit_sample = partial(self._fit_sample, signals, classes)
        need = self.memory(signals)
        [(model, sampled)] = run_within_limit("Fitting", fit_sample, [self.seed], need)
        return refit_to_all(model, signals, classes) if sampled else model

    def memory(self, signals: Signals) -> int:
        """About the most bytes that fitting holds: the sample, its features and their kernel."""
        levels = self.levels or levels_for(min(signals.shape))
        n_bands = len(self._offered_bands(signals, levels, np.random.default_rng(0)))
        n_features = n_bands * PRIOR.size + MOST_WAVEFORM_FEATURES
        n_records = min(len(signals), MOST_IN_MEMORY)
        held = signals.loaded_bytes(n_records)
        n_records = min(n_records, int(_FEATURE_VALUES / n_features))
        return READING_MEMORY + held + n_records * (4 * n_features + 12 * n_records)

    def _fit_sample(
        self, signals: Signals, classes: np.ndarray, seed: int
    ) -> tuple[BandModel, bool]:
        """A model, and whether it has seen only some of the signals."""
        rng = np.random.default_rng(seed)
        n_signals = len(signals)
        rows = stratified_sample(classes, MOST_IN_MEMORY, rng)
        signals = signals.take(rows).loaded()
        classes = classes[rows]
        features, waveforms, contrasts = self._fit_features(signals, classes, rng)

        n_features = len(features) + len(waveforms)
        rows = stratified_sample(classes, int(_FEATURE_VALUES / n_features), rng)
        sampled = len(rows) < n_signals
        inputs, means, scales = _standardised(features, waveforms, signals.take(rows))
        used, weights = self._weigh(inputs, len(features), classes[rows], sampled, rng)

        # Bands that no feature is left of are dropped, and the features numbered anew.
        of_histograms = used[used < len(features)]
        used_bands, new_bands = np.unique(of_histograms // PRIOR.size, return_inverse=True)
        of_waveforms = used[len(of_histograms) :] - len(features) + len(used_bands) * PRIOR.size
        model = BandModel(
            features=features.only(used_bands),
            used=np.r_[new_bands * PRIOR.size + of_histograms % PRIOR.size, of_waveforms],
            means=means[used],
            scales=scales[used] * weights.scales,
            weights=weights.linear,
            intercepts=weights.intercepts,
            shares=weights.shares,
            contrasts=contrasts,
            penalty=weights.tuning.penalty,
            sharpness=weights.tuning.sharpness,
            waveforms=waveforms if len(of_waveforms) else None,
            gaussian=weights.gaussian,
        )
        return model, sampled

    def _weigh(
        self,
        inputs: np.ndarray,
        n_histograms: int,
        classes: np.ndarray,
        sampled: bool,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, Weights]:
        """Which of the `inputs` (features, records) the model uses, and their weights."""
        targets = indicators(classes, classes.max() + 1)
        tuned_on = stratified_sample(classes, _TUNING_RECORDS, rng)
        if self.max_features is not None:
            inputs = inputs[:n_histograms]
        used = np.arange(len(inputs))
        scales = np.ones(len(inputs), np.float32)
        if sampled:
            first = fit_weights(inputs, n_histograms, targets, tuned_on, rng, nonlinear=False)
            scales = first.scales
            used = _streamed(first.linear, n_histograms)
        if self.max_features is not None and self.max_features < len(used):
            rows = stratified_sample(classes, _SELECTING_RECORDS, rng)
            table = inputs[np.ix_(used, rows)].T
            used = used[_selected(table, classes[rows], self.max_features)]

        if sampled:  # all the signals will give the weights, and these are the landmarks
            inputs = inputs[np.ix_(used, tuned_on)]
            targets = targets[tuned_on]
            tuned_on = np.arange(len(tuned_on))
        elif len(used) < len(inputs):
            inputs = inputs[used]
        n_histograms = int((used < n_histograms).sum())
        nonlinear = self.max_features is None
        weights = fit_weights(inputs, n_histograms, targets, tuned_on, rng, nonlinear)
        used = used[: len(weights.scales)]
        return used, weights._replace(scales=scales[used] * weights.scales)

    def _fit_features(
        self, signals: Signals, classes: np.ndarray, rng: np.random.Generator
    ) -> tuple[BandFeatures, WaveformFeatures, np.ndarray]:
        """Both kinds of feature, and how much the classes differ in each channel and octave."""
        record_size = signals.channels * math.prod(signals.shape)
        n_records = min(_BINNING_RECORDS, _BINNING_VALUES // record_size)
        rows = stratified_sample(classes, n_records, rng)
        values, lengths = signals.probe(rows)
        levels = self.levels or levels_for(min(*signals.shape, int(np.median(lengths))))
        lowpasses = [finite_taps(wavelet)[0] for wavelet in self.wavelets]
        for n_angles in range(1, self.adapted + 1):
            lowpasses.append(adapted_lowpass(values, classes[rows], levels, n_angles))
        bands = self._offered_bands(signals, levels, rng)
        features = BandFeatures.fit(values, lengths, lowpasses, bands, rng)
        waveforms = WaveformFeatures.fit(values, lengths, classes[rows], levels, features)
        return features, waveforms, class_contrasts(values, classes[rows], levels)

    def _offered_bands(self, signals: Signals, levels: int, rng: np.random.Generator) -> np.ndarray:
        n_wavelets = len(self.wavelets) + self.adapted
        return offered_bands(signals.channels, n_wavelets, levels, len(signals.shape), rng)


def _standardised(
    features: BandFeatures, waveforms: WaveformFeatures, signals: Signals
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred (features, records), and their means and scales.

    The histograms come first, and get variances in the proportions of PRIOR.
    """
    inputs = np.empty((len(features) + len(waveforms), len(signals)), np.float32)
    histograms = inputs[: len(features)]
    for rows in signals.chunks(most=RECORDS_AT_ONCE):
        records = slice(rows[0], rows[-1] + 1)
        values, lengths = signals.read(rows)
        histograms[:, records] = features(values, lengths)
        inputs[len(features) :, records] = waveforms(values, lengths)
    means = inputs.mean(axis=1)
    inputs -= means[:, None]
    deviations = np.sqrt(np.einsum("fr,fr->f", histograms, histograms) / len(signals))
    scales = np.ones(len(inputs), np.float32)
    wanted = np.tile(np.sqrt(PRIOR).ravel(), len(features.bands))
    scales[: len(features)] = wanted / (deviations + _LEAST_DEVIATION)
    inputs *= scales[:, None]
    return inputs, means, scales


def _streamed(weights: np.ndarray, n_histograms: int) -> np.ndarray:
    """The features with the strongest `weights`. Waveforms, if there are any, get up to half."""
    waveforms = n_histograms + _strongest(weights[n_histograms:], _STREAMED_FEATURES // 2)
    histograms = _strongest(weights[:n_histograms], _STREAMED_FEATURES - len(waveforms))
    return np.r_[histograms, waveforms]


def _strongest(weights: np.ndarray, count: int) -> np.ndarray:
    """The `count` rows of `weights` that have the greatest norms, in ascending order."""
    return np.sort(np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:count])


def _selected(X: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """At most `count` columns: the strongest of an l1 logistic model that uses enough of them."""
    X = X / X.std(axis=0).max(initial=1e-12)
    C = len(X) / 10
    # About the penalty at which the first column enters, for each unit of C.
    first_entry = np.abs(X.T @ (indicators(classes, classes.max() + 1) / 2)).max() / len(X)
    for share in 0.5 ** np.arange(1, 9):
        D = first_entry * share * C
        [fit] = fit_row(X, classes, C, [D], penalty="l1", loss="logistic", tol=1e-2)
        if fit.support.sum() >= count:
            break
    return _strongest(fit.coef.T, int(np.clip(fit.support.sum(), 1, count)))
