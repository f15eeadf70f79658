"""Connected components of a label array, found on its runs along x, which are fewer than voxels.

Voxels are connected if they have the same label and touch. The `connectivity` is along how many
axes two such voxels may differ: 1 joins them by a face, 2 by an edge too, and 3 even by a corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.compiled import kernel
from dwsc.voxels.features.regions import runs_of

FACE, EDGE, CORNER = 1, 2, 3
#: The steps (z, y) back to the earlier rows that touch a row.
ROWS_BACK = ((0, 1), (1, 1), (1, 0), (1, -1))
_NO_WEIGHTS = np.zeros((0, 3), np.int64)


class Components(NamedTuple):
    """The `runs` as rows (z, y, x, length), the component `of_run`, and each component's label.

    Runs are in C order, and components in the order of their first runs, which are their `heads`.
    """

    runs: np.ndarray
    of_run: np.ndarray
    labels: np.ndarray
    heads: np.ndarray

    def sizes(self, shape: Shape) -> np.ndarray:
        """Each component's voxels within a box of this `shape` at the array's corner."""
        return _sizes(self.runs, self.of_run, len(self.labels), tuple(shape))

    def within(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The parts of the runs within such a box, and the component of each."""
        is_inside = (self.runs[:, :3] < shape).all(axis=1)
        runs = self.runs.compress(is_inside, axis=0)
        runs[:, 3] = np.minimum(runs[:, 3], shape[2] - runs[:, 2])
        return runs, self.of_run.compress(is_inside)

    @property
    def first_voxels(self) -> np.ndarray:
        """Each component's first voxel in C order, as a row (z, y, x)."""
        return self.runs[self.heads, :3]

    def at(self, points: np.ndarray) -> np.ndarray:
        """The component of each of some `points` (n, 3), all of which lie in one."""
        return self.of_run[_runs_at(self.runs, points)]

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
        paint(array, self.runs[runs], values[self.of_run[runs]], (0, 0, 0))


def components_of(
    labels: np.ndarray, only: Sequence[int] | None = None, connectivity: int = CORNER
) -> Components:
    """The components of the non-zero voxels of a C-contiguous array.

    With `only`, just those of these values, which are then labelled by their place in it, from 1.
    """
    return components_and_contacts(labels, only, connectivity, _NO_WEIGHTS, labels.shape)[0]


def components_and_contacts(
    labels: np.ndarray,
    only: Sequence[int] | None,
    connectivity: int,
    weights: np.ndarray,
    core: Shape,
) -> tuple[Components, np.ndarray]:
    """As `components_of`, and for each run a weighted count of its neighbours in earlier rows.

    A voxel and a neighbour of its label count `weights[row, dx + 1]`, where `row` is a place in
    `ROWS_BACK` and the neighbour lies `dx` further along x. Only pairs whose least corner is in the
    `core` count, so that blocks which overlap by a voxel count each pair once.
    """
    runs = runs_of(labels)
    run_labels = _labels_of(labels, runs)
    if only is not None:
        places = np.zeros(len(runs), np.uint8)
        for place, value in enumerate(only, start=1):
            places[run_labels == value] = place
        runs = runs.compress(places, axis=0)
        run_labels = places.compress(places)
    # One type of label spares compiling the largest kernel for each.
    wide_labels = run_labels.astype(np.uint32)
    parents, contacts = _link(runs, wide_labels, labels.shape, connectivity, weights, tuple(core))
    heads = _number_trees(parents)
    return Components(runs, parents, run_labels[heads], heads), contacts


@kernel
def merge(count: int, pairs: np.ndarray) -> np.ndarray:
    """Join `count` things by `pairs` (n, 2). Give each thing's group, numbered from 0."""
    parents = np.arange(count, dtype=np.int32)
    for pair in range(len(pairs)):
        _unite(parents, pairs[pair, 0], pairs[pair, 1])
    _number_trees(parents)
    return parents


@kernel
def root_of(parents: np.ndarray, node: int) -> int:
    """The root of a node in a forest, whose path is halved on the way."""
    at = np.uint32(node)
    while parents[at] != at:
        parents[at] = parents[np.uint32(parents[at])]
        at = np.uint32(parents[at])
    return np.int64(at)  # type: ignore[return-value]


