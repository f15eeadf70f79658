"""Moving between a scan's own grid and the working grid. The two share their first corner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.compiled import kernel
from dwsc.voxels.features.slabs import Reader


class Taps(NamedTuple):
    """Along one axis, output i is the sum over t of `weights[i, t] * input[first[i] + t]`."""

    first: np.ndarray
    weights: np.ndarray

    def inputs(self, start: int, stop: int) -> tuple[int, int]:
        """The range that these outputs read."""
        return self.first[start], self.first[stop - 1] + self.weights.shape[1]

    def part(self, start: int, stop: int) -> "Taps":
        """The taps of these outputs, counted from the first input that they read."""
        return Taps(self.first[start:stop] - self.first[start], self.weights[start:stop])


def centres(count: int, step: float) -> np.ndarray:
    """Where `count` voxels of size `step` lie on a grid of unit voxels with the same corner."""
    return (np.arange(count) + 0.5) * step - 0.5


def antialiased_taps(count: int, step: float) -> Taps:
    """Linear interpolation at `centres`, widened to `step` when that coarsens the grid."""
    positions = centres(count, step)[:, None]
    radius = max(step, 1.0)
    first = np.floor(positions - radius).astype(np.int64) + 1
    inputs = first + np.arange(1 if step == 1 else int(np.ceil(2 * radius)))
    weights = np.maximum(1 - np.abs(inputs - positions) / radius, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return Taps(first[:, 0], weights.astype(np.float32))


def linear_taps(count: int, step: float, size: int) -> Taps:
    """Linear interpolation at `centres` that stays inside `size` inputs."""
    if step == 1 or size == 1:
        return Taps(np.minimum(np.arange(count), size - 1), np.ones((count, 1), np.float32))
    positions = np.clip(centres(count, step), 0, size - 1)
    first = np.minimum(positions.astype(np.int64), size - 2)
    weights = np.stack([first + 1 - positions, positions - first], axis=1)
    return Taps(first, weights.astype(np.float32))


def inputs_of(taps: Sequence[Taps], box: Box) -> Box:
    """What `box` reads, given the taps of each axis."""
    return Box.of(map(Taps.inputs, taps, box.start, box.stop))


def parts_of(taps: Sequence[Taps], box: Box) -> list[Taps]:
    """The taps that make `box` from its `inputs_of`."""
    return list(map(Taps.part, taps, box.start, box.stop))


def resample(source: Reader, taps: Sequence[Taps], channel: int, box: Box) -> np.ndarray:
    """`box` of the grid that `taps` define on one `channel` of `source`."""
    voxels = np.empty(box.shape, np.float32)
    _resample(source(channel, inputs_of(taps, box)), *parts_of(taps, box), voxels)
    return voxels


@kernel
def _combine_rows(rows: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for tap in range(len(weights)):
        row = rows[first + tap]
        weight = weights[tap]
        for x in range(out.size):
            out[x] += weight * row[x]


@kernel
def _resample(
    voxels: np.ndarray, along_z: Taps, along_y: Taps, along_x: Taps, out: np.ndarray
) -> None:
    depth, height, width = voxels.shape
    planes = voxels.reshape(depth, height * width)
    plane = np.empty((height, width), np.float32)
    row = np.empty(width, np.float32)
    first, weights = along_x
    for z in range(out.shape[0]):
        _combine_rows(planes, along_z.first[z], along_z.weights[z], plane.reshape(height * width))
        for y in range(out.shape[1]):
            _combine_rows(plane, along_y.first[y], along_y.weights[y], row)
            for x in range(out.shape[2]):
                total = np.float32(0)
                for tap in range(weights.shape[1]):
                    total += weights[x, tap] * row[np.uintp(first[x] + tap)]
                out[z, y, x] = total
