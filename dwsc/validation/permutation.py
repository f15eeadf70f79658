"""The permutation test: how often the whole validation does as well on shuffled labels."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.estimators.folds import assign_folds
from dwsc.estimators.tuning import has_rare_class
from dwsc.validation.held_out import recalls_of
from dwsc.validation.search import Search


def permutation_test(
    search: Search, predicted: np.ndarray, n_runs: int
) -> tuple[float, np.ndarray]:
    """The p-value of the classes that the `search` has `predicted`, and the error of each run.

    A run is one task, which draws its own folds and makes every choice afresh.
    """
    balanced = has_rare_class(search.y)  # or ignoring that class would do as well as finding it
    run = partial(_permuted_error, search, balanced)
    errors = np.array(run_tasks("Shuffling the labels", run, range(n_runs)))
    as_good = np.count_nonzero(errors <= _error(search.y, predicted, balanced) + 1e-12)
    return (1 + as_good) / (1 + n_runs), errors


def shuffled(y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Labels that say nothing of the rows, but go with the `groups` as `y` does.

    Groups of one class exchange their labels, and the other groups shuffle their own.
    """
    if groups is None:
        return rng.permutation(y)
    labels = y[np.unique(groups, return_index=True)[1]]
    is_pure = np.bincount(groups, y != labels[groups]) == 0
    labels[is_pure] = rng.permutation(labels[is_pure])
    within = np.empty_like(y)
    within[np.argsort(groups, kind="stable")] = y[np.lexsort([rng.random(len(y)), groups])]
    return np.where(is_pure[groups], labels[groups], within)


def _permuted_error(search: Search, balanced: bool, run: int) -> float:
    rng = np.random.default_rng((search.seed, run, 1))
    y = shuffled(search.y, search.groups, rng)
    folds = assign_folds(y, search.folds.max() + 1, rng, search.groups)
    permuted = replace(search, y=y, folds=folds)
    tuned = permuted.run(np.unique(folds).tolist()).tuned
    predicted = permuted.gathered([result.predicted for result in tuned])
    return _error(y, predicted, balanced)


def _error(y: np.ndarray, predicted: np.ndarray, balanced: bool) -> float:
    return float(1 - recalls_of(y, predicted).mean() if balanced else np.mean(predicted != y))
