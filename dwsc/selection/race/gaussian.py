"""The nonlinear entries: Gaussian SVMs on the features that ranking or alignment keeps."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from dwsc.selection.kernel.centre_distance import CentreDistance
from dwsc.selection.kernel.ranking import margin_gradient
from dwsc.selection.race.entries import Entry, EntryFit, Training
from dwsc.svm.kernels import uniform_weights
from dwsc.svm.machine import KernelFit
from dwsc.svm.rough import rough_machines

CS = (1.0, 10.0)
WIDTHS = (1.0, 2.0)
_SMALL_COUNTS = (48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1)
#: The most rows that choose features. A kernel's cost grows with their square.
_RANKED_ROWS = 2000
_ALIGNED_ROWS = 1000
_LEAST_RANKED_ROWS = 600
_ALIGNMENT_STEPS = 15  # later ones only settle a few weights
_MOST_ALIGNED_CLASSES = 16  # it compares every pair


def gaussian_entries(training: Training) -> list[Entry]:
    counts = _counts(training.n_features)
    entries = [Entry("ranking", C, n, width) for n in counts for width in WIDTHS for C in CS]
    if training.n_scores <= _MOST_ALIGNED_CLASSES:
        entries += [Entry("alignment", C) for C in CS]
    return entries


def ranked_rows(training: Training) -> float:
    """How many rows the many SVMs of a ranking can afford."""
    return max(_RANKED_ROWS / np.sqrt(training.n_scores), _LEAST_RANKED_ROWS)


def fit_gaussian(training: Training, entries: Sequence[Entry]) -> Iterator[tuple[Entry, EntryFit]]:
    """Fit the `entries`, which are in the order of `gaussian_entries`."""
    for method, some in groupby(entries, lambda entry: entry.method):
        fit = _fit_ranking if method == "ranking" else _fit_alignment
        yield from fit(training, list(some))


def _counts(n_features: int) -> list[int]:
    """The falling numbers of features that ranking goes through.

    >>> _counts(300)[:5]
    [300, 256, 128, 64, 48]
    """
    halvings = [2**power for power in range(n_features.bit_length(), 5, -1)]
    return [n_features, *(count for count in (*halvings, *_SMALL_COUNTS) if count < n_features)]


def _fit_ranking(training: Training, entries: list[Entry]) -> Iterator[tuple[Entry, EntryFit]]:
    """At each count, an SVM on the features that are left chooses those that go on."""
    sample = training.sample(ranked_rows(training))
    ranked = np.arange(training.n_features)
    for count in _counts(training.n_features):
        columns = training.columns_of(ranked[:count])
        here = [entry for entry in entries if entry.level == count]
        fits = dict(_fit_machines(training, columns, 1.0, here))
        yield from fits.items()
        if count == entries[-1].level:
            return
        judge = Entry("ranking", CS[0], count)
        if judge not in fits or sample is not training:
            fits = dict(_fit_machines(sample, columns, 1.0, [judge]))
        machine = fits[judge].model
        assert isinstance(machine, KernelFit)
        gains = np.bincount(training.owners[columns], margin_gradient(machine))
        ranked = ranked[:count][np.argsort(-gains[ranked[:count]], kind="stable")]


def _fit_alignment(training: Training, entries: list[Entry]) -> Iterator[tuple[Entry, EntryFit]]:
    sample = training.sample(_ALIGNED_ROWS)
    X = training.X[sample.rows]
    widths = uniform_weights("gaussian", X)
    objective = CentreDistance("gaussian", X, sample.classes, widths, training.owners)
    theta = objective.minimise(0, _ALIGNMENT_STEPS).point[training.owners]
    if not theta.any():  # every column is constant
        theta += 1
    columns = np.flatnonzero(theta)
    # The width stays as it was set for all columns.
    shrinkage = widths[0] / uniform_weights("gaussian", X[:, columns])
    yield from _fit_machines(training, columns, theta[columns] * shrinkage, entries)


def _fit_machines(
    training: Training, columns: np.ndarray, factors: np.ndarray | float, entries: list[Entry]
) -> Iterator[tuple[Entry, EntryFit]]:
    """SVMs on the `columns`, whose default weights in the kernel are multiplied by `factors`."""
    if not entries:
        return
    X = training.X[np.ix_(training.rows, columns)]
    weights = factors * uniform_weights("gaussian", X)
    for width, group in groupby(entries, lambda entry: entry.width):
        row = list(group)
        Cs = [entry.c for entry in row]
        machines = rough_machines(X, training.classes, weights / width**2, Cs, training.row_weights)
        for entry, machine in zip(row, machines, strict=True):
            parameters = {"C": entry.c, "sigma": float(width / np.sqrt(2 * weights.max()))}
            if entry.method == "ranking":
                parameters["n_features"] = entry.level
            yield entry, EntryFit(columns, machine, parameters)
