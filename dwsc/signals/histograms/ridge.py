"""Ridge regression on class indicators.

Features are (features, records), and are scaled so that a record has about unit norm.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

_PENALTIES = np.logspace(-3, 1, 9)
_PANEL = 256  # columns that are factorised at once
_INTERCEPT_VARIANCE = 10  # all but unpenalised


class Tuning(NamedTuple):
    """The penalty of least leave-one-out error, and the factor that makes its scores log odds."""

    penalty: float
    sharpness: float


def indicators(classes: np.ndarray, count: int) -> np.ndarray:
    """Targets (records, classes) of 1 for a record's class and -1 for the others."""
    return np.where(classes[:, None] == np.arange(count), 1.0, -1.0)


def fit_ridge(
    features: np.ndarray, targets: np.ndarray, tuned_on: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Tuning]:
    """Weights (features, classes) and intercepts. The records `tuned_on` choose the penalty."""
    gram = np.add(features.T @ features, _INTERCEPT_VARIANCE, dtype=np.float64)
    tuning = _tune(gram[np.ix_(tuned_on, tuned_on)], targets[tuned_on])
    dual = solve_ridge(gram, targets, tuning.penalty)
    return features @ dual.astype(np.float32), _INTERCEPT_VARIANCE * dual.sum(axis=0), tuning


def solve_ridge(lower: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Solve (A + penalty I) x = targets, overwriting the `lower` triangle of the symmetric A.

    The penalty never falls below the rounding of float32 products.
    """
    diagonal = np.einsum("ii->i", lower)
    diagonal += max(penalty, 1e-7 * diagonal.sum())
    # Cholesky's method by panels, as SciPy's holds the GIL and NumPy's makes two copies.
    for start in range(0, len(lower), _PANEL):
        columns = slice(start, start + _PANEL)
        panel = lower[start:, columns]
        panel -= lower[start:, :start] @ lower[columns, :start].T
        panel[:_PANEL] = np.linalg.cholesky(panel[:_PANEL])
        if len(panel) > _PANEL:
            panel[_PANEL:] = panel[_PANEL:] @ np.linalg.inv(panel[:_PANEL]).T
    return linalg.cho_solve((lower.T, False), targets, check_finite=False)


def _tune(gram: np.ndarray, targets: np.ndarray) -> Tuning:
    """One eigendecomposition gives the leave-one-out residuals of every penalty."""
    values, vectors = np.linalg.eigh(gram)
    rotated = vectors.T @ targets
    squares = vectors**2
    inverses = 1 / (np.maximum(values, 0) + _PENALTIES[:, None])
    residuals = [
        vectors @ (rotated * inverse[:, None]) / (squares @ inverse)[:, None]
        for inverse in inverses
    ]
    best = np.argmin([(residual**2).sum() for residual in residuals])
    return Tuning(float(_PENALTIES[best]), _sharpness(targets - residuals[best], targets > 0))


def _sharpness(scores: np.ndarray, truth: np.ndarray) -> float:
    """The factor of the `scores` whose softmax has the least cross-entropy."""
    # As if there were one record more, of an unknown class: few records cannot justify certainty.
    smoothed = (len(truth) * truth + 1 / truth.shape[1]) / (len(truth) + 1)
    best = optimize.minimize_scalar(
        lambda factor: -(smoothed * special.log_softmax(factor * scores, axis=1)).sum(),
        bounds=(0.01, 30),
    )
    return float(best.x)
