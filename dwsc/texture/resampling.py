"""Moving between a scan's own grid and the working grid. The two share their first corner."""

from typing import NamedTuple

import numpy as np

from dwsc.boxes import Box
from dwsc.compiled import kernel
from dwsc.texture.streaming import Reader


class Taps(NamedTuple):
    """Along one axis, output i is the sum over t of weights[i, t] * input[first[i] + t]."""

    first: np.ndarray
    weights: np.ndarray

    def part(self, start: int, stop: int) -> tuple["Taps", tuple[int, int]]:
        """The taps of some outputs, and the range of inputs that they read and now count from."""
        first = self.first[start:stop]
        return Taps(first - first[0], self.weights[start:stop]), (first[0], first[-1] + self.weights.shape[1])


def centres(count: int, step: float) -> np.ndarray:
    """Where `count` voxels of size `step` lie on a grid of unit voxels with the same first corner."""
    return (np.arange(count) + 0.5) * step - 0.5


def antialiased_taps(count: int, step: float) -> Taps:
    """Linear interpolation at `centres`, widened to `step` when that coarsens the grid."""
    positions, radius = centres(count, step)[:, None], max(step, 1.0)
    first = np.floor(positions - radius).astype(np.int64) + 1
    inputs = first + np.arange(1 if step == 1 else int(np.ceil(2 * radius)))
    weights = np.maximum(1 - np.abs(inputs - positions) / radius, 0)
    return Taps(first[:, 0], (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))


def resample(source: Reader, taps: list[Taps], box: Box) -> np.ndarray:
    """`box` of the grid that `taps` (one for each axis) define on `source`."""
    parts, ranges = zip(*[axis.part(*span) for axis, span in zip(taps, box.ranges, strict=True)], strict=True)
    voxels = np.empty(box.shape, np.float32)
    _resample(source(Box.of(ranges)), *parts, voxels)
    return voxels


@kernel
def _combine(rows: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    for tap in range(len(weights)):
        row, weight = rows[first + tap], weights[tap]
        for x in range(out.size):
            out[x] += weight * row[x]


@kernel
def _resample(voxels: np.ndarray, along_z: Taps, along_y: Taps, along_x: Taps, out: np.ndarray) -> None:
    depth, height, width = voxels.shape
    planes = voxels.reshape(depth, height * width)
    plane, row = np.empty((height, width), np.float32), np.empty(width, np.float32)
    first, weights = along_x
    for z in range(out.shape[0]):
        _combine(planes, along_z.first[z], along_z.weights[z], plane.reshape(height * width))
        for y in range(out.shape[1]):
            _combine(plane, along_y.first[y], along_y.weights[y], row)
            for x in range(out.shape[2]):
                total = np.float32(0)
                for tap in range(weights.shape[1]):
                    total += weights[x, tap] * row[np.uintp(first[x] + tap)]
                out[z, y, x] = total
