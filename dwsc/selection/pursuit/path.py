"""The exact path of the soft-margin basis-pursuit classifier.

For labels t = +-1 and the values Phi of the terms, (n, m), the primal and the dual are

    minimise  |r|^2 / 2 + lambda |theta|_1,      r = max(1 - t (Phi theta + b), 0)
    maximise  sum a - |a|^2 / 2,      a >= 0,      t'a = 0,      |Phi'(t a)| <= lambda

At the optimum, a = r.
"""

from typing import NamedTuple

import numpy as np

from dwsc.base.checks import check_positive, check_size
from dwsc.selection.common.linear import column_means
from dwsc.selection.pursuit.homotopy import initial_state, next_knot
from dwsc.selection.pursuit.marginal_likelihood import log_evidence

LAST_LAMBDA = 1e-6  # of the first
# The evidence is found for this many first knots, and for as many more, evenly spaced in ln lambda.
SCORED_KNOTS = 120
MAX_ACTIVE = 2000
MAX_KNOTS_PER_UNKNOWN = 20


class Path(NamedTuple):
    """The solution at each knot of a basis-pursuit path. Between knots it is linear in lambda.

    Attributes
    ----------
    lambdas : ndarray of shape (n_knots,)
        The weight of the penalty, falling.
    coef : ndarray of shape (n_knots, n_terms)
        The weights of the terms.
    intercept : ndarray of shape (n_knots,)
        The bias.
    evidence : ndarray of shape (n_knots,)
        The log marginal likelihood, up to a constant. NaN where a long path was not scored.
    names : ndarray of shape (n_terms,)
        The terms, such as "age" or "age*dose".
    complete : bool
        False if the limit on the number of knots ended the path.
    """

    lambdas: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    evidence: np.ndarray
    names: np.ndarray
    complete: bool

    @property
    def best(self) -> int:
        """The knot of the highest evidence."""
        return int(np.nanargmax(self.evidence))


def follow_path(
    Phi: np.ndarray, t: np.ndarray, precision: float | None, stop: float | None = None
) -> Path:
    """The path, without names, from the empty model down to lambda = `stop`."""
    unit = "terms or rows, whichever are fewer"
    remedy = "Lower `degree`, or select features first"
    check_size("Basis pursuit", min(Phi.shape), MAX_ACTIVE, unit, remedy)
    if precision is not None:
        check_positive("`precision`", precision)
    mean = column_means(Phi)
    Z = np.ones((len(t), len(mean) + 1))
    np.subtract(Phi, mean, out=Z[:, 1:])
    Z *= t[:, None]

    state = initial_state(Z)
    lam = float(np.abs(state.sums[1:]).max()) or 1.0
    floor = LAST_LAMBDA * lam if stop is None else min(stop, lam)
    next_scored = lam
    lambdas = []
    betas = []
    evidence = []
    for knot in range(MAX_KNOTS_PER_UNKNOWN * sum(Z.shape)):
        beta = np.empty(Z.shape[1])
        lam = next_knot(Z, state, lam, floor, beta)
        lambdas.append(lam)
        betas.append(beta)
        if knot < SCORED_KNOTS or lam <= next_scored:
            evidence.append(log_evidence(state, lam, beta, precision))
            next_scored = lam * LAST_LAMBDA ** (1 / SCORED_KNOTS)
        else:
            evidence.append(np.nan)
        if not lam > floor:
            break

    knots = np.array(betas)
    coef = knots[:, 1:]
    return Path(
        lambdas=np.array(lambdas),
        coef=coef,
        intercept=knots[:, 0] - coef @ mean,
        evidence=np.array(evidence),
        names=np.array([]),
        complete=lam <= floor,
    )


def duals_and_gap(
    Phi: np.ndarray, t: np.ndarray, lam: float, coef: np.ndarray, intercept: float
) -> tuple[np.ndarray, float]:
    """The duals that belong to a primal solution, and the relative gap between the two."""
    duals = np.maximum(1 - t * (Phi @ coef + intercept), 0)
    primal = duals @ duals / 2 + lam * np.abs(coef).sum()
    # The duals bound the objective only once they are shrunk to be feasible.
    correlations = (t * duals) @ Phi - (t @ duals) * Phi.mean(axis=0)
    feasible = duals * lam / max(np.abs(correlations).max(), lam)
    dual = feasible.sum() - feasible @ feasible / 2
    return duals, float(abs(1 - dual / primal))
