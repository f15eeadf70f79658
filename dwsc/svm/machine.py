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
from dwsc.svm.kernels import kernel_expansion, kernel_matrix

THESIS_C = tuple(np.exp(np.arange(-5, 6)).tolist())
SOLVED_GAP = 1e-3
# libsvm takes no infinite C, so a hard margin gets this over the largest entry of the kernel.
_LIBSVM_HARD_C = 1e9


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
    gap: float  # the relative duality gap
    converged: bool

    @property
    def support(self) -> np.ndarray:
        """Which features the kernel reads, (d,)."""
        return self.kernel_weights > 0

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes) scores whose argmax is the prediction."""
        sums = kernel_expansion(
            self.kernel, X, self.support_vectors, self.kernel_weights, self.dual_coef
        )
        return by_class(sums + self.intercept)


class Dual(NamedTuple):
    """The solution of one two-class problem."""

    alpha: np.ndarray  # (n,)
    intercept: float
    n_iter: int


def fit_machines(
    kernel: str,
    weights: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    Cs: Iterable[float],
    solver: str,
    bias: bool | None = None,
) -> list[KernelFit]:
    """One fit for each C, from one kernel matrix. Rising `Cs` are the quickest.

    y holds the classes 0..K-1. By default only the Gaussian kernel has no `bias`.
    """
    if bias is None:
        bias = kernel != "gaussian"
    X = X.astype(float, copy=False)
    gram = kernel_matrix(kernel, X, X, weights)
    signs = class_signs(y)
    alpha = np.zeros(signs.shape)
    fits = []
    for C in Cs:
        duals = [
            solve_two_classes(gram, labels, C, bias, solver, start)
            for labels, start in zip(signs, alpha, strict=True)
        ]
        alpha = np.array([dual.alpha for dual in duals])
        intercept = np.array([dual.intercept for dual in duals])
        gap, squared_norms = duality_gap(gram, signs, C, alpha, intercept)
        is_support = alpha.any(axis=0)
        fit = KernelFit(
            kernel=kernel,
            kernel_weights=weights,
            support_vectors=X[is_support],
            dual_coef=(signs * alpha)[:, is_support],
            intercept=intercept,
            margin=np.maximum(squared_norms, np.finfo(float).tiny) ** -0.5,
            n_iter=sum(dual.n_iter for dual in duals),
            gap=gap,
            converged=gap <= SOLVED_GAP,
        )
        fits.append(fit)
    return fits


def solve_two_classes(
    gram: np.ndarray, signs: np.ndarray, C: float, bias: bool, solver: str, start: np.ndarray
) -> Dual:
    """Solve the dual for the labels `signs`. Without a bias, the tuned solver begins at `start`."""
    check_positive("`C`", C, infinite=True)
    check_solver(solver)
    if solver == "cvxpy":
        dual = _by_cvxpy(gram, signs, C, bias)
    elif bias:
        dual = _by_libsvm(gram, signs, C)
    else:
        dual = _by_ascent(gram, signs, C, start)
    if dual is None or (np.isinf(C) and not _separates(gram, signs, dual)):
        raise InputError(
            "No hard margin separates the classes with this kernel. Give a finite `C`."
        )
    return dual


def duality_gap(
    gram: np.ndarray, signs: np.ndarray, C: float, alpha: np.ndarray, intercept: np.ndarray
) -> tuple[float, np.ndarray]:
    """The gap as a fraction of the objective, summed over the scores, and each score's |w|^2."""
    sums = (signs * alpha) @ gram
    squared_norms = (signs * alpha * sums).sum(axis=1)
    margins = signs * (sums + intercept[:, None])

    # Stretching w until every margin is 1 gives a feasible point, which is good for a large C.
    least = margins.min(axis=1)
    primal = np.full(len(signs), np.inf)
    np.divide(squared_norms / 2, least**2, out=primal, where=least > 0)
    if np.isfinite(C):
        losses = np.maximum(1 - margins, 0).sum(axis=1)
        primal = np.minimum(primal, squared_norms / 2 + C * losses)
    dual = alpha.sum() - squared_norms.sum() / 2
    return float(abs(1 - dual / primal.sum())), squared_norms


def _separates(gram: np.ndarray, signs: np.ndarray, dual: Dual) -> bool:
    scores = gram @ (signs * dual.alpha) + dual.intercept
    return bool((signs * scores).min() > 0)


def _by_ascent(gram: np.ndarray, signs: np.ndarray, C: float, start: np.ndarray) -> Dual | None:
    alpha = np.minimum(start, C)
    n_steps, error = solve_dual(gram, signs, float(C), alpha, DEFAULT_TOL)
    return Dual(alpha, 0.0, n_steps) if error < np.inf else None


def _by_libsvm(gram: np.ndarray, signs: np.ndarray, C: float) -> Dual:
    bound = C if np.isfinite(C) else _LIBSVM_HARD_C / (gram.diagonal().max() or 1.0)
    machine = SVC(C=bound, kernel="precomputed", tol=1e-5, max_iter=200_000 + 50 * len(gram))
    # The caller judges convergence, by the duality gap.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine.fit(gram, signs)
    alpha = np.zeros(len(gram))
    alpha[machine.support_] = np.abs(machine.dual_coef_[0])
    return Dual(alpha, float(machine.intercept_[0]), int(machine.n_iter_[0]))


def _by_cvxpy(gram: np.ndarray, signs: np.ndarray, C: float, bias: bool) -> Dual | None:
    import cvxpy as cp

    alpha = cp.Variable(len(gram), nonneg=True)
    balance = [signs @ alpha == 0] if bias else []
    box = [alpha <= C] if np.isfinite(C) else []
    squared_norm = cp.quad_form(alpha, cp.psd_wrap(gram * np.outer(signs, signs)))
    problem = cp.Problem(cp.Minimize(squared_norm / 2 - cp.sum(alpha)), balance + box)
    problem.solve(cp.CLARABEL)
    if alpha.value is None:
        return None
    intercept = float(balance[0].dual_value) if bias else 0.0
    return Dual(np.clip(alpha.value, 0, C), intercept, problem.solver_stats.num_iters or 0)
