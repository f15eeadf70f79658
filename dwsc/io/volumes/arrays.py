"""Volumes as xarray DataArrays, and back.

Each of the coordinates z, y and x is a distance in mm along the unit vector in its `direction`
attribute, and a voxel lies at the sum of the three. So slicing, striding, flipping and transposing
keep the geometry true.
"""

import json
import logging
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import Fingerprint, fingerprint
from dwsc.base.locations import locate
from dwsc.io.volumes.access.decoding import MEMORY_BYTES
from dwsc.io.volumes.formats.common.axes import looks_like_a_picture
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.units import UNITS, length_unit
from dwsc.io.volumes.volume import CHANNEL_AXIS, SPACE, Layout, Volume, channel_stack

log = logging.getLogger(__name__)

_STACK_AXES = (CHANNEL_AXIS, "feature", "class")
_BLOCK_SIDE = 256
_PLANE_BLOCK_SIDE = 2048


@dataclass(frozen=True)
class _Origin:
    """While an array's Dask name is `name`, its voxels can be read straight from `volume`."""

    name: str
    volume: Volume

    def __deepcopy__(self, memo: dict) -> "_Origin":
        return self


def block_shape_for(volume: Volume) -> Shape:
    """Blocks of whole stored chunks. They shrink with the channels, as each holds all of them."""
    side = _PLANE_BLOCK_SIDE if volume.grid.shape[0] == 1 else _BLOCK_SIDE
    side //= math.isqrt(len(volume.layout.channels))
    return tuple(math.ceil(side / chunk) * chunk for chunk in volume.chunks)


def lazy_array(volume: Volume, block_shape: Shape, like: object = None) -> xarray.DataArray:
    """The volume as a DataArray with one Dask task a block.

    If `like` is a DataArray, the result has its spatial dimensions, in their order.
    """
    layout = volume.layout
    chunks = dask.array.core.normalize_chunks(
        (*layout.leading, *block_shape), (*layout.leading, *volume.grid.shape)
    )
    data = dask.array.map_blocks(
        partial(_read_block, volume),
        chunks=chunks,
        meta=np.empty((0,) * len(layout.dimensions), layout.dtype),
        name=f"volume-{fingerprint(volume, block_shape)}",
    )
    classes: dict[str, dict] = {"names": layout.names, "colours": layout.colours}
    attributes = {key: dict(by_value) for key, by_value in classes.items() if by_value}
    array = xarray.DataArray(data, _coordinates(volume), layout.dimensions, attrs=attributes)
    array.name = None
    array.encoding["volume"] = _Origin(data.name, volume)
    if not isinstance(like, xarray.DataArray):
        return array
    kept = [name for name in like.dims if name in SPACE]
    dropped = [name for name in SPACE if name not in kept]
    shared = {name: like[name].variable for name in SPACE if name in like.coords}
    return array.squeeze(dropped).transpose(..., *kept).assign_coords(shared)


def _read_block(volume: Volume, block_info: Any = None) -> np.ndarray:
    box = Box.of(block_info[None]["array-location"][-3:])
    # The user may write to what Dask computes, so that must not be a view of the volume's voxels.
    return np.require(volume.read(box), requirements=["OWNDATA", "WRITEABLE"])


def _coordinates(volume: Volume) -> dict[str, tuple]:
    layout = volume.layout
    grid = volume.grid
    coordinates: dict[str, tuple] = {
        name: (layout.dimensions[0], values) for name, values in layout.stack.items()
    }
    starts = np.linalg.solve(grid.directions, grid.affine[:3, 3])
    for axis, name in enumerate(SPACE):
        step = float(grid.spacing[axis])
        attributes = {
            "direction": grid.directions[:, axis].tolist(),
            "step": step,
            "units": "mm" if grid.measured else "voxel",
            "conventions": json.dumps(grid.conventions),
            "placed": int(volume.placed),
            "files": [str(path.absolute()) for path in volume.paths],
        }
        coordinates[name] = (name, starts[axis] + step * np.arange(grid.shape[axis]), attributes)
    return coordinates


def volume_of_array(source: Any) -> Volume:
    """The volume in a DataArray, or in an array with the axes (y, x), (z, y, x) or (c, z, y, x).

    It keeps the voxels that the array has now, whatever is assigned to the array later.
    """
    if not isinstance(source, xarray.DataArray):
        source = _with_dimensions(source)
    array = _in_standard_order(source)
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    layout = Layout(
        _grid_of(array),
        dtype,
        names=dict(source.attrs.get("names", {})),
        stack=_stack_of(array),
        colours=dict(source.attrs.get("colours", {})),
    )
    data = _snapshot(array.data)
    is_lazy = isinstance(data, dask.array.Array)
    origin = source.encoding.get("volume")
    if is_lazy and origin is not None and origin.name == data.name:
        return _with_layout(origin.volume, layout)
    return Volume(
        layout,
        partial(_read_array, data, dtype),
        fingerprint(layout, Fingerprint(data.name, [data]) if is_lazy else data),
        "the array",
        paths=tuple(map(locate, array["x"].attrs.get("files", []))),
        chunks=tuple(map(int, data.chunksize[-3:])) if is_lazy else (1, 1, 1),
        placed=bool(array["x"].attrs.get("placed", True)),
    )


