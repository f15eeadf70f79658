"""What a label volume says: which classes it holds, and which of its voxels are known."""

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
UNKNOWN = 255
BLOCK_SHAPE = (128, 256, 256)


def count_values(labels: np.ndarray) -> Counter:
    """The voxels of each non-zero label."""
    values, counts = np.unique(labels[labels != 0], return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


@dataclass(frozen=True)
class Survey:
    """Counts over the non-zero voxels of a label volume, in the standard orientation.

    `planes[axis]` counts them by plane and `pairs[axis]` counts neighbours along the axis. `counts` is by label,
    and `occupied` is the same for each block that holds any, by its corner.
    """

    planes: list[np.ndarray]
    pairs: np.ndarray
    counts: Counter
    occupied: dict[Shape, Counter]

    def __add__(self, other: "Survey") -> "Survey":
        planes = list(map(np.add, self.planes, other.planes))
        return Survey(
            planes,
            self.pairs + other.pairs,
            self.counts + other.counts,
            self.occupied | other.occupied,
        )

    def counts_around(self, box: Box) -> Counter:
        """Those of the block that holds `box`."""
        return self.occupied.get(box.cells(BLOCK_SHAPE)[0].start, Counter())

    @property
    def looks_sparse(self) -> bool:
        """Solid labels have neighbours along every axis; single slices, strokes and dots do not."""
        solid = [
            self.pairs[axis] >= 0.2 * planes.sum()
            for axis, planes in enumerate(self.planes)
            if len(planes) > 1
        ]
        return not all(solid) or self._drawn_apart() is not None

    def drawn_planes(self) -> list[np.ndarray]:
        """For each axis, a mask of the slices that were labelled. They are axial unless the labels show otherwise."""
        if (apart := self._drawn_apart()) is not None:
            return apart
        held = [planes > 0 for planes in self.planes]
        stacks = [np.count_nonzero(np.diff(mask, prepend=False) & mask) for mask in held]
        thickness = [
            mask.sum() / count if len(mask) > 1 else np.inf
            for mask, count in zip(held, stacks, strict=True)
        ]
        flat = [axis for axis, mask in enumerate(held) if len(mask) == 1]
        axis = flat[0] if flat else int(np.argmin(thickness)) if min(thickness) <= 5 else 0
        return [mask & (other == axis) for other, mask in enumerate(held)]

    def _drawn_apart(self) -> list[np.ndarray] | None:
        """The slices that stand out from both neighbours, if nearly all labels lie in them."""
        total, peaks = self.planes[0].sum(), []
        for planes in self.planes:
            beside = np.maximum(np.r_[0, planes[:-1]], np.r_[planes[1:], 0])
            peaks.append((planes > 3 * beside) & (len(planes) > 1))
        shares = np.array(
            [planes[peak].sum() / total for planes, peak in zip(self.planes, peaks, strict=True)]
        )
        if shares.max() == 1:
            return [peak & (axis == shares.argmax()) for axis, peak in enumerate(peaks)]
        if shares.sum() < 0.95:
            return None
        return [peak & (share > 0.05) for peak, share in zip(peaks, shares, strict=True)]


def blocks_of(volume: Volume) -> list[Box]:
    """Standard boxes that cover a volume, the same however it is stored."""
    return Box.whole(volume.grid.orientation().shape).split(BLOCK_SHAPE)


def read_standard(labels: Volume, standard: Box) -> np.ndarray:
    orientation = labels.grid.orientation()
    return np.ascontiguousarray(
        orientation.standard(read_labels(labels, orientation.stored_box(standard)))
    )


def survey(volumes: Sequence[Volume]) -> list[Survey]:
    items = [
        (number, block) for number, volume in enumerate(volumes) for block in blocks_of(volume)
    ]
    parts: list[list[Survey]] = [[] for _ in volumes]
    for (number, _), part in zip(
        items, run_tasks("Reading labels", partial(_survey, volumes), items), strict=True
    ):
        parts[number].append(part)
    return [reduce(Survey.__add__, scan_parts) for scan_parts in parts]


def _survey(volumes: Sequence[Volume], item: tuple[int, Box]) -> Survey:
    volume, block = volumes[item[0]], item[1]
    labels = read_standard(volume, block)
    shape = volume.grid.orientation().shape
    if not labels.any():
        return Survey([np.zeros(size, int) for size in shape], np.zeros(3, int), Counter(), {})
    held, counts = labels != 0, count_values(labels)
    if len(counts) > 4 * MAX_CLASSES:
        raise InputError(
            f"{volume.name} holds over {4 * MAX_CLASSES} values. Check that the image comes before its labels."
        )
    rows = np.count_nonzero(held, axis=2)
    by_plane = rows.sum(axis=1), rows.sum(axis=0), np.count_nonzero(held, axis=(0, 1))
    planes = [
        np.pad(part, (start, size - stop))
        for part, (start, stop), size in zip(by_plane, block.ranges, shape, strict=True)
    ]
    pairs = [
        np.count_nonzero(held.swapaxes(0, axis)[1:] & held.swapaxes(0, axis)[:-1])
        for axis in range(3)
    ]
    return Survey(planes, np.array(pairs), counts, {block.start: counts})
