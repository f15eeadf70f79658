"""Putting labels on the grid of the scan that they describe, and finding how much they cover."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.placement import labels_beside
from dwsc.io.labels.values import blocks_to_read, read_labels
from dwsc.io.volumes.volume import Layout, Volume

log = logging.getLogger(__name__)

_SAME_GRID = 0.01  # voxels
_FACE_DEPTH = 16  # planes
_WELL_FILLED = 0.25  # of a face


def aligned(labels: Volume, scan: Volume) -> Volume:
    """`labels` on the grid of `scan`, by nearest neighbour, and 0 where they do not reach.

    Only the scan's grid is used, so it may have any number of channels.
    """
    labels = labels_beside(labels, scan)
    to_labels = _index_map(labels, scan)
    moved = replace(
        labels,
        layout=replace(labels.layout, grid=scan.grid),
        identity=fingerprint(labels, scan.grid),
        placed=scan.placed,
    )
    drift = np.abs(to_labels - np.eye(4))[:3] @ (*scan.grid.shape, 1)
    if labels.grid.shape == scan.grid.shape and (drift < _SAME_GRID).all():
        return moved
    _check_overlap(labels, scan, to_labels)
    return replace(moved, read=partial(_read_nearest, labels, to_labels), chunks=(1, 1, 1))


def aligned_openly(labels: Volume, scan: Volume) -> Volume:
    """As `aligned`, with a warning if the grids differ, as they do when patients are mixed up."""
    moved = aligned(labels, scan)
    if labels.grid.shape != scan.grid.shape:
        log.warning(
            "%s has the shape %s and %s has %s, so they are matched by place. "
            "Check that they belong together.",
            labels.name,
            labels.grid.shape,
            scan.name,
            scan.grid.shape,
        )
    elif labels.shares_space_with(scan) and not labels.grid.has_spacing_of(scan.grid):
        log.warning(
            "%s and %s differ in spacing, but have one shape and no place in a patient, so they "
            "are matched voxel for voxel, with the spacing of the second.",
            labels.name,
            scan.name,
        )
    return moved


def coverage(labels: Volume, scan: Volume) -> Volume | None:
    """1 on the scan's grid where the labels' grid reaches, or None if it reaches everywhere.

    Give the labels on their own grid, before they are `aligned`.
    """
    labels = labels_beside(labels, scan)
    last = np.array(scan.grid.shape) - 1
    bounds = _mapped_bounds(_index_map(labels, scan), scan.box.start, last)
    if _is_within(np.array(bounds), labels):
        return None
    layout = Layout(labels.grid, np.dtype(np.uint8))
    ones = Volume(layout, _ones, fingerprint("coverage", layout), labels.name, placed=labels.placed)
    return aligned(ones, scan)


def cuts_an_object(labels: Volume, scan: Volume, sliced_axes: Collection[int] = ()) -> bool:
    """Whether the labels' grid ends inside the scan, in the middle of something that is labelled.

    If so, the rest of the scan is not known to be background. A grid that was cropped to its
    objects, as 3D Slicer saves it, only touches them. Give the labels on their own grid, before
    they are `aligned`. Only a few planes at each face are read. Along the standard `sliced_axes`
    only some slices are labelled, so a face there cuts nothing.
    """
    labels = labels_beside(labels, scan)
    if coverage(labels, scan) is None:
        return False
    if labels.structures:  # a crop fits all of them
        labels = labels.structures.everything()
    faces = [_face(labels, scan, axis, outwards) for axis in range(3) for outwards in (-1, 1)]
    sliced = [labels.grid.orientation().axes[axis] for axis in sliced_axes]
    inner = [face for face in faces if face.is_inner and face.axis not in sliced]
    if not all(face.filled for face in faces):
        return any(face.keeps(share=1 / 2, planes=4) for face in inner)
    # Labels on all six faces suggest a crop, so a cut needs more evidence than one small flat
    # end, such as that of a spinal cord. The crop of a cuboid is solid on every face.
    if all(face.filled == 1 for face in faces):
        return False
    blunt = [face for face in inner if face.keeps(share=2 / 3, planes=_FACE_DEPTH)]
    return len(blunt) > 2 or any(face.filled > _WELL_FILLED for face in blunt)


class _Face(NamedTuple):
    """One face of a label grid, across a stored `axis`.

    `areas` count the labelled voxels of each plane from it inwards, and `filled` is the share of
    its own plane that is labelled. It `is_inner` if the scan goes on beyond those labels.
    """

    axis: int
    areas: np.ndarray
    filled: float
    is_inner: bool

    def keeps(self, share: float, planes: int) -> bool:
        """Whether its area is over a `share` of the largest in the outer `planes`.

        An object that merely ends at a face narrows towards it.
        """
        return bool(self.areas[0] > share * self.areas[:planes].max())


def _face(labels: Volume, scan: Volume, axis: int, outwards: int) -> _Face:
    size = labels.grid.shape[axis]
    depth = min(_FACE_DEPTH, size)
    outermost = 0 if outwards < 0 else size - 1
    start = 0 if outwards < 0 else size - depth
    areas = np.zeros(depth, int)
    moment = np.zeros(3)
    for block in blocks_to_read(labels, labels.box.along(axis, start, start + depth)):
        labelled = np.argwhere(read_labels(labels, block)) + block.start
        distances = np.abs(labelled[:, axis] - outermost)
        areas += np.bincount(distances, minlength=depth)
        moment += labelled[distances == 0].sum(axis=0)
    beyond = moment / max(areas[0], 1)
    beyond[axis] = outermost + outwards
    in_scan = np.linalg.solve(_index_map(labels, scan), (*beyond, 1))[:3]
    return _Face(axis, areas, areas[0] * size / labels.box.size, _is_within(in_scan, scan))


def _ones(box: Box) -> np.ndarray:
    return np.ones(box.shape, np.uint8)


def _is_within(indices: np.ndarray, volume: Volume) -> bool:
    """Whether every fractional index falls in a voxel of the volume, clear of its outer faces."""
    half = np.array(volume.grid.shape) / 2
    return bool((np.abs(indices + 0.5 - half) < half - _SAME_GRID).all())


def _index_map(labels: Volume, scan: Volume) -> np.ndarray:
    """The affine from an index of the scan to one of the labels."""
    if labels.shares_space_with(scan):
        return np.linalg.solve(labels.grid.affine, scan.grid.affine)
    if labels.grid.shape == scan.grid.shape:
        return np.eye(4)
    raise InputError(
        f"{labels.name} has the shape {labels.grid.shape} and {scan.name} has {scan.grid.shape}, "
        "and one stores no geometry to align them by. Save the labels on the scan's grid."
    )


def _check_overlap(labels: Volume, scan: Volume, to_labels: np.ndarray) -> None:
    """Refuse labels whose place in the patient shows that they are not those of this scan."""
    first_corner = np.full(3, -0.5)
    last_corner = np.array(labels.grid.shape) - 0.5
    low, high = _mapped_bounds(to_labels, first_corner, np.array(scan.grid.shape) - 0.5)
    if (high <= first_corner).any() or (low >= last_corner).any():
        raise InputError(
            f"{labels.name} lies outside {scan.name}. Check that they belong together."
        )
    offset = np.abs([low - first_corner, high - last_corner]).max()
    if labels.grid.shape == scan.grid.shape and offset > 1:
        raise InputError(
            f"{labels.name} has the shape of {scan.name} but lies elsewhere in the patient, so one "
            "has probably lost its geometry. Check that they belong together, and save the labels "
            "with the scan's affine."
        )


def _mapped_bounds(
    affine: np.ndarray, first: ArrayLike, last: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest coordinates that `affine` gives the box between two corners."""
    terms = affine[:3, :3] * np.array([first, last])[:, None]
    low = terms.min(axis=0).sum(axis=1)
    high = terms.max(axis=0).sum(axis=1)
    return low + affine[:3, 3], high + affine[:3, 3]


