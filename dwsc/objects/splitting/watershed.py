"""Cutting labels at their necks.

Each voxel climbs the distance map to a peak, and the voxels of one peak are its basin. Two basins
meet at a neck, which is the highest place on their common border. From the widest neck down, two
basins are joined unless their neck is clearly narrower than both. See Chazal, Guibas, Oudot and
Skraba (2013), "Persistence-based clustering in Riemannian manifolds".

Ties go to the voxel that comes first, so an object is cut alike in any box that holds it.
"""

import itertools

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.objects.components import root_of
from dwsc.objects.splitting.distances import distances_of

#: A dip in the distance map of less than so many voxels can come from the grid alone.
_LEAST_DIP = 0.75


def watershed(
    labels: np.ndarray, spacing: np.ndarray, connectivity: int, neck: float, limit: float
) -> np.ndarray:
    """An array in which each piece of the labels has a value of its own.

    Parameters
    ----------
    labels
        The classes. The pieces of each are found apart from the others.
    spacing
        The steps (z, y, x), of which the least is 1.
    connectivity
        As in `objects.components`.
    neck
        Labels are cut where they narrow to under this share of the width of the smaller part.
    limit
        The greatest distance that is told from a greater one.
    """
    # A frame of background spares the kernels any test of whether a neighbour exists.
    axes = np.greater(labels.shape, 1)
    framed = np.pad(labels, [(int(is_long),) * 2 for is_long in axes], mode="edge")
    heights = distances_of(framed, spacing, limit).ravel()
    for axis in np.flatnonzero(axes):
        np.moveaxis(framed, axis, 0)[[0, -1]] = 0

    steps = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
    reach = np.abs(steps).sum(axis=1)
    steps = steps[(reach > 0) & (reach <= connectivity) & ~steps[:, ~axes].any(axis=1)]
    offsets = steps @ framed.strides // framed.itemsize
    nearness = (1 / np.linalg.norm(steps * spacing, axis=1)).astype(np.float32)

    basins = _climb(framed.ravel(), heights, offsets, nearness)
    peaks = _number_basins(basins, framed.ravel(), heights)
    pairs, necks = _find_necks(basins, framed.ravel(), heights, offsets[offsets < 0])
    order = np.lexsort((pairs[:, 1], pairs[:, 0], -necks))
    pieces = _join_basins(peaks, pairs[order], necks[order], neck)
    inner = tuple(slice(1, -1) if is_long else slice(None) for is_long in axes)
    _look_up(basins, pieces)
    return basins.view(np.uint32).reshape(framed.shape)[inner]


@kernel
def _climb(
    labels: np.ndarray, heights: np.ndarray, offsets: np.ndarray, nearness: np.ndarray
) -> np.ndarray:
    """For each labelled voxel, its steepest neighbour upwards, or itself at a peak."""
    parents = np.zeros(len(labels), np.int32)
    for voxel in range(len(labels)):
        if not labels[voxel]:
            continue
        parent = voxel
        steepest = np.float32(-1)
        for step in range(len(offsets)):
            other = np.uintp(voxel + offsets[step])
            slope = (heights[other] - heights[voxel]) * nearness[step]
            rises = (slope > 0) | ((slope == 0) & (offsets[step] < 0))
            if rises & (slope > steepest) & (labels[other] == labels[voxel]):
                parent = voxel + offsets[step]
                steepest = slope
        parents[voxel] = parent
    return parents


@kernel
def _number_basins(parents: np.ndarray, labels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Replace each parent with the number of its basin, from 1. Give the height of each peak."""
    peaks = [np.float32(0)]
    for voxel in range(len(labels)):
        if labels[voxel] and parents[voxel] == voxel:
            parents[voxel] = -len(peaks)  # negative, to tell a number from a parent
            peaks.append(heights[voxel])
    for voxel in range(len(labels)):
        if not labels[voxel]:
            continue
        top = voxel
        while parents[top] >= 0:
            top = parents[top]
        on_path = voxel
        while parents[on_path] >= 0:
            following = parents[on_path]
            parents[on_path] = parents[top]
            on_path = following
    for voxel in range(len(labels)):
        parents[voxel] = -parents[voxel]
    return np.array(peaks)


@kernel
def _find_necks(
    basins: np.ndarray, labels: np.ndarray, heights: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (n, 2) of basins that touch, and the height of each pair's neck."""
    necks: dict = {}
    for voxel in range(len(labels)):
        if not labels[voxel]:
            continue
        own = np.int64(basins[voxel])
        for offset in offsets:
            other = np.uintp(voxel + offset)
            theirs = np.int64(basins[other])
            if (theirs != own) & (labels[other] == labels[voxel]):
                pair = min(own, theirs) << 32 | max(own, theirs)
                height = min(heights[voxel], heights[other])
                if pair not in necks or necks[pair] < height:
                    necks[pair] = height
    pairs = np.empty((len(necks), 2), np.int64)
    neck_heights = np.empty(len(necks), np.float32)
    for place, (pair, height) in enumerate(necks.items()):
        pairs[place, 0], pairs[place, 1] = divmod(pair, 2**32)
        neck_heights[place] = height
    return pairs, neck_heights


@kernel
def _join_basins(
    peaks: np.ndarray, pairs: np.ndarray, necks: np.ndarray, neck: float
) -> np.ndarray:
    """For each basin, the one with the highest peak among those that it is joined to."""
    parents = np.arange(len(peaks), dtype=np.int32)
    for place in range(len(pairs)):
        lower = root_of(parents, pairs[place, 0])
        higher = root_of(parents, pairs[place, 1])
        if (peaks[lower], higher) > (peaks[higher], lower):
            lower, higher = higher, lower
        if necks[place] >= min(neck * peaks[lower], peaks[lower] - _LEAST_DIP):
            parents[lower] = higher
    for basin in range(len(peaks)):
        parents[basin] = root_of(parents, basin)
    return parents


@kernel
def _look_up(values: np.ndarray, table: np.ndarray) -> None:
    for place in range(len(values)):
        values[place] = table[np.uint32(values[place])]
