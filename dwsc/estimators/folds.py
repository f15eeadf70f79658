"""Stratified folds that keep groups of rows together."""

import numpy as np


def assign_folds(
    y: np.ndarray, n_folds: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> np.ndarray:
    """The fold of each row, from 0. Every class is spread as evenly as whole groups allow.

    `y` and `groups` number each row's class and group from 0.
    """
    if groups is not None:
        return _folds_of_groups(y, n_folds, rng, groups)[groups]
    shuffled = rng.permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    folds = np.empty(len(y), int)
    folds[by_class] = np.arange(len(y)) % n_folds
    return folds


def _folds_of_groups(
    y: np.ndarray, n_folds: int, rng: np.random.Generator, groups: np.ndarray
) -> np.ndarray:
    """Give each group, the largest first, to the fold that holds the least of its classes."""
    n_groups = groups.max() + 1
    n_classes = y.max() + 1
    shares = np.zeros((n_groups, n_classes))  # of all the rows of each class
    np.add.at(shares, (groups, y), 1 / np.bincount(y)[y])
    shuffled = rng.permutation(n_groups)
    largest_first = shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]

    filled = np.zeros((n_folds, n_classes))
    folds = np.empty(n_groups, int)
    for group in largest_first:
        overlaps = filled @ shares[group]
        folds[group] = np.lexsort([filled.sum(axis=1), overlaps])[0]  # ties go to the emptiest
        filled[folds[group]] += shares[group]
    return folds
