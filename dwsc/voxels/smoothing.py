"""A scorer that blurs the probabilities of another, which removes speckle from the labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid, blur
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.scales import BLUR_REACH
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.scores import softmax

MAX_PASSES = 4
_LEAST_PROBABILITY = np.float32(1e-7)


@dataclass(frozen=True, eq=False)
class Smoothed(Scorer):
    """The logarithm of the probabilities of `inner`, after some `passes` of the pyramid's blur.

    Each pass adds one square voxel to the blur's variance. Thick slices are not blurred together.
    """

    inner: Scorer
    passes: int
    temperature: float = 1.0

    def __post_init__(self) -> None:
        if self.passes not in range(1, MAX_PASSES + 1):
            raise ValueError("a model's smoothing is outside the known range")

    @property
    def features(self) -> Histograms:  # type: ignore[override]
        return self.inner.features

    @property
    def n_classes(self) -> int:
        return self.inner.n_classes

    @property
    def selected(self) -> np.ndarray:
        return self.inner.selected

    @cached_property
    def margins(self) -> list[Shape]:
        margins = []
        for level, margin in enumerate(self.inner.margins):
            extra = np.ceil(self._reach / np.exp2(self.scales.shifts(level))).astype(int)
            margins.append(tuple((margin + extra).tolist()))
        return margins

    def tempered(self, temperature: float) -> "Smoothed":
        return replace(self, temperature=self.temperature * temperature)

    def score_region(self, pyramid: Pyramid, region: Region) -> np.ndarray:
        around = region.widened(self._reach)
        probabilities = softmax(self.inner.score_region(pyramid, around))
        smoothed = np.empty((self.n_classes, region.size), np.float32)
        voxels = np.zeros(around.box.shape, np.float32)
        for source, target in zip(np.ascontiguousarray(probabilities.T), smoothed, strict=True):
            around.put(source, voxels, around.box)
            blurred = voxels
            for _ in range(self.passes):
                blurred = blur(blurred, self.scales.active(0))
            region.take(blurred, target)
        # NumPy's single-precision logarithm may round a value by its place in a vector.
        scores = np.log(smoothed.T + _LEAST_PROBABILITY, dtype=float) / self.temperature
        return scores.astype(np.float32, order="C")

    @property
    def _reach(self) -> Shape:
        return self.scales.active(0, BLUR_REACH * self.passes)
