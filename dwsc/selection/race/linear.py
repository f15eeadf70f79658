"""The linear entries: paths of l2-l1 and l2-l0 with the logistic loss."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from dwsc.estimators.scores import with_reference_class
from dwsc.selection.common import dca
from dwsc.selection.common.linear import LinearFit
from dwsc.selection.logistic.solver import LOOSE_TOL, LogisticSolver
from dwsc.selection.race.entries import Entry, EntryFit, Training

#: The weight of a row's loss. l2-l1 spreads small weights over many columns; l2-l0 does not.
LOSS_WEIGHTS = {"l2-l1": 0.03, "l2-l0": 1.0}
LEVELS = (0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, 0.005, 0.0)
#: It selects nothing, and wins where the columns say nothing.
EMPTY = Entry("l2-l1", LOSS_WEIGHTS["l2-l1"], 2.0)
_DCA_STEPS = 2
#: Beyond this many columns, l2-l0 is slow and does nothing that l2-l1 does not, so its path ends.
_MOST_COUNTED = 100
_TOL = 1e-3
#: Rows x columns x scores that an entry learns from during the race.
_WORK = 10_000_000
_OVERHEAD_COLUMNS = 150  # what a score costs apart from its columns
_LEAST_ROWS = 2000
_FORBIDDEN = 1e6  # times the weight that keeps no feature


def linear_entries() -> list[Entry]:
    paths = [Entry(method, c, level) for method, c in LOSS_WEIGHTS.items() for level in LEVELS]
    return [EMPTY, *paths]


def fit_linear(
    training: Training, entries: Sequence[Entry], final: bool = True
) -> Iterator[tuple[Entry, EntryFit]]:
    """Fit the `entries`, of which each starts from the one before on its path.

    Unless the fit is `final`, a large problem is solved on a sample of the rows, and loosely.
    """
    work_of_a_row = (training.X.shape[1] + _OVERHEAD_COLUMNS) * training.n_scores
    is_loose = not final and len(training.rows) * work_of_a_row > _WORK / 2
    if is_loose:
        training = training.sample(max(_WORK / work_of_a_row, _LEAST_ROWS))
    X = training.X[training.rows]
    for (method, c), path in groupby(entries, lambda entry: (entry.method, entry.c)):
        solver = LogisticSolver(X, training.classes, c, LOOSE_TOL if is_loose else _TOL)
        keeps_none = float(np.abs(solver.current.gradient[:, :-1]).sum(axis=0).max())
        for entry in path:
            D = entry.level * keeps_none
            l1_weights = np.full(X.shape[1], D)
            magnitudes = solver.minimise(l1_weights)
            branch = solver.fork()
            if method == "l2-l0":
                D /= dca.STEEPNESS  # so that the l1 fit was DCA's first step from 0
                for _ in range(_DCA_STEPS):
                    l1_weights = D * dca.count_slopes(magnitudes)
                    magnitudes = branch.minimise(l1_weights)
            columns = training.columns_of(training.owners[magnitudes > 0])
            if len(columns) > np.count_nonzero(magnitudes):
                _complete_groups(branch, training.owners, columns, l1_weights, keeps_none)
            parameters = {"loss": "logistic", "C": c * len(X), "D": D}
            yield entry, EntryFit(columns, _fit_of(branch, columns, training), parameters)
            if method == "l2-l0" and np.count_nonzero(magnitudes) > _MOST_COUNTED:
                break


def _complete_groups(
    solver: LogisticSolver,
    owners: np.ndarray,
    columns: np.ndarray,
    l1_weights: np.ndarray,
    keeps_none: float,
) -> None:
    """Solve again on the `columns` alone, without the l1 penalty inside a group that is in use."""
    is_grouped = np.bincount(owners)[owners] > 1
    weights = np.full(len(owners), _FORBIDDEN * keeps_none)
    weights[columns] = np.where(is_grouped, 0, l1_weights)[columns]
    solver.minimise(weights)


def _fit_of(solver: LogisticSolver, columns: np.ndarray, training: Training) -> LinearFit:
    coef, intercept, gap = solver.solution()
    if training.balanced:
        counts = np.bincount(training.classes)
        intercept -= np.log(counts[1:] / counts[0])
    if training.n_scores > 1:
        coef = with_reference_class(coef)
        intercept = with_reference_class(intercept)
        # A shift that all classes share changes no prediction, and leaves no class special.
        coef -= coef.mean(axis=0)
    return LinearFit(coef[:, columns], intercept, 1, gap, converged=gap <= solver.tol)
