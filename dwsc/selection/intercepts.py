"""The best intercept for given weights under the hinge loss, and how near to optimal the two are."""

import numpy as np

# A score this near its margin is on it. Otherwise a large c would blow rounding up into a gap.
ON_MARGIN = 1e-11


def central_intercept(scores: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The middle of the interval of intercepts that minimise the hinge loss of `scores`, (n_scores, n).

    The slope of the loss starts at minus the number of positive samples and rises by one at every kink.
    """
    kinks = np.sort(signs - scores, axis=1)
    rows, n_positive = np.arange(len(signs)), (signs > 0).sum(axis=1)
    middle = (kinks[rows, n_positive - 1] + kinks[rows, n_positive]) / 2
    # An empty model gives every minority class -1; the nudge makes it predict the largest.
    return middle + 1e-14 * signs.mean(axis=1)


def judge(
    scores: np.ndarray, signs: np.ndarray, c: float, cost: float, dual: float
) -> tuple[np.ndarray, float]:
    """The best intercepts for weights that give `scores` at the penalty `cost`, and their relative gap to `dual`."""
    intercept = central_intercept(scores, signs)
    shortfall = 1 - signs * (scores + intercept[:, None])
    primal = c * shortfall[shortfall > ON_MARGIN].sum() + cost
    return intercept, float(abs(primal - dual) / primal)
