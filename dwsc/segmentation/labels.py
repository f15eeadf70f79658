"""What a label volume says: which classes it holds, and how its labelled voxels are arranged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Volume

MAX_CLASSES = 250
#: In place of a class, at a voxel that nobody labelled.
UNKNOWN = 255
BLOCK_SHAPE = (128, 256, 256)
_PLANE_BLOCK_SHAPE = (1024, 1024, 1024)

_MAX_VALUES = 4 * MAX_CLASSES
_MIN_NEIGHBOUR_SHARE = 0.2  # of solid labels, along every axis
_MAX_STACK = 5  # adjacent slices that still look drawn one by one


def count_values(labels: np.ndarray) -> Counter:
    """The voxels of each non-zero label."""
    values, counts = np.unique(labels[labels != 0], return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


@dataclass(frozen=True)
class Survey:
    """Counts of the non-zero voxels of a label volume, in the standard orientation.

    `planes[axis]` counts them by plane, and `pairs[axis]` counts neighbours along the axis.
    `counts` is by label, and `by_block` is the same for each block that holds any, by its corner.
    """

    planes: list[np.ndarray]
    pairs: np.ndarray
    counts: Counter
    by_block: dict[Shape, Counter]

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            list(map(np.add, self.planes, other.planes)),
            self.pairs + other.pairs,
            self.counts + other.counts,
            self.by_block | other.by_block,
        )

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.planes))

    def counts_around(self, box: Box) -> Counter:
        """The counts of the block that holds `box`."""
        block = box.cells(block_shape_of(self.shape))[0]
        return self.by_block.get(block.start, Counter())

    @property
    def looks_sparse(self) -> bool:
        """Solid labels have neighbours along every axis. Single slices, strokes and dots do not."""
        total = self.planes[0].sum()
        long_axes = np.greater(self.shape, 1)
        is_solid = (self.pairs[long_axes] >= _MIN_NEIGHBOUR_SHARE * total).all()
        return not is_solid or self._isolated_slices() is not None

    def drawn_slices(self) -> list[np.ndarray]:
        """For each axis, a mask of the slices that were labelled, which are axial if in doubt."""
        if (isolated := self._isolated_slices()) is not None:
            return isolated
        labelled = [planes > 0 for planes in self.planes]
        if 1 in self.shape:
            axis = self.shape.index(1)
        else:
            stacks = [np.count_nonzero(np.diff(mask, prepend=False) & mask) for mask in labelled]
            thickness = [mask.sum() / count for mask, count in zip(labelled, stacks, strict=True)]
            axis = int(np.argmin(thickness)) if min(thickness) <= _MAX_STACK else 0
        return [mask & (other == axis) for other, mask in enumerate(labelled)]

    def _isolated_slices(self) -> list[np.ndarray] | None:
        """The slices that stand out from both neighbours, if nearly all labels lie in them."""
        peaks = []
        shares = np.zeros(3)
        for axis, planes in enumerate(self.planes):
            neighbours = np.maximum(np.r_[0, planes[:-1]], np.r_[planes[1:], 0])
            peaks.append((planes > 3 * neighbours) & (len(planes) > 1))
            shares[axis] = planes[peaks[axis]].sum() / planes.sum()
        if shares.max() == 1:
            return [peak & (axis == shares.argmax()) for axis, peak in enumerate(peaks)]
        if shares.sum() < 0.95:
            return None
        return [peak & (share > 0.05) for peak, share in zip(peaks, shares, strict=True)]


def block_shape_of(shape: Shape) -> Shape:
    return _PLANE_BLOCK_SHAPE if 1 in shape else BLOCK_SHAPE


def blocks_of(volume: Volume) -> list[Box]:
    """Standard boxes that cover a volume, and are the same however it is stored."""
    shape = volume.grid.orientation().shape
    return Box.whole(shape).split(block_shape_of(shape))


def read_standard(labels: Volume, standard: Box) -> np.ndarray:
    """The labels in a standard box."""
    orientation = labels.grid.orientation()
    stored = read_labels(labels, orientation.stored_box(standard))
    return np.ascontiguousarray(orientation.standard(stored))


def survey(volumes: Sequence[Volume]) -> list[Survey]:
    """The survey of each volume, with a task for each block."""
    items = [(number, block) for number, each in enumerate(volumes) for block in blocks_of(each)]
    results = run_tasks("Reading labels", partial(_survey_block, volumes), items)
    parts: list[list[Survey]] = [[] for _ in volumes]
    for (number, _), part in zip(items, results, strict=True):
        parts[number].append(part)
    return [reduce(Survey.__add__, its_parts) for its_parts in parts]


def _survey_block(volumes: Sequence[Volume], item: tuple[int, Box]) -> Survey:
    number, block = item
    volume = volumes[number]
    labels = read_standard(volume, block)
    planes = [np.zeros(size, int) for size in volume.grid.orientation().shape]
    pairs = np.zeros(3, int)
    if not labels.any():
        return Survey(planes, pairs, Counter(), {})
    counts = count_values(labels)
    if len(counts) > _MAX_VALUES:
        raise InputError(
            f"{volume.name} holds over {_MAX_VALUES} values. Check that the image comes before its "
            "labels or, if they number the objects of one class, pass `instances=True`."
        )
    labelled = labels != 0
    by_row = np.count_nonzero(labelled, axis=2)
    by_plane = by_row.sum(axis=1), by_row.sum(axis=0), np.count_nonzero(labelled, axis=(0, 1))
    for axis in range(3):
        planes[axis][block.slices[axis]] = by_plane[axis]
        along = labelled.swapaxes(0, axis)
        pairs[axis] = np.count_nonzero(along[1:] & along[:-1])
    return Survey(planes, pairs, counts, {block.start: counts})
