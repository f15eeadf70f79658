"""Sets of samples, kept as runs along x, so that kernels visit only the samples that matter."""

import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.compiled import kernel
from dwsc.voxels.features.pyramid import coarser


@dataclass(frozen=True)
class Region:
    """Samples inside `box`. A run is (z, y, x, length), counted from the box's corner; runs are in C order."""

    box: Box
    runs: np.ndarray

    @classmethod
    def filling(cls, box: Box) -> "Region":
        return cls(box, _full_rows(*box.shape))

    @classmethod
    def of_mask(cls, box: Box, mask: np.ndarray) -> "Region":
        """The samples of `box` where `mask` holds (there must be one), in the smallest box around them."""
        runs = runs_of(np.ascontiguousarray(mask).view(np.uint8))
        low, high = _bounds(runs)
        runs[:, :3] -= low
        return cls(Box.of(zip(box.start + low, box.start + high, strict=True)), runs)

    @classmethod
    def of_points(cls, points: np.ndarray) -> "Region":
        """The samples at `points`, shape (n, 3)."""
        box = Box.of(zip(points.min(axis=0), points.max(axis=0) + 1, strict=True))
        mask = np.zeros(box.shape, np.uint8)
        mask[tuple((points - box.start).T)] = 1
        return cls(box, runs_of(mask))

    @cached_property
    def size(self) -> int:
        return int(self.runs[:, 3].sum())

    def points(self) -> np.ndarray:
        """The samples in their order, (size, 3)."""
        lengths = self.runs[:, 3]
        points = np.repeat(self.runs[:, :3] + self.box.start, lengths, axis=0)
        points[:, 2] += np.arange(self.size) - np.repeat(lengths.cumsum() - lengths, lengths)
        return points

    def numbers(self) -> np.ndarray:
        """Over the box, each sample's place in the region's order. Other entries are undefined."""
        numbers = np.empty(self.box.shape, np.int32)
        self.put(np.arange(self.size, dtype=np.int32), numbers, self.box)
        return numbers

    def places(self, points: np.ndarray) -> np.ndarray:
        """The `numbers` of samples of the region, shape (n, 3)."""
        return self.numbers()[tuple((points - self.box.start).T)]

    def put(self, values: np.ndarray, array: np.ndarray, box: Box) -> None:
        """Write a value for each sample into an array that holds `box`."""
        _put(self.runs, *map(operator.sub, self.box.start, box.start), values, array)

    def grow(self, margin: int) -> "Region":
        """The samples within `margin` of this region along every axis."""
        return self._spread(self.box.grow(margin), margin, 0) if margin else self

    def coarser(self) -> "Region":
        """The samples of the next pyramid level between which these lie."""
        return self._spread(coarser(self.box), 0, 1)

    def _spread(self, box: Box, margin: int, shift: int) -> "Region":
        if self.size == self.box.size:
            return Region.filling(box)
        mask = np.zeros(box.shape, np.uint8)
        corner = [
            ours - (theirs << shift) for ours, theirs in zip(self.box.start, box.start, strict=True)
        ]
        _paint(self.runs, *corner, margin, shift, mask)
        return Region(box, runs_of(mask))


@kernel
def _full_rows(depth: int, height: int, width: int) -> np.ndarray:
    runs = np.zeros((depth * height, 4), np.int64)
    for z in range(depth):
        for y in range(height):
            run = z * height + y
            runs[run, 0], runs[run, 1], runs[run, 3] = z, y, width
    return runs


def _bounds(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z, y, x, length = runs.T
    return np.array([z[0], y.min(), x.min()]), np.array(
        [z[-1] + 1, y.max() + 1, (x + length).max()]
    )


@kernel
def runs_of(labels: np.ndarray) -> np.ndarray:
    """The runs of equal, non-zero values of an array."""
    depth, height, width = labels.shape
    counts, total = np.empty((depth, height), np.int64), 0
    for z in range(depth):
        for y in range(height):
            count = np.int32(labels[z, y, 0] != 0)
            for x in range(width - 1):
                count = np.int32(
                    count + ((labels[z, y, x + 1] != labels[z, y, x]) & (labels[z, y, x + 1] != 0))
                )
            counts[z, y] = count
            total += counts[z, y]
    runs, run, one = np.empty((total, 4), np.int64), 0, np.uintp(1)
    for z in range(depth):
        for y in range(height):
            at = np.uintp(0)
            for _ in range(counts[z, y]):
                while not labels[z, y, at]:
                    at += one
                start, label = at, labels[z, y, at]
                while at < np.uintp(width) and labels[z, y, at] == label:
                    at += one
                runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3] = z, y, start, at - start
                run += 1
    return runs


@kernel
def _paint(
    runs: np.ndarray, z0: int, y0: int, x0: int, margin: int, shift: int, mask: np.ndarray
) -> None:
    """Mark each run, moved to (z0, y0, x0), then widened by `margin` or halved outwards if `shift` is 1."""
    ahead = margin + shift
    for run in range(len(runs)):
        z, y, x = runs[run, 0] + z0, runs[run, 1] + y0, runs[run, 2] + x0
        left, right = (x - margin) >> shift, ((x + runs[run, 3] - 1 + ahead) >> shift) + 1
        for plane in range((z - margin) >> shift, ((z + ahead) >> shift) + 1):
            for row in range((y - margin) >> shift, ((y + ahead) >> shift) + 1):
                for column in range(np.uintp(left), np.uintp(right)):
                    mask[plane, row, column] = 1


@kernel
def _put(
    runs: np.ndarray, z0: int, y0: int, x0: int, values: np.ndarray, array: np.ndarray
) -> None:
    first = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0] + z0, runs[run, 1] + y0, runs[run, 2] + x0, runs[run, 3]
        for step in range(length):
            array[z, y, np.uintp(x + step)] = values[np.uintp(first + step)]
        first += length
