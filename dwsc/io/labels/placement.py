"""Bringing two volumes into one space where programs disagree on the place of a scan.

A NIfTI file has two transforms, which may differ. dwsc and nibabel read the sform. 3D Slicer and
ITK-SNAP mostly read the qform, and save what is drawn on such a scan at that place alone. A file
does not say which of the two it follows, so that is judged by how the grids fit.

A TIFF or HDF5 file has no place. Each program puts it at the origin, with a spacing and axes of
its own choice, and saves those with the labels.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.geometry import SCANNER_CODE, STANDARD_AXES, Grid
from dwsc.io.volumes.volume import Volume

_SAME_PLACE = 0.01  # voxels


class _Fit(NamedTuple):
    """How well one grid lies on another, with the strongest evidence first."""

    shares_voxels: bool = False
    lies_within: bool = False
    runs_alike: bool = False


def labels_beside(labels: Volume, scan: Volume) -> Volume:
    """As `placed_beside`. Labels of a scan without a place get its grid if they have its shape."""
    if not labels.shares_space_with(scan):
        return labels
    if _are_at_the_origin(labels.grid, scan.grid):
        return _on_grid(labels, scan.grid)
    if labels.box.size == 1 and not labels.read(labels.box).any():
        # Slicer saves an empty segmentation as one voxel, which may lie anywhere.
        return _on_grid(labels, replace(scan.grid, shape=labels.grid.shape))
    return placed_beside(labels, scan)


def _are_at_the_origin(grid: Grid, other: Grid) -> bool:
    """Whether grids of one shape start there, along the same lines, one of them as dwsc puts it."""
    if grid.shape != other.shape or grid.affine[:3, 3].any() or other.affine[:3, 3].any():
        return False
    are_parallel = np.allclose(np.abs(grid.directions), np.abs(other.directions))
    return are_parallel and any(np.allclose(g.directions, STANDARD_AXES) for g in (grid, other))


def placed_beside(volume: Volume, reference: Volume) -> Volume:
    """The volume with its affine in the space that the affine of `reference` leads to."""
    grid = volume.grid
    other = reference.grid
    if not volume.shares_space_with(reference) or has_two_places(grid) == has_two_places(other):
        return volume
    if has_two_places(other):
        affine = np.linalg.solve(_followed_transform(other, grid), grid.affine)
    else:
        affine = _followed_transform(grid, other) @ grid.affine
    # With the reference's transforms, it is not moved a second time.
    return _on_grid(volume, replace(grid, affine=affine, nifti=other.nifti))


def _on_grid(volume: Volume, moved: Grid) -> Volume:
    stays = np.allclose(moved.affine, volume.grid.affine, atol=1e-4 * moved.spacing.min())
    return replace(
        volume,
        layout=replace(volume.layout, grid=moved),
        identity=volume.identity if stays else fingerprint(volume, moved),
        structures=volume.structures and replace(volume.structures, grid=moved),
    )


def has_two_places(grid: Grid) -> bool:
    """Whether the grid comes from a NIfTI file with a qform that is unlike its sform."""
    if grid.nifti is None or not grid.nifti.qform_code:
        return False
    to_sform_index = np.linalg.solve(grid.affine, grid.nifti.to_qform @ grid.affine)
    drift = np.abs(to_sform_index - np.eye(4)) @ (*grid.shape, 1)
    return bool(drift.max() > _SAME_PLACE)


def _followed_transform(twofold: Grid, plain: Grid) -> np.ndarray:
    """The matrix that moves the grid with two places to the one that the `plain` grid follows."""
    assert twofold.nifti
    to_sform = np.eye(4)
    to_qform = np.array(twofold.nifti.to_qform)
    sform_fit = _fit(twofold.affine, twofold.shape, plain)
    qform_fit = _fit(to_qform @ twofold.affine, twofold.shape, plain)
    if sform_fit != qform_fit:
        return to_sform if sform_fit > qform_fit else to_qform
    if twofold.nifti.sform_code == SCANNER_CODE:  # as for a tilted series, which no qform can hold
        return to_sform
    if plain.nifti is None:  # NRRD, MetaImage and DICOM are at home in ITK
        return twofold.to_itk
    # ITK marks its qform as the scanner's. So do converters, whose grids share no voxels with it.
    is_from_itk = plain.nifti.qform_code == SCANNER_CODE and qform_fit.shares_voxels
    return twofold.to_itk if is_from_itk else to_sform


def _fit(affine: np.ndarray, shape: tuple[int, ...], other: Grid) -> _Fit:
    index_map = np.linalg.solve(affine, other.affine)[:3]
    whole = np.rint(index_map)
    drift = np.abs(index_map - whole) @ (*other.shape, 1)
    if drift.max() > _SAME_PLACE:
        return _Fit()
    corners = whole @ np.array([(0, 0, 0, 1), (*np.subtract(other.shape, 1), 1)]).T
    low = corners.min(axis=1)
    high = corners.max(axis=1)
    last = np.subtract(shape, 1)
    is_inside = (low >= 0).all() and (high <= last).all()
    is_around = (low <= 0).all() and (high >= last).all()
    return _Fit(
        shares_voxels=bool((low <= last).all() and (high >= 0).all()),
        lies_within=bool(is_inside or is_around),
        runs_alike=np.array_equal(whole[:, :3], np.eye(3)),
    )