def _with_dimensions(array: Any) -> xarray.DataArray:
    if hasattr(array, "affine") or hasattr(array, "GetSpacing"):  # nibabel's or ITK's
        raise InputError(
            f"A {type(array).__name__} would lose its geometry as an array. Give the path of its "
            "file, or its voxels as (z, y, x) with `voxel_size`."
        )
    shape = np.shape(array)
    if len(shape) not in (2, 3, 4):
        raise InputError(
            "A volume is a path, or an array with the axes (y, x), (z, y, x) or (c, z, y, x), "
            f"not {array!r:.60}."
        )
    if looks_like_a_picture(shape):
        log.warning(
            "The array of shape %s is taken as (z, y, x). If its last axis holds colours, pass "
            "xarray.DataArray(array, dims=('y', 'x', 'c')).",
            shape,
        )
    return xarray.DataArray(array, dims=(CHANNEL_AXIS, *SPACE)[-len(shape) :])


def _in_standard_order(array: xarray.DataArray) -> xarray.DataArray:
    """The array with the dimensions (z, y, x) last. A single channel loses its axis."""
    others = [name for name in array.dims if name not in SPACE]
    if len(others) > 1 or not set(others) <= set(_STACK_AXES):
        raise InputError(
            f"The array has the dimensions {array.dims}. Name them z, y and x, and c for channels."
        )
    if array.sizes.get(CHANNEL_AXIS) == 0:
        raise InputError("The array has no channel left. Select at least one.")
    if array.sizes.get(CHANNEL_AXIS) == 1:
        array = array.squeeze(CHANNEL_AXIS)
    missing = [name for name in SPACE if name not in array.dims]
    return array.expand_dims(missing).transpose(..., *SPACE)


def _stack_of(array: xarray.DataArray) -> dict[str, list]:
    if array.ndim == 3:
        return {}
    axis = array.dims[0]
    if axis == CHANNEL_AXIS:
        names = [str(name) for name in array[axis].values]
        return channel_stack("The array", len(names), names)
    along = [name for name, coordinate in array.coords.items() if coordinate.dims == (axis,)]
    return {str(name): array[name].values.tolist() for name in (axis, *along)}


def _snapshot(data: Any) -> Any:
    """A copy of the voxels, or of a Dask array's graph. A large memory-mapped file stays put."""
    if isinstance(data, dask.array.Array):
        return data.copy()
    if data.nbytes > MEMORY_BYTES and _is_memory_mapped(data):
        return data
    return np.array(data, order="C")


def _is_memory_mapped(data: object) -> bool:
    while isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        data = data.base
    return isinstance(data, np.memmap)


def _with_layout(volume: Volume, layout: Layout) -> Volume:
    """The same voxels under an array's coordinates and attributes, which may have been edited."""
    moved = not np.allclose(layout.grid.affine, volume.grid.affine)
    if moved or layout.names != volume.layout.names:
        volume = replace(volume, series=None, structures=None)
    return replace(volume, layout=layout, identity=fingerprint(layout, volume))


def _read_array(data: np.ndarray | dask.array.Array, dtype: np.dtype, box: Box) -> np.ndarray:
    part = data[(..., *box.slices)]
    if isinstance(part, dask.array.Array):
        part = part.compute(scheduler="sync")  # this already runs inside a task
    return np.asarray(part, dtype)


def _grid_of(array: xarray.DataArray) -> Grid:
    shape = array.shape[-3:]
    if not any(name in array.coords for name in SPACE):
        return Grid.bare(shape)
    axes = np.empty((3, 3))
    origin = np.zeros(3)
    for axis, name in enumerate(SPACE):
        coordinate = array[name]
        direction = np.array(coordinate.attrs.get("direction", STANDARD_AXES[:, axis]))
        direction = direction * UNITS[_unit_of(coordinate) or "mm"].millimetres
        axes[:, axis] = direction * _step_of(coordinate)
        origin += direction * float(coordinate[0])
    if "z" not in array.coords and shape[0] == 1:  # a lone plane is as thick as its pixels are wide
        axes[:, 0] *= np.linalg.norm(axes[:, 2])
    unit = _unit_of(array["x"])
    grid = replace(Grid.from_axes(shape, axes, origin, bool(unit)), unit=unit or "mm")
    return grid.with_conventions(json.loads(array["x"].attrs.get("conventions", "{}")))


def _unit_of(coordinate: xarray.DataArray) -> str | None:
    """The unit in its attribute `units`, or else mm. None if that is no length."""
    return length_unit(str(coordinate.attrs.get("units", "mm")))


def _step_of(coordinate: xarray.DataArray) -> float:
    positions = coordinate.values.astype(float)
    if not len(positions):
        raise InputError(f"The array is empty along {coordinate.name}. Select at least one voxel.")
    if len(positions) == 1:
        return coordinate.attrs.get("step", 1.0)
    step = (positions[-1] - positions[0]) / (len(positions) - 1)
    if not np.allclose(np.diff(positions), step, rtol=1e-3, atol=0):
        raise InputError(
            f"The array's {coordinate.name} coordinates are unevenly spaced. Select with a slice."
        )
    return step
