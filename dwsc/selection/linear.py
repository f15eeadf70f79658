"""A fitted linear classifier, as plain arrays."""

from dataclasses import dataclass

import numpy as np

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
        scores = X @ self.coef.T.astype(np.result_type(X.dtype, np.float32)) + self.intercept
        return with_reference_class(scores.T).T if len(self.coef) == 1 else scores


def with_reference_class(rows: np.ndarray) -> np.ndarray:
    """Put the zero row of class 0 before the rows of the other classes."""
    return np.concatenate([np.zeros_like(rows[:1]), rows])
