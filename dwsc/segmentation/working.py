"""A scan as a model sees it: upright, at the working spacing, and on the model's grey scale.

Three grids meet here. "Stored" boxes count voxels as the file holds them. "Standard" ones count the
same voxels in the standard orientation. "Working" ones count voxels after resampling.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.geometry import Orientation
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.grey_scales import GreyMap
from dwsc.voxels.features.bank import joint_margins
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.resampling import (
    Taps,
    antialiased_taps,
    inputs_of,
    linear_taps,
    parts_of,
    resample,
)
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.features.slabs import Reader, SlabCache, in_pieces
from dwsc.voxels.scorer import Scorer

#: Gives a row for each of some working points (n, 3).
Measure = Callable[[Pyramid, np.ndarray], np.ndarray]
#: Gives an array (z, y, x, ...) for a standard box.
TileFunction = Callable[[Pyramid, Box], np.ndarray]

_SPACING_TOLERANCE = 0.01
_MAX_RESAMPLING = 32
_POINTS_AT_ONCE = 8192
#: In working voxels: a tile's size along the stream and across it, and a resampled piece's shape.
_TILE_DEPTH = 32
_TILE_SIDE = 256
_PIECE_SHAPE = (64, 64, 512)
_MIN_SLAB_DEPTH = 32  # stored voxels


def standard_spacing(scan: Volume | Layout) -> np.ndarray:
    """A voxel's size along the standard z, y and x axes."""
    return scan.grid.spacing[list(scan.grid.orientation().axes)]


def plane_axis_of(scan: Volume | Layout) -> int | None:
    """The standard axis across a 2-D image, or None for a volume."""
    shape = scan.grid.orientation().shape
    return shape.index(1) if 1 in shape else None


class Reads(Protocol):
    """A scorer, a filter bank or a context network."""

    @property
    def channels(self) -> list[int]: ...

    @property
    def margins(self) -> list[Shape]: ...


class Needs(NamedTuple):
    """What is read of a pyramid: these `channels`, with these `margins` on each level."""

    channels: list[int]
    margins: list[Shape]

    @classmethod
    def of(cls, *readers: Reads) -> "Needs":
        channels = sorted({channel for reader in readers for channel in reader.channels})
        return cls(channels, joint_margins(*(reader.margins for reader in readers)))


