"""The smallest ball around the samples in a kernel's feature space."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from dwsc.base.checks import check_choice
from dwsc.estimators.base import warn_unless_converged
from dwsc.svm.kernels import RADIAL_KERNELS, kernel_expansion, kernel_matrix, uniform_weights
from dwsc.svm.machine import SOLVED_GAP, duality_gap, solve_two_classes

_ON_SURFACE = 1e-6  # of a margin: rounding must not push the samples that carry the ball out of it


class EnclosingBall(OutlierMixin, BaseEstimator):
    """The ball that holds the samples, as a radius for error bounds or as a novelty detector.

    Where K(x, x) = 1, the SVM without a bias whose labels are all +1 gives the ball. Its centre has
    the weights alpha / sum(alpha), and its surface is where the SVM's score is 1. For a hard
    margin, R^2 = 1 - 1 / sum(alpha).

    Parameters
    ----------
    C : float, default=inf
        The bound on alpha. Infinity encloses every sample, and less leaves outliers outside.
    kernel : {"gaussian", "chi2"}, default="gaussian"
        As for `KernelSVC`.
    sigma : float, optional
        The width of the Gaussian kernel. By default the exponent averages -4 over the pairs of
        training rows, which on standardised features is sigma = sqrt(n_features) / 2.
    rho : float, optional
        The scale of the chi-squared kernel, with a default by the same rule.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.

    Attributes
    ----------
    radius_ : float
        The radius R in the kernel's feature space.
    support_vectors_ : ndarray of shape (n_vectors, n_features)
        The training rows on or outside the surface.
    dual_coef_ : ndarray of shape (n_vectors,)
        Their weights in the centre, which sum to 1.
    squared_centre_ : float
        The squared norm of the centre.
    offset_ : float
        The value of `score_samples` on the surface.
    kernel_weights_ : ndarray of shape (n_features,)
        1 / (2 sigma^2) or rho for every feature.
    n_iter_ : int
        The solver's steps.
    gap_ : float
        The relative duality gap.
    converged_ : bool
        Whether that is at most 0.001.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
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
        """Find the ball.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            At most 10,000 rows, which are used as they are.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        samples = validate_data(self, X, dtype=float)
        check_choice("`kernel`", self.kernel, RADIAL_KERNELS)
        self.kernel_weights_ = uniform_weights(self.kernel, samples, self.sigma, self.rho)
        gram = kernel_matrix(self.kernel, samples, samples, self.kernel_weights_)
        signs = np.ones(len(samples))
        alpha, _, self.n_iter_ = solve_two_classes(
            gram, signs, self.C, bias=False, solver=self.solver, start=np.zeros(len(samples))
        )
        self.gap_, [squared_norm] = duality_gap(gram, signs[None], self.C, alpha[None], np.zeros(1))
        self.converged_ = self.gap_ <= SOLVED_GAP

        total = alpha.sum()
        self.support_vectors_ = samples[alpha > 0]
        self.dual_coef_ = alpha[alpha > 0] / total
        self.squared_centre_ = squared_norm / total**2
        self.offset_ = -(1 + self.squared_centre_ - 2 * (1 - _ON_SURFACE) / total)
        self.radius_ = float(np.sqrt(max(1 + self.squared_centre_ - 2 / total, 0)))
        warn_unless_converged(self)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Give each row minus its squared distance from the centre.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=float, reset=False)
        products_with_centre = kernel_expansion(
            self.kernel, samples, self.support_vectors_, self.kernel_weights_, self.dual_coef_
        )
        return 2 * products_with_centre - 1 - self.squared_centre_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Give each row R^2 less its squared distance from the centre: negative outside the ball.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row +1 inside the ball and -1 outside.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags
