"""Tuning and fitting an estimator on several subsets of one table, as tasks of the engine.

Each subset is the table without one fold, and has a `GridSearch` of its own. Every trial of every
search is one task, and scales the rows by its own training part.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.tokenize import tokenize
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import get_tags

from dwsc.base.checks import check_choice
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.estimators.base import Classifier
from dwsc.estimators.folds import assign_folds
from dwsc.estimators.scores import by_class
from dwsc.estimators.tuning import GridSearch, Outcome, Point, Seed, Trial, has_rare_class
from dwsc.selection.automatic import AutoSelector
from dwsc.validation.scaling import Scaling
from dwsc.validation.settings import TUNINGS

log = logging.getLogger(__name__)
#: The fold that holds out nothing.
EVERYTHING = -1
#: What scikit-learn's `cv=None` stands for.
_DEFAULT_CV = 5
#: Any scikit-learn classifier, of dwsc or of another library. They have no common type.
Estimator = Any


class Tuned(NamedTuple):
    """An estimator at its best point, fitted to the scaled rows outside one fold."""

    estimator: Estimator
    scaling: Scaling
    point: Point
    predicted: np.ndarray  # the classes that it gives the rows inside the fold
    scores: np.ndarray  # theirs, for each class of the table; -inf for one that it has not learned


class Searched(NamedTuple):
    """What `Search.run` found. The arrays come from the inner trials, in the grid's order."""

    errors: np.ndarray  # (folds, rows, points of a row)
    n_selected: np.ndarray  # (folds, rows, points of a row)
    frequency: np.ndarray  # (rows, points of a row, features): the share of trials that selected
    tuned: list[Tuned]  # by fold


