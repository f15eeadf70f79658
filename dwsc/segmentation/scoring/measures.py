"""Overlap and surface distances of two label volumes on one grid, found block by block."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import count_values

_BLOCK_SHAPE = (128, 256, 256)
_PLANE_BLOCK_SHAPE = (1, 2048, 2048)
_NO_POINTS = np.empty((0, 3), np.int32)


class Tally(NamedTuple):
    """By label value: how many voxels a volume has, and the indices of those on the surface."""

    counts: Counter
    surfaces: dict[int, np.ndarray]


class Tallies(NamedTuple):
    """Those of both volumes, and by label value the voxels on which they agree."""

    predicted: Tally
    true: Tally
    shared: Counter


class Distances(NamedTuple):
    """`hausdorff95` is None if one of the surfaces is empty."""

    hausdorff95: float | None
    surface_dice: float


def tally_labels(
    predicted: Volume, true: Volume, known: Volume | None, outlined: Collection[int] | None
) -> Tallies:
    """Count the labels where `known` is not 0, or everywhere if it is None.

    Only the `outlined` values get a surface, or all if that is None.
    """
    is_plane = predicted.grid.shape[0] == 1
    blocks = predicted.box.split(_PLANE_BLOCK_SHAPE if is_plane else _BLOCK_SHAPE)
    parts = run_tasks("Comparing", partial(_tally_block, predicted, true, known, outlined), blocks)
    return Tallies(
        _merged([part.predicted for part in parts]),
        _merged([part.true for part in parts]),
        sum((part.shared for part in parts), Counter()),
    )


def surface_distances(
    tallies: Tallies, values: Sequence[int], affine: np.ndarray, tolerance: float
) -> list[Distances]:
    """How far apart the two surfaces of each class are, in the units of `affine`."""
    surfaces = [
        [tally.surfaces.get(value, _NO_POINTS) for tally in (tallies.predicted, tallies.true)]
        for value in values
    ]
    return run_tasks("Measuring surfaces", partial(_distances, affine, tolerance), surfaces)


def _merged(parts: Sequence[Tally]) -> Tally:
    values = {value for part in parts for value in part.surfaces}
    surfaces = {
        value: np.concatenate([part.surfaces.get(value, _NO_POINTS) for part in parts])
        for value in values
    }
    return Tally(sum((part.counts for part in parts), Counter()), surfaces)


def _tally_block(
    predicted: Volume,
    true: Volume,
    known: Volume | None,
    outlined: Collection[int] | None,
    block: Box,
) -> Tallies:
    # A surface voxel is known by its neighbours, some of which lie in other blocks.
    region = block.grow(1).clip(predicted.box)
    ours = read_labels(predicted, region)
    theirs = read_labels(true, region)
    if known is not None:
        ours = ours * known.read(region)
    core = block.within(region)
    return Tallies(
        Tally(count_values(ours[core]), _surfaces(ours, region, block, outlined)),
        Tally(count_values(theirs[core]), _surfaces(theirs, region, block, outlined)),
        count_values(ours[core][ours[core] == theirs[core]]),
    )


def _surfaces(
    labels: np.ndarray, region: Box, block: Box, outlined: Collection[int] | None
) -> dict[int, np.ndarray]:
    """The voxels of `block` that share a face with another label or with the outside.

    `labels` covers `region`. Along an axis of length 1 nothing has neighbours, so the surface of a
    2-D image is its outline.
    """
    exposed = np.zeros(labels.shape, bool)
    for axis in np.flatnonzero(np.array(labels.shape) > 1):
        layers = labels.swapaxes(0, axis)
        marks = exposed.swapaxes(0, axis)
        differs = layers[1:] != layers[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
        marks[[0, -1]] = True  # either the volume's edge, or a margin that is cut off below
    core = block.within(region)
    exposed = exposed[core] & (labels[core] != 0)
    points = (np.argwhere(exposed) + block.start).astype(np.int32)
    owners = labels[core][exposed]
    order = np.argsort(owners, kind="stable")
    values, starts = np.unique(owners[order], return_index=True)
    return {
        value: surface
        for value, surface in zip(values.tolist(), np.split(points[order], starts)[1:], strict=True)
        if outlined is None or value in outlined
    }


def _distances(affine: np.ndarray, tolerance: float, surfaces: list[np.ndarray]) -> Distances:
    ours, theirs = (indices @ affine[:3, :3].T for indices in surfaces)
    if not len(ours) or not len(theirs):
        return Distances(None, 0.0)
    gaps = [
        KDTree(targets, balanced_tree=False).query(points)[0]
        for points, targets in ((ours, theirs), (theirs, ours))
    ]
    hausdorff95 = max(np.percentile(gap, 95) for gap in gaps)
    # A gap of exactly the tolerance agrees, also when a header has rounded the spacing.
    agreeing = np.concatenate(gaps) <= tolerance * (1 + 1e-6)
    return Distances(float(hausdorff95), float(agreeing.mean()))
