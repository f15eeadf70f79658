"""Feature weights theta in [0, 1]^d that pull the class centres apart in a kernel's feature space.

With m the mean of a block of the kernel matrix, `within` averages m over the classes and `between` over their pairs.
Their difference is half the mean squared distance of two centres, and both are convex in theta. The objective is

    (1 - sparsity) (between - within) + sparsity P(theta) / d
"""

from itertools import combinations

import numpy as np

from dwsc.selection import dca
from dwsc.selection.descent import Minimum, descend
from dwsc.svm.kernels import kernel_matrix, weight_gradient

SELECTED_ABOVE = 1e-2
SETTLED_WITHIN = 1e-3


class Alignment:
    """The objective for classes y = 0..K-1, under the kernel whose weights are theta times `widths`."""

    def __init__(self, kernel: str, X: np.ndarray, y: np.ndarray, widths: np.ndarray) -> None:
        self.kernel, self.widths = kernel, widths
        X = X - X.mean(axis=0, dtype=float) if kernel == "gaussian" else X.astype(float)
        self.classes = [X[y == label] for label in range(y.max() + 1)]
        # Nothing would move the weight of a constant feature from its start.
        self.upper = (np.ptp(X, axis=0) > 0).astype(float)

    def within(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        return self._block_means([(rows, rows) for rows in self.classes], theta)

    def between(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        return self._block_means(list(combinations(self.classes, 2)), theta)

    def closeness(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """between - within, and its gradient."""
        (between, between_slopes), (within, within_slopes) = self.between(theta), self.within(theta)
        return between - within, between_slopes - within_slopes

    def minimise(self, sparsity: float) -> Minimum:
        """A local minimum, from theta = 1/2. DCA finds better ones than direct descent, except without a penalty."""
        theta = self.upper / 2

        def advance(old: np.ndarray) -> np.ndarray:
            nonlocal theta
            theta = self.step(old, sparsity)
            return theta

        if sparsity == 0:
            theta, n_iter, converged = descend(self.closeness, theta, self.upper)
        else:
            n_iter, converged = dca.iterate(advance, theta, dca.MAX_STEPS, SETTLED_WITHIN)
        return Minimum(np.where(theta > SELECTED_ABOVE, theta, 0), n_iter, converged)

    def step(self, old: np.ndarray, sparsity: float) -> np.ndarray:
        """One step of DCA: the minimum when the concave parts are replaced by their tangent at `old`."""
        tangent = sparsity / (1 - sparsity) * dca.count_slopes(old) / len(old) - self.within(old)[1]

        def convex_bound(theta: np.ndarray) -> tuple[float, np.ndarray]:
            value, slopes = self.between(theta)
            return value + tangent @ theta, slopes + tangent

        return descend(convex_bound, old, self.upper).point

    def _block_means(
        self, blocks: list[tuple[np.ndarray, np.ndarray]], theta: np.ndarray
    ) -> tuple[float, np.ndarray]:
        total, slopes = 0.0, np.zeros(len(theta))
        for P, Q in blocks:
            block = kernel_matrix(self.kernel, P, Q, theta * self.widths)
            total += block.mean()
            slopes += weight_gradient(self.kernel, P, Q, block) / block.size
        return total / len(blocks), slopes * self.widths / len(blocks)
