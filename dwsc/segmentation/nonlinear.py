"""Scoring voxels with an estimator that is not linear, from the histograms of the channels that it selected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dwsc.voxels.features.bands import Bank, bank_of
from dwsc.voxels.features.histograms import histograms_at
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.network import check_channels

NEVER_WINS = -1e4
_POINTS_AT_ONCE, _ROWS_AT_ONCE = 2**15, 2**11


@dataclass(frozen=True, eq=False)
class NonlinearScorer:
    """It stands in for a Network. `channels` and `edges` are as there, and `selected` is (channels, bins).

    The selected features, standardised as (x - mean) * factor, are the `columns` of the fitted `estimator`. Its classes
    are those that are `present`.
    """

    channels: np.ndarray
    edges: np.ndarray
    selected: np.ndarray
    mean: np.ndarray
    factor: np.ndarray
    columns: np.ndarray
    estimator: Any
    present: np.ndarray
    temperature: float = 1.0

    def __post_init__(self) -> None:
        check_channels(self.channels, self.edges, self.selected.shape)

    @property
    def identity(self) -> list:
        arrays = (
            self.channels,
            self.edges,
            self.selected,
            self.mean,
            self.factor,
            self.columns,
            self.present,
        )
        return [*arrays, self.estimator.fitted(), self.temperature]

    @property
    def n_classes(self) -> int:
        return len(self.present)

    @cached_property
    def bank(self) -> Bank:
        return bank_of(self.channels)

    def tempered(self, temperature: float) -> "NonlinearScorer":
        return replace(self, temperature=self.temperature * temperature)

    def __call__(self, pyramid: Sequence[Reader], region: Region) -> np.ndarray:
        points = region.points()
        return np.concatenate([self.at(pyramid, part) for part in _parts(points, _POINTS_AT_ONCE)])

    def at(self, pyramid: Sequence[Reader], points: np.ndarray) -> np.ndarray:
        features = histograms_at(self.bank, self.edges, pyramid, points)[:, self.selected]
        scores = np.full((len(points), self.n_classes), NEVER_WINS, np.float32)
        scores[:, self.present] = np.concatenate(
            [self._scores(part) for part in _parts(features, _ROWS_AT_ONCE)]
        )
        return scores / np.float32(self.temperature)

    def _scores(self, features: np.ndarray) -> np.ndarray:
        # In double precision, so that how rows are batched does not reach the digits that are kept.
        rows = np.zeros((len(features), self.estimator.n_features_in_))
        rows[:, self.columns] = (features - self.mean) * self.factor
        return self.estimator.fitted().class_scores(rows)


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
