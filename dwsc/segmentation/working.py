"""A scan as a model sees it: in the standard orientation, at the working spacing, on the model's grey scale."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.geometry import Orientation
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.intensities import GreyMap
from dwsc.voxels.features.pyramid import build_pyramid, footprints
from dwsc.voxels.features.resampling import Taps, antialiased_taps, inputs_of, linear_taps, resample
from dwsc.voxels.features.streaming import Reader, Stream, in_pieces

SPACING_TOLERANCE = 0.01
_MAX_RESAMPLING = 32
_POINTS_AT_ONCE = 8192
_TILE_DEPTH, _TILE_SIDE = 32, 256  # working voxels


def standard_spacing(scan: Volume) -> np.ndarray:
    return scan.grid.spacing[list(scan.grid.orientation().axes)]


@dataclass(frozen=True)
class WorkingView:
    """`scan` at `spacing` (standard z, y, x in mm), or voxel for voxel if that is None, times `zoom`.

    "Standard" boxes and points count the scan's own voxels in the standard orientation.
    """

    scan: Volume
    spacing: Sequence[float] | None
    grey_map: GreyMap
    zoom: tuple[float, ...] = (1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        if self.spacing is not None and not self.scan.grid.measured:
            raise InputError(
                f"{self.scan.name} stores no voxel size, which the model needs. Pass --voxel-size."
            )
        if self.zoom == (1, 1, 1) and not all(
            1 / _MAX_RESAMPLING <= step <= _MAX_RESAMPLING for step in self.steps
        ):
            raise InputError(
                f"{self.scan.name} has voxels of {standard_spacing(self.scan).round(6).tolist()} mm, over "
                f"{_MAX_RESAMPLING} times off the working spacing {self.spacing}. Check the units of both."
            )

    @cached_property
    def orientation(self) -> Orientation:
        return self.scan.grid.orientation()

    @cached_property
    def steps(self) -> tuple[float, ...]:
        """A working voxel's size in the scan's voxels, rounded so that header noise does not change it."""
        scale = 1.0 if self.spacing is None else self.spacing / standard_spacing(self.scan)
        ratios = zip(np.multiply(scale, self.zoom), self.orientation.shape, strict=True)
        return tuple(
            1.0 if abs(r - 1) <= SPACING_TOLERANCE or n == 1 else float(f"{r:.4g}")
            for r, n in ratios
        )

    @property
    def stored_steps(self) -> np.ndarray:
        return np.array(self.steps)[np.argsort(self.orientation.axes)]

    @property
    def resampled(self) -> bool:
        return self.steps != (1, 1, 1)

    @cached_property
    def shape(self) -> Shape:
        return tuple(
            math.ceil(size / step)
            for size, step in zip(self.orientation.shape, self.steps, strict=True)
        )

    @property
    def axis(self) -> int:
        """The standard axis along which the scan is streamed: its slowest stored one."""
        return self.orientation.axes.index(0)

    @cached_property
    def back(self) -> list[Taps]:
        """For each axis, the linear interpolation from the working grid to the scan's voxels."""
        return list(map(linear_taps, self.orientation.shape, np.reciprocal(self.steps), self.shape))

    def covering(self, standard: Box) -> Box:
        """The working voxels between which those of a box lie."""
        return inputs_of(self.back, standard)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The working voxels that hold standard `points`, shape (n, 3)."""
        return np.minimum(((points + 0.5) / self.steps).astype(np.int64), np.array(self.shape) - 1)

    def tiles(self, standard: Box) -> list[Box]:
        """Pieces that are a good size to compute at once, in the order of the stream."""
        tiles = standard.split(
            [
                math.ceil(side * step)
                for side, step in zip(self._tile_shape, self.steps, strict=True)
            ]
        )
        return sorted(tiles, key=lambda tile: tile.start[self.axis])

    def sample(
        self,
        measure: Callable[[list[Reader], np.ndarray], np.ndarray],
        pyramid: list[Reader],
        points: np.ndarray,
    ) -> np.ndarray:
        """The rows that `measure(pyramid, points)` gives for working `points`, computed tile by tile."""
        tiles = (points - points.min(axis=0)) // self._tile_shape
        keys = np.ravel_multi_index(
            np.roll(tiles.T, -self.axis, 0), np.roll(tiles.max(axis=0) + 1, -self.axis)
        )
        order = np.argsort(keys, kind="stable")
        starts = np.union1d(
            np.flatnonzero(np.diff(keys[order])) + 1, np.arange(0, len(order), _POINTS_AT_ONCE)
        )
        rows = np.concatenate(
            [measure(pyramid, points[part]) for part in np.split(order, starts[1:])]
        )
        return rows[np.argsort(order)]

    @cached_property
    def _tile_depth(self) -> int:
        """A narrow scan gets deeper tiles, as each tile has a fixed cost in Python."""
        area = math.prod(self.shape) // self.shape[self.axis]
        return _TILE_DEPTH * min(max(_TILE_SIDE**2 // area, 1), 4)

    @property
    def _tile_shape(self) -> list[int]:
        return [self._tile_depth if axis == self.axis else _TILE_SIDE for axis in range(3)]

    def pyramid(
        self, standard: Box, reaches: Sequence[int], remember: bool = False
    ) -> list[Reader]:
        """The lazy pyramid that serves the `tiles` of a box, in their order or, if it is to `remember`, in any."""
        needed = footprints(self.covering(standard), reaches)
        working = needed[0].clip(Box.whole(self.shape))
        memory = self.shape[self.axis] if remember else self._tile_depth + 2 * _halo(reaches)
        if not self.resampled:
            return build_pyramid(
                self._stream(working, memory),
                self.shape,
                needed,
                self.axis,
                memory,
                self._tile_depth // 2,
            )
        taps = list(map(antialiased_taps, self.shape, self.steps))
        source = self._stream(inputs_of(taps, working), 0)
        piece = [
            math.ceil(side / max(step, 1))
            for side, step in zip((64, 64, 512), self.steps, strict=True)
        ]
        cuts = range(0, self.shape[self.axis], min(piece[self.axis], self._tile_depth // 2))
        voxels = Stream(
            in_pieces(partial(resample, source, taps), piece), working, self.axis, cuts, memory
        )
        return build_pyramid(voxels, self.shape, needed, self.axis, memory, self._tile_depth // 2)

    def _stream(self, standard: Box, memory: int) -> Stream:
        size, depth = self.scan.grid.shape[0], self._slab_depth
        cuts = np.arange(0, size, depth)
        cuts = size - cuts[::-1] if self.orientation.flips[self.axis] else cuts
        return Stream(
            self._read,
            standard.clip(Box.whole(self.orientation.shape)),
            self.axis,
            cuts.tolist(),
            memory,
        )

    @property
    def _slab_depth(self) -> int:
        return -(-32 // self.scan.chunks[0]) * self.scan.chunks[0]

    def _read(self, standard: Box) -> np.ndarray:
        return self.orientation.standard(
            self.grey_map(self.scan.read(self.orientation.stored_box(standard)))
        )

    def slabs(
        self,
        compute: Callable[[list[Reader], Box], np.ndarray],
        reaches: Sequence[int],
        block: Box,
        depth: int,
    ) -> Iterator[tuple[Box, np.ndarray]]:
        """`compute(pyramid, tile)` over a stored block, as stored slabs. Axes after (z, y, x) move to the front."""
        pyramid = self.pyramid(self.orientation.standard_box(block), reaches)
        slabs = block.split((depth, *block.shape[1:]))
        for slab in slabs[::-1] if self.orientation.flips[self.axis] else slabs:
            result = None
            for tile in self.tiles(self.orientation.standard_box(slab)):
                values = self.orientation.stored(compute(pyramid, tile))
                values = np.moveaxis(values, (0, 1, 2), (-3, -2, -1))
                if result is None:
                    result = np.empty((*values.shape[:-3], *slab.shape), values.dtype)
                result[(..., *self.orientation.stored_box(tile).within(slab))] = values
            assert result is not None
            yield slab, result

    def memory(self, reaches: Sequence[int], block: Shape) -> float:
        """About the most bytes that the pyramid of a stored block holds."""
        halo, steps = _halo(reaches), self.stored_steps
        area = np.minimum(block + 2 * halo * steps, self.scan.grid.shape)[1:].prod()
        voxel_bytes = self.scan.layout.dtype.itemsize if self.grey_map[:2] == (1, 0) else 6
        working_planes = self._tile_depth + 2 * halo + 32
        if self.resampled:
            return area * (
                2 * self._slab_depth * voxel_bytes + 5 * working_planes / steps[1:].prod()
            )
        return area * ((working_planes + 1.5 * self._slab_depth) * voxel_bytes + working_planes)


def _halo(reaches: Sequence[int]) -> int:
    return -footprints(Box((0,), (1,)), reaches)[0].start[0]