def _read_nearest(labels: Volume, to_labels: np.ndarray, box: Box) -> np.ndarray:
    low, high = _mapped_bounds(to_labels, box.start, np.array(box.stop) - 1)
    source = Box.of(zip(np.floor(low) - 1, np.ceil(high) + 2, strict=True)).clip(labels.box)
    leading = labels.layout.leading
    values = np.zeros((*leading, *box.shape), labels.layout.dtype)
    if not source.size:
        return values
    # Indices beyond the labels are clipped to this frame of zeros.
    framed = np.pad(labels.read(source), [(0, 0)] * len(leading) + [(1, 1)] * 3)
    # A voxel midway between two labels takes the same one however they are stored.
    nudge = np.linalg.solve(labels.grid.directions, (1e-3, 2e-3, 3e-3))
    for piece in box.split((8, *box.shape[1:])):
        coordinates = np.ogrid[piece.slices]
        index = []
        for axis, row in enumerate(to_labels[:3]):
            # Without its zero terms, an index on parallel grids is one-dimensional.
            terms = [row[i] * coordinates[i] for i in range(3) if abs(row[i]) > 1e-9]
            nearest = np.rint(row[3] + nudge[axis] + sum(terms)).astype(np.intp)
            index.append(np.clip(nearest - source.start[axis] + 1, 0, source.shape[axis] + 1))
        values[(..., *piece.within(box))] = framed[(..., *index)]
    return values
