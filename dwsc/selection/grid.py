"""Fitting a row of the (C, D) grid with warm starts, and choosing a point of the grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice, check_count, check_positive, check_size, check_solver
from dwsc.base.errors import InputError
from dwsc.estimators.scores import with_reference_class
from dwsc.selection import dca
from dwsc.selection.groups import Groups
from dwsc.selection.hinge import HingeSolver
from dwsc.selection.linear import LinearFit
from dwsc.selection.logistic import LogisticSolver
from dwsc.selection.subproblem import Solver, Trail
from dwsc.selection.wide import WideSolver, is_wide

THESIS_C = tuple(np.exp(np.arange(0, 11)).tolist())
THESIS_D = tuple(np.exp(np.arange(5, -6, -1)).tolist())
DEFAULT_TOL = 1e-8
MAX_HINGE_WORK = 5_000_000
FEW_CLASSES, MAX_MARGINS = 8, 20_000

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
    """For each D in `Ds`, minimise  (C / n) loss + |W|^2 / 2 + D sparsity(v),  with v_j = max_k |W_kj|.

    X is (n, d) and is used as it is; y holds the classes 0..K-1. Falling `Ds` are the quickest.

    - `penalty`: "l1" is sum_j v_j. "l0" is the smooth count of `dca`, whose local minimum is sought from
      v = `start` ("ones" or "zeros") for every D, in at most `max_steps` convex subproblems.
    - `loss`: "hinge" sets each class against the rest; "logistic" is multinomial, and class 0 scores 0.
    - `groups`: a label for each feature. The features of a group share one v.
    - `tol`: the relative duality gap at which a subproblem counts as solved.
    - `solver`: "tuned", or "cvxpy", which is far slower and gives no exact zeros.

    >>> X = np.array([[-1.0, 0.1], [-2.0, -0.1], [1.0, 0.1], [2.0, -0.1]])
    >>> [fit.support.tolist() for fit in fit_row(X, np.array([0, 0, 1, 1]), 10, [100, 1], penalty="l1")]
    [[False, False], [True, False]]
    """
    X, y = np.asarray(X), np.asarray(y)
    _check_data(X, y)
    _check_numbers(C, Ds, max_steps, tol)
    check_choice("penalty", penalty, ("l0", "l1"))
    check_choice("loss", loss, ("hinge", "logistic"))
    check_choice("start", start, dca.STARTS)
    check_solver(solver)
    if loss == "hinge":
        _check_hinge_size(len(X), X.shape[1], int(y.max()) + 1)

    grouping = Groups.from_labels(groups, X.shape[1])
    trail = Trail(_make_solver(X, y.astype(np.intp), C / len(X), tol, loss, grouping, solver))
    fits = [
        _fit_point(trail, D, penalty, np.full(grouping.size, dca.STARTS[start]), max_steps)
        for D in Ds
    ]
    if loss == "logistic" and y.max() > 1:
        return [
            replace(
                fit,
                coef=with_reference_class(fit.coef),
                intercept=with_reference_class(fit.intercept),
            )
            for fit in fits
        ]
    return fits


def _make_solver(
    X: np.ndarray, y: np.ndarray, c: float, tol: float, loss: str, groups: Groups, solver: str
) -> Solver:
    if solver == "cvxpy":
        from dwsc.selection.oracle import CvxpySolver

        return CvxpySolver(X, y, c, tol, loss, groups)
    ungrouped = np.array_equal(groups.owners, groups.columns)
    if loss == "hinge":
        wide = ungrouped and is_wide(X, y)
        return WideSolver(X, y, c, tol) if wide else HingeSolver(X, y, c, tol, groups)
    if not ungrouped:
        raise InputError(
            'The tuned logistic solver takes no groups. Use loss="hinge" or solver="cvxpy".'
        )
    return LogisticSolver(X, y, c, tol)


def _fit_point(
    trail: Trail, D: float, penalty: str, start: np.ndarray, max_steps: int
) -> LinearFit:
    trail.rewind()
    if penalty == "l1":
        return dca.fit_l1(trail, np.full(len(start), float(D)))
    return dca.fit_count(trail, D, start, max_steps)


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
    remedy = 'Use loss="logistic", or train on a sample'
    check_size("The hinge loss", n * min(n, d), MAX_HINGE_WORK, "rows times features", remedy)
    if n_classes > FEW_CLASSES:
        method = f"Beyond {FEW_CLASSES} classes, the hinge loss"
        check_size(method, n * n_classes, MAX_MARGINS, "rows times classes", remedy)


def _check_numbers(C: float, Ds: Numbers, max_steps: int, tol: float) -> None:
    check_positive("C", C)
    check_positive("tol", tol)
    for D in Ds:
        if not 0 <= D < np.inf:
            raise InputError(f"D is {D}; it must be finite and at least 0.")
    check_count("max_steps", max_steps)
