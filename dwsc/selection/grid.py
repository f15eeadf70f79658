"""Fitting one row of the doubly regularised classifiers' (C, D) grid, without scikit-learn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_count, check_positive, check_size, check_solver
from dwsc.base.errors import InputError
from dwsc.estimators.scores import with_reference_class
from dwsc.selection.common import dca
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.linear import LinearFit
from dwsc.selection.common.subproblem import ForkableSolver
from dwsc.selection.common.warm_starts import CheckpointedSolver
from dwsc.selection.hinge.active_set import ActiveSetSolver
from dwsc.selection.hinge.wide import WideSolver, is_wide
from dwsc.selection.logistic.solver import LogisticSolver

THESIS_C = tuple(np.exp(np.arange(0, 11)).tolist())
THESIS_D = tuple(np.exp(np.arange(5, -6, -1)).tolist())
DEFAULT_TOL = 1e-8
MAX_HINGE_WORK = 5_000_000  # rows times features
FEW_CLASSES = 8
MAX_MARGINS = 20_000  # rows times classes, for more than a few classes

Numbers = Sequence[float] | np.ndarray


def fit_row(
    X: np.ndarray,
    y: np.ndarray,
    C: float,
    Ds: Numbers,
    *,
    penalty: str = "l0",
    loss: str = "hinge",
    groups: ArrayLike | None = None,
    start: str = "ones",
    max_steps: int = dca.MAX_STEPS,
    tol: float = DEFAULT_TOL,
    solver: str = "tuned",
) -> list[LinearFit]:
    """Fit a doubly regularised linear classifier for each D, with warm starts.

    Minimises  (C / n) loss + |W|^2 / 2 + D sparsity(v),  where v_j = max_k |W_kj|.

    Parameters
    ----------
    X : ndarray of shape (n, d)
        Used as it is. The logistic loss reads a float32 X without a copy.
    y : ndarray of shape (n,)
        The classes 0..K-1.
    C : float
        The weight of the mean loss.
    Ds : sequence of float
        The weights of the sparsity term. Falling values are the quickest.
    penalty : {"l0", "l1"}, default="l0"
        "l1" is sum_j v_j. "l0" is the smooth count sum_j (1 - exp(-5 v_j)), of which DCA finds a
        local minimum.
    loss : {"hinge", "logistic"}, default="hinge"
        "hinge" sets each class against the rest. "logistic" is multinomial, and class 0 scores 0.
    groups : array-like of shape (d,), optional
        A label for each feature. The features of a group share one v.
    start : {"ones", "zeros"}, default="ones"
        The v from which DCA starts, anew for every D.
    max_steps : int, default=500
        The most convex problems that DCA solves for one D.
    tol : float, default=1e-8
        The relative duality gap at which a convex problem counts as solved.
    solver : {"tuned", "cvxpy"}, default="tuned"
        "cvxpy" solves the same problems with Clarabel: far more slowly, and without exact zeros.

    Returns
    -------
    list of LinearFit
        One for each D. `coef` has one row for two classes, and otherwise one for each class.

    Examples
    --------
    >>> X = np.array([[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]])
    >>> fits = fit_row(X, np.array([0, 0, 1, 1]), C=10, Ds=[100, 1], penalty="l1")
    >>> [fit.support.tolist() for fit in fits]
    [[False, False], [True, False]]
    """
    X = np.asarray(X)
    y = np.asarray(y)
    _check_data(X, y)
    _check_numbers(C, Ds, max_steps, tol)
    check_choice("`penalty`", penalty, ("l0", "l1"))
    check_choice("`loss`", loss, ("hinge", "logistic"))
    check_choice("`start`", start, dca.STARTS)
    check_solver(solver)
    if loss == "hinge":
        _check_hinge_size(len(X), X.shape[1], int(y.max()) + 1)

    grouping = Groups.from_labels(groups, X.shape[1])
    cold = _make_solver(X, y.astype(np.intp), C / len(X), tol, loss, grouping, solver)
    warm = CheckpointedSolver(cold)
    fits = []
    for D in Ds:
        warm.start_run()
        if penalty == "l1":
            fit = dca.fit_l1(warm, np.full(grouping.size, float(D)))
        else:
            fit = dca.fit_count(warm, D, np.full(grouping.size, dca.STARTS[start]), max_steps)
        if loss == "logistic" and y.max() > 1:
            coef = with_reference_class(fit.coef)
            fit = replace(fit, coef=coef, intercept=with_reference_class(fit.intercept))
        fits.append(fit)
    return fits


def _make_solver(
    X: np.ndarray, y: np.ndarray, c: float, tol: float, loss: str, groups: Groups, solver: str
) -> ForkableSolver:
    if solver == "cvxpy":
        from dwsc.selection.hinge.oracle import HingeOracle
        from dwsc.selection.logistic.oracle import LogisticOracle

        oracle = HingeOracle if loss == "hinge" else LogisticOracle
        return oracle(X, y, c, tol, groups)
    if loss == "logistic":
        if not groups.are_singletons:
            raise InputError(
                "The tuned logistic solver takes no groups. Use `loss='hinge'` or `solver='cvxpy'`."
            )
        return LogisticSolver(X, y, c, tol)
    if groups.are_singletons and is_wide(X, y):
        return WideSolver(X, y, c, tol)
    return ActiveSetSolver(X, y, c, tol, groups)


def _check_data(X: np.ndarray, y: np.ndarray) -> None:
    if X.ndim != 2 or X.size == 0 or X.dtype.kind not in "biuf":
        raise InputError(
            f"X must be a non-empty table of numbers, but is {X.dtype} of shape {X.shape}"
        )
    if y.shape != X.shape[:1]:
        raise InputError(
            f"y must hold one class for each of the {len(X)} rows of X, but has shape {y.shape}"
        )
    if not (np.isfinite(X.min()) and np.isfinite(X.max())):
        raise InputError("X holds NaN or infinite values; drop or fill them first")
    classes = np.unique(y)
    if len(classes) < 2:
        raise InputError("y holds only one class; at least two are needed")
    if y.dtype.kind not in "biu" or not np.array_equal(classes, np.arange(len(classes))):
        raise InputError(
            f"y must number its classes 0..{len(classes) - 1} in integers, but holds {classes}"
        )


def _check_hinge_size(n: int, d: int, n_classes: int) -> None:
    remedy = "Use `loss='logistic'`, or train on a sample"
    check_size("The hinge loss", n * min(n, d), MAX_HINGE_WORK, "rows times features", remedy)
    if n_classes > FEW_CLASSES:
        method = f"Beyond {FEW_CLASSES} classes, the hinge loss"
        check_size(method, n * n_classes, MAX_MARGINS, "rows times classes", remedy)


def _check_numbers(C: float, Ds: Numbers, max_steps: int, tol: float) -> None:
    check_positive("`C`", C)
    check_positive("`tol`", tol)
    for D in Ds:
        if not 0 <= D < np.inf:
            raise InputError(f"`D` is {D}; it must be finite and at least 0.")
    check_count("`max_steps`", max_steps)
