"""The smallest ball around the samples in a kernel's feature space, from an SVM with a single class."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.base.checks import check_choice
from dwsc.estimators.base import warn_unless_converged
from dwsc.svm.kernels import kernel_matrix, uniform_weights
from dwsc.svm.machine import SOLVED_GAP, duality_gap, expand, solve

_ON_SURFACE = 1e-6  # of a margin: rounding must not push the samples that carry the ball out of it


class EnclosingBall(OutlierMixin, BaseEstimator):
    """The ball that holds the samples, as a radius for error bounds or as a novelty detector.

    Where K(x, x) = 1, the SVM without a bias whose labels are all +1 gives the ball: its centre has the
    weights alpha / sum(alpha), and its surface is where the SVM's score is 1. For a hard margin,
    R^2 = 1 - 1 / sum(alpha).

    - `C`: the bound on alpha. The default, infinity, encloses every sample. A smaller one leaves outliers outside.
    - `kernel` ("gaussian" or "chi2"), `sigma`, `rho`, `solver`: as for `KernelSVC`.

    Fitting sets `radius_`, `support_vectors_`, `dual_coef_` (the centre's weights), `offset_`, `n_iter_`, `gap_`
    and `converged_`.

    >>> EnclosingBall(sigma=2).fit([[-1.0], [0.0], [1.0]]).predict([[0.5], [3.0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        C: float = np.inf,
        *,
        kernel: str = "gaussian",
        sigma: float | None = None,
        rho: float | None = None,
        solver: str = "tuned",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.solver = solver

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        samples = validate_data(self, X, dtype=float)
        check_choice("kernel", self.kernel, ("gaussian", "chi2"))
        self.kernel_weights_ = uniform_weights(self.kernel, samples, self.sigma, self.rho)
        gram, ones = (
            kernel_matrix(self.kernel, samples, samples, self.kernel_weights_),
            np.ones(len(samples)),
        )
        alpha, _, self.n_iter_ = solve(
            gram, ones, self.C, False, self.solver, np.zeros(len(samples))
        )
        self.gap_, [squared_norm] = duality_gap(gram, ones[None], self.C, alpha[None], np.zeros(1))
        self.converged_, total = self.gap_ <= SOLVED_GAP, alpha.sum()
        self.support_vectors_, self.dual_coef_ = samples[alpha > 0], alpha[alpha > 0] / total
        self.squared_centre_ = squared_norm / total**2
        self.offset_ = -(1 + self.squared_centre_ - 2 * (1 - _ON_SURFACE) / total)
        self.radius_ = float(np.sqrt(max(1 + self.squared_centre_ - 2 / total, 0)))
        warn_unless_converged(self)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus the squared distance from the centre."""
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=float, reset=False)
        sums = expand(
            self.kernel, samples, self.support_vectors_, self.kernel_weights_, self.dual_coef_
        )
        return 2 * sums - 1 - self.squared_centre_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """R^2 less the squared distance from the centre: negative outside the ball."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """+1 inside the ball and -1 outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags
