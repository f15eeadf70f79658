"""How well a knot of the basis-pursuit path explains the labels, by Laplace's approximation.

A knot is the posterior mode under the likelihood kappa^n exp(-B E), with E the squared hinge loss and B the
`precision`, when weight j has a Gaussian prior of variance |theta_j| / (B lambda) and the intercept a flat one.
"""

from functools import cache

import numpy as np

from dwsc.selection.homotopy import State

PRECISIONS = tuple(np.exp(np.arange(-2, 6.25, 0.25)).tolist())


def log_evidence(state: State, lam: float, beta: np.ndarray, precision: float | None) -> float:
    """The score of the knot `beta`, up to a constant. A `precision` of None takes the best of `PRECISIONS`."""
    active = state.active[: state.n_active[0]]
    gram, weights = state.cross[: len(active), active], beta[active]
    n_short, sizes = gram[0, 0], np.abs(weights[1:])
    loss = (n_short - 2 * weights @ state.sums[active] + weights @ gram @ weights) / 2
    scatter, roots = (
        gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / n_short,
        np.sqrt(sizes / lam),
    )
    occam = np.linalg.slogdet(np.eye(len(roots)) + scatter * np.outer(roots, roots))[1] / 2
    misfit = loss + lam * sizes.sum() / 2
    return max(
        len(state.short) * _log_kappa(B) - B * misfit - occam - np.log(B * n_short) / 2
        for B in (PRECISIONS if precision is None else (precision,))
    )


@cache
def _log_kappa(precision: float) -> float:
    """kappa keeps the chances of the two labels from adding up to more than 1, at any score."""
    scores = np.linspace(0, 1, 1001)
    return -float(
        np.logaddexp(-precision * (1 - scores) ** 2 / 2, -precision * (1 + scores) ** 2 / 2).max()
    )
