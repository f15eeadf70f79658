"""Selectors for classes that no plane separates. Each ends in a kernel SVM on the features that it keeps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_sparsity
from dwsc.base.errors import InputError
from dwsc.estimators.base import Point, runs
from dwsc.selection.alignment import Alignment
from dwsc.selection.base import Selector
from dwsc.svm.kernels import kernel_matrix, uniform_weights, weight_gradient
from dwsc.svm.machine import THESIS_C, KernelFit, fit_machines

THESIS_SPARSITY = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0)
FEATURE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64)


class KernelSelector(Selector):
    """What the two selectors share: a Gaussian or chi-squared kernel with a weight for each feature."""

    _fit_type = KernelFit
    kernel: str
    sigma: float | None
    rho: float | None

    def _widths(self, X: np.ndarray) -> np.ndarray:
        check_choice("kernel", self.kernel, ("gaussian", "chi2"))
        return uniform_weights(self.kernel, X, self.sigma, self.rho)


class AlignmentSelector(KernelSelector):
    """Weights the features so that the class centres lie far apart in the kernel's space, then trains the SVM.

    - `sparsity`: the share of the objective that counts features, in [0, 1). The default, 0, already drops most.
      `None` takes the least held-out error over 0.9, 0.8, ..., 0.
    - `C`, `kernel`, `sigma`, `rho`, `solver`: as for `KernelSVC`. The width is set with all features at weight 1.

    Fitting sets `kernel_weights_` (0 for a dropped feature) and the rest of `KernelSVC`'s attributes. `n_iter_`
    counts the steps of the weights, and `gap_` is the SVM's.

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
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.sparsity = sparsity
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.solver = solver
        self.random_state = random_state

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[KernelFit]:
        widths, fits = self._widths(X), []
        alignment = Alignment(self.kernel, X, y, widths)
        for sparsity, Cs in runs(points, "sparsity", "C"):
            check_sparsity(sparsity)
            theta, n_iter, converged = alignment.minimise(sparsity)
            for fit in fit_machines(self.kernel, theta * widths, X, y, Cs, self.solver):
                fits.append(replace(fit, n_iter=n_iter, converged=converged and fit.converged))
        return fits


class RankingSelector(KernelSelector):
    """Ranks the features by how fast each widens the margin of a kernel SVM, and keeps the first few.

    - `n_features`: how many. `None` takes the least held-out error over counts from 1 to 64.
    - `C`, `kernel`, `sigma`, `rho`, `solver`: as for `KernelSVC`. A default width is set anew for the kept features.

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
        solver: str = "tuned",
        random_state: int | None = 0,
    ) -> None:
        self.n_features = n_features
        self.C = C
        self.kernel = kernel
        self.sigma = sigma
        self.rho = rho
        self.solver = solver
        self.random_state = random_state

    def grid(self, X: ArrayLike) -> dict[str, Sequence]:
        grid = super().grid(X)
        if "n_features" in grid:
            grid["n_features"] = sorted({min(count, np.shape(X)[1]) for count in FEATURE_COUNTS})
        return grid

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[KernelFit]:
        fits = []
        for C, counts in runs(points, "C", "n_features"):
            for count in counts:
                if not isinstance(count, int | np.integer) or not 1 <= count <= X.shape[1]:
                    raise InputError(
                        f"n_features must be a whole number from 1 to {X.shape[1]}, but is {count}"
                    )
            ranking = self._rank(X, y, C)
            fits += [self._fit_on(ranking[:count], X, y, C) for count in counts]
        return fits

    def _rank(self, X: np.ndarray, y: np.ndarray, C: float) -> np.ndarray:
        """The features, best first. The better half is ranked again without the noise of the other, and so on."""
        ranking, count = np.arange(X.shape[1]), X.shape[1]
        while count > 1:
            best = ranking[:count]
            ranking[:count] = best[
                np.argsort(-margin_slopes(self._fit_on(best, X, y, C))[best], kind="stable")
            ]
            count //= 2
        return ranking

    def _fit_on(self, features: np.ndarray, X: np.ndarray, y: np.ndarray, C: float) -> KernelFit:
        weights = np.zeros(X.shape[1])
        weights[features] = self._widths(X[:, features])
        return fit_machines(self.kernel, weights, X, y, [C], self.solver)[0]


def margin_slopes(fit: KernelFit) -> np.ndarray:
    """The gradient of alpha'K alpha in the kernel's weights, at fixed alpha: how fast the SVM's objective falls."""
    vectors = fit.support_vectors
    vectors = vectors - vectors.mean(axis=0) if fit.kernel == "gaussian" else vectors
    terms = kernel_matrix(fit.kernel, vectors, vectors, fit.kernel_weights)
    terms *= fit.dual_coef.T @ fit.dual_coef
    return weight_gradient(fit.kernel, vectors, vectors, terms)
