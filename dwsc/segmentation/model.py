"""What a trained segmenter knows: how to see a scan, how to score its voxels, and what to clean."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.volume import Colour, Volume
from dwsc.objects.rules import Rule
from dwsc.segmentation.compatibility import TrainingGrid
from dwsc.segmentation.familiarity import Familiar
from dwsc.segmentation.grey_scales import GreyScale, grey_maps
from dwsc.segmentation.working import WorkingView
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.scores import UNSURE


class Examined(NamedTuple):
    """The `view` of a scan, and its `unusualness`: under 1 if it is like the training scans."""

    view: WorkingView
    unusualness: float


@dataclass(frozen=True, eq=False)
class VoxelModel:
    """Class k of the `scorer` has the label `values[k]` and the name `names[k]`.

    A scan's `channels` each have one of the `grey_scales`. The scorer works at `spacing`, which is
    (z, y, x) in mm, or None to count voxels. The `rules` clean up its labels. What the
    training scans looked like is `familiar`.
    """

    values: tuple[int, ...]
    names: tuple[str, ...]
    channels: tuple[str, ...]
    grey_scales: tuple[GreyScale, ...]
    spacing: tuple[float, ...] | None
    scorer: Scorer
    rules: tuple[Rule, ...] = ()
    colours: dict[int, Colour] = field(default_factory=dict)
    training_grid: TrainingGrid = TrainingGrid()
    familiar: Familiar | None = None

    def __post_init__(self) -> None:
        n_classes = self.scorer.n_classes
        if not (len(self.values) == len(self.names) == n_classes and 2 <= n_classes < UNSURE):
            raise ValueError("the parts of the model disagree on its classes")
        n_channels = len(self.channels)
        read = [*self.scorer.channels, *(self.familiar.channels if self.familiar else ())]
        if len(self.grey_scales) != n_channels or max(read, default=0) >= n_channels:
            raise ValueError("the parts of the model disagree on its channels")

    @cached_property
    def identity(self) -> str:
        """The fingerprint of all that its results depend on."""
        classes = self.values, self.names, self.colours
        return fingerprint(classes, self.grey_scales, self.spacing, self.scorer, self.rules)

    @property
    def is_planar(self) -> bool:
        """Whether it was trained on 2-D images, and so labels each plane by itself."""
        return self.scorer.scales.plane_axis is not None

    def examine(self, scan: Volume, any_intensity: bool = False) -> Examined:
        """`scan`, which has the model's channels, as the scorer sees it.

        One that is unlike the training scans is refused or, with `any_intensity`, warned of.
        """
        maps = grey_maps(self.grey_scales, scan, any_intensity)
        view = WorkingView(scan, self.spacing, maps, self.scorer.scales)
        self.training_grid.check(view, any_intensity)
        return Examined(view, self.familiar.check(view, any_intensity) if self.familiar else 0.0)