@dataclass(frozen=True)
class Search:
    """An estimator and a table, whose classes `y`, `folds` and `groups` are numbered from 0.

    Every split that chooses a parameter keeps the rows of a group together. `tuning` and
    `standardise` are the options of `dwsc select`. If `X` holds categories, `owners` numbers the
    feature of each column.
    """

    estimator: Estimator
    X: np.ndarray
    y: np.ndarray
    folds: np.ndarray
    groups: np.ndarray | None = None
    tuning: str = "auto"
    standardise: bool = True
    seed: int = 0
    owners: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_choice("`tuning`", self.tuning, TUNINGS)

    @property
    def identity(self) -> dict[str, Any]:
        """What stands for the search in its tasks' keys."""
        estimator = getattr(self.estimator, "identity", None) or tokenize(self.estimator)
        return vars(self) | {"estimator": estimator}

    @property
    def grid(self) -> dict[str, Sequence]:
        """The candidates of each open parameter. Other libraries' estimators have none."""
        return self.estimator.grid(self.X) if isinstance(self.estimator, Classifier) else {}

    @property
    def balanced(self) -> bool:
        """Whether each class has an equal say in the error that chooses parameters."""
        if isinstance(self.estimator, AutoSelector):  # whose Brier score ignores no class
            return self.estimator.balanced
        return self.tuning == "balanced" or (self.tuning == "auto" and has_rare_class(self.y))

    def run(self, folds: Sequence[int]) -> Searched:
        """For each of `folds`, choose a point without its rows, and fit that to all other rows."""
        searches = {fold: self._grid_search(fold) for fold in folds}
        items = [(fold, trial) for fold, search in searches.items() for trial in search.trials]
        # The last rows of a grid tend to be the quickest, so they fill the gaps at the end.
        items.sort(key=lambda item: item[1].row)
        with current_engine():
            results = run_tasks("Searching the grid", self._run_trial, items)
            outcomes = dict(zip(items, results, strict=True))
            summaries = [
                search.summarise(
                    (outcomes[fold, trial] for trial in search.trials), self.X.shape[1]
                )
                for fold, search in searches.items()
            ]
            winners = [(fold, found.best) for fold, found in zip(folds, summaries, strict=True)]
            tuned = run_tasks("Fitting", self._fit, winners)
        _warn_unless_converged(tuned)

        n_splits = sum(len(search.held_out) for search in searches.values())
        times_selected = np.array([found.times_selected for found in summaries])
        return Searched(
            errors=np.array([found.errors for found in summaries]),
            n_selected=np.array([found.n_selected for found in summaries]),
            frequency=times_selected.sum(axis=0, dtype=np.float32) / max(n_splits, 1),
            tuned=tuned,
        )

    def gathered(self, by_fold: Sequence[np.ndarray]) -> np.ndarray:
        """What the folds gave for their rows, in the order of the table."""
        joined = np.concatenate(by_fold)
        in_order = np.empty_like(joined)
        in_order[np.argsort(self.folds, kind="stable")] = joined
        return in_order

    def _grid_search(self, fold: int) -> GridSearch:
        """The search on the rows outside `fold`."""
        return GridSearch(
            self.grid,
            self._outside(fold, self.y),
            self._seed_of(fold),
            groups=None if self.groups is None else self._outside(fold, self.groups),
            balanced=self.balanced,
            one_half=self.tuning == "thesis",
        )

    def _outside(self, fold: int, numbers: np.ndarray) -> np.ndarray:
        """The classes or groups outside `fold`, numbered afresh, as some may lie wholly inside."""
        return np.unique(numbers[self.folds != fold], return_inverse=True)[1]

    def _seed_of(self, fold: int) -> Seed:
        return self.seed if fold == EVERYTHING else (self.seed, fold + 1)

    def _scaled(self, rows: np.ndarray) -> tuple[np.ndarray, Scaling]:
        """Some rows to train on, scaled by their own statistics, and that scaling."""
        X = self.X[rows]
        if self.standardise and not get_tags(self.estimator).input_tags.positive_only:
            scaling = Scaling.standardising(X, self.owners)
        else:
            scaling = Scaling.filling(X)
        return scaling(X), scaling

    def _run_trial(self, item: tuple[int, Trial]) -> Outcome:
        fold, trial = item
        search = self._grid_search(fold)
        outside = np.flatnonzero(self.folds != fold)
        held = search.held_out[trial.split]
        X, scaling = self._scaled(outside[~held])
        models = self.estimator.fit_row(X, search.y[~held], search.rows[trial.row])
        fits = [model.fitted() for model in models]
        return search.measure(trial, fits, scaling(self.X[outside[held]]), scaling.varies)

    def _fit(self, item: tuple[int, Point]) -> Tuned:
        fold, point = item
        held = self.folds == fold
        X, scaling = self._scaled(~held)
        estimator = clone(self.estimator).set_params(**point)
        if isinstance(estimator, AutoSelector):
            estimator.fit(X, self.y[~held], None if self.groups is None else self.groups[~held])
        elif isinstance(estimator, Classifier):
            # A row does not warn, so that `run` can do so once, and where the user is.
            [estimator] = estimator.fit_row(X, self.y[~held], {})
        else:
            self._split_by_groups(estimator, fold)
            estimator.fit(X, self.y[~held])
        scores = np.full((held.sum(), self.y.max() + 1), -np.inf)
        if not held.any():
            return Tuned(estimator, scaling, point, self.y[:0], scores)
        X_held = scaling(self.X[held])
        predicted = estimator.predict(X_held)
        learned = np.unique(self.y[~held])
        scores[:, learned] = _scores_of(estimator, X_held, predicted[:, None] == learned)
        return Tuned(estimator, scaling, point, predicted, scores)

    def _split_by_groups(self, estimator: Estimator, fold: int) -> None:
        """Make another library's estimator with a `cv`, such as GridSearchCV, respect groups."""
        parameters = estimator.get_params(deep=False)
        if self.groups is None or "cv" not in parameters:
            return
        cv = parameters["cv"] or _DEFAULT_CV
        y = self._outside(fold, self.y)
        groups = self._outside(fold, self.groups)
        if isinstance(cv, int):
            rng = np.random.default_rng(self._seed_of(fold))
            estimator.set_params(cv=PredefinedSplit(assign_folds(y, cv, rng, groups)))
        elif hasattr(cv, "split"):
            estimator.set_params(cv=list(cv.split(self.X[self.folds != fold], y, groups)))


def _scores_of(estimator: Estimator, X: np.ndarray, is_predicted: np.ndarray) -> np.ndarray:
    """(n, n_classes) scores. An estimator that has none is as sure of each prediction."""
    if hasattr(estimator, "decision_function"):
        return by_class(np.reshape(estimator.decision_function(X), (len(X), -1)))
    return estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else is_predicted


def _warn_unless_converged(tuned: list[Tuned]) -> None:
    estimators = [result.estimator for result in tuned]
    gaps = [model.gap_ for model in estimators if not getattr(model, "converged_", True)]
    if gaps:
        log.warning(
            "%d of %d fits had not converged, with gaps up to %.1e. "
            "Scale the features, or regularise more.",
            len(gaps),
            len(tuned),
            max(gaps),
        )


def tune(estimator: Estimator, X: np.ndarray, y: np.ndarray, **settings: Any) -> Tuned:
    """The estimator at its best point, fitted to all rows. The `settings` are those of `Search`."""
    one_fold = np.zeros(len(y), int)
    [tuned] = Search(estimator, X, y, one_fold, **settings).run([EVERYTHING]).tuned
    return tuned


def support_of(estimator: Estimator, scaling: Scaling) -> np.ndarray:
    """Which features a fitted estimator uses, as far as it tells."""
    if isinstance(estimator, Classifier):
        return scaling.varies & estimator.fitted().support
    if hasattr(estimator, "get_support"):
        return scaling.varies & estimator.get_support()
    if hasattr(estimator, "coef_"):
        return scaling.varies & np.atleast_2d(estimator.coef_).any(axis=0)
    return scaling.varies
