"""Ridge regression on class indicators, and the choice of its settings."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

_PENALTIES = (0.02, 0.3, 3.0, 30.0)
#: The prior variance of the waveform's part of the scores, beside 1 for the histograms' part.
_WAVEFORM_VARIANCES = (0.0, 2.0, 60.0)
_PANEL = 256  # columns that are factorised at once
INTERCEPT_VARIANCE = 10  # all but unpenalised


class Tuning(NamedTuple):
    """The settings of least leave-one-out error, and the factor that makes its scores log odds."""

    waveform_variance: float
    penalty: float
    sharpness: float


def indicators(classes: np.ndarray, count: int) -> np.ndarray:
    """Targets (records, classes) of 1 for a record's class and -1 for the others."""
    return np.where(classes[:, None] == np.arange(count), 1.0, -1.0)


def solve_ridge(lower: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Solve (A + penalty I) x = targets, overwriting the `lower` triangle of the symmetric A."""
    _add_penalty(lower, penalty)
    # Cholesky's method by panels, as SciPy's holds the GIL and NumPy's makes two copies.
    for start in range(0, len(lower), _PANEL):
        columns = slice(start, start + _PANEL)
        panel = lower[start:, columns]
        panel -= lower[start:, :start] @ lower[columns, :start].T
        panel[:_PANEL] = np.linalg.cholesky(panel[:_PANEL])
        if len(panel) > _PANEL:
            panel[_PANEL:] = panel[_PANEL:] @ np.linalg.inv(panel[:_PANEL]).T
    return linalg.cho_solve((lower.T, False), targets, check_finite=False)


def tune(kernel: np.ndarray, waveform_kernel: np.ndarray, targets: np.ndarray) -> Tuning:
    """Choose how much of the `waveform_kernel` to add to the `kernel`, and then the penalty."""
    kernel = kernel.astype(np.float32)  # enough to compare errors, and twice as quick
    targets = targets.astype(np.float32)

    @cache
    def residuals(variance: float, penalty: float) -> np.ndarray:
        return leave_one_out_residuals(kernel + variance * waveform_kernel, targets, penalty)

    variance = _last_to_gain(_WAVEFORM_VARIANCES, lambda value: residuals(value, _PENALTIES[0]))
    penalty = _last_to_gain(_PENALTIES, lambda value: residuals(variance, value))
    scores = targets - residuals(variance, penalty)
    return Tuning(variance, penalty, _sharpness(scores.astype(np.float64), targets > 0))


def leave_one_out_residuals(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """By how much the fit to all other records misses each one. It overwrites the `kernel`.

    With G the inverse of (kernel + penalty I), they are G targets over the diagonal of G.
    """
    _add_penalty(kernel, penalty)
    upper = linalg.cholesky(kernel.T, overwrite_a=True, check_finite=False)
    invert = linalg.get_lapack_funcs("trtri", [upper])
    root, _ = invert(upper, overwrite_c=True)
    return root @ (root.T @ targets) / np.einsum("ij,ij->i", root, root)[:, None]


def _add_penalty(matrix: np.ndarray, penalty: float) -> None:
    """The penalty never falls below the rounding of float32 products."""
    diagonal = np.einsum("ii->i", matrix)
    diagonal += max(penalty, 1e-7 * diagonal.sum())


def _last_to_gain(values: Sequence[float], residuals: Callable[[float], np.ndarray]) -> float:
    """Go through the `values` for as long as the squared residuals fall."""
    for value, following in pairwise(values):
        if np.linalg.norm(residuals(following)) >= np.linalg.norm(residuals(value)):
            return value
    return values[-1]


def _sharpness(scores: np.ndarray, truth: np.ndarray) -> float:
    """The factor of the `scores` whose softmax has the least cross-entropy."""
    # As if there were one record more, of an unknown class: few records cannot justify certainty.
    smoothed = (len(truth) * truth + 1 / truth.shape[1]) / (len(truth) + 1)
    best = optimize.minimize_scalar(
        lambda factor: -(smoothed * special.log_softmax(factor * scores, axis=1)).sum(),
        bounds=(0.01, 30),
    )
    return float(best.x)
