"""What a trained segmenter knows: a pure function from a block of a scan to its classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.volume import Colour
from dwsc.objects.rules import Rule
from dwsc.segmentation.intensities import Intensities
from dwsc.segmentation.nonlinear import NonlinearScorer
from dwsc.segmentation.working import WorkingView
from dwsc.voxels.features.bands import reaches_of
from dwsc.voxels.features.resampling import Taps
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.cascade import UNSURE, Decision, decide
from dwsc.voxels.networks.network import Network


@dataclass(frozen=True, eq=False)
class VoxelModel:
    """`values` and `names` are each class's label. `spacing` is (z, y, x) in mm, or None to count voxels."""

    values: tuple[int, ...]
    names: tuple[str, ...]
    spacing: tuple[float, ...] | None
    intensities: Intensities
    gate: Network | None
    network: Network | NonlinearScorer
    rules: tuple[Rule, ...] = ()
    colours: dict[int, Colour] = field(default_factory=dict)
    is_planar: bool = False  # whether it was trained on 2-D images

    def __post_init__(self) -> None:
        counts = {
            len(self.values),
            len(self.names),
            *(network.n_classes for network in self._networks),
        }
        if len(counts) > 1 or not 2 <= len(self.values) < UNSURE:
            raise ValueError("the parts of the model disagree on its classes")

    @property
    def _networks(self) -> list[Network | NonlinearScorer]:
        return [self.network, self.gate] if self.gate else [self.network]

    @cached_property
    def identity(self) -> str:
        return fingerprint([getattr(self, field.name) for field in fields(self)[:-1]])

    @cached_property
    def reaches(self) -> list[int]:
        return reaches_of(*(network.bank for network in self._networks))

    def classes(
        self,
        view: WorkingView,
        pyramid: Sequence[Reader],
        tile: Box,
        values: np.ndarray | None = None,
    ) -> np.ndarray:
        """Each voxel's class in a standard box: its number, or its entry in `values`."""
        decision, back = self._decide(view, pyramid, tile)
        return decision.classes(
            np.arange(len(self.values), dtype=np.uint8) if values is None else values, back
        )

    def probabilities(self, view: WorkingView, pyramid: Sequence[Reader], tile: Box) -> np.ndarray:
        """(z, y, x, classes)."""
        decision, back = self._decide(view, pyramid, tile)
        return decision.probabilities(back)

    def _decide(
        self, view: WorkingView, pyramid: Sequence[Reader], tile: Box
    ) -> tuple[Decision, list[Taps] | None]:
        back = list(map(Taps.part, view.back, *tile)) if view.resampled else None
        return decide(self.gate, self.network, pyramid, view.covering(tile)), back
