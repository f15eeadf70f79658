"""Two scorers in turn: a coarse gate settles the easy voxels, and a fine scorer takes the rest.

The gate runs once for each cell of voxels, which is 4 x 4 x 4 where voxels are cubes. Cells are
anchored at the volume's corner, so what it settles does not depend on the box that is asked for.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.voxels.features.bank import joint_margins
from dwsc.voxels.features.filters import MAX_LEVEL
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.networks.network import Network
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.scores import UNSURE, BoxScores, Cells, best_classes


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


@dataclass(frozen=True, eq=False)
class Cascade(Scorer):
    """The scores of the `gate` in the cells that it settles, and those of `fine` elsewhere.

    Its features, and its temperature, are those of the fine scorer.
    """

    gate: Gate
    fine: Scorer

    def __post_init__(self) -> None:
        coarse = self.gate.network
        if (coarse.n_classes, coarse.scales) != (self.fine.n_classes, self.fine.scales):
            raise ValueError("the gate and the fine scorer disagree on classes or scales")

    @property
    def features(self) -> Histograms:  # type: ignore[override]
        return self.fine.features

    @property
    def n_classes(self) -> int:
        return self.fine.n_classes

    @property
    def selected(self) -> np.ndarray:
        return self.fine.selected

    @property
    def channels(self) -> list[int]:
        return sorted({*self.gate.network.channels, *self.fine.channels})

    @cached_property
    def margins(self) -> list[Shape]:
        return joint_margins(self.gate.network.margins, self.fine.margins)

    def tempered(self, temperature: float) -> "Cascade":
        return replace(self, fine=self.fine.tempered(temperature))

    def score_box(self, pyramid: Pyramid, box: Box) -> BoxScores:
        cells, unsure_cells = self.gate.screen(pyramid, box)
        if not unsure_cells.any():
            return BoxScores(box, None, cells.scores[:0], cells)
        unsure = np.empty(box.shape, np.uint8)
        cells.spread(unsure_cells.view(np.uint8), unsure, box)
        region = Region.of_mask(box, unsure)
        return BoxScores(box, region, self.fine.score_region(pyramid, region), cells)

    def score_region(self, pyramid: Pyramid, region: Region) -> np.ndarray:
        z, y, x = (region.points() - region.box.start).T
        return self.score_box(pyramid, region.box).dense()[:, z, y, x].T
