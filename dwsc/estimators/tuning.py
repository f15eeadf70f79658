"""Choosing parameters by held-out error: the splits, the measure and the rule for ties."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.estimators.scores import Fit

RARE_BELOW = 1 / 3  # of the largest class
#: From this many rows on: the folds, how many of them are tried, and the repeats.
_SCHEMES = ((600, 2, 1, 1), (120, 3, 3, 1), (0, 3, 3, 2))


def has_rare_class(y: np.ndarray) -> bool:
    counts = np.bincount(y)
    return bool(counts.min() < RARE_BELOW * counts.max())


def assign_folds(
    y: np.ndarray, n_folds: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> np.ndarray:
    """The fold of each row. Every class is spread as evenly as whole `groups` (numbered from 0) allow."""
    if groups is None:
        shuffled, folds = rng.permutation(len(y)), np.empty(len(y), int)
        folds[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % n_folds
        return folds
    shares = np.zeros((groups.max() + 1, y.max() + 1))
    np.add.at(shares, (groups, y), 1 / np.bincount(y)[y])
    shuffled, filled, folds = (
        rng.permutation(len(shares)),
        np.zeros((n_folds, y.max() + 1)),
        np.empty(len(shares), int),
    )
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        folds[group] = np.lexsort([filled.sum(axis=1), filled @ shares[group]])[0]
        filled[folds[group]] += shares[group]
    return folds[groups]


def held_out_masks(
    y: np.ndarray,
    seed: int | Sequence[int] | None,
    groups: np.ndarray | None = None,
    one_half: bool = False,
) -> list[np.ndarray]:
    """The rows to hold out in each trial: one half of many rows, and repeated thirds of few.

    A class that a trial would take away altogether stays in training.
    """
    rng, masks = np.random.default_rng(seed), []
    _, n_folds, n_tried, repeats = next(
        scheme for scheme in _SCHEMES if one_half or len(y) >= scheme[0]
    )
    for _ in range(repeats):
        folds = assign_folds(y, n_folds, rng, groups)
        masks += [(folds == fold) & np.isin(y, y[folds != fold]) for fold in range(n_tried)]
    if not np.any(masks):
        raise InputError(
            "every class has just one sample or group, so none can be held out to choose parameters"
        )
    return [mask for mask in masks if mask.any()]


def error_weights(y: np.ndarray, masks: Sequence[np.ndarray], balanced: bool) -> np.ndarray:
    """What a mistake on each row adds to the error over all trials. `balanced` gives each class an equal say."""
    times_held = np.sum(masks, axis=0)
    weights = 1 / np.maximum(np.bincount(y, times_held), 1)[y] if balanced else np.ones(len(y))
    return weights / (weights @ times_held)


def weighted_errors(
    fits: Iterable[Fit], X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.array([weights @ (fit.class_scores(X).argmax(axis=1) != y) for fit in fits])


def first_best(errors: np.ndarray) -> int:
    """The first of the least errors. Sums that are equal may differ in their last digit.

    >>> first_best(np.array([0.4, 0.1 + 0.2, 0.3]))
    1
    """
    return int(np.argmax(errors <= errors.min() + 1e-12))


def grid_rows(grid: Mapping[str, Sequence]) -> list[dict[str, Any]]:
    """Every combination of the values of all keys but the last."""
    names = list(grid)[:-1]
    return [
        dict(zip(names, values, strict=True))
        for values in itertools.product(*(grid[name] for name in names))
    ]


def best_point(grid: Mapping[str, Sequence], errors: np.ndarray) -> dict[str, Any]:
    """The point of least error, for `errors` in the grid's order. In a tie the sparsity decides before C does.

    >>> best_point({"C": [10, 1], "D": [5, 0.5]}, np.array([[0.2, 0.1], [0.1, 0.1]]))
    {'C': 1, 'D': 5}
    """
    names = sorted(grid, key=lambda name: name == "C")
    table = np.reshape(errors, [len(values) for values in grid.values()]).transpose(
        [*map(list(grid).index, names)]
    )
    place = dict(zip(names, np.unravel_index(first_best(table), table.shape), strict=True))
    return {name: values[int(place[name])] for name, values in grid.items()}
