"""NumPy's indices, for arrays that are too large to exist."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape


class SparseArray(ABC):
    """An array that is read a box at a time. It has all that napari asks of a layer's data."""

    shape: Shape
    dtype: np.dtype

    @abstractmethod
    def read(self, box: Box) -> np.ndarray:
        """The voxels of `box`, as a new array."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        key = as_tuple(key, self.shape)
        if is_basic(key):
            box, inner = box_of(key, self.shape)
            return self.read(box)[inner]
        points = points_of(key, self.shape)
        flat = points.reshape(-1, 3)
        values = np.zeros(len(flat), self.dtype)
        for cell, members in by_cell(flat, _POINT_CELL):
            voxels = self.read(cell.clip(Box.whole(self.shape)))
            values[members] = voxels[tuple((flat[members] - cell.start).T)]
        return values.reshape(points.shape[:-1])


_POINT_CELL = (64, 64, 64)


def as_tuple(key: Any, shape: Shape) -> tuple:
    """An index as a tuple. In a 2-D image, one that spans two axes means (y, x).

    >>> as_tuple(3, (9, 9, 9)), as_tuple((3, 4), (1, 9, 9))
    ((3,), (0, 3, 4))
    """
    key = key if isinstance(key, tuple) else (key,)
    if shape[0] > 1 or any(part is Ellipsis or part is None for part in key):
        return key
    spans = [np.ndim(part) if np.asarray(part).dtype == bool else 1 for part in key]
    return (0, *key) if sum(spans) == 2 else key


def is_basic(key: tuple) -> bool:
    """Whether an index has only whole numbers, slices and an ellipsis."""
    return all(part is Ellipsis or isinstance(part, int | np.integer | slice) for part in key)


def box_of(key: tuple, shape: Shape) -> tuple[Box, tuple]:
    """The box around a basic index, and the index that picks the same voxels from that box.

    >>> box_of((-1, slice(2, 7, 2)), (9, 9, 9))[0]
    Box(start=(8, 2, 0), stop=(9, 7, 9))
    """
    np.broadcast_to(0, shape)[key]  # NumPy refuses what is out of bounds
    gap = key.index(Ellipsis) if Ellipsis in key else len(key)
    before, after = key[:gap], key[gap + 1 :]
    whole = [slice(None)] * (len(shape) - len(before) - len(after))
    ranges: list[tuple[int, int]] = []
    inner: list[int | slice] = []
    for part, size in zip([*before, *whole, *after], shape, strict=True):
        chosen = range(size)[part]
        if isinstance(chosen, range):
            ends = sorted([chosen[0], chosen[-1]]) if chosen else [0, -1]
            ranges.append((ends[0], ends[1] + 1))
            inner.append(slice(None, None, chosen.step))
        else:
            ranges.append((chosen, chosen + 1))
            inner.append(0)
    return Box.of(ranges), tuple(inner)


def points_of(key: tuple, shape: Shape) -> np.ndarray:
    """The (z, y, x) of the voxels that any index picks, along a further last axis."""
    axes = np.indices(shape, sparse=True)
    return np.stack([np.broadcast_to(axis, shape)[key] for axis in axes], axis=-1)


def by_cell(points: np.ndarray, step: Shape) -> list[tuple[Box, np.ndarray]]:
    """The cells of a grid of `step` that hold `points` (n, 3), each with the numbers of its own."""
    if not len(points):
        return []
    cells = points // step
    keys = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    corners = [cells[members[0]] * step for members in groups]
    boxes = [Box.of(zip(corner, corner + step, strict=True)) for corner in corners]
    return list(zip(boxes, groups, strict=True))
