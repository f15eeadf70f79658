"""Finding the features that are near copies of a selected one, and so could take its place."""

import numpy as np
from scipy.special import betainccinv

from dwsc.validation.scaling import Scaling

LEAST_CORRELATION = 0.9
MOST_STAND_INS = 10
_COMPARED_ROWS = 2000
_CHANCE = 0.01  # that an unrelated column is taken for a stand-in of a given feature
_FEATURES_AT_ONCE = 256


def stand_ins(X: np.ndarray, owners: np.ndarray, selected: np.ndarray) -> list[np.ndarray]:
    """For each of the `selected` features, the places of its near copies, the nearest first.

    Column j of `X` belongs to the feature `owners[j]`, which never falls. A column of categories
    has a near copy if each of its categories has one there.

    >>> a, b = np.random.default_rng(0).normal(size=(2, 50))
    >>> stand_ins(np.c_[a, b, 0.1 * b - a], np.arange(3), np.array([0, 1]))
    [array([2]), array([], dtype=int64)]
    """
    rows = X[np.random.default_rng(0).permutation(len(X))[:_COMPARED_ROWS]]
    unit = (Scaling.standardising(rows)(rows) / np.sqrt(len(rows))).astype(np.float32)
    # The squared correlation of unrelated normal columns has a beta distribution.
    by_chance = np.sqrt(betainccinv(1 / 2, max(len(rows) - 2, 1) / 2, _CHANCE / X.shape[1]))
    least = max(LEAST_CORRELATION, by_chance)
    found = []
    for start in range(0, len(selected), _FEATURES_AT_ONCE):
        some = selected[start : start + _FEATURES_AT_ONCE]
        for feature, nearness in zip(some, _nearness(unit, owners, some), strict=True):
            nearness[feature] = 0
            near = np.flatnonzero(nearness >= least)
            found.append(near[np.argsort(-nearness[near], kind="stable")][:MOST_STAND_INS])
    return found


def _nearness(unit: np.ndarray, owners: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(features, all features) absolute correlations, for columns of unit length."""
    is_own = np.isin(owners, features)
    correlations = np.abs(unit[:, is_own].T @ unit)
    if len(owners) == owners[-1] + 1:
        return correlations
    best = np.maximum.reduceat(correlations, np.unique(owners, return_index=True)[1], axis=1)
    return np.minimum.reduceat(best, np.unique(owners[is_own], return_index=True)[1], axis=0)
