"""Turning a classifier's scores into probabilities, by how often held-out scores were right."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dwsc.estimators.scores import by_class

#: For scores of unit spread. A slope above 0 keeps the order of the rows, and so the AUC.
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class Calibration:
    """The map from scores to softmax(slope * scores + bonus for the class that scores highest).

    This is Platt's scaling in a form that never changes a prediction. Each predicted class has its
    own slope and bonus, since a rare class is seldom as sure as a common one.

    >>> scores = np.tile([-1.0, -1, -1, -1, 1, 1, 1, 1], 100)
    >>> y = np.tile([0, 0, 0, 1, 1, 1, 1, 0], 100)
    >>> Calibration.fit(scores, y)(np.array([1.0])).round(2).tolist()
    [[0.25, 0.75]]
    """

    slopes: np.ndarray  # (n_classes,)
    bonuses: np.ndarray  # (n_classes,)

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The map under which the classes `y` are likeliest, given their held-out `scores`.

        `scores` are those of `decision_function`. `weights` has how many rows each stands for.
        """
        leads = _leads(scores)
        spread = float(np.sqrt(np.mean(leads**2))) or 1.0
        n_classes = leads.shape[1]
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        found = minimize(
            _loss_and_gradient,
            np.repeat([1.0, 0.0], n_classes),
            args=(leads / spread, _smoothed_targets(y, n_classes), weights),
            jac=True,
            bounds=[(_LEAST_SLOPE, None)] * n_classes + [(0, None)] * n_classes,
        )
        slopes, bonuses = np.split(found.x, 2)
        return cls(slopes / spread, bonuses)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(n, n_classes) probabilities, of which the predicted class has the largest."""
        return softmax(self.logits(_leads(scores)), axis=1)

    def logits(self, leads: np.ndarray) -> np.ndarray:
        winners = leads.argmax(axis=1)
        logits = self.slopes[winners, None] * leads
        logits[np.arange(len(leads)), winners] += self.bonuses[winners]
        return logits


def _leads(scores: np.ndarray) -> np.ndarray:
    """(n, n_classes) scores less the highest of their row.

    A class with the score -inf, which a fold did not learn, trails as far as any other does.
    """
    scores = by_class(np.reshape(scores, (len(scores), -1)).astype(float))
    leads = scores - scores.max(axis=1, keepdims=True)
    return np.maximum(leads, leads[np.isfinite(leads)].min(initial=0))


def _smoothed_targets(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Platt's targets: m rows of a class cannot vouch for more than (m + 1) / (m + 2)."""
    doubts = 1 / (np.bincount(y)[y, None] + 2)
    return np.where(y[:, None] == np.arange(n_classes), 1 - doubts, doubts / (n_classes - 1))


def _loss_and_gradient(
    parameters: np.ndarray, leads: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The cross-entropy, with unit normal priors on the bonuses and on how the slopes differ."""
    slopes, bonuses = np.split(parameters, 2)
    log_probabilities = log_softmax(Calibration(slopes, bonuses).logits(leads), axis=1)
    residuals = weights[:, None] * (np.exp(log_probabilities) - targets)
    winners = leads.argmax(axis=1)
    by_row = (residuals * leads).sum(axis=1), residuals[np.arange(len(leads)), winners]
    gradient = np.concatenate([np.bincount(winners, part, len(slopes)) for part in by_row])
    deviations = np.concatenate([slopes - slopes.mean(), bonuses])
    loss = -weights @ (targets * log_probabilities).sum(axis=1) + deviations @ deviations / 2
    return float(loss), gradient + deviations
