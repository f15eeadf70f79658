"""Filtering one channel of one level, and sorting the responses into bins."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import constant, kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store, store_bytes, where_above
from dwsc.voxels.features.filters import Filter, GreyValue, SecondDerivative, WaveletBand
from dwsc.voxels.features.pyramid import blur
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.scales import BLUR_REACH, widened
from dwsc.voxels.features.slabs import Reader
from dwsc.voxels.features.steering import steering_weights
from dwsc.voxels.features.wavelet_bands import convolved

#: The order in which a FilterGroup computes the kinds of filter.
KINDS = (SecondDerivative, GreyValue, WaveletBand)


class Samples(NamedTuple):
    """The samples of `box`, as a contiguous array."""

    values: np.ndarray
    box: Box

    def position(self, inner: Box) -> int:
        """Where the corner of `inner` lies in the flattened values."""
        z, y, x = map(operator.sub, inner.start, self.box.start)
        _, height, width = self.values.shape
        return (z * height + y) * width + x


class Patch(NamedTuple):
    """One channel of a level, and its blur, around the samples that are to be filtered."""

    grey: Samples
    blurred: Samples


class FilterGroup:
    """Filters of one channel, level and window, which one kernel call computes together.

    They come in the order of KINDS. `margin` is how far to each side their histograms read.
    """

    def __init__(self, filters: Sequence[Filter], active: Shape) -> None:
        directions = [each.direction for each in filters if isinstance(each, SecondDerivative)]
        offsets = [(*each.offset, each.relative) for each in filters if isinstance(each, GreyValue)]
        self.size = len(filters)
        self.channel = filters[0].channel
        self._active = active
        self._steering = steering_weights(np.reshape(directions, (-1, 3)))
        self._offsets = np.array(offsets, np.int64).reshape(-1, 4)
        self._bands = [each for each in filters if isinstance(each, WaveletBand)]
        half_window = np.multiply(active, filters[0].window // 2)
        reach = np.max([each.reach(active) for each in filters], axis=0)
        self.margin: Shape = tuple((reach + half_window).tolist())
        self.blurred_margin: Shape | None = None
        if directions:
            self.blurred_margin = tuple((half_window + active).tolist())

    def compute(
        self,
        patch: Patch,
        region: Region,
        edges: np.ndarray,
        responses: np.ndarray,
        bins: np.ndarray,
    ) -> None:
        """Fill a row for each filter in `responses`, or in `bins`. The other has no rows."""
        self._compute(region, patch, self._offsets, self._steering, edges, responses, bins)
        if not self._bands:
            return
        # Once convolved, each band is read as a grey value that lies further along z.
        reach = np.max([band.reach(self._active) for band in self._bands], axis=0)
        box = widened(_with_spare_lanes(region.box), reach.tolist())
        voxels = np.ascontiguousarray(patch.grey.values[box.within(patch.grey.box)])
        stack = Samples(convolved(voxels, self._bands), box)
        offsets = np.outer(range(len(self._bands)), (box.shape[0], 0, 0, 0))
        last_rows = (rows[-len(self._bands) :] for rows in (edges, responses, bins))
        self._compute(region, Patch(stack, stack), offsets, self._steering[:0], *last_rows)

    def _compute(
        self,
        region: Region,
        patch: Patch,
        offsets: np.ndarray,
        steering: np.ndarray,
        edges: np.ndarray,
        responses: np.ndarray,
        bins: np.ndarray,
    ) -> None:
        grey = patch.grey.values, patch.grey.position(region.box), offsets
        blurred = patch.blurred.values, patch.blurred.position(region.box), steering, self._active
        _filter(region.runs, *grey, *blurred, edges, constant(edges.shape[1]), responses, bins)


def read_patch(level: Reader, groups: Sequence[FilterGroup], active: Shape, box: Box) -> Patch:
    """All that `groups` of one channel and level need for the histograms in `box`."""
    box = _with_spare_lanes(box)
    grey_box = widened(box, widest([group.margin for group in groups]))
    grey = Samples(level(groups[0].channel, grey_box), grey_box)
    margins = [group.blurred_margin for group in groups if group.blurred_margin]
    if not margins:
        return Patch(grey, grey)
    blurred_box = widened(box, widest(margins))
    under_blur = widened(blurred_box, tuple([BLUR_REACH * is_active for is_active in active]))
    blurred = blur(np.ascontiguousarray(grey.values[under_blur.within(grey_box)]), active)
    return Patch(grey, Samples(blurred, blurred_box))


def widest(margins: Sequence[Shape]) -> Shape:
    """The margin that holds all these."""
    return tuple(map(max, zip((0, 0, 0), *margins, strict=True)))


def _with_spare_lanes(box: Box) -> Box:
    """The last lanes of a run read past its end."""
    return box.along(2, box.start[2], box.stop[2] + LANES - 1)


@kernel
def _filter(
    runs: np.ndarray,
    grey: np.ndarray,
    grey_corner: int,
    offsets: np.ndarray,
    blurred: np.ndarray,
    blurred_corner: int,
    steering: np.ndarray,
    active: Shape,
    edges: np.ndarray,
    edge_count: tuple[int, ...],
    responses: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Compute LANES samples at a time: first the steered filters, then the grey values.

    The runs count from the two corners. Each row of `offsets` is (z, y, x, relative).
    """
    grey_row = grey.shape[2]
    grey_plane = grey.shape[1] * grey_row
    blurred_row = blurred.shape[2]
    blurred_plane = blurred.shape[1] * blurred_row
    # Without a step along an axis, its differences are 0.
    dz, dy, dx = active[0] * blurred_plane, active[1] * blurred_row, active[2]
    moves = np.empty(len(offsets), np.int64)
    for k in range(len(offsets)):
        moves[k] = offsets[k, 0] * grey_plane + offsets[k, 1] * grey_row + offsets[k, 2]
    values = np.empty((len(steering) + len(offsets), LANES), np.float32)
    first = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for step in range(0, length, LANES):
            if len(steering):
                i = blurred_corner + z * blurred_plane + y * blurred_row + x + step
                g = blurred
                twice = load(g, i) + load(g, i)
                zz = load(g, i + dz) + load(g, i - dz) - twice
                yy = load(g, i + dy) + load(g, i - dy) - twice
                xx = load(g, i + dx) + load(g, i - dx) - twice
                zy = load(g, i + dz + dy) - load(g, i + dz - dy)
                zy -= load(g, i - dz + dy) - load(g, i - dz - dy)
                zx = load(g, i + dz + dx) - load(g, i + dz - dx)
                zx -= load(g, i - dz + dx) - load(g, i - dz - dx)
                yx = load(g, i + dy + dx) - load(g, i + dy - dx)
                yx -= load(g, i - dy + dx) - load(g, i - dy - dx)
                for k in range(len(steering)):
                    value = splat(steering[k, 0]) * zz
                    value = multiply_add(splat(steering[k, 1]), yy, value)
                    value = multiply_add(splat(steering[k, 2]), xx, value)
                    value = multiply_add(splat(steering[k, 3]), zy, value)
                    value = multiply_add(splat(steering[k, 4]), zx, value)
                    value = multiply_add(splat(steering[k, 5]), yx, value)
                    store(values, k * LANES, value)
            i = grey_corner + z * grey_plane + y * grey_row + x + step
            for k in range(len(offsets)):
                centre = load(grey, i) if offsets[k, 3] else splat(0)
                store(values, (len(steering) + k) * LANES, load(grey, i + moves[k]) - centre)
            for k in range(min(len(responses), len(values))):
                store(responses, k * responses.shape[1] + first + step, load(values, k * LANES))
            for k in range(min(len(bins), len(values))):
                value = load(values, k * LANES)
                count = splat(0)
                for edge in range(len(edge_count)):
                    count = where_above(value, splat(edges[k, edge]), splat(edge + 1), count)
                store_bytes(bins, k * bins.shape[1] + first + step, count)
        first += length
