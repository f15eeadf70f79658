"""Channels, the linear filters whose local histograms are the features, and the binning of their responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dwsc.boxes import Box
from dwsc.compiled import kernel
from dwsc.texture.lanes import LANES, load, multiply_add, splat, store, store_bytes, where_above
from dwsc.texture.pyramid import BLUR_REACH, blur
from dwsc.texture.regions import Region
from dwsc.texture.steerable import ORIENTATIONS, steering_weights
from dwsc.texture.streaming import Reader

GREY = -1
_STEERED_REACH = BLUR_REACH + 1


class Channel(NamedTuple):
    """A filter on one pyramid level, and the odd width of the box over which its bins are counted.

    With an `orientation` (a row of ORIENTATIONS) it is that second derivative of the level's blur.
    With GREY it is the level's own value, (dz, dy, dx) samples away.
    """

    level: int
    window: int
    orientation: int = GREY
    dz: int = 0
    dy: int = 0
    dx: int = 0


def steerable_channels(levels: int = 4, window: int = 3) -> list[Channel]:
    """The grey value, then every orientation on each level: 65 channels by default."""
    steered = [Channel(level, window, k) for level in range(levels) for k in range(len(ORIENTATIONS))]
    return [Channel(0, window), *steered]


@dataclass(frozen=True)
class Band:
    """Channels that share a level and a window. `members` are their places in the full list, steered first."""

    level: int
    window: int
    members: np.ndarray
    steering: np.ndarray
    offsets: np.ndarray

    @cached_property
    def filter_reach(self) -> int:
        return int(np.abs(self.offsets).max(initial=_STEERED_REACH if len(self.steering) else 0))

    def responses(self, level: Reader, region: Region) -> np.ndarray:
        """Filter values, shape (members, samples)."""
        responses = np.empty((len(self.members), region.size + LANES), np.float32)
        self._filter(level, region, np.empty((0, 0), np.float32), responses, np.empty((0, 0), np.uint8))
        return responses[:, : region.size]

    def bins(self, level: Reader, region: Region, edges: np.ndarray) -> np.ndarray:
        """How many of its channel's `edges` each response exceeds: (members, samples and some spare bins)."""
        bins = np.empty((len(self.members), region.size + LANES), np.uint8)
        bins[:, region.size :] = 0
        self._filter(level, region, edges[self.members], np.empty((0, 0), np.float32), bins)
        return bins

    def _filter(self, level: Reader, region: Region, *edges_and_outputs: np.ndarray) -> None:
        # The last lanes of a run read past its end.
        box = region.box.along(2, region.box.start[2], region.box.stop[2] + LANES - 1)
        around: Box = box.grow(self.filter_reach)
        grey = blurred = level(around)
        if len(self.steering):
            blurred = blur(np.ascontiguousarray(grey[box.grow(_STEERED_REACH).within(around)]))
        _filter(
            region.runs, grey, self.filter_reach, self.offsets, blurred, self.steering, *edges_and_outputs
        )


def bands_of(channels: Sequence[Channel], used: np.ndarray | None = None) -> list[Band]:
    """Group the channels, or those that the mask `used` marks."""
    table = np.array(channels, dtype=np.int64).reshape(-1, len(Channel._fields))
    kept = np.arange(len(table)) if used is None else np.flatnonzero(used)
    bands = []
    for level, window in np.unique(table[kept, :2], axis=0).tolist():
        members = kept[(table[kept, :2] == (level, window)).all(axis=1)]
        steered, grey = members[table[members, 2] != GREY], members[table[members, 2] == GREY]
        steering = steering_weights(ORIENTATIONS[table[steered, 2]])
        offsets = np.ascontiguousarray(table[grey, 3:])
        bands.append(Band(level, window, np.concatenate([steered, grey]), steering, offsets))
    return bands


def reaches_of(bands: Sequence[Band]) -> list[int]:
    """For each level up to the coarsest in use, how many samples around a sample its features read."""
    reaches = [0] * (max((band.level for band in bands), default=0) + 1)
    for band in bands:
        reaches[band.level] = max(reaches[band.level], band.filter_reach + band.window // 2)
    return reaches


@kernel
def _filter(
    runs: np.ndarray,
    grey: np.ndarray,
    margin: int,
    offsets: np.ndarray,
    blurred: np.ndarray,
    steering: np.ndarray,
    edges: np.ndarray,
    responses: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Fill `bins` or, without edges, `responses`. Around the runs, `grey` has `margin` and `blurred` has 1."""
    g, dy, dz = blurred, blurred.shape[2], blurred.shape[1] * blurred.shape[2]
    grey_dy, grey_dz = grey.shape[2], grey.shape[1] * grey.shape[2]
    values = np.empty((len(steering) + len(offsets), LANES), np.float32)
    first = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for step in range(0, length, LANES):
            if len(steering):
                i = (z + 1) * dz + (y + 1) * dy + x + 1 + step
                twice = load(g, i) + load(g, i)
                zz = load(g, i + dz) + load(g, i - dz) - twice
                yy = load(g, i + dy) + load(g, i - dy) - twice
                xx = load(g, i + 1) + load(g, i - 1) - twice
                zy = (load(g, i + dz + dy) - load(g, i + dz - dy)) - (
                    load(g, i - dz + dy) - load(g, i - dz - dy)
                )
                zx = (load(g, i + dz + 1) - load(g, i + dz - 1)) - (load(g, i - dz + 1) - load(g, i - dz - 1))
                yx = (load(g, i + dy + 1) - load(g, i + dy - 1)) - (load(g, i - dy + 1) - load(g, i - dy - 1))
                for k in range(len(steering)):
                    value = multiply_add(splat(steering[k, 1]), yy, splat(steering[k, 0]) * zz)
                    value = multiply_add(splat(steering[k, 2]), xx, value)
                    value = multiply_add(splat(steering[k, 3]), zy, value)
                    value = multiply_add(splat(steering[k, 4]), zx, value)
                    store(values, k * LANES, multiply_add(splat(steering[k, 5]), yx, value))
            i = (z + margin) * grey_dz + (y + margin) * grey_dy + x + margin + step
            for k in range(len(offsets)):
                value = load(grey, i + offsets[k, 0] * grey_dz + offsets[k, 1] * grey_dy + offsets[k, 2])
                store(values, (len(steering) + k) * LANES, value)
            for k in range(len(responses)):
                store(responses, k * responses.shape[1] + first + step, load(values, k * LANES))
            for k in range(len(bins)):
                value, count = load(values, k * LANES), splat(0)
                for edge in range(edges.shape[1]):
                    count = where_above(value, splat(edges[k, edge]), count + splat(1), count)
                store_bytes(bins, k * bins.shape[1] + first + step, count)
        first += length
