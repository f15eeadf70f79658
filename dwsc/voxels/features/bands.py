"""Filtering and binning channels, a band of those with one level and window at a time."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.compiled import constant, kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store, store_bytes, where_above
from dwsc.voxels.features.channels import FIRST_WAVELET, Channel
from dwsc.voxels.features.pyramid import BLUR_REACH, blur
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.separable import detail_bands, reach_of
from dwsc.voxels.features.steerable import ORIENTATIONS, steering_weights
from dwsc.voxels.features.streaming import Reader


class Patch(NamedTuple):
    """A level and its blur around a box, each with its own box."""

    grey: np.ndarray
    grey_box: Box
    blurred: np.ndarray
    blurred_box: Box


@dataclass(frozen=True)
class Band:
    """Channels that share a level and a window. `members` are their places in the full list, kind by kind."""

    level: int
    window: int
    members: np.ndarray
    steering: np.ndarray
    offsets: np.ndarray  # (dz, dy, dx, relative) of each grey channel
    separable: tuple[int, ...]  # the number of each wavelet filter

    @cached_property
    def reach(self) -> int:
        """How many samples around a sample its features read."""
        filters = np.abs(self.offsets[:, :3]).max(
            initial=BLUR_REACH + 1 if len(self.steering) else 0
        )
        return max([int(filters), *map(reach_of, self.separable)]) + self.window // 2

    def responses(self, patch: Patch, region: Region) -> np.ndarray:
        """Filter values, shape (members, samples)."""
        responses = np.empty((len(self.members), region.size + LANES), np.float32)
        self._filter(
            patch, region, np.empty((0, 1), np.float32), responses, np.empty((0, 0), np.uint8)
        )
        return responses[:, : region.size]

    def bins(self, patch: Patch, region: Region, edges: np.ndarray) -> np.ndarray:
        """How many of its channel's `edges` each response exceeds: (members, samples and some spare bins)."""
        bins = np.empty((len(self.members), region.size + LANES), np.uint8)
        bins[:, region.size :] = 0
        self._filter(patch, region, edges[self.members], np.empty((0, 0), np.float32), bins)
        return bins

    def _filter(
        self, patch: Patch, region: Region, edges: np.ndarray, *outputs: np.ndarray
    ) -> None:
        grey = patch.grey, _position(region.box, patch.grey_box), self.offsets
        blurred = patch.blurred, _position(region.box, patch.blurred_box), self.steering
        _filter(region.runs, *grey, *blurred, edges, constant(edges.shape[1]), *outputs)
        if self.separable:
            # Once filtered, each band is read as a grey channel that lies further along z.
            box = _with_spare_lanes(region.box).grow(max(map(reach_of, self.separable)))
            stack = detail_bands(patch.grey[box.within(patch.grey_box)], self.separable)
            offsets = np.outer(range(len(self.separable)), (box.shape[0], 0, 0, 0))
            edges, *own = (rows[-len(self.separable) :] for rows in (edges, *outputs))
            bands = stack, _position(region.box, box), offsets
            _filter(
                region.runs,
                *bands,
                stack,
                0,
                self.steering[:0],
                edges,
                constant(edges.shape[1]),
                *own,
            )


def _with_spare_lanes(box: Box) -> Box:
    """The last lanes of a run read past its end."""
    return box.along(2, box.start[2], box.stop[2] + LANES - 1)


def _position(box: Box, outer: Box) -> int:
    """Where the corner of `box` lies in the flattened array of `outer`."""
    (z, y, x), (_, height, width) = map(operator.sub, box.start, outer.start), outer.shape
    return (z * height + y) * width + x


