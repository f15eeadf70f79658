"""What grey values a scan has, from a bounded sample of it."""

import itertools
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.volume import Volume

#: Cubes along each axis in a quick sample, a full one, and a full one of a 2-D image.
FEW_CUBES, CUBES, CUBES_IN_A_PLANE = 2, 4, 16
#: What CT scanners add to Hounsfield units, to store them without a sign.
UNSIGNED_OFFSET = 1024

_CUBE_SIDE = 64
_LOW, _HIGH = 0.005, 0.995
_QUANTILES = 1001


@dataclass(frozen=True)
class Summary:
    """The finite values of one channel.

    Its `least` value is often padding, so the other figures leave it out. `low`, `median` and
    `high` are the 0.5th, 50th and 99.5th percentiles. `unsaturated_high` leaves out the greatest
    value too, to which metal and glare are clipped. `noise` is the median step between neighbours.
    """

    least: float
    least_share: float
    low: float
    median: float
    high: float
    unsaturated_high: float
    noise: float
    quantiles: np.ndarray

    def share(self, low: float, high: float) -> float:
        """The share of the values that lie between these two."""
        below, up_to = np.searchsorted(self.quantiles, [low, high])
        return float(up_to - below) / len(self.quantiles)

    def has_soft_tissue_at(self, water: float) -> bool:
        """Whether values crowd around `water` as those of a body do in Hounsfield units.

        Between fat and lung, a CT has only the few voxels that hold some of both.
        """
        tissue = self.share(water - 150, water + 150)
        return tissue > max(2 * self.share(water - 600, water - 300), 0.005)

    @property
    def looks_like_ct(self) -> bool:
        """Whether these are Hounsfield units, in which air and fat are far below zero."""
        if not (-4000 < self.low < -50 and self.high < 10_000):
            return False
        is_clipped_at_air = -1030 <= self.least <= -990 and self.least_share > 0.02
        has_air = is_clipped_at_air or self.share(-1150, -850) > 0.02
        return has_air or self.is_mostly_soft_tissue_at(0)

    def is_mostly_soft_tissue_at(self, water: float) -> bool:
        """Whether soft tissue is most of what is denser than lung."""
        matter = self.share(water - 500, np.inf)
        return self.has_soft_tissue_at(water) and self.share(water - 150, water + 150) > matter / 2

    @property
    def hounsfield_offset(self) -> float | None:
        """What was added to Hounsfield units to give these values, or None if it is no CT."""
        has_air_at_0 = -100 < self.least < 150
        if has_air_at_0 and self.is_mostly_soft_tissue_at(UNSIGNED_OFFSET):
            return UNSIGNED_OFFSET
        return 0 if self.looks_like_ct else None


def summarise(scan: Volume, cubes: int = CUBES) -> Summary:
    """The summary of a scan's first channel."""
    return summary_of(sample_of(scan, cubes)[0])


def summarise_channels(scan: Volume, cubes: int = CUBES) -> list[Summary]:
    return list(map(summary_of, sample_of(scan, cubes)))


def sample_of(scan: Volume, cubes: int = CUBES) -> np.ndarray:
    """Every second voxel of some cubes spread over the scan, with the shape (channels, values).

    The cubes cover a small scan whole. The sample is the same however the scan is stored.
    """
    orientation = scan.grid.orientation()
    spans = [_spread(size, cubes) for size in orientation.shape]
    parts = []
    for box in map(Box.of, itertools.product(*spans)):
        stored = orientation.stored_box(box)
        channels = scan.read(stored).reshape(-1, *stored.shape)
        parts.append([orientation.standard(cube)[::2, ::2, ::2].ravel() for cube in channels])
    return np.concatenate(parts, axis=1, dtype=np.float32)


def content_key(scan: Volume) -> str:
    """A fingerprint that copies of a scan share, whatever their format, storage order and units."""
    sample = np.nan_to_num(sample_of(scan, FEW_CUBES))
    thresholds = np.quantile(sample, [0.5, 0.9, 0.99], axis=1, method="lower")
    return fingerprint(scan.grid.orientation().shape, sample > thresholds[..., None])


def summary_of(sample: np.ndarray) -> Summary:
    """The summary of one channel's sample. Without any finite value, all its figures are NaN."""
    finite = sample[np.isfinite(sample)]
    if not finite.size:
        finite = np.full(1, np.nan)
    ordered = np.sort(finite)
    least = float(ordered[0])
    padding = int(np.searchsorted(ordered, ordered[0], "right"))
    inside = ordered[padding:] if padding < len(ordered) else ordered
    unsaturated = inside[: np.searchsorted(inside, inside[-1]) or None]
    low, median, high = np.quantile(inside, [_LOW, 0.5, _HIGH]).tolist()
    steps = np.abs(np.diff(finite[finite > least]))
    return Summary(
        least=least,
        least_share=padding / len(ordered),
        low=low,
        median=median,
        high=high,
        unsaturated_high=float(unsaturated[int(_HIGH * len(unsaturated))]),
        noise=float(np.median(steps[:: len(steps) // 2**15 + 1])) if steps.size else 0.0,
        quantiles=inside[np.linspace(0, len(inside) - 1, _QUANTILES).astype(int)],
    )


def _spread(size: int, cubes: int) -> list[tuple[int, int]]:
    """Where the cubes lie along one axis."""
    if size <= cubes * _CUBE_SIDE:
        return [(0, size)]
    starts = [int((i + 0.5) * size / cubes) // _CUBE_SIDE * _CUBE_SIDE for i in range(cubes)]
    return [(start, min(start + _CUBE_SIDE, size)) for start in starts]
