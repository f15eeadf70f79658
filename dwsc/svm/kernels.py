"""Kernels with a weight w_k for each feature.

    linear      sum_k w_k x_k z_k
    gaussian    exp(-sum_k w_k (x_k - z_k)^2)
    chi2        exp(-sum_k w_k (x_k - z_k)^2 / (x_k + z_k)),  for x, z >= 0, with 0 / 0 = 0

Features of weight 0 are never read, and no array has more than two axes.
"""

import numpy as np

from dwsc.base.checks import check_choice, check_positive, check_size
from dwsc.base.compiled import summing_kernel
from dwsc.base.errors import InputError

KERNELS = ("linear", "gaussian", "chi2")
#: The kernels with K(x, x) = 1.
RADIAL_KERNELS = ("gaussian", "chi2")
MAX_ROWS = 10_000  # their kernel matrix takes 800 MB
MEAN_EXPONENT = 4.0
_ROWS_FOR_WIDTH = 300
_ENTRIES_AT_ONCE = 2**22
_LEAST_DENOMINATOR = 1e-30


def uniform_weights(
    kernel: str, X: np.ndarray, sigma: float | None = None, rho: float | None = None
) -> np.ndarray:
    """One weight for all features, (d,): 1, 1 / (2 sigma^2) or rho, according to the kernel.

    Without `sigma` or `rho`, the exponent averages -4 over the pairs of rows of X. Refuses an X
    that is too long for a kernel matrix.
    """
    check_choice("`kernel`", kernel, KERNELS)
    remedy = "Train on a sample, or use L2L1SVC (`method='l2-l1'`)"
    check_size("A kernel method", len(X), MAX_ROWS, "rows", remedy)
    if kernel == "gaussian":
        return np.full(X.shape[1], _gaussian_weight(X, sigma))
    if kernel == "chi2":
        return np.full(X.shape[1], _chi2_weight(X, rho), float)
    return np.ones(X.shape[1])


def kernel_matrix(kernel: str, P: np.ndarray, Q: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The kernel between each row of P and each row of Q, in the precision of P."""
    used = np.flatnonzero(weights)
    if len(used) < len(weights):
        P = P.take(used, axis=1)
        Q = Q.take(used, axis=1)
    Q = Q.astype(P.dtype, copy=False)
    weights = weights[used].astype(P.dtype)
    if kernel == "linear":
        return P @ (Q * weights).T
    exponents_of = _chi2_exponents if kernel == "chi2" else _gaussian_exponents
    exponents = exponents_of(P, Q, weights)
    return np.exp(exponents, out=exponents)


def kernel_expansion(
    kernel: str, X: np.ndarray, vectors: np.ndarray, weights: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """`K(X, vectors) @ coef.T`, computed a few rows at a time to bound the memory."""
    n_parts = len(X) * len(vectors) // _ENTRIES_AT_ONCE + 1
    columns = coef.T.astype(X.dtype)
    parts = np.array_split(X, n_parts)
    sums = [kernel_matrix(kernel, part, vectors, weights) @ columns for part in parts]
    return np.concatenate(sums)


def weight_gradient(kernel: str, P: np.ndarray, Q: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The gradient of sum_ij a_ij K(P_i, Q_j) in the weights, given the `terms` of that sum.

    Centre the rows for the Gaussian kernel, or a large offset cancels the digits of the result.
    """
    if kernel == "chi2":
        return -_chi2_by_feature(np.ascontiguousarray(P), np.ascontiguousarray(Q), terms)
    squares = terms.sum(axis=1) @ P**2 + terms.sum(axis=0) @ Q**2
    return 2 * np.einsum("ik,ik->k", P, terms @ Q) - squares


def _gaussian_weight(X: np.ndarray, sigma: float | None) -> float:
    if sigma is not None:
        check_positive("`sigma`", sigma)
        return 1 / (2 * sigma**2)
    mean_squared_distance = 2 * X.var(axis=0, dtype=float).sum()
    return MEAN_EXPONENT / (mean_squared_distance or 1.0)


def _chi2_weight(X: np.ndarray, rho: float | None) -> float:
    _check_histograms(X)
    if rho is not None:
        check_positive("`rho`", rho)
        return rho
    sample = X[np.random.default_rng(0).permutation(len(X))[:_ROWS_FOR_WIDTH]]
    mean_distance = -_chi2_exponents(sample, sample, np.ones(X.shape[1])).mean()
    return MEAN_EXPONENT / (mean_distance or 1.0)


def _gaussian_exponents(P: np.ndarray, Q: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Centring keeps a large offset from cancelling the digits of the distances.
    centre = Q.mean(axis=0) if len(Q) else 0
    scales = np.sqrt(2 * weights)
    P = (P - centre) * scales
    Q = (Q - centre) * scales
    # p'q - |p|^2 / 2 - |q|^2 / 2 as one product, which passes over the result only once.
    left = np.column_stack([P, np.einsum("ik,ik->i", P, P) / -2, np.ones(len(P), P.dtype)])
    right = np.column_stack([Q, np.ones(len(Q), Q.dtype), np.einsum("ik,ik->i", Q, Q) / -2])
    return left @ right.T


def _chi2_exponents(P: np.ndarray, Q: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _check_histograms(P)
    # The distance is homogeneous, so the weights go into the rows.
    P = np.multiply(P, weights, order="C")
    Q = np.multiply(Q, weights, order="C")
    return _negated_chi2_distances(P, Q)


def _check_histograms(X: np.ndarray) -> None:
    if X.min(initial=0) < 0:
        raise InputError(
            "Negative values in data cannot go into the chi-squared kernel. "
            "Give it raw counts or histograms, or use the Gaussian kernel."
        )


@summing_kernel
def _negated_chi2_distances(P: np.ndarray, Q: np.ndarray) -> np.ndarray:
    negated = np.empty((len(P), len(Q)), P.dtype)
    least = P.dtype.type(_LEAST_DENOMINATOR)
    for i in range(len(P)):
        for j in range(len(Q)):
            total = P.dtype.type(0)
            for k in range(P.shape[1]):
                difference = P[i, k] - Q[j, k]
                total += difference * difference / max(P[i, k] + Q[j, k], least)
            negated[i, j] = -total
    return negated


@summing_kernel
def _chi2_by_feature(P: np.ndarray, Q: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Each feature's part of the distances, summed over the pairs with `terms` as weights."""
    totals = np.zeros(P.shape[1])
    for i in range(len(P)):
        for j in range(len(Q)):
            term = terms[i, j]
            for k in range(P.shape[1]):
                difference = P[i, k] - Q[j, k]
                denominator = max(P[i, k] + Q[j, k], _LEAST_DENOMINATOR)
                totals[k] += term * difference * difference / denominator
    return totals
