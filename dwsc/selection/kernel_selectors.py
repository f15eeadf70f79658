"""Selectors for classes that no plane separates. Each ends in a kernel SVM on what it keeps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_sparsity
from dwsc.base.errors import InputError
from dwsc.estimators.base import group_points
from dwsc.estimators.tuning import Point
from dwsc.selection.base import Selector
from dwsc.selection.common.groups import Groups
from dwsc.selection.kernel.centre_distance import CentreDistance
from dwsc.selection.kernel.ranking import rank_features
from dwsc.svm.kernels import RADIAL_KERNELS, uniform_weights
from dwsc.svm.machine import THESIS_C, KernelFit, fit_machines

THESIS_SPARSITY = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0)
FEATURE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64)


class KernelSelector(Selector):
    """A selector whose Gaussian or chi-squared kernel has a weight for each feature."""

    _fit_type = KernelFit
    kernel: str
    sigma: float | None
    rho: float | None
    groups: ArrayLike | None

    def _owners(self, X: ArrayLike) -> np.ndarray:
        """The number of each column's group."""
        return Groups.from_labels(self.groups, np.shape(X)[1]).owners

    def _widths(self, X: np.ndarray) -> np.ndarray:
        """The kernel's weights when every column of X counts fully."""
        check_choice("`kernel`", self.kernel, RADIAL_KERNELS)
        return uniform_weights(self.kernel, X, self.sigma, self.rho)


