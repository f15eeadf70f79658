"""Ridge regression on class indicators. Features are (features, records), and scaled so that a record has unit norm."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special
from scipy.linalg.blas import ssyrk

_PENALTIES = np.logspace(-3, 1, 9)
_INTERCEPT_VARIANCE = 10  # all but unpenalised


class Tuning(NamedTuple):
    """The penalty with the least leave-one-out error, and the factor that turns those scores into log odds."""

    penalty: float
    sharpness: float


def indicators(classes: np.ndarray, count: int) -> np.ndarray:
    return np.where(classes[:, None] == np.arange(count), 1.0, -1.0)


def gram_of(columns: np.ndarray) -> np.ndarray:
    """The upper triangle of columns' columns."""
    return ssyrk(1, columns, trans=1) if columns.flags.f_contiguous else ssyrk(1, columns.T)


def fit_ridge(features: np.ndarray, targets: np.ndarray, tuned_on: np.ndarray) -> tuple[np.ndarray, np.ndarray, Tuning]:
    """Weights (features, classes) and intercepts, by the dual. The records `tuned_on` choose the penalty."""
    gram = gram_of(features).astype(np.float64)
    gram += _INTERCEPT_VARIANCE
    tuning = _tune(gram[np.ix_(tuned_on, tuned_on)], targets[tuned_on])
    dual = solve_ridge(gram, targets, tuning.penalty)
    return features @ dual.astype(np.float32), _INTERCEPT_VARIANCE * dual.sum(axis=0), tuning


def solve_ridge(upper: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """It overwrites the `upper` triangle. The penalty never falls below the rounding of float32 products."""
    diagonal = np.einsum("ii->i", upper)
    diagonal += max(penalty, 1e-7 * diagonal.sum())
    return linalg.cho_solve(linalg.cho_factor(upper, overwrite_a=True, check_finite=False), targets, check_finite=False)


def _tune(upper: np.ndarray, targets: np.ndarray) -> Tuning:
    values, vectors = linalg.eigh(upper, lower=False, driver="evd", check_finite=False)
    rotated, squares = vectors.T @ targets, vectors**2
    inverses = 1 / (np.maximum(values, 0) + _PENALTIES[:, None])
    residuals = [vectors @ (rotated * inverse[:, None]) / (squares @ inverse)[:, None] for inverse in inverses]
    best = np.argmin([(residual**2).sum() for residual in residuals])
    return Tuning(float(_PENALTIES[best]), _sharpness(targets - residuals[best], targets > 0))


def _sharpness(scores: np.ndarray, truth: np.ndarray) -> float:
    # As if there were one record more, of an unknown class: few records cannot justify certainty.
    smoothed = (len(truth) * truth + 1 / truth.shape[1]) / (len(truth) + 1)
    best = optimize.minimize_scalar(
        lambda factor: -(smoothed * special.log_softmax(factor * scores, axis=1)).sum(), bounds=(0.01, 30)
    )
    return float(best.x)
