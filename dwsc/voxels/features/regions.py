"""Sets of samples, kept as runs along x, so that kernels visit only the samples that matter."""

import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box, Shape, box_around
from dwsc.base.compiled import kernel
from dwsc.voxels.features.scales import Scales, widened

_NONE = (0, 0, 0)


@dataclass(frozen=True)
class Region:
    """Some of the samples in `box`.

    Each row of `runs` is (z, y, x, length), counted from the box's corner. Runs are in C order,
    and so are the samples.
    """

    box: Box
    runs: np.ndarray

    @classmethod
    def filling(cls, box: Box) -> "Region":
        return cls(box, _full_rows(*box.shape))

    @classmethod
    def of_mask(cls, box: Box, mask: np.ndarray) -> "Region":
        """The samples of `box` where `mask` holds, in the smallest box. There must be one."""
        runs = runs_of(np.ascontiguousarray(mask).view(np.uint8))
        z, y, x, length = runs.T
        low = np.array([z[0], y.min(), x.min()])
        high = np.array([z[-1] + 1, y.max() + 1, (x + length).max()])
        runs[:, :3] -= low
        return cls(Box.of(zip(box.start + low, box.start + high, strict=True)), runs)

    @classmethod
    def of_points(cls, points: np.ndarray) -> "Region":
        """The samples at `points`, which has the shape (n, 3)."""
        box = box_around(points)
        mask = np.zeros(box.shape, np.uint8)
        mask[tuple((points - box.start).T)] = 1
        return cls(box, runs_of(mask))

    @cached_property
    def size(self) -> int:
        return int(self.runs[:, 3].sum())

    def points(self) -> np.ndarray:
        """The samples in their order, with the shape (size, 3)."""
        lengths = self.runs[:, 3]
        points = np.repeat(self.runs[:, :3] + self.box.start, lengths, axis=0)
        run_starts = np.repeat(lengths.cumsum() - lengths, lengths)
        points[:, 2] += np.arange(self.size) - run_starts
        return points

    def numbers(self) -> np.ndarray:
        """Over the box, each sample's place in the region's order. Other entries are undefined."""
        numbers = np.empty(self.box.shape, np.int32)
        self.put(np.arange(self.size, dtype=np.int32), numbers, self.box)
        return numbers

    def places(self, points: np.ndarray) -> np.ndarray:
        """The `numbers` of some `points` (n, 3) of the region."""
        return self.numbers()[tuple((points - self.box.start).T)]

    def put(self, values: np.ndarray, array: np.ndarray, box: Box) -> None:
        """Write a value for each sample into an `array` that holds `box`."""
        _put(self.runs, *map(operator.sub, self.box.start, box.start), values, array)

    def take(self, array: np.ndarray, values: np.ndarray) -> None:
        """Read each sample's value from an `array` that holds this region's box."""
        _take(self.runs, array, values)

    def widened(self, margin: Shape) -> "Region":
        """The samples that lie within `margin` (z, y, x) of this region."""
        if margin == _NONE:
            return self
        return self._spread(widened(self.box, margin), margin, _NONE)

    def coarser(self, scales: Scales, level: int) -> "Region":
        """The samples of the next level between which these, on `level`, lie."""
        return self._spread(scales.coarser(level, self.box), _NONE, scales.active(level))

    def _spread(self, box: Box, margin: Shape, halved: Shape) -> "Region":
        if self.size == self.box.size:
            return Region.filling(box)
        starts = zip(self.box.start, box.start, halved, strict=True)
        corner = tuple([ours - (theirs << shift) for ours, theirs, shift in starts])
        mask = np.zeros(box.shape, np.uint8)
        _paint(self.runs, corner, margin, halved, mask)
        return Region(box, runs_of(mask))


@kernel
def _full_rows(depth: int, height: int, width: int) -> np.ndarray:
    runs = np.zeros((depth * height, 4), np.int64)
    for z in range(depth):
        for y in range(height):
            run = z * height + y
            runs[run, 0] = z
            runs[run, 1] = y
            runs[run, 3] = width
    return runs


@kernel
def runs_of(labels: np.ndarray) -> np.ndarray:
    """The runs of equal, non-zero values of an array, as rows of (z, y, x, length)."""
    depth, height, width = labels.shape
    # Counting the runs vectorises, and lets the second pass skip the rest of each row.
    counts = np.empty((depth, height), np.int64)
    total = 0
    for z in range(depth):
        for y in range(height):
            count = np.int32(labels[z, y, 0] != 0)
            for x in range(width - 1):
                label = labels[z, y, x + 1]
                count = np.int32(count + ((label != labels[z, y, x]) & (label != 0)))
            counts[z, y] = count
            total += counts[z, y]
    runs = np.empty((total, 4), np.int64)
    run = 0
    one = np.uintp(1)
    for z in range(depth):
        for y in range(height):
            at = np.uintp(0)
            for _ in range(counts[z, y]):
                while not labels[z, y, at]:
                    at += one
                start = at
                label = labels[z, y, at]
                while at < np.uintp(width) and labels[z, y, at] == label:
                    at += one
                runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3] = z, y, start, at - start
                run += 1
    return runs


@kernel
def _reached(first: int, last: int, margin: int, halved: int) -> tuple[int, int]:
    """The range around the samples from `first` to `last`, widened or else halved outwards."""
    return (first - margin) >> halved, ((last + margin + halved) >> halved) + 1


@kernel
def _paint(runs: np.ndarray, corner: Shape, margin: Shape, halved: Shape, mask: np.ndarray) -> None:
    """Mark what each run reaches, once it is moved by `corner`."""
    for run in range(len(runs)):
        z, y, x = runs[run, 0] + corner[0], runs[run, 1] + corner[1], runs[run, 2] + corner[2]
        front, back = _reached(z, z, margin[0], halved[0])
        top, bottom = _reached(y, y, margin[1], halved[1])
        left, right = _reached(x, x + runs[run, 3] - 1, margin[2], halved[2])
        for plane in range(front, back):
            for row in range(top, bottom):
                for column in range(np.uintp(left), np.uintp(right)):
                    mask[plane, row, column] = 1


@kernel
def _put(
    runs: np.ndarray, z0: int, y0: int, x0: int, values: np.ndarray, array: np.ndarray
) -> None:
    first = 0
    for run in range(len(runs)):
        z, y, x = runs[run, 0] + z0, runs[run, 1] + y0, runs[run, 2] + x0
        length = runs[run, 3]
        for step in range(length):
            array[z, y, np.uintp(x + step)] = values[np.uintp(first + step)]
        first += length


@kernel
def _take(runs: np.ndarray, array: np.ndarray, values: np.ndarray) -> None:
    first = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for step in range(length):
            values[np.uintp(first + step)] = array[z, y, np.uintp(x + step)]
        first += length
