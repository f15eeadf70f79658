"""How unlike the training scans a scan looks to a model's filters.

A voxel's look is its grey value and the strength of its texture on the two finest levels. Each
sampled voxel is compared with the nearest look from training, so a crop or another mix of the same
materials is familiar, and another instrument is not.
"""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dwsc.base.boxes import Box
from dwsc.segmentation.grey_scales import refuse_or_warn
from dwsc.segmentation.working import Needs, WorkingView
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import texture_filters
from dwsc.voxels.features.filters import GreyValue
from dwsc.voxels.features.histograms import responses_at
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.scales import Scales

log = logging.getLogger(__name__)

_LEVELS = 2
#: Where a scan is sampled, as shares of its sides. They spread evenly, and avoid its rim.
_PLACES = np.array([[1, 1, 1], [1, 2, 2], [2, 1, 2], [2, 2, 1]]) / 3
_SIDE, _SIDE_IN_A_PLANE = 32, 128  # in working voxels
_POINTS_A_PLACE = 64
_MAX_LOOKS = 800
#: One step of grey is this share of its deviation. One step of texture is a factor of e.
_GREY_STEP = 1 / 4
#: Texture under this share of the median is all alike.
_FAINT = 1 / 20
#: Distances count in the one within which this share of the training voxels find a neighbour.
_USUAL_SHARE = 0.9
_LEAST_USUAL = 0.5  # steps, as noise alone moves a look that far
#: A scan gets a warning if half its voxels lie further than the first. It is refused if three
#: quarters lie further than the second.
_DOUBTFUL, _FOREIGN = 1.5, 2.0


class Distances(NamedTuple):
    """The lower quartile and the median of a scan's distances from the training scans."""

    lower_quartile: float
    median: float


@dataclass(frozen=True, eq=False)
class Familiar:
    """The `looks` (n, channels, 3) of some training voxels, and their `usual` distance apart."""

    channels: list[int]
    looks: np.ndarray
    usual: float = 1.0

    @classmethod
    def fit(cls, channels: list[int], looks: np.ndarray) -> Self | None:
        """From the `looks` of training voxels in a random order. Very few say nothing."""
        looks = _textured(looks)
        if len(looks) < _POINTS_A_PLACE:
            return None
        kept, others = np.split(looks, [min(len(looks) // 2, _MAX_LOOKS)])
        familiar = cls(channels, kept)
        usual = np.quantile(familiar._to_nearest(others), _USUAL_SHARE)
        return replace(familiar, usual=max(float(usual), _LEAST_USUAL))

    def distances(self, view: WorkingView) -> Distances:
        """Those of a sample of the scan. Scans like the training ones have a median under 1."""
        looks = _textured(sample_looks(view, self.channels))
        if len(looks) < _POINTS_A_PLACE:
            return Distances(0.0, 0.0)
        return Distances(*np.quantile(self._to_nearest(looks), [0.25, 0.5]).tolist())

    def check(self, view: WorkingView, any_intensity: bool) -> float:
        """The scan's unusualness. A doubtful one is warned of, and a foreign one refused."""
        distances = self.distances(view)
        fact = (
            f"{view.scan.name} is unlike the training scans: its grey values and textures lie "
            f"{distances.median:.1f} times as far from theirs as is usual."
        )
        if distances.lower_quartile > _FOREIGN:
            refuse_or_warn(fact, "Check that this is the model for it", any_intensity)
        elif distances.median > _DOUBTFUL:
            log.warning("%s Look at its labels, and consider training on it too.", fact)
        return round(distances.median, 2)

    def _to_nearest(self, looks: np.ndarray) -> np.ndarray:
        theirs, ours = self._in_steps(looks), self._in_steps(self.looks)
        squares = (theirs**2).sum(axis=1)[:, None] - 2 * theirs @ ours.T + (ours**2).sum(axis=1)
        return np.sqrt(squares.min(axis=1).clip(0)) / self.usual

    def _in_steps(self, looks: np.ndarray) -> np.ndarray:
        tiny = np.finfo(np.float32).tiny
        grey_step = _GREY_STEP * self.looks[..., :1].std(axis=0, dtype=float) + tiny
        faint = _FAINT * np.median(self.looks[..., 1:], axis=0).astype(float) + tiny
        steps = [looks[..., :1] / grey_step, np.log(looks[..., 1:] + faint)]
        return np.concatenate(steps, axis=2).reshape(len(looks), -1)


def bank_for(channels: list[int], scales: Scales) -> FilterBank:
    """The filters that a look is made of."""
    _, *steered = texture_filters(scales, _LEVELS, window=1)
    one = [GreyValue(level=1), *steered]
    return FilterBank(tuple(replace(each, channel=c) for c in channels for each in one), scales)


def looks_at(bank: FilterBank, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
    """For each point and channel: the grey value, and the mean response's size on each level."""
    responses = responses_at(bank, pyramid, points).reshape(len(points), len(bank.channels), -1)
    levels = np.array([each.level for each in bank.filters[1 : responses.shape[2]]])
    sizes = np.abs(responses[..., 1:])
    textures = [sizes[..., levels == level].mean(axis=2) for level in range(_LEVELS)]
    return np.stack([responses[..., 0], *textures], axis=2)


def sample_looks(view: WorkingView, channels: list[int]) -> np.ndarray:
    """The looks of random voxels in a few small boxes, which are the same in any storage order."""
    bank = bank_for(channels, view.scales)
    axes = view.scales.active(0)
    side = _SIDE if all(axes) else _SIDE_IN_A_PLANE
    half = (np.multiply(axes, view.steps) * side / 2).astype(int)
    whole = Box.whole(view.orientation.shape)
    rng = np.random.default_rng(0)
    parts = []
    for centre in (_PLACES * whole.shape).astype(int):
        box = Box.of(zip(centre - half, centre + half + 1, strict=True)).clip(whole)
        points = view.nearest(rng.integers(box.start, box.stop, (_POINTS_A_PLACE, 3)))
        pyramid = view.pyramid(box, Needs.of(bank), remember=True)
        parts.append(view.measure(partial(looks_at, bank), pyramid, points))
    return np.concatenate(parts)


def _textured(looks: np.ndarray) -> np.ndarray:
    """Padding is the same throughout, and says nothing of a scan."""
    return looks[looks[:, :, 1].any(axis=1)]
