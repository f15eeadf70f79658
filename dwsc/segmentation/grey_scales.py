"""Bringing each channel of a scan to the grey scale on which a model was trained."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwsc.base.errors import InputError
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.intensities import (
    CUBES,
    CUBES_IN_A_PLANE,
    FEW_CUBES,
    UNSIGNED_OFFSET,
    Summary,
    summarise_channels,
)
from dwsc.segmentation.matching import best_match

log = logging.getLogger(__name__)

#: Values stay as they are stored.
AS_STORED = "as stored"
#: A CT is brought to Hounsfield units, with or without a sign. Other scans are as in MATCHED.
HOUNSFIELD = "hounsfield units"
#: A scan's own range, from `Summary.low` to `Summary.high`, is mapped onto the model's.
RANGE = "range"
#: A scan's histogram is laid over that of the training scans, by a gain and a shift.
MATCHED = "matched histogram"

_COMMON_RANGE = (0.0, 1000.0)
_AIR = -1000


class GreyMap(NamedTuple):
    """value * gain + shift. A value that is NaN or infinite counts as `missing`."""

    gain: float = 1.0
    shift: float = 0.0
    missing: float = 0.0

    @property
    def is_identity(self) -> bool:
        return (self.gain, self.shift) == (1, 0)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, self.missing)
        if self.is_identity and values.dtype != np.float16:  # which kernels cannot read
            return values
        mapped = np.multiply(values, self.gain, dtype=np.float32)
        mapped += self.shift
        return mapped


@dataclass(frozen=True, eq=False)
class GreyScale:
    """How one channel's values reach a model, and the range from `low` to `high` that it knows.

    Scans are matched to the quantiles in `histogram`, which count from 0 at `low` to 1 at `high`.
    `usual_range` has the stored values that those two stand for in a typical training scan.

    For values that are kept as stored, the rest tells when a scan is in other units: `noise` is
    the least and the greatest of the training scans (0 if unknown), and `soft_tissue` is whether
    they all showed it in Hounsfield units.
    """

    mapping: str
    low: float
    high: float
    noise: tuple[float, float] = (0.0, 0.0)
    soft_tissue: bool = False
    histogram: np.ndarray | None = None
    usual_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.mapping not in (AS_STORED, HOUNSFIELD, RANGE, MATCHED):
            raise ValueError(f"it has an unknown grey scale, {self.mapping!r}")

    @classmethod
    def fit(cls, summaries: Sequence[Summary], mapping: str) -> "GreyScale":
        """The scale of training scans that have these `summaries`."""
        if mapping == RANGE:
            return cls(mapping, *_COMMON_RANGE)
        if mapping == AS_STORED:
            low = min(each.low for each in summaries)
            high = max(each.high for each in summaries)
            noises = [each.noise for each in summaries]
            is_body = all(each.looks_like_ct and each.has_soft_tissue_at(0) for each in summaries)
            return cls(mapping, low, high, (min(noises), max(noises)), is_body)
        typical = _most_typical(summaries)
        usual = _range_of(typical.low, typical.unsaturated_high, typical)
        offset = typical.hounsfield_offset or 0
        low, high = np.subtract(usual, offset).tolist() if mapping == HOUNSFIELD else _COMMON_RANGE
        return cls(mapping, low, high, histogram=_within(usual, typical), usual_range=usual)

    @property
    def identity(self) -> tuple:
        """What `map_of` depends on."""
        return self.mapping, self.low, self.high, self.histogram, self.usual_range

    def map_of(self, summary: Summary) -> GreyMap:
        """The map for a channel that has this `summary`."""
        if self.mapping == AS_STORED:
            return GreyMap(missing=self.low)
        if self.mapping == HOUNSFIELD and (offset := summary.hounsfield_offset) is not None:
            return GreyMap(shift=-offset, missing=self.low + offset)
        if self.mapping == RANGE:
            low, high = _range_of(summary.low, summary.high, summary)
        else:
            low, high = self._matching_range(summary)
        gain = (self.high - self.low) / (high - low)
        return GreyMap(gain, self.low - gain * low, summary.least)

    def _matching_range(self, summary: Summary) -> tuple[float, float]:
        """The stored values that stand for `low` and `high`.

        The search starts from the scan's own range and, as that misleads in a scan that lacks a
        material, from the range of the training scans too.
        """
        assert self.histogram is not None and self.usual_range is not None
        starts = [self.usual_range, _range_of(summary.low, summary.unsaturated_high, summary)]
        matches = [best_match(_within(start, summary), self.histogram) for start in starts]
        (_, gain, shift), (low, high) = max(zip(matches, starts, strict=True))
        return low - (high - low) * shift / gain, low + (high - low) * (1 - shift) / gain

    def mismatch(self, summary: Summary) -> str | None:
        """Why a channel with this `summary` seems to be in other units, if it does."""
        if self.mapping != AS_STORED or summary.high == summary.low:
            return None
        low, median, high = (np.array([summary.low, summary.median, summary.high]) - self.low) / (
            self.high - self.low or 1
        )
        # A crop has a narrow range and metal a wide one, but only other units change the noise too.
        if high - low < 1 / 5 and summary.noise < self.noise[0] / 3:
            return "its range and its noise are both far smaller"
        if high - low > 4 and summary.noise > 3 * self.noise[1] > 0:
            return "its range and its noise are both far larger"
        if self.soft_tissue:
            return self._mismatch_with_ct(summary)
        is_shifted = min(low, high - 1) > 0.4 or max(low, high - 1) < -0.4
        if is_shifted or not -0.5 < median < 1.5 or not 0.01 < high - low < 20:
            return "those ranges are far apart"
        return None

    def _mismatch_with_ct(self, summary: Summary) -> str | None:
        """Air is at -1000 HU, lung up to -650, and the next material is fat, from -170."""
        air = summary.share(_AIR - 100, _AIR + 150)
        if air > 0.99:
            return None
        if summary.share(-np.inf, _AIR - 120) > max(5 * air, 0.02):
            return "much of it is darker than air"
        if not summary.has_soft_tissue_at(0):
            return "it shows no soft tissue near 0 HU"
        if summary.least > -650 and summary.share(-650, -170) > 0.04:
            return "its darkest material lies between air and fat"
        # Resampling leaves an MRI a few values below 0, but its tissues lie far above it.
        if summary.least >= 0 or (summary.low > -30 and summary.median > 150):
            return "it shows neither air nor fat below 0 HU"
        if summary.has_soft_tissue_at(UNSIGNED_OFFSET) and summary.share(850, 1150) > 0.1:
            return "much of it lies near 1000 HU"
        if self.low < _AIR + 150 < summary.least and summary.least_share > 0.05:
            return f"its darker values are clipped at {summary.least:.4g}"
        return None


def _range_of(low: float, high: float, summary: Summary) -> tuple[float, float]:
    """These bounds, made wider if they are equal."""
    low = low if high > low else summary.least
    return low, high if high > low else low + 1


def _within(bounds: tuple[float, float], summary: Summary) -> np.ndarray:
    """The quantiles on a scale from 0 to 1 between these `bounds`."""
    low, high = bounds
    return (summary.quantiles.astype(float) - low) / (high - low)


def _most_typical(summaries: Sequence[Summary]) -> Summary:
    """The one whose histogram has the most usual shape."""
    shapes = [_within(_range_of(s.low, s.unsaturated_high, s), s).clip(0, 1) for s in summaries]
    return summaries[np.abs(shapes - np.median(shapes, axis=0)).sum(axis=1).argmin()]


def choose_mapping(summaries: Sequence[Summary], normalise: str) -> str:
    """The mapping that the option `normalise` stands for, given a channel of the training scans."""
    offsets = {summary.hounsfield_offset for summary in summaries}
    if normalise == "none" or (normalise == "auto" and offsets == {0}):
        return AS_STORED
    return HOUNSFIELD if normalise == "auto" and None not in offsets else MATCHED


def summarise_for(scan: Volume, mappings: Sequence[str] = ()) -> list[Summary]:
    """The summary of each channel, from the sample that such `mappings` are defined on."""
    is_plane = 1 in scan.grid.shape and RANGE not in mappings
    return _finite(scan, summarise_channels(scan, CUBES_IN_A_PLANE if is_plane else CUBES))


def summarise_for_training(scan: Volume) -> list[Summary]:
    """As `summarise_for`, but a CT needs no more than a quick look."""
    quick = summarise_channels(scan, FEW_CUBES)
    if all(summary.looks_like_ct and summary.high > 0 for summary in quick):
        return quick
    return summarise_for(scan)


def grey_maps(scales: Sequence[GreyScale], scan: Volume, any_intensity: bool) -> list[GreyMap]:
    """The map for each channel of a new scan. One in other units is refused, or else warned of."""
    mappings = [scale.mapping for scale in scales]
    if set(mappings) == {AS_STORED}:
        quick = summarise_channels(scan, FEW_CUBES)
        is_sound = all(np.isfinite(summary.least) for summary in quick)
        if is_sound and not any(map(GreyScale.mismatch, scales, quick)):
            return list(map(GreyScale.map_of, scales, quick))
    summaries = summarise_for(scan, mappings)
    for channel, (scale, summary) in enumerate(zip(scales, summaries, strict=True)):
        if cause := scale.mismatch(summary):
            fact = (
                f"{name_of_channel(scan, channel)} has grey values from {summary.low:.4g} to "
                f"{summary.high:.4g}, but the model was trained on {scale.low:.4g} to "
                f"{scale.high:.4g}, and {cause}."
            )
            remedy = "Check the order of the channels and their units"
            if len(scales) == 1:
                remedy = "Convert the scan to the same units"
            refuse_or_warn(fact, remedy, any_intensity)
    return list(map(GreyScale.map_of, scales, summaries))


def refuse_or_warn(fact: str, remedy: str, any_intensity: bool) -> None:
    """Refuse a scan that is unlike the training scans, unless the user insists on it."""
    if not any_intensity:
        raise InputError(f"{fact} {remedy}, or pass `any_intensity=True` to label it as it is.")
    log.warning("%s Its labels may be wrong.", fact)


def name_of_channel(scan: Volume, channel: int) -> str:
    names = scan.layout.channels
    return scan.name if len(names) == 1 else f"Channel {names[channel]} of {scan.name}"


def _finite(scan: Volume, summaries: list[Summary]) -> list[Summary]:
    for channel, summary in enumerate(summaries):
        if np.isnan(summary.least):
            raise InputError(
                f"{name_of_channel(scan, channel)} holds nothing but NaN or infinite values "
                "wherever it was sampled. Check how it was saved, or crop it to its data."
            )
    return summaries
