"""Tuning and fitting an estimator on several subsets of one table, with a task for each row of each grid."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from dask.tokenize import tokenize
from sklearn.base import clone
from sklearn.utils import get_tags

from dwsc.base.checks import check_choice
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.estimators.base import Classifier, Point
from dwsc.estimators.tuning import (
    best_point,
    error_weights,
    grid_rows,
    has_rare_class,
    held_out_masks,
    weighted_errors,
)
from dwsc.validation.settings import TUNINGS

log = logging.getLogger(__name__)
#: The fold that holds out nothing.
EVERYTHING = -1


@dataclass(frozen=True)
class Scaling:
    """(X - mean) * factor. A constant column has the factor 0."""

    mean: np.ndarray
    factor: np.ndarray

    @classmethod
    def standardising(cls, X: np.ndarray) -> Self:
        mean, spread = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
        varies = np.ptp(X, axis=0) > 4 * np.finfo(X.dtype).eps * np.abs(
            mean
        )  # by more than rounding
        return cls(
            mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies & (spread > 0))
        )

    @property
    def varies(self) -> np.ndarray:
        return self.factor > 0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        centred = X - self.mean
        return np.multiply(centred, self.factor, out=centred)


class Tuned(NamedTuple):
    """An estimator at its best point, fitted to the scaled rows outside one fold, and its classes for those inside."""

    estimator: Any
    scaling: Scaling
    point: Point
    predicted: np.ndarray


class Searched(NamedTuple):
    """The first three come from the trials inside the folds, and have the points in the grid's order."""

    errors: np.ndarray  # (folds, rows, points of a row)
    n_selected: np.ndarray  # likewise
    frequency: (
        np.ndarray
    )  # (rows, points of a row, features): the share of all trials that selected each feature
    tuned: list[Tuned]  # by fold


@dataclass(frozen=True)
class Search:
    """`y` holds the classes 0..K-1. `folds` and `groups` number each row's fold and group from 0."""

    estimator: Any
    X: np.ndarray
    y: np.ndarray
    folds: np.ndarray
    groups: np.ndarray | None = None
    tuning: str = "auto"
    standardise: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("tuning", self.tuning, TUNINGS)

    @property
    def identity(self) -> dict[str, Any]:
        return vars(self) | {
            "estimator": getattr(self.estimator, "identity", None) or tokenize(self.estimator)
        }

    @property
    def grid(self) -> dict[str, Sequence]:
        """The candidates of each open parameter. Other libraries' estimators are fitted as they are."""
        return self.estimator.grid(self.X) if isinstance(self.estimator, Classifier) else {}

    @property
    def balanced(self) -> bool:
        return self.tuning == "balanced" or (self.tuning == "auto" and has_rare_class(self.y))

    def run(self, folds: Sequence[int]) -> Searched:
        """For each of `folds`, choose a point without its rows and fit that to all the others."""
        grid, rows, features = self.grid, grid_rows(self.grid), self.X.shape[1]
        shape = len(rows), len(list(grid.values())[-1]) if grid else 1
        counts = [len(self._masks(fold)) if grid else 0 for fold in folds]
        # The last rows of a grid tend to be the quickest, so they fill the gaps at the end.
        trials = [
            (place, trial, row)
            for row in range(len(rows))
            for place, count in enumerate(counts)
            for trial in range(count)
        ]
        errors, n_selected = np.zeros((2, len(folds), *shape))
        frequency = np.zeros((*shape, features), np.float32)
        with current_engine():
            items = [(folds[place], trial, rows[row]) for place, trial, row in trials]
            results = run_tasks("Searching the grid", self._try, items)
            for (place, _, row), (added, bits) in zip(trials, results, strict=True):
                supports = np.unpackbits(bits, axis=1, count=features)
                errors[place, row] += added
                n_selected[place, row] += supports.sum(axis=1) / counts[place]
                frequency[row] += supports
            winners = [best_point(grid, table) if grid else {} for table in errors]
            tuned = run_tasks("Fitting", self._fit, list(zip(folds, winners, strict=True)))
        if gaps := [
            fit.estimator.gap_ for fit in tuned if not getattr(fit.estimator, "converged_", True)
        ]:
            log.warning(
                "%d of %d fits had not converged, with gaps up to %.1e. Scale the features, or regularise more.",
                len(gaps),
                len(tuned),
                max(gaps),
            )
        return Searched(errors, n_selected, frequency / max(sum(counts), 1), tuned)

    def _classes(self, fold: int) -> np.ndarray:
        """Of the rows outside `fold`, numbered afresh, since a tiny class may lie wholly inside it."""
        return np.unique(self.y[self.folds != fold], return_inverse=True)[1]

    def _masks(self, fold: int) -> list[np.ndarray]:
        groups = (
            None
            if self.groups is None
            else np.unique(self.groups[self.folds != fold], return_inverse=True)[1]
        )
        seed = self.seed if fold == EVERYTHING else (self.seed, fold + 1)
        return held_out_masks(self._classes(fold), seed, groups, one_half=self.tuning == "thesis")

    def _scaled(self, rows: np.ndarray) -> tuple[np.ndarray, Scaling]:
        X = self.X[rows]
        if self.standardise and not get_tags(self.estimator).input_tags.positive_only:
            scaling = Scaling.standardising(X)
        else:
            scaling = Scaling(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        return scaling(X), scaling

    def _try(self, item: tuple[int, int, Point]) -> tuple[np.ndarray, np.ndarray]:
        """What each point of a row adds to the fold's inner error in one trial, and its features as bits."""
        fold, trial, row = item
        outside, y, masks = (
            np.flatnonzero(self.folds != fold),
            self._classes(fold),
            self._masks(fold),
        )
        held = masks[trial]
        X, scaling = self._scaled(outside[~held])
        fits = [fitted.fitted() for fitted in self.estimator.fit_row(X, y[~held], row)]
        weights = error_weights(y, masks, self.balanced)[held]
        errors = weighted_errors(fits, scaling(self.X[outside[held]]), y[held], weights)
        return errors, np.packbits([fit.support & scaling.varies for fit in fits], axis=1)

    def _fit(self, item: tuple[int, Point]) -> Tuned:
        fold, point = item
        held = self.folds == fold
        X, scaling = self._scaled(~held)
        unfitted, y = clone(self.estimator).set_params(**point), self.y[~held]
        # A row does not warn, so that `run` can do so once, and where the user is.
        estimator = (
            unfitted.fit_row(X, y, {})[0]
            if isinstance(unfitted, Classifier)
            else unfitted.fit(X, y)
        )
        predicted = estimator.predict(scaling(self.X[held])) if held.any() else self.y[:0]
        return Tuned(estimator, scaling, point, predicted)


def tune(estimator: Any, X: np.ndarray, y: np.ndarray, **settings: Any) -> Tuned:
    """The estimator at its best point, fitted to all rows. The `settings` are those of a `Search`."""
    return Search(estimator, X, y, np.zeros(len(y), int), **settings).run([EVERYTHING]).tuned[0]


def support_of(estimator: Any, scaling: Scaling) -> np.ndarray:
    """Which features a fitted estimator uses, as far as it tells."""
    if isinstance(estimator, Classifier):
        return scaling.varies & estimator.fitted().support
    if hasattr(estimator, "get_support"):
        return scaling.varies & estimator.get_support()
    if hasattr(estimator, "coef_"):
        return scaling.varies & np.atleast_2d(estimator.coef_).any(axis=0)
    return scaling.varies
