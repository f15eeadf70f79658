"""Gaussian SVMs that are solved only as far as their predictions need, in single precision.

The dual is that of `dual.py`. Visiting the rows in turn saves that solver's search for the steepest
one, and is many times quicker down to margins that are off by a hundredth.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import add_scaled
from dwsc.estimators.scores import class_signs
from dwsc.svm.kernels import kernel_matrix
from dwsc.svm.machine import KernelFit

MARGIN_TOL = 0.02
MAX_SWEEPS = 1000


def rough_machines(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, Cs: Iterable[float], row_weights: np.ndarray
) -> Iterator[KernelFit]:
    """An SVM without a bias for each of the rising `Cs`. `row_weights` multiply C for each row.

    The `gap` of a fit is the largest error that is left in a margin.
    """
    X = X.astype(np.float32, copy=False)
    gram = kernel_matrix("gaussian", X, X, weights)
    signs = class_signs(y)
    duals = np.zeros(signs.shape)
    scores = np.zeros(signs.shape, np.float32)
    for C in Cs:
        problems = zip(signs, duals, scores, strict=True)
        sweeps, errors = np.array([_ascend(gram, C * row_weights, *part) for part in problems]).T
        is_support = duals.any(axis=0)
        yield KernelFit(
            kernel="gaussian",
            kernel_weights=weights,
            support_vectors=X[is_support],
            dual_coef=duals[:, is_support],
            intercept=np.zeros(len(signs)),
            margin=np.maximum((duals * scores).sum(axis=1), np.finfo(float).tiny) ** -0.5,
            n_iter=int(sweeps.sum()),
            gap=float(errors.max()),
            converged=bool(errors.max() <= MARGIN_TOL),
        )


@kernel
def _ascend(
    gram: np.ndarray, bounds: np.ndarray, signs: np.ndarray, duals: np.ndarray, scores: np.ndarray
) -> tuple[int, float]:
    """Improve `duals` = y alpha and their `scores` in place. Returns the sweeps and the error."""
    order = np.arange(len(signs))
    random_state = 1
    error = np.inf
    for sweep in range(MAX_SWEEPS):
        error = 0.0
        for position in range(len(order)):
            # In a fixed order, similar rows would undo each other's work. This is Lehmer's shuffle.
            random_state = random_state * 48271 % 2147483647
            other = position + random_state % (len(order) - position)
            order[other], order[position] = order[position], order[other]
            i = order[position]

            # The kernel's diagonal is 1, so the best step is the shortfall of the margin.
            alpha = min(max(signs[i] * (duals[i] - scores[i]) + 1, 0.0), bounds[i])
            step = signs[i] * alpha - duals[i]
            error = max(error, abs(step))
            if abs(step) > MARGIN_TOL / 4:
                duals[i] += step
                add_scaled(scores, np.float32(step), gram[i])
        if error <= MARGIN_TOL:
            return sweep + 1, error
    return MAX_SWEEPS, error
