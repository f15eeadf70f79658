"""Finding rows that are copies of one another, exactly or nearly."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

_SKETCH_SIZE = 64
_NEIGHBOURS = 24
_PROBED_ROWS = 200
#: Bounds on how far off a near copy may lie, as a share of the distance to the next row.
_NEARNESS = (0.3, 0.7)
_LEAST_COLUMNS = 4


def exact_copies(X: np.ndarray) -> np.ndarray:
    """A number for each row, which identical rows share unless they agree by chance.

    With a few yes-or-no columns many unrelated rows are identical, and new rows will be too.

    >>> exact_copies(np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (2, 1))).tolist()
    [0, 1, 2, 3, 4, 5, 6, 7]
    """
    # Adding zero makes -0.0 and 0.0 the same bytes.
    patterns = pd.factorize(np.array([hash((row + 0.0).tobytes()) for row in X]))[0]
    copies = np.bincount(patterns)[patterns]
    if copies.max() == 1:
        return patterns

    chance = np.ones(len(X))  # that an unrelated row agrees in every column
    own_fractions = np.zeros(len(X), int)  # values with decimals that no other pattern has
    for column in X.T:
        values = pd.factorize(column)[0]
        elsewhere = np.bincount(values)[values] - copies
        chance *= (elsewhere + 1) / len(X)
        own_fractions += (elsewhere == 0) & (column % 1 != 0)
    is_rare = copies <= max(len(X) / 10, 3)
    is_copy = (own_fractions >= 2) | (is_rare & (len(X) * chance < 0.05))
    return pd.factorize(np.where(is_copy, patterns, -1 - np.arange(len(X))))[0]


def sketch(X: np.ndarray) -> np.ndarray:
    """At most 64 columns in which the rows of `X` keep their distances, roughly."""
    if X.shape[1] <= _SKETCH_SIZE:
        return X
    # Columns are added up with random signs, which needs no matrix as large as X is wide.
    signed = X * np.random.default_rng(0).choice([-1, 1], X.shape[1]).astype(X.dtype)
    sums = [signed[:, first::_SKETCH_SIZE].sum(axis=1) for first in range(_SKETCH_SIZE)]
    return np.column_stack(sums)


def near_copies(points: np.ndarray) -> np.ndarray:
    """A number for each row, shared by rows that are far closer to each other than to the rest.

    Repeated measurements of one subject are. So are a few rows of any table, by chance, so none
    count unless a fifth of the rows have such a partner.
    """
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    count = len(distinct)
    n_neighbours = min(_NEIGHBOURS, count // 5)
    if n_neighbours < 2 or points.shape[1] < _LEAST_COLUMNS:
        return np.arange(len(points))
    index = NearestNeighbors(n_neighbors=n_neighbours + 1, algorithm="brute").fit(distinct)
    probed = distinct[:: count // _PROBED_ROWS + 1]
    if _partners(index, probed)[1][:, 1].mean() < 0.2:
        return np.arange(len(points))
    neighbours, are_partners = _partners(index, distinct)
    leaders = np.where(are_partners, neighbours, count).min(axis=1)
    return pd.factorize(leaders[places.ravel()])[0]


def _partners(index: NearestNeighbors, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's neighbours, itself first, and which come before the last leap in distance."""
    distances, neighbours = index.kneighbors(points)
    # In d dimensions, the ratio r of two distances has the chance r^d, and twice the neighbours
    # lie 2^(1/d) times as far. So the seventh power of that ratio has a chance of under 1%.
    halfway = distances[:, distances.shape[1] // 2] / distances[:, -1]
    nearness = np.clip(np.median(halfway) ** 7, *_NEARNESS)
    leaps = distances[:, :-1] < nearness * distances[:, 1:]
    leaps[:, 0] = True
    before_a_leap = np.logical_or.accumulate(leaps[:, ::-1], axis=1)[:, ::-1]
    return neighbours[:, :-1], before_a_leap
