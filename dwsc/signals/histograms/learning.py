"""Fitting the default model: its wavelets, bins and choice of features come from a sample that fits in memory."""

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
from dwsc.wavelets.transforms import cropped

MOST_IN_MEMORY = 6000  # records, whose kernel matrix takes 290 MB
_FEATURE_VALUES = 8e7
_PROBED_RECORDS, _PROBED_VALUES = 128, 2**23
_TUNING_RECORDS, _SELECTING_RECORDS = 800, 2000
_STREAMED_FEATURES = 2048
_ADAPTING_SHAPE = {1: (2048,), 2: (64, 64)}
_ADAPTING_GRID = 16
_LEAST_DEVIATION = 1e-4


@dataclass(frozen=True)
class Learner:
    wavelets: tuple[Wavelet, ...]
    adapted: int
    levels: int | None
    max_features: int | None
    seed: int

    def fit(self, signals: Signals, classes: np.ndarray) -> BandModel:
        [(model, sampled)] = run_tasks(
            "Fitting", partial(self._fit_sample, signals, classes), [self.seed]
        )
        return refit_to_all(model, signals, classes) if sampled else model

    def _fit_sample(
        self, signals: Signals, classes: np.ndarray, seed: int
    ) -> tuple[BandModel, bool]:
        """A model, and whether it has seen only some of the signals."""
        rng, count = np.random.default_rng(seed), len(signals)
        rows = stratified_sample(classes, MOST_IN_MEMORY, rng)
        signals, classes = signals.take(rows).loaded(), classes[rows]
        features, contrasts = self._fit_features(signals, classes, rng)
        rows = stratified_sample(classes, int(_FEATURE_VALUES / len(features)), rng)
        signals, classes = signals.take(rows), classes[rows]

        inputs = np.empty((len(features), len(rows)), np.float32)
        for chunk in signals.chunks():
            inputs[:, chunk[0] : chunk[-1] + 1] = features(*signals.read(chunk))
        means, scales = _standardise(inputs)
        used, targets = np.arange(len(inputs)), indicators(classes, classes.max() + 1)
        few, sampled = stratified_sample(classes, _TUNING_RECORDS, rng), len(rows) < count
        if sampled:
            used = _strongest(fit_ridge(inputs, targets, few)[0], _STREAMED_FEATURES)
        if self.max_features is not None and self.max_features < len(used):
            some = stratified_sample(classes, _SELECTING_RECORDS, rng)
            used = used[_selected(inputs[np.ix_(used, some)].T, classes[some], self.max_features)]
        if len(used) < len(inputs):
            inputs = inputs[used]
            scales = scales[used] * _to_unit_norm(inputs)
        if sampled:  # only the tuning is kept, as all the signals will give the weights
            inputs, targets, few = inputs[:, few], targets[few], np.arange(len(few))
        weights, intercepts, tuning = fit_ridge(inputs, targets, few)
        shares = (weights * (inputs @ (inputs.T @ weights))).sum(axis=1)
        kept, places = np.unique(used // PRIOR.size, return_inverse=True)
        renumbered = places * PRIOR.size + used % PRIOR.size
        model = BandModel(
            features.only(kept),
            renumbered,
            means[used],
            scales,
            weights,
            intercepts,
            shares,
            contrasts,
            *tuning,
        )
        return model, sampled

    def _fit_features(
        self, signals: Signals, classes: np.ndarray, rng: np.random.Generator
    ) -> tuple[BandFeatures, np.ndarray]:
        size = signals.channels * math.prod(signals.shape)
        rows = stratified_sample(classes, min(_PROBED_RECORDS, _PROBED_VALUES // size), rng)
        values, lengths = signals.read(rows)
        levels = self.levels or levels_for(min(*signals.shape, int(np.median(lengths))))
        lowpasses = [finite_taps(wavelet)[0] for wavelet in self.wavelets]
        lowpasses += [
            _adapted(values, classes[rows], levels, count + 1) for count in range(self.adapted)
        ]
        bands = offered_bands(signals.channels, len(lowpasses), levels, len(signals.shape), rng)
        return BandFeatures.fit(values, lengths, lowpasses, bands, rng), class_contrasts(
            values, classes[rows], levels
        )


def _adapted(values: np.ndarray, classes: np.ndarray, levels: int, n_angles: int) -> np.ndarray:
    """The lattice filter whose standardised log energies have the greatest Fisher ratio."""
    values = cropped(values, _ADAPTING_SHAPE[values.ndim - 2])
    shape, angles = values.shape[2:], angle_grid([equispaced(_ADAPTING_GRID)] * n_angles)
    if min(shape) < 2:
        return lattice_filters(angles[0])[0]
    flat = values.reshape(-1, *shape)
    filled = np.nan_to_num(flat - np.nanmean(flat, axis=tuple(range(1, flat.ndim)), keepdims=True))
    norms = BandNorms(shape, min(levels, (min(shape) - 1).bit_length()), "undecimated")
    energies = norms.powers(filled / (np.abs(filled).max() or 1), angles)
    logs = (
        np.log(energies + 1e-12)
        .reshape(len(angles), norms.levels, len(values), -1)
        .transpose(1, 3, 0, 2)
    )
    logs = (logs - logs.mean(axis=-1, keepdims=True)) / (
        logs.std(axis=-1, keepdims=True) + _LEAST_DEVIATION
    )
    ratios = ClassSums.of(
        logs.reshape(-1, len(angles), len(values)), classes, classes.max() + 1
    ).fisher()
    return lattice_filters(angles[ratios.argmax()])[0]


def _standardise(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre the features in place, with variances in the proportions of PRIOR. Returns their means and scales."""
    means = inputs.mean(axis=1)
    inputs -= means[:, None]
    deviations = np.sqrt(np.einsum("fr,fr->f", inputs, inputs) / inputs.shape[1])
    scales = np.resize(np.sqrt(PRIOR), len(inputs)).astype(np.float32) / (
        deviations + _LEAST_DEVIATION
    )
    inputs *= scales[:, None]
    return means, scales * _to_unit_norm(inputs)


def _to_unit_norm(inputs: np.ndarray) -> np.float32:
    """Scale in place so that the records' mean squared norm is 1. Returns the factor."""
    factor = np.float32(
        np.sqrt(inputs.shape[1] / max(np.einsum("fr,fr->f", inputs, inputs).sum(), 1.0))
    )
    inputs *= factor
    return factor


def _strongest(weights: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:count])


def _selected(X: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """The columns of a sparse logistic model whose penalty falls until it uses `count`; the strongest, if more."""
    X = X / X.std(axis=0).max(initial=1e-12)
    entry = np.abs(X.T @ (indicators(classes, classes.max() + 1) / 2)).max() / len(X)
    for share in 0.5 ** np.arange(1, 9):
        [fit] = fit_row(
            X,
            classes,
            len(X) / 10,
            [entry * share * len(X) / 10],
            penalty="l1",
            loss="logistic",
            tol=1e-2,
        )
        if fit.support.sum() >= count:
            break
    return _strongest(fit.coef.T, int(np.clip(fit.support.sum(), 1, count)))
