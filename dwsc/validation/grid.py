"""Choosing (C, D) by the thesis's protocol, with a task for each row of the grid."""

from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.selection.grid import THESIS_C, THESIS_D, LinearFit, best_point, fit_row


def fit_on_grid(X: np.ndarray, y: np.ndarray, penalty: str, seed: int) -> LinearFit:
    """Fit the grid to half of each class, count errors on the other half, and refit the winner to all rows."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    fitted = np.zeros(len(y), bool)
    for label in range(y.max() + 1):
        fitted[shuffled[y[shuffled] == label][::2]] = True
    errors = run_tasks("Searching the grid", partial(_row_errors, X, y, fitted, penalty), THESIS_C[::-1])[::-1]
    i, j = best_point(np.array(errors), THESIS_C, THESIS_D)
    [[fit]] = run_tasks("Refitting", partial(fit_row, X, y, THESIS_C[i], penalty=penalty), [[THESIS_D[j]]])
    return fit


def _row_errors(X: np.ndarray, y: np.ndarray, fitted: np.ndarray, penalty: str, C: float) -> list[int]:
    fits = fit_row(X[fitted], y[fitted], C, THESIS_D, penalty=penalty)
    return [int((fit.class_scores(X[~fitted]).argmax(axis=1) != y[~fitted]).sum()) for fit in fits]
