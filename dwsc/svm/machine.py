"""Training kernel SVMs for a row of values of C, each class against the rest."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from dwsc.base.checks import check_positive, check_solver
from dwsc.base.errors import InputError
from dwsc.estimators.scores import by_class, class_signs
from dwsc.svm.dual import DEFAULT_TOL, solve_dual
from dwsc.svm.kernels import kernel_matrix

THESIS_C = tuple(np.exp(np.arange(-5, 6)).tolist())
SOLVED_GAP = 1e-3
_ENTRIES_AT_ONCE = 2**22
_LIBSVM_HARD_C = 1e9  # over the largest entry of the kernel matrix


@dataclass(frozen=True)
class KernelFit:
    """The scores `K(X, support_vectors) @ dual_coef.T + intercept`."""

    kernel: str
    kernel_weights: np.ndarray  # (d,)
    support_vectors: np.ndarray  # (m, d)
    dual_coef: np.ndarray  # (n_scores, m): y alpha
    intercept: np.ndarray  # (n_scores,)
    margin: np.ndarray  # (n_scores,): 1 / |w|
    n_iter: int
    gap: float
    converged: bool

    @property
    def support(self) -> np.ndarray:
        return self.kernel_weights > 0

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        sums = expand(self.kernel, X, self.support_vectors, self.kernel_weights, self.dual_coef)
        return by_class(sums + self.intercept)


class Dual(NamedTuple):
    alpha: np.ndarray
    intercept: float
    n_iter: int


def expand(
    kernel: str, X: np.ndarray, vectors: np.ndarray, weights: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    """`K(X, vectors) @ coef.T`, a few rows at a time."""
    parts = np.array_split(X, len(X) * len(vectors) // _ENTRIES_AT_ONCE + 1)
    return np.concatenate(
        [kernel_matrix(kernel, part, vectors, weights) @ coef.T.astype(X.dtype) for part in parts]
    )


def fit_machines(
    kernel: str,
    weights: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    Cs: Iterable[float],
    solver: str,
    bias: bool | None = None,
) -> list[KernelFit]:
    """One fit for each C, from one kernel matrix. y holds the classes 0..K-1. Rising `Cs` are the quickest."""
    X, bias = X.astype(float, copy=False), kernel != "gaussian" if bias is None else bias
    gram, signs = kernel_matrix(kernel, X, X, weights), class_signs(y)
    alpha, fits = np.zeros(signs.shape), []
    for C in Cs:
        duals = [
            solve(gram, row, C, bias, solver, start)
            for row, start in zip(signs, alpha, strict=True)
        ]
        alpha, intercept, n_iter = map(np.array, zip(*duals, strict=True))
        gap, squared_norms = duality_gap(gram, signs, C, alpha, intercept)
        used, margin = alpha.any(axis=0), np.maximum(squared_norms, np.finfo(float).tiny) ** -0.5
        coef = (signs * alpha)[:, used]
        fits.append(
            KernelFit(
                kernel,
                weights,
                X[used],
                coef,
                intercept,
                margin,
                int(n_iter.sum()),
                gap,
                gap <= SOLVED_GAP,
            )
        )
    return fits


def solve(
    gram: np.ndarray, signs: np.ndarray, C: float, bias: bool, solver: str, start: np.ndarray
) -> Dual:
    """The dual solution of one two-class problem. Without a bias, the tuned solver begins at `start`."""
    check_positive("C", C, infinite=True)
    check_solver(solver)
    if solver == "cvxpy":
        dual = _by_cvxpy(gram, signs, C, bias)
    elif bias:
        dual = _by_libsvm(gram, signs, C)
    else:
        alpha = np.minimum(start, C)
        n_steps, error = solve_dual(gram, signs, float(C), alpha, DEFAULT_TOL)
        dual = Dual(alpha, 0.0, n_steps) if error < np.inf else None
    if dual is None or (
        np.inf == C and (signs * (gram @ (signs * dual.alpha) + dual.intercept)).min() <= 0
    ):
        raise InputError("No hard margin separates the classes with this kernel. Give a finite C.")
    return dual


def duality_gap(
    gram: np.ndarray, signs: np.ndarray, C: float, alpha: np.ndarray, intercept: np.ndarray
) -> tuple[float, np.ndarray]:
    """The gap as a fraction of the objective, summed over the scores, and each score's |w|^2."""
    sums = (signs * alpha) @ gram
    squared_norms, margins = (signs * alpha * sums).sum(axis=1), signs * (sums + intercept[:, None])
    # Stretching w until every margin is 1 gives a second bound, which is the tighter one for a large C.
    least = margins.min(axis=1)
    stretched = np.divide(
        squared_norms / 2, least**2, out=np.full(len(least), np.inf), where=least > 0
    )
    soft = (
        squared_norms / 2 + C * np.maximum(1 - margins, 0).sum(axis=1) if np.isfinite(C) else np.inf
    )
    primal = np.minimum(stretched, soft).sum()
    return float(abs(1 - (alpha.sum() - squared_norms.sum() / 2) / primal)), squared_norms


def _by_libsvm(gram: np.ndarray, signs: np.ndarray, C: float) -> Dual:
    bound = C if np.isfinite(C) else _LIBSVM_HARD_C / (gram.diagonal().max() or 1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the gap tells
        machine = SVC(
            C=bound, kernel="precomputed", tol=1e-5, max_iter=200_000 + 50 * len(gram)
        ).fit(gram, signs)
    alpha = np.zeros(len(gram))
    alpha[machine.support_] = np.abs(machine.dual_coef_[0])
    return Dual(alpha, float(machine.intercept_[0]), int(machine.n_iter_[0]))


def _by_cvxpy(gram: np.ndarray, signs: np.ndarray, C: float, bias: bool) -> Dual | None:
    import cvxpy as cp

    alpha = cp.Variable(len(gram), nonneg=True)
    balance = [signs @ alpha == 0] if bias else []
    squared_norm = cp.quad_form(alpha, cp.psd_wrap(gram * np.outer(signs, signs)))
    box = [alpha <= C] if np.isfinite(C) else []
    problem = cp.Problem(cp.Minimize(squared_norm / 2 - cp.sum(alpha)), balance + box)
    problem.solve(cp.CLARABEL)
    if alpha.value is None:
        return None
    intercept = float(balance[0].dual_value) if bias else 0.0
    return Dual(np.clip(alpha.value, 0, C), intercept, problem.solver_stats.num_iters or 0)
