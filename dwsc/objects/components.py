"""Connected components of a label array, found on its runs along x, which are fewer than voxels.

Voxels are connected if they have the same label and touch by a face, an edge or a corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dwsc.base.boxes import Shape
from dwsc.base.compiled import kernel
from dwsc.voxels.features.regions import runs_of


class Components(NamedTuple):
    """The `runs` as rows (z, y, x, length), the component `of_run`, and each component's label."""

    runs: np.ndarray
    of_run: np.ndarray
    labels: np.ndarray

    def sizes(self, shape: Shape) -> np.ndarray:
        """Each component's voxels within a box of this `shape` at the array's corner."""
        z, y, x, length = self.runs.T
        inside = (np.minimum(x + length, shape[2]) - x) * ((z < shape[0]) & (y < shape[1]))
        return np.bincount(self.of_run, inside, len(self.labels)).astype(np.int64)

    def on_plane(self, axis: int, index: int) -> np.ndarray:
        """The component of each run that meets a plane, in C order."""
        start = self.runs[:, axis]
        stop = start + (self.runs[:, 3] if axis == 2 else 1)
        return self.of_run[(start <= index) & (index < stop)]

    def overlaps(self, mask: np.ndarray) -> np.ndarray:
        """Each component's voxels where `mask` holds."""
        return np.bincount(self.of_run, _count(mask, self.runs), len(self.labels))

    def relabel(self, array: np.ndarray, chosen: np.ndarray, values: np.ndarray) -> None:
        """In `array`, give the components that the mask `chosen` marks their entry in `values`."""
        runs = chosen[self.of_run]
        _fill(array, self.runs[runs], values[self.of_run[runs]])


def components_of(labels: np.ndarray, only: Sequence[int] | None = None) -> Components:
    """The components of the non-zero voxels of a C-contiguous array.

    With `only`, just those of these values, which are then labelled by their place in it, from 1.
    """
    runs = runs_of(labels)
    run_labels = labels[runs[:, 0], runs[:, 1], runs[:, 2]]
    if only is not None:
        places = np.zeros(len(runs), np.uint8)
        for place, value in enumerate(only, start=1):
            places[run_labels == value] = place
        runs = runs.compress(places, axis=0)
        run_labels = places.compress(places)
    count, of_run = merge(len(runs), _touching(runs, run_labels, labels.shape[1]))
    component_labels = np.empty(count, run_labels.dtype)
    component_labels[of_run] = run_labels
    return Components(runs, of_run, component_labels)


def merge(count: int, pairs: np.ndarray) -> tuple[int, np.ndarray]:
    """Join `count` things by `pairs` (2, n). Give the number of groups, and each thing's group."""
    graph = coo_array((np.ones(pairs.shape[1]), pairs), shape=(count, count))
    return connected_components(graph, directed=False)


@kernel
def _touching(runs: np.ndarray, labels: np.ndarray, height: int) -> np.ndarray:
    """The pairs (2, n) of runs that touch and have one label."""
    # Two sorted rows touch in fewer places than they have runs, or twice that where labels abut.
    pairs = np.empty((2, 16 * len(runs)), np.int32)
    count = 0
    # Rows are numbered through the planes. A spare one keeps two planes' rows from being adjacent.
    stride = height + 1
    rows = runs[:, 0] * stride + runs[:, 1]
    for rows_back in (1, stride - 1, stride, stride + 1):
        first = 0  # the first run that does not end before the present one's neighbourhood
        for run in range(len(runs)):
            row = rows[run] - rows_back
            left = runs[run, 2]
            right = left + runs[run, 3]
            while (rows[first], runs[first, 2] + runs[first, 3]) < (row, left):
                first += 1
            other = first
            while rows[other] == row and runs[other, 2] <= right:
                if labels[other] == labels[run]:
                    pairs[0, count] = run
                    pairs[1, count] = other
                    count += 1
                other += 1
    return pairs[:, :count]


@kernel
def _fill(array: np.ndarray, runs: np.ndarray, values: np.ndarray) -> None:
    for run in range(len(runs)):
        for x in range(runs[run, 2], runs[run, 2] + runs[run, 3]):
            array[runs[run, 0], runs[run, 1], x] = values[run]


@kernel
def _count(mask: np.ndarray, runs: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(runs), np.int64)
    for run in range(len(runs)):
        for x in range(runs[run, 2], runs[run, 2] + runs[run, 3]):
            counts[run] += mask[runs[run, 0], runs[run, 1], x]
    return counts
