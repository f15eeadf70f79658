"""The kernel SVM as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from dwsc.estimators.base import Classifier, Point
from dwsc.svm.kernels import uniform_weights
from dwsc.svm.machine import THESIS_C, KernelFit, fit_machines


class KernelSVC(Classifier):
    """Minimises  C sum_i hinge_i + |w|^2 / 2  in a kernel's feature space, each class against the rest.

    - `C`: `numpy.inf` is the hard margin. `None` takes the least held-out error over ln C in -5..5.
    - `kernel`: "linear"; "gaussian", exp(-|x - z|^2 / (2 sigma^2)); or "chi2", for non-negative histograms,
      exp(-rho sum_k (x_k - z_k)^2 / (x_k + z_k)).
    - `sigma`, `rho`: by default the exponent averages 4 over the training pairs, which on standardised
      features is sigma = sqrt(d) / 2.
    - `bias`: by default the Gaussian kernel has none and the others have one.

    Fitting sets `support_vectors_`, `dual_coef_` (y alpha), `intercept_`, `margin_` (1 / |w| of each score), `C_`,
    `n_iter_`, `gap_` (the relative duality gap) and `converged_`. The linear kernel also has `coef_`.

    >>> xor = KernelSVC(C=np.inf).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "mixed", "mixed"])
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
        return fit_machines(
            self.kernel, weights, X, y, [point["C"] for point in points], self.solver, self.bias
        )

    @property
    def coef_(self) -> np.ndarray:
        if self.kernel != "linear":
            raise AttributeError("only the linear kernel has coef_")
        return self.dual_coef_ @ self.support_vectors_
