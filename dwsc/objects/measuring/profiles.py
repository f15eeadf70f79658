"""The voxels of each class in each slice along an axis."""

from collections import defaultdict
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Volume
from dwsc.voxels.features.regions import runs_of


def count_by_slice(
    step: str, labels: Volume, axis: int, blocks: list[Box]
) -> dict[int, np.ndarray]:
    """The counts along a stored `axis`, by label. One that does not occur has zeros."""
    counts: dict[int, np.ndarray] = defaultdict(partial(np.zeros, labels.grid.shape[axis], int))
    by_block = run_tasks(step, partial(_count_in, labels, axis), blocks)
    for block, found in zip(blocks, by_block, strict=True):
        for label, part in found.items():
            counts[label][block.slices[axis]] += part
    return counts


def _count_in(labels: Volume, axis: int, block: Box) -> dict[int, np.ndarray]:
    values = np.ascontiguousarray(read_labels(labels, block))
    z, y, x, length = runs_of(values).T
    present, places = np.unique(values[z, y, x], return_inverse=True)
    counts = np.zeros((len(present), block.shape[axis] + 1), int)
    if axis == 2:  # a run crosses these slices
        np.add.at(counts, (places, x), 1)
        np.add.at(counts, (places, x + length), -1)
        counts = counts.cumsum(axis=1)
    else:
        np.add.at(counts, (places, y if axis else z), length)
    return dict(zip(present.tolist(), counts[:, :-1], strict=True))