@dataclass(frozen=True)
class WorkingView:
    """`scan` with a grey map for each channel, at `spacing` times `zoom`.

    `spacing` is (z, y, x) in mm, or None to take the scan voxel for voxel. `scales` shape its
    pyramid.
    """

    scan: Volume
    spacing: Sequence[float] | None
    grey_maps: Sequence[GreyMap]
    scales: Scales
    zoom: tuple[float, ...] = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        if self.spacing is not None and not self.scan.grid.measured:
            raise InputError(
                f"{self.scan.name} stores no voxel size, which the model needs. Pass `voxel_size`."
            )
        furthest = max(*self.steps, *np.reciprocal(self.steps))
        if self.zoom == (1, 1, 1) and furthest > _MAX_RESAMPLING:
            raise InputError(
                f"{self.scan.name} has voxels of {standard_spacing(self.scan).round(6).tolist()} "
                f"mm, over {_MAX_RESAMPLING} times off the working spacing {self.spacing}. "
                "Check the units of both."
            )

    # The grids

    @cached_property
    def orientation(self) -> Orientation:
        return self.scan.grid.orientation()

    @cached_property
    def steps(self) -> tuple[float, ...]:
        """A working voxel's size in standard voxels, rounded to ignore header noise."""
        ratios = np.array(self.zoom)
        if self.spacing is not None:
            ratios *= self.spacing / standard_spacing(self.scan)
        steps = []
        for axis, ratio in enumerate(ratios):
            is_across_planes = axis == self.scales.plane_axis or self.orientation.shape[axis] == 1
            is_kept = is_across_planes or abs(ratio - 1) <= _SPACING_TOLERANCE
            steps.append(1.0 if is_kept else float(f"{ratio:.4g}"))
        return tuple(steps)

    @property
    def stored_steps(self) -> np.ndarray:
        """`steps` in the order of the stored axes."""
        return np.array(self.steps)[np.argsort(self.orientation.axes)]

    @property
    def is_resampled(self) -> bool:
        return self.steps != (1, 1, 1)

    @property
    def equal_axes(self) -> tuple[int, ...]:
        """The most axes along which working voxels are about equally long."""
        lengths = standard_spacing(self.scan) * self.steps
        filtered = np.flatnonzero(self.scales.active(0))
        alike = [filtered[np.isclose(lengths[filtered], lengths[a], rtol=0.15)] for a in filtered]
        return tuple(max(alike, key=len).tolist())

    @cached_property
    def shape(self) -> Shape:
        """That of the working grid."""
        return tuple(np.ceil(np.divide(self.orientation.shape, self.steps)).astype(int).tolist())

    def covering(self, standard: Box) -> Box:
        """The working voxels between which those of a standard box lie."""
        return inputs_of(self._taps_to_standard, standard)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The working voxels that hold standard `points` (n, 3)."""
        working = ((points + 0.5) / self.steps).astype(np.int64)
        return np.minimum(working, np.array(self.shape) - 1)

    @cached_property
    def _taps_to_standard(self) -> list[Taps]:
        return list(map(linear_taps, self.orientation.shape, np.reciprocal(self.steps), self.shape))

    # Computing on them

    def classes(
        self, scorer: Scorer, values: np.ndarray, pyramid: Pyramid, tile: Box
    ) -> np.ndarray:
        """For each voxel of a standard `tile`, the entry in `values` of its best class."""
        return scorer.score_box(pyramid, self.covering(tile)).classes(values, self._taps(tile))

    def probabilities(self, scorer: Scorer, pyramid: Pyramid, tile: Box) -> np.ndarray:
        """Those of a standard `tile`, with the shape (z, y, x, classes)."""
        return scorer.score_box(pyramid, self.covering(tile)).probabilities(self._taps(tile))

    def _taps(self, tile: Box) -> list[Taps] | None:
        return parts_of(self._taps_to_standard, tile) if self.is_resampled else None

    def measure(self, function: Measure, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
        """The rows that `function` gives for working `points`, computed tile by tile."""
        tiles = (points - points.min(axis=0)) // self._tile_shape
        tiles = np.roll(tiles, -self._stream_axis, axis=1)  # so that they sort along the stream
        keys = np.ravel_multi_index(tuple(tiles.T), tiles.max(axis=0) + 1)
        order = np.argsort(keys, kind="stable")
        tile_starts = np.flatnonzero(np.diff(keys[order])) + 1
        starts = np.union1d(tile_starts, np.arange(0, len(order), _POINTS_AT_ONCE))
        rows = [function(pyramid, points[part]) for part in np.split(order, starts[1:])]
        return np.concatenate(rows)[np.argsort(order)]

    def slabs(
        self, function: TileFunction, needs: Needs, block: Box, depth: int
    ) -> Iterator[tuple[Box, np.ndarray]]:
        """`function` over a stored `block`, as stored slabs, with any further axis first."""
        pyramid = self.pyramid(self.orientation.standard_box(block), needs)
        slabs = block.split((depth, *block.shape[1:]))
        for slab in slabs[::-1] if self.orientation.flips[self._stream_axis] else slabs:
            result = None
            for tile in self._tiles(self.orientation.standard_box(slab)):
                values = self.orientation.stored(function(pyramid, tile))
                values = np.moveaxis(values, (0, 1, 2), (-3, -2, -1))
                if result is None:
                    result = np.empty((*values.shape[:-3], *slab.shape), values.dtype)
                result[(..., *self.orientation.stored_box(tile).within(slab))] = values
            assert result is not None
            yield slab, result

    # Streaming

    def pyramid(self, standard: Box, needs: Needs, remember: bool = False) -> Pyramid:
        """The lazy pyramid for a standard box. Unless it is to `remember`, read it in order."""
        axis = self._stream_axis
        footprints = self.scales.footprints(self.covering(standard), needs.margins)
        working = footprints[0].clip(Box.whole(self.shape))
        memory = self._tile_depth + 2 * self.scales.margin_in_voxels(needs.margins)[axis]
        if remember:
            memory = self.shape[axis]
        read_level_0 = self._resampled if self.is_resampled else self._standard
        return Pyramid(
            read_level_0(working, needs.channels, memory),
            self.shape,
            needs.channels,
            self.scales,
            footprints,
            axis,
            memory,
            slab_depth=self._tile_depth // 2,
        )

    def memory(self, needs: Needs, block: Shape) -> float:
        """About the most bytes that the pyramid of a stored `block` holds."""
        steps = self.stored_steps
        margin = np.array(self.scales.margin_in_voxels(needs.margins))
        margin = margin[np.argsort(self.orientation.axes)]
        depth, height, width = np.minimum(block + 2 * margin * steps, self.scan.grid.shape)
        # Bytes for each voxel of a plane, for one channel.
        stored = self.scan.layout.dtype.itemsize
        mapped = stored if all(each.is_identity for each in self.grey_maps) else 6
        slab = min(self._slab_depth, depth)
        working = min(self._tile_depth + 2 * margin[0] + _MIN_SLAB_DEPTH, depth / steps[0])
        if self.is_resampled:
            column = 2 * slab * mapped + 5.5 * working / steps[1:].prod()
        else:
            column = (working + 1.5 * slab) * mapped + 1.5 * working
        return float(height * width * column * len(self.grey_maps))

    @property
    def _stream_axis(self) -> int:
        """The standard axis along which the scan is streamed: its slowest stored one."""
        return self.orientation.axes.index(0)

    @property
    def _slab_depth(self) -> int:
        """Whole chunks, so that each is decoded once."""
        chunk = self.scan.chunks[0]
        return -(-_MIN_SLAB_DEPTH // chunk) * chunk

    @cached_property
    def _tile_depth(self) -> int:
        """Each tile has a fixed cost in Python, so a narrow scan gets deeper tiles."""
        area = math.prod(self.shape) // self.shape[self._stream_axis]
        return _TILE_DEPTH * min(max(_TILE_SIDE**2 // area, 1), 4)

    @property
    def _tile_shape(self) -> list[int]:
        """For the same reason, a 2-D image gets wider tiles."""
        side = 2 * _TILE_SIDE if 1 in self.shape else _TILE_SIDE
        return [self._tile_depth if axis == self._stream_axis else side for axis in range(3)]

    def _tiles(self, standard: Box) -> list[Box]:
        """Pieces that are a good size to compute at once, in the order of the stream."""
        shape = np.ceil(np.multiply(self._tile_shape, self.steps)).astype(int)
        tiles = standard.split(shape.tolist())
        return sorted(tiles, key=lambda tile: tile.start[self._stream_axis])

    def _resampled(self, working: Box, channels: Sequence[int], memory: int) -> Reader:
        axis = self._stream_axis
        taps = list(map(antialiased_taps, self.shape, self.steps))
        source = self._standard(inputs_of(taps, working), channels, memory=0)
        piece = np.ceil(_PIECE_SHAPE / np.maximum(self.steps, 1)).astype(int).tolist()
        fetch = in_pieces(partial(resample, source, taps), channels, piece)
        cuts = range(0, self.shape[axis], min(piece[axis], self._tile_depth // 2))
        return SlabCache(fetch, working, axis, cuts, memory)

    def _standard(self, standard: Box, channels: Sequence[int], memory: int) -> Reader:
        size = self.scan.grid.shape[0]
        cuts = np.arange(0, size, self._slab_depth)
        if self.orientation.flips[self._stream_axis]:
            cuts = size - cuts[::-1]
        region = standard.clip(Box.whole(self.orientation.shape))
        fetch = partial(self._fetch, channels)
        return SlabCache(fetch, region, self._stream_axis, cuts.tolist(), memory)

    def _fetch(self, channels: Sequence[int], standard: Box) -> dict[int, np.ndarray]:
        voxels = self.scan.read(self.orientation.stored_box(standard))
        if voxels.ndim == 3:
            voxels = voxels[None]
        return {
            channel: self.orientation.standard(self.grey_maps[channel](voxels[channel]))
            for channel in channels
        }