class AlignmentSelector(KernelSelector):
    """Weights the features so that the class centres lie far apart, then trains a kernel SVM.

    Feature k counts theta_k times in the kernel's exponent. With `distance` the mean squared
    distance of two class centres in the kernel's feature space, theta in [0, 1]^d is a local
    minimum of::

        -(1 - sparsity) distance / 2 + (sparsity / d) sum_k (1 - exp(-5 theta_k))

    Features with theta_k <= 0.01 are dropped. The kernel's width is set with all theta_k at 1.

    Parameters
    ----------
    sparsity : float or None, default=0.0
        The share of the objective that counts features, in [0, 1). Even 0 drops most of them.
        None chooses it by held-out error from 0.9, 0.8, ..., 0.
    C : float, optional
        The SVM's weight of the loss. By default, chosen by held-out error from ln C = -5, ..., 5.
    kernel : {"gaussian", "chi2"}, default="gaussian"
        As for `KernelSVC`. Standardise X for "gaussian", and give "chi2" raw histograms.
    sigma : float, optional
        The width of the Gaussian kernel. By default the exponent averages -4 over the pairs of
        training rows, which on standardised features is sigma = sqrt(n_features) / 2.
    rho : float, optional
        The scale of the chi-squared kernel, with a default by the same rule.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group are selected together, and count as one.
    solver : {"tuned", "cvxpy"}, default="tuned"
        What solves the SVM. "cvxpy" is far slower.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

    Attributes
    ----------
    kernel_weights_ : ndarray of shape (n_features,)
        Each feature's factor in the kernel's exponent, which is 0 for a dropped feature.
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
    sparsity_ : float
        The given or chosen `sparsity`.
    n_iter_ : int
        The steps that theta took.
    gap_ : float
        The SVM's relative duality gap.
    converged_ : bool
        Whether both theta and the SVM converged. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    >>> AlignmentSelector(C=1).fit(X, [0, 0, 1, 1]).get_support().tolist()
    [True, False]
    """

    _candidates: ClassVar = {"sparsity": THESIS_SPARSITY, "C": THESIS_C}

    def __init__(
        self,
        sparsity: float | None = 0.0,
        C: float | None = None,
        *,
        kernel: str = "gaussian",
        sigma: float | None = None,
        rho: float | None = None,
        groups: ArrayLike | None = None,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.sparsity = sparsity
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.groups = groups
        self.solver = solver
        self.random_state = random_state

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[KernelFit]:
        widths = self._widths(X)
        owners = self._owners(X)
        objective = CentreDistance(self.kernel, X.astype(float, copy=False), y, widths, owners)
        fits = []
        for sparsity, Cs in group_points(points, "sparsity", "C"):
            check_sparsity(sparsity)
            theta, n_iter, converged = objective.minimise(sparsity)
            weights = theta[owners] * widths
            for fit in fit_machines(self.kernel, weights, X, y, Cs, self.solver):
                fits.append(replace(fit, n_iter=n_iter, converged=converged and fit.converged))
        return fits


class RankingSelector(KernelSelector):
    """Ranks the features by how fast each widens a kernel SVM's margin, and keeps the first few.

    A feature's score is the derivative of sum_ij y_i alpha_i y_j alpha_j K(x_i, x_j) in its weight
    in the kernel. The better half is ranked again by a new SVM, and so on. A default width is set
    anew for each set of features.

    Parameters
    ----------
    n_features : int, optional
        How many features to keep. By default, chosen by held-out error from counts of 1 to 64.
    C : float or None, default=1.0
        The SVM's weight of the loss. None chooses it by held-out error from ln C = -5, ..., 5.
    kernel : {"gaussian", "chi2"}, default="chi2"
        As for `KernelSVC`. Standardise X for "gaussian", and give "chi2" raw histograms.
    sigma : float, optional
        The width of the Gaussian kernel. By default the exponent averages -4 over the pairs of
        training rows, which on standardised features is sigma = sqrt(n_features) / 2.
    rho : float, optional
        The scale of the chi-squared kernel, with a default by the same rule.
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group are selected together, and count as one.
    solver : {"tuned", "cvxpy"}, default="tuned"
        What solves the SVM. "cvxpy" is far slower.
    random_state : int or None, default=0
        Seeds the splits that choose parameters.

    Attributes
    ----------
    kernel_weights_ : ndarray of shape (n_features,)
        Each feature's factor in the kernel's exponent, which is 0 for a dropped feature.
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
    n_features_ : int
        The given or chosen `n_features`.
    n_iter_ : int
        The steps of the last SVM's solver.
    gap_ : float
        Its relative duality gap.
    converged_ : bool
        Whether that is at most 0.001. If not, `fit` warns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    >>> RankingSelector(1).fit(X, [0, 1, 0, 1]).get_support().tolist()
    [False, True]
    """

    _candidates: ClassVar = {"C": THESIS_C, "n_features": FEATURE_COUNTS}

    def __init__(
        self,
        n_features: int | None = None,
        C: float | None = 1.0,
        *,
        kernel: str = "chi2",
        sigma: float | None = None,
        rho: float | None = None,
        groups: ArrayLike | None = None,
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.n_features = n_features
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.groups = groups
        self.solver = solver
        self.random_state = random_state

    def grid(self, X: ArrayLike) -> dict[str, Sequence]:
        """As for any classifier, with no more features than X has."""
        grid = super().grid(X)
        if "n_features" in grid:
            most = int(self._owners(X).max()) + 1
            grid["n_features"] = sorted({min(count, most) for count in FEATURE_COUNTS})
        return grid

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[KernelFit]:
        owners = self._owners(X)
        most = owners.max() + 1
        fits = []
        for C, counts in group_points(points, "C", "n_features"):
            for count in counts:
                if not isinstance(count, int | np.integer) or not 1 <= count <= most:
                    raise InputError(
                        f"`n_features` must be a whole number from 1 to {most}, but is {count}"
                    )
            fit_on = partial(self._fit_on, X, y, C)
            ranking = rank_features(fit_on, owners)
            fits += [fit_on(ranking[:count]) for count in counts]
        return fits

    def _fit_on(self, X: np.ndarray, y: np.ndarray, C: float, features: np.ndarray) -> KernelFit:
        """The SVM on some of the features, with a default width set for those alone."""
        weights = np.zeros(X.shape[1])
        is_used = np.isin(self._owners(X), features)
        weights[is_used] = self._widths(X[:, is_used])
        [fit] = fit_machines(self.kernel, weights, X, y, [C], self.solver)
        return fit