@kernel
def _unite(parents: np.ndarray, one: int, other: int) -> None:
    """The earlier root stays, so a parent never comes after its child."""
    one = root_of(parents, one)
    other = root_of(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def _number_trees(parents: np.ndarray) -> np.ndarray:
    """Replace each node's parent with the number of its tree, and give the roots."""
    roots = np.empty(len(parents), np.int32)
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            roots[count] = node
            parents[node] = count
            count += 1
        else:
            parents[node] = parents[np.uint32(parents[node])]
    return roots[:count].copy()


@kernel
def _link(
    runs: np.ndarray,
    labels: np.ndarray,
    shape: Shape,
    connectivity: int,
    weights: np.ndarray,
    core: Shape,
) -> tuple[np.ndarray, np.ndarray]:
    """A forest in which connected runs share a tree and, with weights, the runs' contacts."""
    depth, height, _ = shape
    parents = np.arange(len(runs), dtype=np.int32)
    contacts = np.zeros(len(runs) if len(weights) else 0, np.int64)
    row_starts = np.zeros(depth * height + 1, np.int64)
    for run in range(len(runs)):
        row_starts[runs[run, 0] * height + runs[run, 1] + 1] += 1
    row_starts = np.cumsum(row_starts)

    for row in range(depth * height):
        if row_starts[row] == row_starts[row + 1]:
            continue
        z, y = divmod(row, height)
        for step, (dz, dy) in enumerate(ROWS_BACK):
            if z < dz or not 0 <= y - dy < height:
                continue
            # Runs join if they share so many columns. Those that meet diagonally share 0.
            spare_axes = connectivity - dz - abs(dy)
            least_shared = 1 - spare_axes if spare_axes >= 0 else 2**62
            is_counted = len(weights) > 0 and z - dz < core[0] and min(y, y - dy) < core[1]
            earlier = row - dz * height - dy
            first = np.uintp(row_starts[earlier])
            last = np.uintp(row_starts[earlier + 1])
            for run in range(np.uintp(row_starts[row]), np.uintp(row_starts[row + 1])):
                left = runs[run, 2]
                right = left + runs[run, 3]
                while first < last and runs[first, 2] + runs[first, 3] < left:
                    first += np.uintp(1)
                for other in range(first, last):
                    start = runs[other, 2]
                    if start > right:
                        break
                    if labels[other] != labels[run]:
                        continue
                    stop = start + runs[other, 3]
                    shared = min(right, stop) - max(left, start)
                    if shared >= least_shared and parents[run] != parents[other]:
                        _unite(parents, run, other)
                    if is_counted:
                        behind = max(min(right, stop + 1) - max(left, start + 1), 0)
                        level = max(min(right, stop, core[2]) - max(left, start), 0)
                        ahead = max(min(right, stop - 1) - max(left, start - 1), 0)
                        contacts[run] += (
                            weights[step, 0] * behind
                            + weights[step, 1] * level
                            + weights[step, 2] * ahead
                        )
    return parents, contacts


@kernel
def _labels_of(labels: np.ndarray, runs: np.ndarray) -> np.ndarray:
    found = np.empty(len(runs), labels.dtype)
    for run in range(len(runs)):
        found[run] = labels[runs[run, 0], runs[run, 1], runs[run, 2]]
    return found


@kernel
def _sizes(runs: np.ndarray, of_run: np.ndarray, count: int, shape: Shape) -> np.ndarray:
    sizes = np.zeros(count, np.int64)
    for run in range(len(runs)):
        if runs[run, 0] < shape[0] and runs[run, 1] < shape[1]:
            sizes[of_run[run]] += min(runs[run, 3], shape[2] - runs[run, 2])
    return sizes


@kernel
def _runs_at(runs: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each point, the last run that does not start after it."""
    found = np.empty(len(points), np.int64)
    for place in range(len(points)):
        point = (points[place, 0], points[place, 1], points[place, 2])
        low, high = 0, len(runs)
        while high - low > 1:
            middle = (low + high) // 2
            if (runs[middle, 0], runs[middle, 1], runs[middle, 2]) <= point:
                low = middle
            else:
                high = middle
        found[place] = low
    return found


@kernel
def paint(array: np.ndarray, runs: np.ndarray, values: np.ndarray, corner: Shape) -> None:
    """Give each run its value, as far as it lies in an `array` that begins at `corner`."""
    depth, height, width = array.shape
    for run in range(len(runs)):
        z = runs[run, 0] - corner[0]
        y = runs[run, 1] - corner[1]
        left = runs[run, 2] - corner[2]
        if 0 <= z < depth and 0 <= y < height:
            for x in range(max(left, 0), min(left + runs[run, 3], width)):
                array[z, y, np.uintp(x)] = values[run]


@kernel
def _count(mask: np.ndarray, runs: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(runs), np.int64)
    for run in range(len(runs)):
        for x in range(runs[run, 2], runs[run, 2] + runs[run, 3]):
            counts[run] += mask[runs[run, 0], runs[run, 1], x]
    return counts
