"""Fitting the weights of a model to more signals than fit in memory, chunk by chunk."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals, Span
from dwsc.signals.histograms.gaussian import GaussianTerm, similarities
from dwsc.signals.histograms.model import BandModel
from dwsc.signals.histograms.ridge import indicators, solve_ridge
from dwsc.signals.memory import run_within_limit

_TASKS = 32
_RECORDS_AT_ONCE = 1024
_SUMMING_MEMORY = 250_000_000
_NEGLIGIBLE = 1e-7  # of the greatest eigenvalue of the landmarks' similarities


def refit_to_all(model: BandModel, signals: Signals, classes: np.ndarray) -> BandModel:
    """The exact ridge solution on every record, from sums of products.

    The Gaussian term keeps its landmarks, whose similarities are features (Nystrom's method).
    """
    [whitening] = run_tasks("Preparing", _whitening, [model.gaussian])
    n_inputs = len(model.used)
    size = n_inputs + whitening.shape[1] + 1
    triangle = np.zeros(size * (size + 1) // 2)
    moments = np.zeros((size, len(model.intercepts)))
    products = partial(_products, model, whitening, signals, classes)
    spans = signals.spans(_TASKS)
    for sums in run_within_limit("Summing over all signals", products, spans, _SUMMING_MEMORY):
        triangle += sums[0]
        moments += sums[1]
    [solution] = run_tasks("Solving", partial(_solve, triangle, moments), [model.penalty])

    weights = solution[:n_inputs].astype(np.float32)
    model = replace(model, weights=weights, intercepts=solution[-1])
    if not model.gaussian:
        return model
    gaussian = replace(model.gaussian, weights=whitening @ solution[n_inputs:-1])
    return replace(model, gaussian=gaussian)


def _whitening(gaussian: GaussianTerm | None) -> np.ndarray:
    """What turns similarities into features whose inner products are the Gaussian kernel."""
    if not gaussian:
        return np.empty((0, 0))
    values, vectors = np.linalg.eigh(similarities(gaussian.landmarks, gaussian.landmarks))
    kept = values > _NEGLIGIBLE * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _solve(triangle: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
    lower = np.zeros((len(moments), len(moments)))
    lower[np.tri(len(lower), dtype=bool)] = triangle
    return solve_ridge(lower, moments, penalty)


def _products(
    model: BandModel, whitening: np.ndarray, signals: Signals, classes: np.ndarray, span: Span
) -> list[np.ndarray]:
    """The lower triangle of Z Z', and Z targets. Z has a `span`'s features, and a row of ones."""
    size = len(model.used) + whitening.shape[1] + 1
    lower = np.zeros((size, size))
    moments = np.zeros((size, len(model.intercepts)))
    for rows in signals.chunks(span, _RECORDS_AT_ONCE):
        parts = [model.inputs(*signals.read(rows))]
        if model.gaussian:
            parts.append((model.gaussian.features(parts[0]) @ whitening).T)
        features = np.vstack([*parts, np.ones(len(rows))], dtype=np.float32)
        lower += features @ features.T
        moments += features @ indicators(classes[rows], moments.shape[1]).astype(np.float32)
    return [lower[np.tri(size, dtype=bool)].astype(np.float32), moments]
