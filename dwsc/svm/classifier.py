"""The kernel SVM as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from dwsc.estimators.base import Classifier
from dwsc.estimators.tuning import Point
from dwsc.svm.kernels import uniform_weights
from dwsc.svm.machine import THESIS_C, KernelFit, fit_machines


class KernelSVC(Classifier):
    """A support vector machine with a linear, Gaussian or chi-squared kernel.

    Sets each class against the rest, and minimises in the kernel's feature space::

        C sum_i hinge_i + |w|^2 / 2

    It takes at most 10,000 rows, and does not rescale them.

    Parameters
    ----------
    C : float, optional
        The weight of the loss; `numpy.inf` is the hard margin. By default, the value with the least
        held-out error over ln C = -5, ..., 5.
    kernel : {"gaussian", "chi2", "linear"}, default="gaussian"
        "gaussian" is exp(-|x - z|^2 / (2 sigma^2)). "chi2", for non-negative histograms, is
        exp(-rho sum_k (x_k - z_k)^2 / (x_k + z_k)).
    sigma : float, optional
        The width of the Gaussian kernel. By default the exponent averages -4 over the pairs of
        training rows, which on standardised features is sigma = sqrt(n_features) / 2.
    rho : float, optional
        The scale of the chi-squared kernel, with a default by the same rule.
    bias : bool, optional
        Whether scores have an intercept. By default only the Gaussian kernel has none.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

    Attributes
    ----------
    support_vectors_ : ndarray of shape (n_vectors, n_features)
        The training rows that any score uses.
    dual_coef_ : ndarray of shape (n_scores, n_vectors)
        Their weights, y alpha.
    intercept_ : ndarray of shape (n_scores,)
        The bias of each score, or 0 without one.
    margin_ : ndarray of shape (n_scores,)
        1 / |w| for each score.
    kernel_ : str
        The kernel that was used.
    C_ : float
        The given or chosen `C`.
    coef_ : ndarray of shape (n_scores, n_features)
        The weights w. Only the linear kernel has them.
    kernel_weights_ : ndarray of shape (n_features,)
        1 / (2 sigma^2), rho or 1 for every feature.
    n_iter_ : int
        The solver's steps, summed over the scores.
    gap_ : float
        The relative duality gap.
    converged_ : bool
        Whether that is at most 0.001.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> xor = KernelSVC(C=np.inf).fit(X, ["same", "same", "mixed", "mixed"])
    >>> xor.predict([[0.9, 0.1]]).tolist()
    ['mixed']
    """

    _fit_type = KernelFit
    _candidates: ClassVar = {"C": THESIS_C}

    def __init__(
        self,
        C: float | None = None,
        *,
        kernel: str = "gaussian",
        sigma: float | None = None,
        rho: float | None = None,
        bias: bool | None = None,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.bias = bias
        self.solver = solver
        self.random_state = random_state

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[KernelFit]:
        weights = uniform_weights(self.kernel, X, self.sigma, self.rho)
        Cs = [point["C"] for point in points]
        return fit_machines(self.kernel, weights, X, y, Cs, self.solver, self.bias)

    @property
    def coef_(self) -> np.ndarray:
        """The weights of the linear kernel, (n_scores, n_features)."""
        if self.kernel != "linear":
            raise AttributeError("only the linear kernel has coef_")
        return self.dual_coef_ @ self.support_vectors_
