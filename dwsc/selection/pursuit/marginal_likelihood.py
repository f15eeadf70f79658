"""The Bayesian evidence for a knot of the basis-pursuit path, by Laplace's approximation.

A knot is the posterior mode under the likelihood kappa^n exp(-B E), with E the squared hinge loss
and B the `precision`, when weight j has a Gaussian prior of variance |theta_j| / (B lambda) and the
intercept a flat one.
"""

from functools import cache

import numpy as np

from dwsc.selection.pursuit.homotopy import State

PRECISIONS = tuple(np.exp(np.arange(-2, 6.25, 0.25)).tolist())


def log_evidence(state: State, lam: float, beta: np.ndarray, precision: float | None) -> float:
    """The log marginal likelihood of the knot `beta`, up to a constant.

    A `precision` of None takes the best of `PRECISIONS`.
    """
    active = state.active[: state.n_active[0]]
    gram = state.cross[: len(active), active]  # with the intercept first
    weights = beta[active]
    magnitudes = np.abs(weights[1:])
    n_with_loss = gram[0, 0]
    loss = (n_with_loss - 2 * weights @ state.sums[active] + weights @ gram @ weights) / 2
    misfit = loss + lam * magnitudes.sum() / 2

    # Integrating the intercept out centres the terms.
    scatter = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / n_with_loss
    prior_spreads = np.sqrt(magnitudes / lam)
    hessian = np.eye(len(magnitudes)) + scatter * np.outer(prior_spreads, prior_spreads)
    occam_penalty = np.linalg.slogdet(hessian).logabsdet / 2

    n = len(state.has_loss)
    candidates = PRECISIONS if precision is None else (precision,)
    return max(
        n * _log_kappa(B) - B * misfit - occam_penalty - np.log(B * n_with_loss) / 2
        for B in candidates
    )


@cache
def _log_kappa(precision: float) -> float:
    """kappa keeps the probabilities of the two labels from adding up to over 1, at any score."""
    scores = np.linspace(0, 1, 1001)
    positive = -precision * (1 - scores) ** 2 / 2
    negative = -precision * (1 + scores) ** 2 / 2
    return -float(np.logaddexp(positive, negative).max())
