"""The interface at the centre of segmentation: from a block of a scan to class scores."""

from abc import ABC, abstractmethod

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid, pyramid_of_array
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.scores import BoxScores


class Scorer(ABC):
    """Gives each voxel a score for each class. The highest wins; their softmax is a probability.

    A scorer sees a block (c, z, y, x) through its pyramid, which computes what is read of it. It
    declares how far around a voxel it reads, and is given that margin. A voxel's scores must not
    depend on which others are asked for, or blocks would show.

    A subclass has `features`, and defines the three abstract members. One that reads the pyramid
    itself, and not through its features, overrides `margins` and `channels` too.
    """

    #: The local histograms that it is built on, if any.
    features: Histograms

    @property
    @abstractmethod
    def n_classes(self) -> int:
        """How many scores a voxel gets."""

    @abstractmethod
    def score_region(self, pyramid: Pyramid, region: Region) -> np.ndarray:
        """The float32 scores of the voxels in `region`, with the shape (voxels, classes)."""

    @abstractmethod
    def tempered(self, temperature: float) -> "Scorer":
        """This scorer with its scores divided by `temperature`, which calibrates them."""

    @property
    def scales(self) -> Scales:
        """The shape of the pyramid that it reads."""
        return self.features.bank.scales

    @property
    def channels(self) -> list[int]:
        """The channels that it reads."""
        return self.features.bank.channels

    @property
    def margins(self) -> list[Shape]:
        """For each level that it reads, how many samples (z, y, x) to each side of a sample."""
        return self.features.bank.margins

    @property
    def margin(self) -> Shape:
        """How many voxels (z, y, x) to each side of a voxel can change its scores."""
        return self.scales.margin_in_voxels(self.margins)

    @property
    def selected(self) -> np.ndarray:
        """Which of its features count: a mask with the shape (filters, bins)."""
        return np.ones(self.features.shape, bool)

    def score_box(self, pyramid: Pyramid, box: Box) -> BoxScores:
        """The scores of all the voxels in `box`."""
        region = Region.filling(box)
        return BoxScores(box, region, self.score_region(pyramid, region))

    def score_points(self, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
        """The scores of the voxels `points` (n, 3), with the shape (n, classes)."""
        region = Region.of_points(points)
        return self.score_region(pyramid, region)[region.places(points)]

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """The scores (classes, z, y, x) of an array (c, z, y, x), whose edges repeat outwards."""
        pyramid = pyramid_of_array(block, self.scales, len(self.margins))
        return self.score_box(pyramid, Box.whole(block.shape[1:])).dense()
