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
MAX_ROWS = 10_000  # their kernel matrix takes 800 MB
MEAN_EXPONENT = 4.0
_ROWS_FOR_WIDTH = 300


def uniform_weights(
    kernel: str, X: np.ndarray, sigma: float | None = None, rho: float | None = None
) -> np.ndarray:
    """1, 1 / (2 sigma^2) or rho for every feature. By default the exponent averages 4 over pairs of rows of X."""
    check_choice("kernel", kernel, KERNELS)
    check_size(
        "A kernel method",
        len(X),
        MAX_ROWS,
        "rows",
        "Train on a sample, or use L2L1SVC (--method l2-l1)",
    )
    ones = np.ones(X.shape[1])
    if kernel == "linear":
        return ones
    if kernel == "gaussian" and sigma is not None:
        check_positive("sigma", sigma)
        return ones / (2 * sigma**2)
    if kernel == "gaussian":
        return ones * MEAN_EXPONENT / (2 * X.var(axis=0, dtype=float).sum() or 1.0)
    _check_histograms(X)
    if rho is not None:
        check_positive("rho", rho)
        return ones * rho
    some = X[np.random.default_rng(0).permutation(len(X))[:_ROWS_FOR_WIDTH]]
    return ones * MEAN_EXPONENT / (-_exponents(kernel, some, some, ones).mean() or 1.0)


def kernel_matrix(kernel: str, P: np.ndarray, Q: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(len(P), len(Q)), in the precision of P."""
    used = np.flatnonzero(weights)
    if len(used) < len(weights):
        P, Q = P.take(used, axis=1), Q.take(used, axis=1)
    Q, weights = Q.astype(P.dtype, copy=False), weights[used].astype(P.dtype)
    if kernel == "linear":
        return P @ (Q * weights).T
    exponents = _exponents(kernel, P, Q, weights)
    return np.exp(exponents, out=exponents)


def weight_gradient(kernel: str, P: np.ndarray, Q: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The gradient of sum_ij a_ij K_ij in the weights, given its `terms` a_ij K_ij. Gaussian rows should be centred."""
    if kernel == "chi2":
        return -_chi2_by_feature(np.ascontiguousarray(P), np.ascontiguousarray(Q), terms)
    squares = terms.sum(axis=1) @ P**2 + terms.sum(axis=0) @ Q**2
    return 2 * np.einsum("ik,ik->k", P, terms @ Q) - squares


def _exponents(kernel: str, P: np.ndarray, Q: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if kernel == "chi2":
        _check_histograms(P)
        # The distance is homogeneous, so the weights go into the rows.
        return _chi2_exponents(*(np.multiply(rows, weights, order="C") for rows in (P, Q)))
    # Centring keeps a large offset from cancelling the digits of the distances.
    centre, roots = Q.mean(axis=0) if len(Q) else 0, np.sqrt(2 * weights)
    P, Q = (P - centre) * roots, (Q - centre) * roots
    exponents = P @ Q.T
    exponents -= np.einsum("ik,ik->i", P, P)[:, None] / 2
    exponents -= np.einsum("ik,ik->i", Q, Q) / 2
    return exponents


def _check_histograms(X: np.ndarray) -> None:
    if X.min(initial=0) < 0:
        raise InputError(
            "Negative values in data cannot go into the chi-squared kernel. "
            "Give it raw counts or histograms, or use the Gaussian kernel."
        )


@summing_kernel
def _chi2_exponents(P: np.ndarray, Q: np.ndarray) -> np.ndarray:
    exponents, tiny = np.empty((len(P), len(Q)), P.dtype), P.dtype.type(1e-30)
    for i in range(len(P)):
        for j in range(len(Q)):
            total = P.dtype.type(0)
            for k in range(P.shape[1]):
                difference = P[i, k] - Q[j, k]
                total += difference * difference / max(P[i, k] + Q[j, k], tiny)
            exponents[i, j] = -total
    return exponents


@summing_kernel
def _chi2_by_feature(P: np.ndarray, Q: np.ndarray, terms: np.ndarray) -> np.ndarray:
    totals = np.zeros(P.shape[1])
    for i in range(len(P)):
        for j in range(len(Q)):
            term = terms[i, j]
            for k in range(P.shape[1]):
                difference = P[i, k] - Q[j, k]
                totals[k] += term * difference * difference / max(P[i, k] + Q[j, k], 1e-30)
    return totals
