"""Classifiers that are also scikit-learn feature selectors."""

from typing import ClassVar

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dwsc.estimators.base import Classifier
from dwsc.selection.common.monomials import PolynomialFit, term_names


class Selector(SelectorMixin, Classifier):
    """`get_support` and `transform` keep the features that the fitted classifier reads."""

    def _get_support_mask(self) -> np.ndarray:
        return self.fitted().support

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PolynomialSelector(Selector):
    """A selector whose `coef_` has a column for each monomial of the features."""

    _fit_type: ClassVar[type[PolynomialFit]] = PolynomialFit
    terms_: np.ndarray

    @property
    def term_names_(self) -> np.ndarray:
        """What each column of `coef_` multiplies, such as "age", "age^2" or "age*weight"."""
        check_is_fitted(self, "terms_")
        return term_names(self.terms_, getattr(self, "feature_names_in_", None))
