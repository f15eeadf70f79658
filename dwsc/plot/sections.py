"""Planes cut through volumes for display, small enough to draw whatever the volume's size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Volume

_MOST_PIXELS_A_SIDE = 1500
_TILE_SIDE = 2048
_BLOCK_SHAPE = (128, 256, 256)


@dataclass(frozen=True)
class Section:
    """The plane of `grid` through the stored voxel `at`, across the standard axis `axis`."""

    grid: Grid
    at: Sequence[int]
    axis: int

    @property
    def stored_axis(self) -> int:
        return self.grid.orientation().axes[self.axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """Its rows and columns, before any are skipped."""
        return tuple(np.delete(self.grid.orientation().shape, self.axis).tolist())

    @property
    def spacing(self) -> np.ndarray:
        """The height and width of a pixel."""
        standard = self.grid.spacing[list(self.grid.orientation().axes)]
        return np.delete(standard, self.axis)

    def read(self, volume: Volume) -> np.ndarray:
        """The plane as (channel, row, column). Of a large one, only every nth pixel is kept."""
        orientation = self.grid.orientation()
        index = self.at[self.stored_axis]
        plane = orientation.standard_box(volume.box.along(self.stored_axis, index, index + 1))
        strides = [math.ceil(size / _MOST_PIXELS_A_SIDE) for size in plane.shape]
        tile_shape = [math.ceil(_TILE_SIDE / stride) * stride for stride in strides]
        kept = tuple(slice(None, None, stride) for stride in strides)
        count = len(volume.layout.channels)
        pixels = np.empty((count, *plane.counts(strides)), volume.layout.dtype)
        for tile in plane.split(tile_shape):
            stored = orientation.stored_box(tile)
            start = np.subtract(tile.start, plane.start) // strides
            place = tuple(map(slice, start, start + tile.counts(strides)))
            for channel, voxels in enumerate(volume.read(stored).reshape(count, *stored.shape)):
                pixels[channel][place] = orientation.standard(voxels)[kept]
        return pixels.squeeze(1 + self.axis)


def is_plane(grid: Grid) -> bool:
    """Whether it is the grid of a 2-D image."""
    return 1 in grid.shape


def sections_of(volume: Volume, at: Sequence[int]) -> list[Section]:
    """The axial, coronal and sagittal sections through `at`, or the only one of a 2-D image."""
    grid = volume.grid
    inside = (0 <= index < size for index, size in zip(at, grid.shape, strict=True))
    if len(at) != 3 or not all(inside):
        raise InputError(
            f"`at` is {tuple(at)}, but must be a voxel (z, y, x) within the shape {grid.shape}."
        )
    axes = [grid.orientation().shape.index(1)] if is_plane(grid) else range(3)
    return [Section(grid, at, axis) for axis in axes]


def centre_of(labels: Volume) -> Sequence[int]:
    """The stored voxel where the slices with the most labels meet, or the middle one."""
    shape = labels.grid.shape
    if is_plane(labels.grid):
        return [size // 2 for size in shape]
    counts = [np.zeros(size, int) for size in shape]
    blocks = labels.box.split(_BLOCK_SHAPE)
    parts = run_tasks("Reading labels", partial(_count_by_slice, labels), blocks)
    for block, part in zip(blocks, parts, strict=True):
        for axis in range(3):
            counts[axis][block.slices[axis]] += part[axis]
    # Ties are settled in the standard orientation, so that the storage order does not show.
    orientation = labels.grid.orientation()
    fullest = []
    for axis, flip in zip(orientation.axes, orientation.flips, strict=True):
        by_slice = counts[axis][::-1] if flip else counts[axis]
        fullest.append(int(by_slice.argmax()) if by_slice.any() else len(by_slice) // 2)
    return orientation.stored_box(Box.of((index, index + 1) for index in fullest)).start


def _count_by_slice(labels: Volume, block: Box) -> list[np.ndarray]:
    labelled = labels.read(block) != 0
    return [np.count_nonzero(labelled, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
