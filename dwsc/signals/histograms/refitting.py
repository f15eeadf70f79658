"""Fitting the weights of a model to more signals than fit in memory, chunk by chunk."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals, Span
from dwsc.signals.histograms.model import BandModel
from dwsc.signals.histograms.ridge import indicators, solve_ridge

_TASKS = 32


def refit_to_all(model: BandModel, signals: Signals, classes: np.ndarray) -> BandModel:
    """The exact ridge solution on every record, from sums of products."""
    size = len(model.used) + 1
    spans = signals.spans(_TASKS)
    sums = run_tasks("Summing over all signals", partial(_products, model, signals, classes), spans)
    lower = np.zeros((size, size))
    lower[np.tril_indices(size)] = sum(triangle.astype(np.float64) for triangle, _ in sums)
    moments = np.sum([moment for _, moment in sums], axis=0)
    [solution] = run_tasks("Solving", partial(_solve, lower, moments), [model.penalty])
    weights = solution[:-1].astype(np.float32)
    return replace(
        model, weights=weights, intercepts=solution[-1], shares=(weights * moments[:-1]).sum(axis=1)
    )


def _solve(lower: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
    return solve_ridge(lower.copy(), moments, penalty)


def _products(
    model: BandModel, signals: Signals, classes: np.ndarray, span: Span
) -> list[np.ndarray]:
    """The lower triangle of Z Z', and Z targets. Z is a `span`'s inputs, and a row of ones."""
    size = len(model.used) + 1
    lower = np.zeros((size, size))
    moments = np.zeros((size, len(model.intercepts)))
    for rows in signals.chunks(span):
        inputs = np.vstack([model.inputs(*signals.read(rows)), np.ones(len(rows), np.float32)])
        lower += inputs @ inputs.T
        moments += inputs @ indicators(classes[rows], moments.shape[1]).astype(np.float32)
    return [lower[np.tril_indices(size)].astype(np.float32), moments]
