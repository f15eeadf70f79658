"""Two scorers in turn: a coarse gate settles the easy voxels, and a fine scorer takes the rest.

The gate runs once for each cell of voxels, which is 4 x 4 x 4 where voxels are cubes. Cells are
anchored at the volume's corner, so what it settles does not depend on the box that is asked for.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import ADDED
from dwsc.voxels.context.gate import ContextGate, blend
from dwsc.voxels.features.bank import joint_margins
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.networks.gate import Gate
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.scores import BoxScores, Cells


@dataclass(frozen=True, eq=False)
class Cascade(Scorer):
    """The scores of the `gate` in the cells that it settles, and those of `fine` elsewhere.

    There, a context network's scores count too, with a `weight` from 0 to 1, and the `temperature`
    divides the result. Its features are those of the fine scorer.
    """

    gate: ContextGate | Gate
    fine: Scorer
    weight: float = field(default=0.0, metadata=ADDED)
    temperature: float = field(default=1.0, metadata=ADDED)

    def __post_init__(self) -> None:
        coarse = self.gate.network
        if (coarse.n_classes, coarse.scales) != (self.fine.n_classes, self.fine.scales):
            raise ValueError("the gate and the fine scorer disagree on classes or scales")
        if not 0 <= self.weight <= isinstance(self.gate, ContextGate):
            raise ValueError("a gate is outside the known range")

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
        return replace(self, temperature=self.temperature * temperature)

    def score_box(self, pyramid: Pyramid, box: Box) -> BoxScores:
        cells, unsure_cells = self.gate.screen(pyramid, box)
        if not unsure_cells.any():
            return BoxScores(box, None, cells.scores[:0], cells)
        unsure = np.empty(box.shape, np.uint8)
        cells.spread(unsure_cells.view(np.uint8), unsure, box)
        region = Region.of_mask(box, unsure)
        return BoxScores(box, region, self._unsure_scores(pyramid, region, cells), cells)

    def score_region(self, pyramid: Pyramid, region: Region) -> np.ndarray:
        cells, unsure_cells = self.gate.screen(pyramid, region.box)
        points = region.points()
        places = cells.places(points)
        scores = cells.scores[places]
        if (is_unsure := unsure_cells.ravel()[places]).any():
            unsure = Region.of_points(points[is_unsure])
            scores[is_unsure] = self._unsure_scores(pyramid, unsure, cells)
        return scores

    def _unsure_scores(self, pyramid: Pyramid, region: Region, cells: Cells) -> np.ndarray:
        scores = self.fine.score_region(pyramid, region)
        if self.weight:
            blend(scores, region, cells, self.weight)
        scores /= np.float32(self.temperature)
        return scores
