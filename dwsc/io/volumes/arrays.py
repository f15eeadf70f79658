"""Volumes as xarray DataArrays, and back.

Each of the coordinates z, y and x is a distance in mm along the unit vector in its `direction` attribute, and
a voxel lies at the sum of the three. So slicing, striding, flipping and transposing keep the geometry true.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array
import numpy as np
import xarray

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import locate
from dwsc.io.labels.classes import Classes
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.opening import open_chosen
from dwsc.io.volumes.volume import SPACE, Layout, Volume


def open_volume(
    source: Any,
    voxel_size: Any = None,
    *,
    series: str | None = None,
    reference: Any = None,
    classes: Classes = None,
    alias: Sequence[str] = (),
    overlaps: str = "refuse",
) -> xarray.DataArray:
    """Open a scan or its labels, from a file, a folder or an array, as a lazy DataArray with dimensions (z, y, x).

    `voxel_size`, in mm or as text such as "5um", gives the spacing of a source that stores none. `series` picks
    one of a DICOM study's, by description, number or UID. Labels are put on the grid of the scan `reference`, and
    `classes`, `alias` and `overlaps` choose among their structures.
    """
    volume = open_chosen(
        source, voxel_size, series, reference, classes, Matching(alias=alias, overlaps=overlaps)
    )
    return lazy_array(volume, tuple(-(-256 // chunk) * chunk for chunk in volume.chunks))


def lazy_array(volume: Volume, block_shape: Shape, like: Any = None) -> xarray.DataArray:
    """One Dask task a block. If `like` is a DataArray, the result has its spatial dimensions and their order."""
    layout, grid = volume.layout, volume.grid
    data = dask.array.map_blocks(
        partial(_read_block, volume),
        chunks=dask.array.core.normalize_chunks(
            (*layout.leading, *block_shape), (*layout.leading, *grid.shape)
        ),
        meta=np.empty((0,) * (3 + len(layout.leading)), layout.dtype),
        name=f"volume-{fingerprint(volume, block_shape)}",
    )
    starts = np.linalg.solve(grid.directions, grid.affine[:3, 3])
    coordinates: dict[str, Any] = {
        name: (layout.dimensions[0], values) for name, values in layout.stack.items()
    }
    for axis, name in enumerate(SPACE):
        step = float(grid.spacing[axis])
        about = {"direction": grid.directions[:, axis].tolist(), "step": step}
        about |= {
            "units": "mm" if grid.measured else "voxel",
            "placed": int(volume.placed),
            "files": [str(p.absolute()) for p in volume.paths],
        }
        coordinates[name] = (name, starts[axis] + step * np.arange(grid.shape[axis]), about)
    attributes = {key: dict(held) for key in ("names", "colours") if (held := getattr(layout, key))}
    array = xarray.DataArray(data, coordinates, layout.dimensions, attrs=attributes)
    array.name = None
    array.encoding["volume"] = _Untouched(data.name, volume)
    if not isinstance(like, xarray.DataArray):
        return array
    dropped = [name for name in SPACE if name not in like.dims]
    shared = {name: like[name].variable for name in SPACE if name in like.coords}
    return array.squeeze(dropped).transpose(..., *like.dims).assign_coords(shared)


class _Untouched:
    """While an array's Dask name is `name`, its voxels can be read straight from `volume`."""

    def __init__(self, name: str, volume: Volume) -> None:
        self.name, self.volume = name, volume

    def __deepcopy__(self, memo: dict) -> "_Untouched":
        return self


def _read_block(volume: Volume, block_info: Any = None) -> np.ndarray:
    return volume.read(Box.of(block_info[None]["array-location"][-3:]))


def volume_of_array(source: Any) -> Volume:
    """The volume in a DataArray, or in a NumPy or Dask array with axes (z, y, x) or (y, x)."""
    if not isinstance(source, xarray.DataArray):
        if np.ndim(source) not in (2, 3):
            raise InputError(
                f"A volume is a path or an array with 2 or 3 axes, not {source!r:.60}."
            )
        source = xarray.DataArray(source, dims=SPACE[-np.ndim(source) :])
    stacked = tuple(name for name in source.dims if name not in SPACE)
    if stacked not in [(), ("c",), ("feature",), ("class",)]:
        raise InputError(f"The array has the dimensions {source.dims}. Name them z, y and x.")
    array = source.expand_dims([name for name in SPACE if name not in source.dims])
    array = array.transpose(..., *SPACE)
    along = [
        name for name, coordinate in array.coords.items() if stacked and coordinate.dims == stacked
    ]
    stack = {str(name): array[name].values.tolist() for name in (*stacked, *along)}
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype.newbyteorder("=")
    layout = Layout(
        _grid_of(array),
        dtype,
        dict(source.attrs.get("names", {})),
        stack,
        dict(source.attrs.get("colours", {})),
    )
    paths = tuple(map(locate, array["x"].attrs.get("files", [])))
    placed = bool(array["x"].attrs.get("placed", True))
    data, untouched = array.data, source.encoding.get("volume")
    read = partial(_read_array, data, dtype)
    if not isinstance(data, dask.array.Array):
        return Volume(layout, read, fingerprint(layout, data), "the array", paths, placed=placed)
    if untouched is None or untouched.name != data.name:
        chunks = tuple(map(int, data.chunksize[-3:]))
        return Volume(
            layout, read, fingerprint(layout, data.name), "the array", paths, chunks, placed=placed
        )
    volume = untouched.volume
    if layout.names != volume.layout.names or not np.allclose(
        layout.grid.affine, volume.grid.affine
    ):
        volume = replace(volume, series=None, structures=None)
    return replace(volume, layout=layout, identity=fingerprint(layout, volume))


def _read_array(data: Any, dtype: np.dtype, box: Box) -> np.ndarray:
    part = data[(..., *box.slices)]
    # This already runs inside a task.
    return np.asarray(
        part.compute(scheduler="sync") if isinstance(part, dask.array.Array) else part, dtype
    )


def _grid_of(array: xarray.DataArray) -> Grid:
    shape = array.shape[-3:]
    if not any(name in array.coords for name in SPACE):
        return Grid.bare(shape)
    axes, origin = np.empty((3, 3)), np.zeros(3)
    for axis, name in enumerate(SPACE):
        at, about = array[name].values.astype(float), array[name].attrs
        step = (at[-1] - at[0]) / (len(at) - 1) if len(at) > 1 else about.get("step", 1.0)
        if not np.allclose(np.diff(at), step, rtol=1e-3, atol=0):
            raise InputError(
                f"The array's {name} coordinates are unevenly spaced. Select with a slice."
            )
        direction = np.array(about.get("direction", STANDARD_AXES[:, axis]))
        axes[:, axis], origin = direction * step, origin + direction * at[0]
    return Grid.from_axes(shape, axes, origin, measured=array["x"].attrs.get("units") != "voxel")
