"""The exact path of the soft-margin basis-pursuit classifier, for labels t = +-1 and polynomial terms Phi.

primal    min  |r|^2 / 2 + lambda |theta|_1,      r = max(1 - t (Phi theta + b), 0)
dual      max  sum a - |a|^2 / 2,      a >= 0,      t'a = 0,      |Phi'(t a)| <= lambda;      a = r
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_X_y

from dwsc.base.checks import check_positive, check_size
from dwsc.base.errors import InputError
from dwsc.estimators.base import number_classes
from dwsc.estimators.scores import class_signs
from dwsc.selection.evidence import log_evidence
from dwsc.selection.homotopy import initial_state, next_knot
from dwsc.selection.linear import column_means
from dwsc.selection.monomials import evaluate, monomials, term_names

END = 1e-6  # of the first lambda
SCORED_KNOTS = 120
MAX_ACTIVE = 2000
KNOTS_PER_UNKNOWN = 20


class Path(NamedTuple):
    """The solution at each knot. Between knots it is linear in lambda."""

    lambdas: np.ndarray  # (knots,), falling
    coef: np.ndarray  # (knots, terms)
    intercept: np.ndarray  # (knots,)
    evidence: np.ndarray  # (knots,): its logarithm; NaN where a long path was not scored
    names: np.ndarray  # (terms,)
    complete: bool  # False if the limit on the knots ended it

    @property
    def best(self) -> int:
        """The knot of the highest evidence."""
        return int(np.nanargmax(self.evidence))


def basis_pursuit_path(
    X: ArrayLike, y: ArrayLike, *, degree: int = 1, precision: float | None = 1.0
) -> Path:
    """Every solution for two classes, from the empty model down to a millionth of its lambda.

    Scores are positive for the second class in sorted order. The terms are the monomials of X's columns up to
    `degree`. `precision` is that of the noise in the evidence; `None` fits it, which favours more terms.

    >>> path = basis_pursuit_path([[-1, -1], [1, 1], [-1, 1], [1, -1]], [1, 1, 0, 0], degree=2)
    >>> float(path.lambdas[0]), path.names[path.coef[-1] != 0].tolist()
    (4.0, ['x0*x1'])
    """
    samples, labels = check_X_y(X, y)
    classes, numbers = number_classes(labels)
    if len(classes) > 2:
        raise InputError(
            f"A path is for two classes, but y holds {len(classes)}. Set one against the rest."
        )
    terms = monomials(samples, degree)
    names = term_names(terms, getattr(X, "columns", None))
    return trace(evaluate(terms, samples), class_signs(numbers)[0], precision)._replace(names=names)


def trace(
    Phi: np.ndarray, t: np.ndarray, precision: float | None, stop: float | None = None
) -> Path:
    """The path without names, down to lambda = `stop`."""
    remedy = "Lower the degree, or select features first"
    check_size(
        "Basis pursuit", min(Phi.shape), MAX_ACTIVE, "terms or rows, whichever are fewer", remedy
    )
    if precision is not None:
        check_positive("precision", precision)
    mean = column_means(Phi)
    Z = np.ones((len(t), len(mean) + 1))
    np.subtract(Phi, mean, out=Z[:, 1:])
    Z *= t[:, None]
    state = initial_state(Z)
    lam = float(np.abs(state.sums[1:]).max()) or 1.0
    floor, next_scored = END * lam if stop is None else min(stop, lam), lam
    lambdas: list[float] = []
    betas, evidence = [], []
    while not lambdas or (lam > floor and len(lambdas) < KNOTS_PER_UNKNOWN * sum(Z.shape)):
        beta = np.empty(Z.shape[1])
        lam = next_knot(Z, state, lam, floor, beta)
        scored = len(lambdas) < SCORED_KNOTS or lam <= next_scored
        if scored:
            next_scored = lam * END ** (1 / SCORED_KNOTS)
        lambdas.append(lam)
        betas.append(beta)
        evidence.append(log_evidence(state, lam, beta, precision) if scored else np.nan)
    table = np.array(betas)
    coef, intercept = table[:, 1:], table[:, 0] - table[:, 1:] @ mean
    return Path(np.array(lambdas), coef, intercept, np.array(evidence), np.array([]), lam <= floor)


def duals_and_gap(
    Phi: np.ndarray, t: np.ndarray, lam: float, coef: np.ndarray, b: float
) -> tuple[np.ndarray, float]:
    """The dual solution that belongs to a primal one, and their relative gap once it is shrunk to be feasible."""
    duals = np.maximum(1 - t * (Phi @ coef + b), 0)
    feasible = (
        duals * lam / max(np.abs((t * duals) @ Phi - (t @ duals) * Phi.mean(axis=0)).max(), lam)
    )
    primal = duals @ duals / 2 + lam * np.abs(coef).sum()
    return duals, float(abs(1 - (feasible.sum() - feasible @ feasible / 2) / primal))
