"""Feature weights theta in [0, 1]^d that move the class centres apart in a kernel's feature space.

With m the mean of a block of the kernel matrix, `within` averages m over the classes and `between`
over their pairs. Both are convex in theta, and within - between is half the mean squared distance
of two centres. With P the smooth count of `common.dca`, the objective to minimise is

    (1 - sparsity) (between - within) + sparsity P(theta) / d
"""

from functools import partial
from itertools import combinations

import numpy as np

from dwsc.selection.common import dca
from dwsc.selection.kernel.projected_gradient import MAX_STEPS, projected_gradient
from dwsc.svm.kernels import kernel_matrix, weight_gradient

SELECTED_ABOVE = 1e-2
SETTLED_WITHIN = 1e-3


class CentreDistance:
    """The objective for classes y = 0..K-1, under the kernel with the weights theta * `widths`.

    Columns with equal `owners`, numbered from 0, share one theta.
    """

    def __init__(
        self,
        kernel: str,
        X: np.ndarray,
        y: np.ndarray,
        widths: np.ndarray,
        owners: np.ndarray | None = None,
    ) -> None:
        self.kernel = kernel
        self.widths = widths
        self.owners = np.arange(X.shape[1]) if owners is None else owners
        if kernel == "gaussian":
            X = X - X.mean(axis=0, dtype=float).astype(X.dtype)
        self.classes = [X[y == label] for label in range(y.max() + 1)]
        # Nothing would move the weight of a constant feature from its start, so it is kept at 0.
        self.upper = (np.bincount(self.owners, np.ptp(X, axis=0)) > 0).astype(float)

    def within(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean kernel value inside a class, and its gradient."""
        return self._block_means([(rows, rows) for rows in self.classes], theta)

    def between(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean kernel value between two classes, and its gradient."""
        return self._block_means(list(combinations(self.classes, 2)), theta)

    def unpenalised(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """between - within, and its gradient."""
        between, between_gradient = self.between(theta)
        within, within_gradient = self.within(theta)
        return between - within, between_gradient - within_gradient

    def minimise(self, sparsity: float, max_steps: int = MAX_STEPS) -> dca.Minimum:
        """A local minimum from theta = 1/2, with its negligible weights set to 0."""
        start = self.upper / 2
        # With a penalty, DCA finds better minima than plain descent does.
        if sparsity == 0:
            found = projected_gradient(self.unpenalised, start, self.upper, max_steps)
        else:
            step = partial(self.dca_step, sparsity=sparsity)
            found = dca.iterate(step, start, max_steps, SETTLED_WITHIN)
        return found._replace(point=np.where(found.point > SELECTED_ABOVE, found.point, 0))

    def dca_step(self, old: np.ndarray, sparsity: float) -> np.ndarray:
        """The minimum when the concave parts are replaced by their tangent at `old`."""
        _, within_gradient = self.within(old)
        count_gradient = sparsity / (1 - sparsity) * dca.count_slopes(old) / len(old)
        tangent = count_gradient - within_gradient

        def convex_bound(theta: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.between(theta)
            return value + tangent @ theta, gradient + tangent

        return projected_gradient(convex_bound, old, self.upper).point

    def _block_means(
        self, blocks: list[tuple[np.ndarray, np.ndarray]], theta: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The kernel's mean between each two sets of rows, averaged, and its gradient in theta."""
        total = 0.0
        gradient = np.zeros(len(self.widths))
        for P, Q in blocks:
            block = kernel_matrix(self.kernel, P, Q, theta[self.owners] * self.widths)
            total += block.mean(dtype=float)
            gradient += weight_gradient(self.kernel, P, Q, block) / block.size
        return total / len(blocks), np.bincount(self.owners, gradient * self.widths) / len(blocks)
