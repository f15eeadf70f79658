"""Fitting the default model.

Its wavelets, bins and choice of features come from a sample that fits in memory. If that leaves
signals out, a second pass fits the weights to all of them.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals
from dwsc.selection.grid import fit_row
from dwsc.signals.histograms.bands import levels_for, offered_bands
from dwsc.signals.histograms.features import PRIOR, BandFeatures
from dwsc.signals.histograms.model import BandModel
from dwsc.signals.histograms.octaves import class_contrasts
from dwsc.signals.histograms.refitting import refit_to_all
from dwsc.signals.histograms.ridge import fit_ridge, indicators
from dwsc.signals.inputs import stratified_sample
from dwsc.signals.thesis.criteria import ClassSums
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.filters import Wavelet, finite_taps
from dwsc.wavelets.lattice import angle_grid, equispaced, lattice_filters
from dwsc.wavelets.transforms import cropped, most_levels

MOST_IN_MEMORY = 6000  # records, whose kernel matrix takes 290 MB
_FEATURE_VALUES = 8e7  # features times records that are held at once
_BINNING_RECORDS = 128  # that choose the wavelets and the edges
_BINNING_VALUES = 2**23  # in those records together
_TUNING_RECORDS = 800  # that choose the ridge penalty
_SELECTING_RECORDS = 2000  # that choose `max_features`
_STREAMED_FEATURES = 2048  # that a model keeps if its signals do not fit in memory
_ADAPTING_SHAPE = {1: (2048,), 2: (64, 64)}  # the most of a signal that a wavelet is adapted to
_ADAPTING_GRID = 16  # points along each angle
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
        [(model, sampled)] = run_tasks("Fitting", fit_sample, [self.seed])
        return refit_to_all(model, signals, classes) if sampled else model

    def _fit_sample(
        self, signals: Signals, classes: np.ndarray, seed: int
    ) -> tuple[BandModel, bool]:
        """A model, and whether it has seen only some of the signals."""
        rng = np.random.default_rng(seed)
        n_signals = len(signals)
        rows = stratified_sample(classes, MOST_IN_MEMORY, rng)
        signals = signals.take(rows).loaded()
        classes = classes[rows]
        features, contrasts = self._fit_features(signals, classes, rng)

        rows = stratified_sample(classes, int(_FEATURE_VALUES / len(features)), rng)
        signals = signals.take(rows)
        classes = classes[rows]
        sampled = len(rows) < n_signals
        inputs = np.empty((len(features), len(rows)), np.float32)
        for chunk in signals.chunks():
            inputs[:, chunk[0] : chunk[-1] + 1] = features(*signals.read(chunk))
        means, scales = _standardise(inputs)
        targets = indicators(classes, classes.max() + 1)
        tuning_rows = stratified_sample(classes, _TUNING_RECORDS, rng)

        used = np.arange(len(inputs))
        if sampled:
            weights, _, _ = fit_ridge(inputs, targets, tuning_rows)
            used = _strongest(weights, _STREAMED_FEATURES)
        if self.max_features is not None and self.max_features < len(used):
            rows = stratified_sample(classes, _SELECTING_RECORDS, rng)
            table = inputs[np.ix_(used, rows)].T
            used = used[_selected(table, classes[rows], self.max_features)]
        if len(used) < len(inputs):
            inputs = inputs[used]
            scales = scales[used] * _to_unit_norm(inputs)

        if sampled:  # only the tuning is kept, as all the signals will give the weights
            inputs = inputs[:, tuning_rows]
            targets = targets[tuning_rows]
            tuning_rows = np.arange(len(tuning_rows))
        weights, intercepts, tuning = fit_ridge(inputs, targets, tuning_rows)
        used_bands, new_bands = np.unique(used // PRIOR.size, return_inverse=True)
        model = BandModel(
            features=features.only(used_bands),
            used=new_bands * PRIOR.size + used % PRIOR.size,
            means=means[used],
            scales=scales,
            weights=weights,
            intercepts=intercepts,
            shares=(weights * (inputs @ (inputs.T @ weights))).sum(axis=1),
            contrasts=contrasts,
            penalty=tuning.penalty,
            sharpness=tuning.sharpness,
        )
        return model, sampled

    def _fit_features(
        self, signals: Signals, classes: np.ndarray, rng: np.random.Generator
    ) -> tuple[BandFeatures, np.ndarray]:
        """The features, and how much the classes differ in each channel and octave."""
        record_size = signals.channels * math.prod(signals.shape)
        n_records = min(_BINNING_RECORDS, _BINNING_VALUES // record_size)
        rows = stratified_sample(classes, n_records, rng)
        values, lengths = signals.probe(rows)
        levels = self.levels or levels_for(min(*signals.shape, int(np.median(lengths))))
        lowpasses = [finite_taps(wavelet)[0] for wavelet in self.wavelets]
        for n_angles in range(1, self.adapted + 1):
            lowpasses.append(_adapted_lowpass(values, classes[rows], levels, n_angles))
        bands = offered_bands(signals.channels, len(lowpasses), levels, len(signals.shape), rng)
        features = BandFeatures.fit(values, lengths, lowpasses, bands, rng)
        return features, class_contrasts(values, classes[rows], levels)


def _adapted_lowpass(
    values: np.ndarray, classes: np.ndarray, levels: int, n_angles: int
) -> np.ndarray:
    """The lattice filter whose standardised log energies have the greatest Fisher ratio."""
    values = cropped(values, _ADAPTING_SHAPE[values.ndim - 2])
    shape = values.shape[2:]
    angles = angle_grid([equispaced(_ADAPTING_GRID)] * n_angles)
    if min(shape) < 2:
        return lattice_filters(angles[0])[0]
    channels = values.reshape(-1, *shape)
    means = np.nanmean(channels, axis=tuple(range(1, channels.ndim)), keepdims=True)
    centred = np.nan_to_num(channels - means)
    norms = BandNorms(shape, min(levels, most_levels(shape)), "undecimated")
    energies = norms.powers(centred / (np.abs(centred).max() or 1), angles)

    logs = np.log(energies + 1e-12).reshape(len(angles), norms.levels, len(values), -1)
    logs = logs.transpose(1, 3, 0, 2)  # (levels, channels, filters, records)
    deviations = logs.std(axis=-1, keepdims=True) + _LEAST_DEVIATION
    standardised = (logs - logs.mean(axis=-1, keepdims=True)) / deviations
    features = standardised.reshape(-1, len(angles), len(values))
    ratios = ClassSums.of(features, classes, classes.max() + 1).fisher()
    return lattice_filters(angles[ratios.argmax()])[0]


def _standardise(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre the features in place, and give them variances in the proportions of PRIOR.

    Returns their means and scales.
    """
    means = inputs.mean(axis=1)
    inputs -= means[:, None]
    deviations = np.sqrt(np.einsum("fr,fr->f", inputs, inputs) / inputs.shape[1])
    wanted = np.resize(np.sqrt(PRIOR), len(inputs)).astype(np.float32)
    scales = wanted / (deviations + _LEAST_DEVIATION)
    inputs *= scales[:, None]
    return means, scales * _to_unit_norm(inputs)


def _to_unit_norm(inputs: np.ndarray) -> np.float32:
    """Scale in place so that the records' mean squared norm is 1. Returns the factor."""
    squares = np.einsum("fr,fr->f", inputs, inputs).sum()
    factor = np.float32(np.sqrt(inputs.shape[1] / max(squares, 1.0)))
    inputs *= factor
    return factor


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