def read_patch(level: Reader, bands: Sequence[Band], box: Box) -> Patch:
    """All that `bands` of one level need for the features in `box`."""
    box = _with_spare_lanes(box)
    grey_box = box.grow(max(band.reach for band in bands))
    grey = level(grey_box)
    steered = [band.window // 2 + 1 for band in bands if len(band.steering)]
    if not steered:
        return Patch(grey, grey_box, grey, grey_box)
    blurred_box = box.grow(max(steered))
    blurred = blur(np.ascontiguousarray(grey[blurred_box.grow(BLUR_REACH).within(grey_box)]))
    return Patch(grey, grey_box, blurred, blurred_box)


#: For each level from 0 to the coarsest in use, its bands.
Bank = list[list[Band]]


def bank_of(channels: Sequence[Channel] | np.ndarray) -> Bank:
    table = np.array(channels, dtype=np.int64).reshape(-1, len(Channel._fields))
    bank: Bank = [[] for _ in range(table[:, 0].max(initial=0) + 1)]
    for level, window in np.unique(table[:, :2], axis=0).tolist():
        members = np.flatnonzero((table[:, :2] == (level, window)).all(axis=1))
        kinds = np.digitize(table[members, 2], [0, FIRST_WAVELET])
        grey, steered, separable = (members[kinds == kind] for kind in range(3))
        steering = steering_weights(ORIENTATIONS[table[steered, 2]])
        offsets = np.ascontiguousarray(table[grey, 3:])
        numbers = tuple((table[separable, 2] - FIRST_WAVELET).tolist())
        bank[level].append(
            Band(
                level,
                window,
                np.concatenate([steered, grey, separable]),
                steering,
                offsets,
                numbers,
            )
        )
    return bank


def reaches_of(*banks: Bank) -> list[int]:
    """For each level, how many samples around a sample the features of any of the banks read."""
    levels = itertools.zip_longest(*banks, fillvalue=[])
    return [max((band.reach for bands in level for band in bands), default=0) for level in levels]


@kernel
def _filter(
    runs: np.ndarray,
    grey: np.ndarray,
    grey_corner: int,
    offsets: np.ndarray,
    g: np.ndarray,
    corner: int,
    steering: np.ndarray,
    edges: np.ndarray,
    edge_count: tuple[int, ...],
    responses: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Fill `responses` and `bins`, which may have no rows. g is the blur, in which the runs count from `corner`."""
    dy, dz = g.shape[2], g.shape[1] * g.shape[2]
    grey_dy, grey_dz = grey.shape[2], grey.shape[1] * grey.shape[2]
    moves = np.empty(len(offsets), np.int64)
    for k in range(len(offsets)):
        moves[k] = offsets[k, 0] * grey_dz + offsets[k, 1] * grey_dy + offsets[k, 2]
    values = np.empty((len(steering) + len(offsets), LANES), np.float32)
    first = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for step in range(0, length, LANES):
            if len(steering):
                i = corner + z * dz + y * dy + x + step
                twice = load(g, i) + load(g, i)
                zz = load(g, i + dz) + load(g, i - dz) - twice
                yy = load(g, i + dy) + load(g, i - dy) - twice
                xx = load(g, i + 1) + load(g, i - 1) - twice
                zy = (load(g, i + dz + dy) - load(g, i + dz - dy)) - (
                    load(g, i - dz + dy) - load(g, i - dz - dy)
                )
                zx = (load(g, i + dz + 1) - load(g, i + dz - 1)) - (
                    load(g, i - dz + 1) - load(g, i - dz - 1)
                )
                yx = (load(g, i + dy + 1) - load(g, i + dy - 1)) - (
                    load(g, i - dy + 1) - load(g, i - dy - 1)
                )
                for k in range(len(steering)):
                    value = multiply_add(splat(steering[k, 1]), yy, splat(steering[k, 0]) * zz)
                    value = multiply_add(splat(steering[k, 2]), xx, value)
                    value = multiply_add(splat(steering[k, 3]), zy, value)
                    value = multiply_add(splat(steering[k, 4]), zx, value)
                    store(values, k * LANES, multiply_add(splat(steering[k, 5]), yx, value))
            i = grey_corner + z * grey_dz + y * grey_dy + x + step
            for k in range(len(offsets)):
                value = load(grey, i + moves[k]) - (load(grey, i) if offsets[k, 3] else splat(0))
                store(values, (len(steering) + k) * LANES, value)
            for k in range(min(len(responses), len(values))):
                store(responses, k * responses.shape[1] + first + step, load(values, k * LANES))
            for k in range(min(len(bins), len(values))):
                value, count = load(values, k * LANES), splat(0)
                for edge in range(len(edge_count)):
                    count = where_above(value, splat(edges[k, edge]), splat(edge + 1), count)
                store_bytes(bins, k * bins.shape[1] + first + step, count)
        first += length
