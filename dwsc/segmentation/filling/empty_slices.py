"""Slices that have no label because there was nothing to draw in them."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.values import blocks_to_read
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.filling.slices import Slices

#: A slice is empty if the model finds under this share of what it finds in a drawn one.
_LITTLE = 0.5


def with_empty_slices(slices: Slices, predicted: Volume, rule: str) -> Slices:
    """The drawing with those skipped slices that count as empty, by the option `empty_slices`.

    Someone who draws every 8th slice leaves no mark where the objects have ended, but neither does
    someone who stops early. The model's `predicted` labels tell the two apart.
    """
    skipped = [stack.skipped() for stack in slices.stacks]
    if rule == "no" or slices.values[0] != 0 or not any(map(np.any, skipped)):
        return slices
    if rule == "auto":
        found = _found_by_plane(predicted)
        for stack, planes in zip(slices.stacks, skipped, strict=True):
            planes &= found[stack.axis] < _LITTLE * np.mean(found[stack.axis][stack.drawn])
    stacks = [replace(stack, empty=s) for stack, s in zip(slices.stacks, skipped, strict=True)]
    return replace(slices, stacks=tuple(stacks))


def _found_by_plane(predicted: Volume) -> list[np.ndarray]:
    """For each axis, how many voxels of each plane are not background."""
    blocks = blocks_to_read(predicted, predicted.box)
    by_block = run_tasks("Looking at empty slices", partial(_count, predicted), blocks)
    totals = [np.zeros(size, int) for size in predicted.grid.shape]
    for block, counts in zip(blocks, by_block, strict=True):
        for total, cut, count in zip(totals, block.slices, counts, strict=True):
            total[cut] += count
    return totals


def _count(predicted: Volume, block: Box) -> list[np.ndarray]:
    labels = predicted.read(block)
    return [np.count_nonzero(labels, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
