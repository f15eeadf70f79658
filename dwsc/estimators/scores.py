"""From classes to two-class problems, and from their scores back to classes.

Classes are numbered from 0. Two classes have one score, which is positive for class 1. More classes
have a score each.
"""

from typing import Protocol

import numpy as np


class Fit(Protocol):
    """A fitted classifier, as a dataclass of plain arrays."""

    @property
    def support(self) -> np.ndarray:
        """Which features it uses, (d,)."""

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes) scores whose argmax is the prediction."""


def class_signs(y: np.ndarray) -> np.ndarray:
    """(n_scores, n) labels of +-1: class 1 against class 0, or each class against the rest."""
    classes = np.arange(y.max() + 1) if y.max() > 1 else np.array([1])
    return np.where(y == classes[:, None], 1.0, -1.0)


def with_reference_class(rows: np.ndarray) -> np.ndarray:
    """Put the zero row of class 0 before the rows of the other classes."""
    return np.concatenate([np.zeros_like(rows[:1]), rows])


def by_class(scores: np.ndarray) -> np.ndarray:
    """(n, n_scores) scores as (n, n_classes). With a single score, class 0 scores 0."""
    return with_reference_class(scores.T).T if scores.shape[1] == 1 else scores
