"""The best intercepts for given weights under the hinge loss, and the duality gap with them."""

import numpy as np

# A score this near its margin is on it. Otherwise a large c would blow rounding up into a gap.
ON_MARGIN = 1e-11


def central_intercept(scores: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The middle of the interval of intercepts that minimise the hinge loss, for each score.

    `scores` and the labels `signs` are (n_scores, n). The slope of the loss starts at minus the
    number of positive samples, and rises by one at every kink.
    """
    kinks = np.sort(signs - scores, axis=1)
    rows = np.arange(len(signs))
    n_positive = (signs > 0).sum(axis=1)
    middle = (kinks[rows, n_positive - 1] + kinks[rows, n_positive]) / 2
    # An empty model gives every minority class -1; the nudge makes it predict the largest.
    return middle + 1e-14 * signs.mean(axis=1)


def intercept_and_gap(
    scores: np.ndarray, signs: np.ndarray, c: float, penalty: float, dual: float
) -> tuple[np.ndarray, float]:
    """The best intercepts for weights with these `scores` and `penalty`, and the relative gap.

    `dual` is the value of the dual objective at any feasible point.
    """
    intercept = central_intercept(scores, signs)
    losses = 1 - signs * (scores + intercept[:, None])
    primal = c * losses[losses > ON_MARGIN].sum() + penalty
    return intercept, float(abs(primal - dual) / primal)
