"""Polynomial terms of the features.

A term is a row of feature numbers to multiply. It is padded with -1, which stands for the factor 1.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from numbers import Integral

import numpy as np

from dwsc.base.checks import check_size
from dwsc.base.errors import InputError
from dwsc.estimators.scores import by_class
from dwsc.selection.common.linear import LinearFit

MAX_ENTRIES = 40_000_000  # of the table of terms: 320 MB


@dataclass(frozen=True)
class PolynomialFit(LinearFit):
    """A classifier that is linear in its `terms`."""

    terms: np.ndarray  # (m, degree)

    @property
    def support(self) -> np.ndarray:
        """Which of the original features occur in a term that is used, (d,)."""
        used_terms = self.terms[super().support]
        return np.isin(np.arange(self.terms.max() + 1), used_terms)

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes) scores for rows of the original features."""
        used = self.coef.any(axis=0)
        return by_class(evaluate(self.terms[used], X) @ self.coef[:, used].T + self.intercept)


def monomials(X: np.ndarray, degree: int) -> np.ndarray:
    """All terms of X's features up to `degree`, the lower degrees first.

    >>> term_names(monomials(np.ones((1, 2)), 2), ["a", "b"]).tolist()
    ['a', 'b', 'a^2', 'a*b', 'b^2']
    """
    if not isinstance(degree, Integral) or degree < 1:
        raise InputError(f"`degree` must be a whole number of at least 1, but is {degree!r}")
    n, d = X.shape
    n_terms = comb(d + degree, d) - 1
    remedy = "Lower `degree`, or select features or rows first"
    check_size("A polynomial model", n * n_terms, MAX_ENTRIES, "rows times terms", remedy)
    terms = []
    for power in range(1, degree + 1):
        padding = (-1,) * (degree - power)
        terms += [term + padding for term in combinations_with_replacement(range(d), power)]
    return np.array(terms)


def evaluate(terms: np.ndarray, X: np.ndarray) -> np.ndarray:
    """The (n, m) values of the terms, as float64."""
    values = X.take(terms[:, 0], axis=1).astype(float, copy=False)
    for factors in terms.T[1:]:
        np.multiply(values, X.take(factors, axis=1), out=values, where=factors >= 0)
    return values


def term_names(terms: np.ndarray, features: Sequence[str] | None = None) -> np.ndarray:
    """Readable names, such as "age^2*dose". Features without names are x0, x1 and so on."""
    names = [f"x{j}" for j in range(terms.max() + 1)] if features is None else list(features)
    return np.array([_term_name(term, names) for term in terms.tolist()])


def _term_name(term: list[int], names: list[str]) -> str:
    powers = Counter(j for j in term if j >= 0)
    factors = [f"{names[j]}^{k}" if k > 1 else str(names[j]) for j, k in powers.items()]
    return "*".join(factors)
