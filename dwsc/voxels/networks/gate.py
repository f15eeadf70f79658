"""A gate on coarse histograms, which the models of format 1 have."""

import math
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Box
from dwsc.voxels.features.filters import MAX_LEVEL
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.networks.network import Network
from dwsc.voxels.scores import UNSURE, Cells, best_classes


@dataclass(frozen=True, eq=False)
class Gate:
    """A `network` on the samples of a coarse `level`.

    It settles a sample's cell if the best class is at least `min_odds` times as likely as the next.
    """

    network: Network
    level: int
    min_odds: float

    def __post_init__(self) -> None:
        if self.level not in range(MAX_LEVEL + 1) or not self.min_odds >= 1:
            raise ValueError("a gate is outside the known range")

    def screen(self, pyramid: Pyramid, box: Box) -> tuple[Cells, np.ndarray]:
        """The cells of the voxels in `box` with their scores, and a mask of the unsure cells."""
        scales = self.network.scales
        cells = scales.cells(self.level, box)
        scores = self.network.score_region(pyramid, Region.filling(cells), self.level)
        unsure = best_classes(scores, math.log(self.min_odds)) == UNSURE
        return Cells(cells, scales.shifts(self.level), scores), unsure.reshape(cells.shape)
