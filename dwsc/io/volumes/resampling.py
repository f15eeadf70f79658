"""Reading a scan on another scan's grid, by linear interpolation.

A voxel's value follows from its own index alone, so it is the same in whichever box it is read.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Volume

#: Positions are rounded to this share of a voxel, so that a header's rounding blurs nothing.
_RESOLUTION = 2.0**-10
_PIECE_SHAPE = (16, 256, 256)
_PROBES_AN_AXIS = 32


def resampled(scan: Volume, grid: Grid) -> Volume:
    """`scan` on `grid`, in floating point. It is NaN beyond the outer faces of its voxels."""
    dtype = np.promote_types(scan.layout.dtype, np.float32)
    return replace(
        scan,
        layout=replace(scan.layout, grid=grid, dtype=dtype),
        read=partial(_read, scan, index_map(grid, scan.grid), dtype),
        identity=fingerprint("linear", scan, grid),
        chunks=(1, 1, 1),
        series=None,
    )


def index_map(grid: Grid, other: Grid) -> np.ndarray:
    """The 3 x 4 matrix from an index (z, y, x, 1) of `grid` to the same place's index in `other`.

    Terms that move no voxel noticeably are 0, so that grids with parallel axes are seen to be so.
    """
    matrix = np.linalg.solve(other.affine, grid.affine)[:3]
    matrix[np.abs(matrix) * (*grid.shape, 1) < _RESOLUTION] = 0
    return matrix


def coverage(grid: Grid, other: Grid) -> float:
    """The share of `grid` that lies within `other`, estimated on a lattice of its voxels."""
    lattice = np.ix_(*(np.linspace(0, size - 1, min(size, _PROBES_AN_AXIS)) for size in grid.shape))
    positions = _positions(index_map(grid, other), lattice)
    return float(np.mean(_reached(positions, other)))


def _read(scan: Volume, to_scan: np.ndarray, dtype: np.dtype, box: Box) -> np.ndarray:
    # Pieces shrink where the scan is the finer, so that what is read of it stays small.
    strides = np.abs(to_scan[:, :3]).max(axis=0).clip(min=1)
    piece_shape = np.ceil(_PIECE_SHAPE / strides).astype(int).tolist()
    values = np.full((*scan.layout.leading, *box.shape), np.nan, dtype)
    for piece in box.split(piece_shape):
        positions = _positions(to_scan, np.ogrid[piece.slices])
        reached = _reached(positions, scan.grid)
        if reached.any():
            target = values[(..., *piece.within(box))]
            np.copyto(target, _interpolate(scan, positions, dtype), where=reached)
    return values


def _positions(matrix: np.ndarray, indices: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """The fractional z, y and x of an open mesh of `indices`. Each spans only the axes it needs."""
    positions = []
    for row in matrix:
        position = np.full((1, 1, 1), row[3])
        for axis in np.flatnonzero(row[:3]):
            position = position + row[axis] * indices[axis]
        positions.append(np.rint(position / _RESOLUTION) * _RESOLUTION)
    return positions


def _reached(positions: list[np.ndarray], grid: Grid) -> np.ndarray:
    z, y, x = (
        (position >= -0.5) & (position <= size - 0.5)
        for position, size in zip(positions, grid.shape, strict=True)
    )
    return z & y & x


def _interpolate(scan: Volume, positions: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """The scan at these positions. Beyond its outermost voxel centres it keeps their values."""
    positions = [
        position.clip(0, size - 1)
        for position, size in zip(positions, scan.grid.shape, strict=True)
    ]
    source = Box.of((position.min(), np.ceil(position.max()) + 1) for position in positions)
    positions = [position - start for position, start in zip(positions, source.start, strict=True)]
    voxels = np.ascontiguousarray(scan.read(source), dtype)
    spanned = np.array([position.shape for position in positions]) > 1
    parallel = (spanned.sum(axis=0) <= 1).all() and (spanned.sum(axis=1) <= 1).all()
    with np.errstate(invalid="ignore"):  # infinite voxels
        return _axis_by_axis(voxels, positions) if parallel else _by_corners(voxels, positions)


def _neighbours(position: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices below and above `position`, and the weight of the one above."""
    below = np.floor(position)
    weight = (position - below).astype(dtype)
    return below.astype(np.intp), np.ceil(position).astype(np.intp), weight


def _mix(below: np.ndarray, above: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return below + (above - below) * weight


def _axis_by_axis(voxels: np.ndarray, positions: list[np.ndarray]) -> np.ndarray:
    """The quick way for grids with parallel axes. It rounds exactly as `_by_corners` does."""
    for axis in (-1, -2, -3):
        below, above, weight = _neighbours(positions[axis].ravel(), voxels.dtype)
        weight = weight.reshape(-1, *(1,) * (-axis - 1))
        voxels = _mix(voxels.take(below, axis), voxels.take(above, axis), weight)
    # Each of the scan's axes moves to the axis that it runs along.
    moving = [axis for axis in (-3, -2, -1) if positions[axis].size > 1]
    targets = [int(np.argmax(positions[axis].shape)) - 3 for axis in moving]
    return np.moveaxis(voxels, moving, targets)


def _by_corners(voxels: np.ndarray, positions: list[np.ndarray]) -> np.ndarray:
    """Mix the eight voxels around each position: along x, then y, then z."""
    flat = voxels.reshape(*voxels.shape[:-3], -1)
    neighbours = [_neighbours(position, voxels.dtype) for position in positions]

    def mixed(axis: int, offset: np.ndarray | int) -> np.ndarray:
        if axis == 3:
            return flat.take(offset, axis=-1)
        below, above, weight = neighbours[axis]
        start = offset * voxels.shape[axis - 3]
        return _mix(mixed(axis + 1, start + below), mixed(axis + 1, start + above), weight)

    return mixed(0, 0)
