"""Mirroring and turning a sample without measuring it again.

The filters of a bank map onto each other when a scan is mirrored or turned by a right angle. If
those that do so share their bins, a turned scan's features are the same ones in another order.
"""

import itertools
from collections import defaultdict
from functools import lru_cache

import numpy as np

from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.filters import Filter, GreyValue, SecondDerivative, WaveletBand
from dwsc.voxels.features.scales import NEVER


@lru_cache(16)
def symmetries(bank: FilterBank, equal_axes: tuple[int, ...]) -> np.ndarray:
    """A row for each way to mirror any axes and to exchange the `equal_axes`.

    It has, for each filter, the place of the one that gives the same on the scan as it was.
    """
    families = defaultdict(list)
    for place, each in enumerate(bank.filters):
        relative = getattr(each, "relative", None)
        families[type(each), each.channel, each.level, each.window, relative].append(place)
    vectors = np.reshape([_vector(each) for each in bank.filters], (-1, 3))
    signs = [(1,) if first == NEVER else (1, -1) for first in bank.scales.first_levels]
    rows = []
    for exchanged in itertools.permutations(equal_axes):
        order = np.arange(3)
        order[list(equal_axes)] = exchanged
        for mirror in itertools.product(*signs):
            row = np.empty(len(bank), int)
            for (kind, *_), places in families.items():
                moved = vectors[places][:, order] * (1 if kind is WaveletBand else mirror)
                distances = np.linalg.norm(moved[:, None] - vectors[places], axis=2)
                if kind is SecondDerivative:  # a direction and its opposite are one filter
                    opposite = np.linalg.norm(moved[:, None] + vectors[places], axis=2)
                    distances = np.minimum(distances, opposite)
                row[places] = np.take(places, distances.round(6).argmin(axis=1))
            rows.append(row)
    return np.array(rows)


def representatives(orders: np.ndarray) -> np.ndarray:
    """For each filter, the first of all those onto which some `symmetries` map it."""
    first = orders.min(axis=0)
    while ((earlier := first[orders].min(axis=0)) != first).any():
        first = earlier
    return first


def shuffle_orientations(rows: np.ndarray, orders: np.ndarray, rng: np.random.Generator) -> None:
    """Mirror and turn each of the `rows` (samples, filters, ...) at random, in place."""
    chosen = rng.integers(len(orders), size=len(rows))
    for number, order in enumerate(orders):
        rows[chosen == number] = rows[chosen == number].take(order, axis=1)


def _vector(each: Filter) -> tuple[float, ...]:
    """What tells a filter from the others of its family, and turns with the scan."""
    if isinstance(each, GreyValue):
        return each.offset
    if isinstance(each, SecondDerivative):
        return each.direction
    assert isinstance(each, WaveletBand)
    return tuple(letter == "H" for letter in each.passes)
