"""Scoring voxels with an estimator that is not linear, from the histograms that it selected."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.scorer import Scorer

if TYPE_CHECKING:
    from dwsc.estimators.base import Classifier

#: The score of a class that the estimator was not shown.
NEVER_WINS = -1e4
_POINTS_AT_ONCE = 2**15
_ROWS_AT_ONCE = 2**11


@dataclass(frozen=True, eq=False)
class NonlinearScorer(Scorer):
    """The scores of a fitted `estimator`, whose classes are those that are `present`.

    The `features` that the mask `used` marks are standardised as (x - mean) * factor, and are then
    the estimator's `columns`.
    """

    features: Histograms
    used: np.ndarray
    mean: np.ndarray
    factor: np.ndarray
    columns: np.ndarray
    estimator: "Classifier"
    present: np.ndarray
    temperature: float = 1.0

    def __post_init__(self) -> None:
        if self.used.shape != self.features.shape:
            raise ValueError("the shapes of a model's arrays disagree")

    @property
    def identity(self) -> list:
        arrays = [self.used, self.mean, self.factor, self.columns, self.present]
        return [self.features, *arrays, self.estimator.fitted(), self.temperature]

    @property
    def n_classes(self) -> int:
        return len(self.present)

    @property
    def selected(self) -> np.ndarray:
        return self.used

    def tempered(self, temperature: float) -> "NonlinearScorer":
        return replace(self, temperature=self.temperature * temperature)

    def score_region(self, pyramid: Pyramid, region: Region) -> np.ndarray:
        parts = _split(region.points(), _POINTS_AT_ONCE)
        return np.concatenate([self.score_points(pyramid, points) for points in parts])

    def score_points(self, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
        features = self.features.at(pyramid, points)[:, self.used]
        estimated = [self._estimate(rows) for rows in _split(features, _ROWS_AT_ONCE)]
        scores = np.full((len(points), self.n_classes), NEVER_WINS, np.float32)
        scores[:, self.present] = np.concatenate(estimated)
        return scores / np.float32(self.temperature)

    def _estimate(self, features: np.ndarray) -> np.ndarray:
        # In double precision, so that how rows are batched does not reach the digits that are kept.
        rows = np.zeros((len(features), self.estimator.n_features_in_))
        rows[:, self.columns] = (features - self.mean) * self.factor
        return self.estimator.fitted().class_scores(rows)


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
