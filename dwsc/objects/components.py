"""Connected components of a label array, found on its runs along x, which are far fewer than its voxels.

Voxels are connected if they have the same label and touch by a face, an edge or a corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dwsc.base.compiled import kernel
from dwsc.voxels.features.regions import runs_of


class Components(NamedTuple):
    """`runs` as in a Region, the component of each run, and the label of each component."""

    runs: np.ndarray
    of_run: np.ndarray
    labels: np.ndarray

    def sizes(self, shape: tuple[int, ...]) -> np.ndarray:
        """Each component's voxels in the first `shape` of the array."""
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
        """Give the voxels of the `chosen` components (a mask) those components' `values`."""
        runs = chosen[self.of_run]
        _fill(array, self.runs[runs], values[self.of_run[runs]])


def components_of(labels: np.ndarray, only: Sequence[int] | None = None) -> Components:
    """The components of the non-zero voxels of a C-contiguous array.

    With `only`, those of these values, which are then labelled by their place in it, from 1.
    """
    runs = runs_of(labels)
    of_run_labels = labels[runs[:, 0], runs[:, 1], runs[:, 2]]
    if only is not None:
        places = np.zeros(len(runs), np.uint8)
        for place, value in enumerate(only, start=1):
            places[of_run_labels == value] = place
        runs, of_run_labels = runs.compress(places, axis=0), places.compress(places)
    count, of_run = merge(len(runs), _touching(runs, of_run_labels, labels.shape[1]))
    component_labels = np.empty(count, of_run_labels.dtype)
    component_labels[of_run] = of_run_labels
    return Components(runs, of_run, component_labels)


def merge(count: int, pairs: np.ndarray) -> tuple[int, np.ndarray]:
    """The number of groups that `pairs` (2, n) join `count` things into, and the group of each thing."""
    graph = coo_array((np.ones(pairs.shape[1]), pairs), shape=(count, count))
    return connected_components(graph, directed=False)


@kernel
def _touching(runs: np.ndarray, labels: np.ndarray, height: int) -> np.ndarray:
    # Two sorted rows of runs touch in fewer places than they have runs, or twice that where labels abut.
    pairs, count = np.empty((2, 16 * len(runs)), np.int32), 0
    stride = height + 1  # the spare row keeps the last row of a plane from the first of the next
    for back in (1, stride - 1, stride, stride + 1):
        first = 0
        for run in range(len(runs)):
            row, left = runs[run, 0] * stride + runs[run, 1] - back, runs[run, 2]
            while (runs[first, 0] * stride + runs[first, 1], runs[first, 2] + runs[first, 3]) < (
                row,
                left,
            ):
                first += 1
            other = first
            while (
                runs[other, 0] * stride + runs[other, 1] == row
                and runs[other, 2] <= left + runs[run, 3]
            ):
                if labels[other] == labels[run]:
                    pairs[0, count], pairs[1, count] = run, other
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
