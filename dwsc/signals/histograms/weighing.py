"""Fitting the weights of features that are all in memory, by kernel ridge regression.

The kernel is a sum: the histograms' inner products, a Gaussian of their principal components, and
as much of the waveforms' inner products as lowers the leave-one-out error.
"""

from typing import NamedTuple

import numpy as np

from dwsc.signals.histograms.gaussian import GaussianTerm, principal_mixtures, similarities
from dwsc.signals.histograms.ridge import INTERCEPT_VARIANCE, Tuning, solve_ridge, tune

_ROWS_AT_ONCE = 512  # of the kernel, which spares a second matrix of its size


class Weights(NamedTuple):
    """The `linear` weights (features, classes) of the features times their `scales`, and the rest.

    Waveforms that do not help have no rows. `shares` is each one's part of the scores' variance.
    """

    scales: np.ndarray
    linear: np.ndarray
    intercepts: np.ndarray
    gaussian: GaussianTerm | None
    shares: np.ndarray
    tuning: Tuning


def fit_weights(
    inputs: np.ndarray,
    n_histograms: int,
    targets: np.ndarray,
    tuned_on: np.ndarray,
    rng: np.random.Generator,
    nonlinear: bool,
) -> Weights:
    """`inputs` (features, records) are centred, and are multiplied in place by the result's scales.

    The first `n_histograms` are histograms, and the others waveforms. The records `tuned_on` choose
    the settings.
    """
    histograms, waveforms = inputs[:n_histograms], inputs[n_histograms:]
    scales = np.empty(len(inputs), np.float32)
    scales[:n_histograms] = _to_unit_norm(histograms)
    scales[n_histograms:] = _to_unit_norm(waveforms)

    kernel = (histograms.T @ histograms).astype(np.float64)
    if nonlinear:
        mixtures = principal_mixtures(kernel, rng)
        components = kernel @ mixtures
        for rows in _blocks(len(kernel)):
            kernel[rows] += similarities(components[rows], components)
    kernel += INTERCEPT_VARIANCE

    tried = waveforms[:, tuned_on]
    tuning = tune(kernel[np.ix_(tuned_on, tuned_on)], tried.T @ tried, targets[tuned_on])
    if tuning.waveform_variance:
        waveforms *= tuning.waveform_variance**0.5
        scales[n_histograms:] *= tuning.waveform_variance**0.5
        for rows in _blocks(len(kernel)):  # the solver reads the lower triangle only
            kernel[rows, : rows.stop] += waveforms[:, rows].T @ waveforms[:, : rows.stop]
    else:
        inputs = histograms
        scales = scales[:n_histograms]

    dual = solve_ridge(kernel, targets, tuning.penalty)
    linear = inputs @ dual.astype(np.float32)
    scores = (targets - tuning.penalty * dual).astype(np.float32)
    slopes = linear
    gaussian = None
    if nonlinear:
        directions = np.zeros((len(inputs), mixtures.shape[1]), np.float32)
        directions[:n_histograms] = histograms @ mixtures.astype(np.float32)
        gaussian = GaussianTerm(directions, components, dual)
        slopes = linear + directions @ _mean_slopes(components, dual)
    shares = (slopes * (inputs @ scores)).sum(axis=1)
    return Weights(scales, linear, INTERCEPT_VARIANCE * dual.sum(axis=0), gaussian, shares, tuning)


def _mean_slopes(components: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The (components, classes) slopes of the plane that best fits the Gaussian term's scores."""
    scores = [similarities(components[rows], components) @ dual for rows in _blocks(len(dual))]
    return np.linalg.lstsq(components, np.concatenate(scores))[0]


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def _to_unit_norm(inputs: np.ndarray) -> np.float32:
    """Scale in place so that the records' mean squared norm is 1. Returns the factor."""
    squares = np.einsum("fr,fr->f", inputs, inputs).sum()
    factor = np.float32(np.sqrt(inputs.shape[1] / max(squares, 1e-6)))
    inputs *= factor
    return factor
