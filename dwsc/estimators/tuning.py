"""The grid search that chooses parameters by held-out error.

`GridSearch` draws the splits, measures the fits and breaks ties. Its callers only do the fitting:
an estimator's own `fit` runs the trials in a loop, and `dwsc.validation` runs them as tasks.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.errors import InputError
from dwsc.estimators.folds import assign_folds
from dwsc.estimators.scores import Fit

#: The candidates of each parameter. A row of the grid is all values of the last parameter.
Grid = Mapping[str, Sequence]
#: One value for each of some parameters.
Point = dict[str, Any]
Seed = int | Sequence[int] | None

RARE_BELOW = 1 / 3  # of the largest class


class Scheme(NamedTuple):
    """How tables of at least `min_rows` rows are split."""

    min_rows: int
    n_folds: int
    folds_held_out: int
    repeats: int


_ONE_HALF = Scheme(min_rows=600, n_folds=2, folds_held_out=1, repeats=1)
_SCHEMES = (
    _ONE_HALF,
    Scheme(min_rows=120, n_folds=3, folds_held_out=3, repeats=1),
    Scheme(min_rows=0, n_folds=3, folds_held_out=3, repeats=2),
)


class Trial(NamedTuple):
    """One row of the grid on one split. The fits of a row warm-start each other."""

    row: int
    split: int


class Outcome(NamedTuple):
    """What a trial found, for each point of its row."""

    errors: np.ndarray  # (points,): its part of the error over all splits
    supports: np.ndarray  # (points, ceil(features / 8)): the features in use, as packed bits


class Summary(NamedTuple):
    """What all trials found, with the points in the grid's order."""

    best: Point
    errors: np.ndarray  # (rows, points)
    n_selected: np.ndarray  # (rows, points): the mean over the splits
    times_selected: np.ndarray  # (rows, points, features): by how many splits


class GridSearch:
    """The trials that choose a point of `grid` for the classes `y`, numbered from 0.

    Rows with equal `groups` are held out together. `balanced` gives each class an equal say in the
    error. `one_half` holds out one random half, however few the rows. An empty grid has one point
    and takes no trials.
    """

    def __init__(
        self,
        grid: Grid,
        y: np.ndarray,
        seed: Seed,
        *,
        groups: np.ndarray | None = None,
        balanced: bool = False,
        one_half: bool = False,
    ) -> None:
        self.grid = grid
        self.y = y
        self.balanced = balanced
        self.rows = grid_rows(grid)
        schemes = [_ONE_HALF._replace(min_rows=0)] if one_half else _SCHEMES
        #: For each split, a mask of the rows that it holds out.
        self.held_out = held_out_masks(y, seed, groups, schemes) if grid else []

    @property
    def trials(self) -> list[Trial]:
        pairs = itertools.product(range(len(self.rows)), range(len(self.held_out)))
        return [Trial(row, split) for row, split in pairs]

    def measure(
        self,
        trial: Trial,
        fits: Sequence[Fit],
        X_held: np.ndarray,
        usable: np.ndarray | bool = True,
    ) -> Outcome:
        """Test a trial's `fits` on its held-out rows. Only `usable` features count as selected."""
        held = self.held_out[trial.split]
        weights = self._error_weights()[held]
        mistakes = [fit.class_scores(X_held).argmax(axis=1) != self.y[held] for fit in fits]
        errors = np.array([weights @ wrong for wrong in mistakes])
        return Outcome(errors, np.packbits([fit.support & usable for fit in fits], axis=1))

    def summarise(self, outcomes: Iterable[Outcome], n_features: int) -> Summary:
        """Add up the `outcomes`, which are in the order of `trials`, and choose the best point."""
        shape = (len(self.rows), len(row_points(self.grid, {})))
        errors = np.zeros(shape)
        times_selected = np.zeros((*shape, n_features), np.uint8)
        for trial, outcome in zip(self.trials, outcomes, strict=True):
            errors[trial.row] += outcome.errors
            times_selected[trial.row] += np.unpackbits(outcome.supports, axis=1, count=n_features)
        n_selected = times_selected.sum(axis=2) / max(len(self.held_out), 1)
        return Summary(best_point(self.grid, errors), errors, n_selected, times_selected)

    def _error_weights(self) -> np.ndarray:
        """What a mistake on each row adds to the error, so that all mistakes add up to 1."""
        times_held = np.sum(self.held_out, axis=0)
        weights = np.ones(len(self.y))
        if self.balanced:
            held_by_class = np.bincount(self.y, times_held)
            weights /= np.maximum(held_by_class, 1)[self.y]
        return weights / (weights @ times_held)


def has_rare_class(y: np.ndarray) -> bool:
    """Whether a class is so small that plain error would reward ignoring it."""
    counts = np.bincount(y)
    return bool(counts.min() < RARE_BELOW * counts.max())


def held_out_masks(
    y: np.ndarray, seed: Seed, groups: np.ndarray | None, schemes: Sequence[Scheme]
) -> list[np.ndarray]:
    """The rows that each split holds out, by the first of the `schemes` that has enough rows.

    A class that a split would take away altogether stays in training.
    """
    rng = np.random.default_rng(seed)
    scheme = next(scheme for scheme in schemes if len(y) >= scheme.min_rows)
    masks = []
    for _ in range(scheme.repeats):
        folds = assign_folds(y, scheme.n_folds, rng, groups)
        for fold in range(scheme.folds_held_out):
            still_learned = np.isin(y, y[folds != fold])
            masks.append((folds == fold) & still_learned)
    if not np.any(masks):
        raise InputError(
            "Every class has just one sample or group, so none can be held out to choose "
            "parameters. Give the parameters, or add samples."
        )
    return [mask for mask in masks if mask.any()]


def grid_rows(grid: Grid) -> list[Point]:
    """Every combination of the values of all parameters but the last."""
    names = list(grid)[:-1]
    combinations = itertools.product(*(grid[name] for name in names))
    return [dict(zip(names, values, strict=True)) for values in combinations]


def row_points(grid: Grid, row: Point) -> list[Point]:
    """`row` with each value of the grid's last parameter.

    >>> row_points({"C": [10, 1], "D": [5, 0.5]}, {"C": 1})
    [{'C': 1, 'D': 5}, {'C': 1, 'D': 0.5}]
    """
    if not grid:
        return [{}]
    last = list(grid)[-1]
    return [row | {last: value} for value in grid[last]]


def best_point(grid: Grid, errors: np.ndarray) -> Point:
    """The point of least error, for `errors` in the grid's order.

    Earlier values win a tie, and the parameter that sets the sparsity decides before C does.

    >>> best_point({"C": [10, 1], "D": [5, 0.5]}, np.array([[0.2, 0.1], [0.1, 0.1]]))
    {'C': 1, 'D': 5}
    """
    names = list(grid)
    deciding = sorted(names, key=lambda name: name == "C")
    table = np.reshape(errors, [len(grid[name]) for name in names])
    table = table.transpose([names.index(name) for name in deciding])
    indices = np.unravel_index(first_best(table), table.shape)
    return {name: grid[name][int(indices[deciding.index(name)])] for name in names}


def first_best(errors: np.ndarray) -> int:
    """The flat index of the first least error. Equal sums may differ in their last digit.

    >>> first_best(np.array([0.4, 0.1 + 0.2, 0.3]))
    1
    """
    return int(np.argmax(errors <= errors.min() + 1e-12))
