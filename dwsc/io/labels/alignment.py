"""Putting labels on the grid of the scan that they describe."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.volume import Volume

log = logging.getLogger(__name__)

_TOLERANCE = 0.01  # voxels


def aligned(labels: Volume, scan: Volume) -> Volume:
    """`labels` on the grid of `scan`, by nearest neighbour in patient space, and 0 where they do not reach."""
    shape = scan.grid.shape
    if labels.grid.measured and scan.grid.measured and labels.placed == scan.placed:
        to_labels = np.linalg.solve(labels.grid.affine, scan.grid.affine)
    elif labels.grid.shape == shape:
        to_labels = np.eye(4)
    else:
        raise InputError(
            f"{labels.name} has the shape {labels.grid.shape} and {scan.name} has {shape}, and one stores no "
            "geometry to align them by. Save the labels on the scan's grid."
        )
    layout = replace(labels.layout, grid=scan.grid)
    moved = replace(
        labels, layout=layout, identity=fingerprint(labels, scan.grid), placed=scan.placed
    )
    drift = np.abs(to_labels - np.eye(4))[:3] @ (*shape, 1)
    if labels.grid.shape == shape and (drift < _TOLERANCE).all():
        return moved
    low, high = _extent(to_labels, scan.box.start, np.array(shape), shift=-0.5)
    if (high <= -0.5).any() or (low >= np.array(labels.grid.shape) - 0.5).any():
        raise InputError(
            f"{labels.name} lies outside {scan.name}. Check that they belong together."
        )
    if (
        labels.grid.shape == shape
        and max(np.abs(low + 0.5).max(), np.abs(high + 0.5 - shape).max()) > 1
    ):
        raise InputError(
            f"{labels.name} has the shape of {scan.name} but lies elsewhere in the patient, so one has probably "
            "lost its geometry. Check that they belong together, and save the labels with the scan's affine."
        )
    return replace(moved, read=partial(_read_nearest, labels, to_labels), chunks=(1, 1, 1))


def aligned_openly(labels: Volume, scan: Volume) -> Volume:
    """`aligned`, and saying so if the shapes differ, as they also do when two patients are mixed up."""
    moved = aligned(labels, scan)
    if labels.grid.shape != scan.grid.shape:
        log.warning(
            "%s has the shape %s and %s has %s, so they are matched by place. Check that they belong together.",
            *(labels.name, labels.grid.shape, scan.name, scan.grid.shape),
        )
    return moved


def _extent(
    matrix: np.ndarray, first: object, last: object, shift: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of the image of a box's corners."""
    ends = matrix[:3, :3] * (np.array([first, last])[:, None] + shift)
    return ends.min(axis=0).sum(axis=1) + matrix[:3, 3], ends.max(axis=0).sum(axis=1) + matrix[
        :3, 3
    ]


def _read_nearest(labels: Volume, to_labels: np.ndarray, box: Box) -> np.ndarray:
    low, high = _extent(to_labels, box.start, np.array(box.stop) - 1)
    source = Box.of(zip(np.floor(low) - 1, np.ceil(high) + 2, strict=True)).clip(labels.box)
    values = np.zeros(box.shape, labels.layout.dtype)
    if not source.size:
        return values
    framed = np.pad(labels.read(source), 1)
    # A voxel midway between two labels takes the same one however they are stored.
    nudge = np.linalg.solve(labels.grid.directions, (1e-3, 2e-3, 3e-3))
    for piece in box.split((8, *box.shape[1:])):
        axes, index = np.ogrid[piece.slices], []
        for row, start, size, tie in zip(
            to_labels, source.start, source.shape, nudge, strict=False
        ):
            # Without its zero terms, an index on parallel grids is one-dimensional.
            at = row[3] + tie + sum(row[i] * axes[i] for i in range(3) if abs(row[i]) > 1e-9)
            index.append(np.clip(np.rint(at).astype(np.intp) - start + 1, 0, size + 1))
        values[piece.within(box)] = framed[tuple(index)]
    return values
