"""Bringing a scan's grey values to the model's scale, from a bounded sample of the scan."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.volumes.volume import Volume

log = logging.getLogger(__name__)
_CUBE = 64
_GLANCE, _FULL = 2, 4  # cubes along each axis


class Summary(NamedTuple):
    """The 0.5th, 50th and 99.5th percentiles of a scan's finite values, without its padding, and its least value."""

    low: float
    median: float
    high: float
    least: float

    @property
    def looks_like_ct(self) -> bool:
        """Air and fat are far below zero in Hounsfield units, and little else is."""
        return -4000 < self.low < -50 and self.high < 10_000


def sample_of(scan: Volume, cubes: int = _FULL) -> np.ndarray:
    """The finite values of every second voxel of cubes spread over the scan, which cover a small scan whole."""
    orientation = scan.grid.orientation()
    boxes = map(Box.of, itertools.product(*(_spread(size, cubes) for size in orientation.shape)))
    parts = [
        orientation.standard(scan.read(orientation.stored_box(box)))[::2, ::2, ::2].ravel()
        for box in boxes
    ]
    values = np.concatenate(parts, dtype=np.float32)
    return values[np.isfinite(values)]


def summarise(scan: Volume, cubes: int = _FULL) -> Summary:
    values = sample_of(scan, cubes)
    if not values.size:
        return Summary(0, 0, 0, 0)
    least = values.min()
    inside = values[values > least] if values.max() > least else values
    low, median, high = np.quantile(inside, [0.005, 0.5, 0.995]).tolist()
    return Summary(low, median, high, float(least))


def _spread(size: int, cubes: int) -> list[tuple[int, int]]:
    if size <= cubes * _CUBE:
        return [(0, size)]
    starts = [int((i + 0.5) * size / cubes) // _CUBE * _CUBE for i in range(cubes)]
    return [(start, min(start + _CUBE, size)) for start in starts]


def summarise_for_training(scan: Volume) -> Summary:
    glance = summarise(scan, _GLANCE)
    return glance if glance.looks_like_ct and glance.high > 0 else summarise(scan)


class GreyMap(NamedTuple):
    """value * gain + shift. A value that is NaN or infinite counts as `missing`."""

    gain: float = 1.0
    shift: float = 0.0
    missing: float = 0.0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, self.missing)
        if (self.gain, self.shift) == (
            1,
            0,
        ) and values.dtype != np.float16:  # which kernels cannot read
            return values
        mapped = np.multiply(values, self.gain, dtype=np.float32)
        mapped += self.shift
        return mapped


class GreyScale(NamedTuple):
    grey_map: GreyMap
    warning: str = ""


@dataclass(frozen=True)
class Intensities:
    """The range of the training scans. If `normalised`, each scan's own range is mapped onto it."""

    low: float
    high: float
    normalised: bool

    @classmethod
    def of(cls, summaries: Sequence[Summary], normalise: str) -> "Intensities":
        calibrated = all(summary.looks_like_ct for summary in summaries)
        if normalise == "range" or (normalise == "auto" and not calibrated):
            return cls(0.0, 1000.0, normalised=True)
        return cls(min(s.low for s in summaries), max(s.high for s in summaries), normalised=False)

    def grey_map(self, summary: Summary) -> GreyMap:
        if not self.normalised:
            return GreyMap(missing=self.low)
        low = summary.low if summary.high > summary.low else summary.least
        gain = (self.high - self.low) / (summary.high - low or 1)
        return GreyMap(gain, self.low - gain * low, summary.least)

    def adapt(self, scan: Volume, any_intensity: bool) -> GreyScale:
        """The map for a new scan. One that is far outside a calibrated model's range is refused."""
        if self.normalised:
            return GreyScale(self.grey_map(summarise(scan)))
        summary = summarise(scan, _GLANCE)
        if self._doubt(summary):
            summary = summarise(scan)
        if doubt := self._doubt(summary):
            fact = (
                f"{scan.name} has grey values from {summary.low:.4g} to {summary.high:.4g}, but the model was "
                f"trained on {self.low:.4g} to {self.high:.4g}."
            )
            if doubt == "far" and not any_intensity:
                raise InputError(
                    f"{fact} Convert the scan to the same units, or pass --any-intensity."
                )
            log.warning(warning := f"{fact} Its labels may be wrong.")
            return GreyScale(self.grey_map(summary), warning)
        return GreyScale(self.grey_map(summary))

    def _doubt(self, summary: Summary) -> str:
        ours = Summary(self.low, self.low, self.high, self.low)
        if summary.high == summary.low or (ours.looks_like_ct and summary.looks_like_ct):
            return ""
        low, median, high = (np.array(summary[:3]) - self.low) / (self.high - self.low or 1)
        shifted = min(low, high - 1) > 0.4 or max(low, high - 1) < -0.4
        if shifted or not -0.5 < median < 1.5 or not 0.01 < high - low < 20:
            return "far"
        return "unusual" if ours.looks_like_ct else ""
