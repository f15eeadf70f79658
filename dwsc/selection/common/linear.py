"""A fitted linear classifier, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from dwsc.estimators.scores import by_class

SELECTED_ABOVE = 1e-8


@dataclass(frozen=True)
class LinearFit:
    """The scores `X @ coef.T + intercept`, and how well they were solved for.

    Two classes have one score, positive for class 1. More classes have one score each.
    """

    coef: np.ndarray  # (n_scores, d)
    intercept: np.ndarray  # (n_scores,)
    n_iter: int  # convex subproblems solved
    gap: float  # relative duality gap of the last of them
    converged: bool

    @property
    def support(self) -> np.ndarray:
        """Which features any score uses, (d,)."""
        return np.abs(self.coef).max(axis=0) > SELECTED_ABOVE

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes) scores whose argmax is the prediction. A float32 X is not widened."""
        precision = np.result_type(X.dtype, np.float32)
        return by_class(X @ self.coef.T.astype(precision) + self.intercept)


def column_means(X: np.ndarray) -> np.ndarray:
    """The means that solvers subtract, so that the rows are not nearly parallel."""
    # One memory order gives one rounding, and clipping makes a constant column's mean exact.
    means = np.ascontiguousarray(X).mean(axis=0, dtype=float)
    return np.clip(means, X.min(axis=0), X.max(axis=0))
