"""NIfTI-1 and -2. nibabel handles the header; the voxels are x-fastest, which is (z, y, x) in C order."""

import json
import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import nibabel
import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import reading
from dwsc.io.volumes.formats.raw import RawVoxels, gzipped, write_slabs
from dwsc.io.volumes.geometry import Grid, millimetres
from dwsc.io.volumes.volume import Layout, Volume, by_value, channel_stack, volume_in_files

_REVERSED_AXES = [2, 1, 0, 3]
_OUR_EXTENSION = b"dwsc "


def open_file(path: Path) -> Volume:
    with reading(path, "NIfTI"):
        image = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Image):
            raise ValueError(f"it is a {type(image).__name__}")
        header, proxy = image.header, image.dataobj
        assert isinstance(proxy, nibabel.arrayproxy.ArrayProxy)
        ours = _our_extension(header)
        stack, layers = ours.get("stack", {}), math.prod(image.shape[3:])
        if layers > 1 and not stack:
            stack = channel_stack(path, layers)
        depth, *plane = shape = (*image.shape, 1, 1)[2::-1]
        codec = "gzip" if _is_compressed(path) else None
        read = RawVoxels(
            path.absolute(), "NIfTI", (layers * depth, *plane), proxy.dtype, 0, codec, proxy.offset
        ).reader()
        dtype = proxy.dtype.newbyteorder("=")
        if (proxy.slope, proxy.inter) != (1, 0):
            dtype = np.result_type(dtype, np.float32)
            read = partial(_read_scaled, read, dtype, float(proxy.slope), float(proxy.inter))
        if stack:
            read = partial(_read_layers, read, layers, depth)
        names, colours = (
            by_value(ours.get("names") or _sidecar(path), str),
            by_value(ours.get("colours", {}), tuple),
        )
        layout = Layout(_grid(header, shape), dtype, names, stack, colours)
        return volume_in_files(
            layout,
            read,
            path,
            stamp=header["descrip"].item().decode(errors="replace"),
            placed=_is_placed(header),
        )


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _read_scaled(
    read: Callable, dtype: np.dtype, slope: float, intercept: float, box: Box
) -> np.ndarray:
    return read(box).astype(dtype, copy=False) * slope + intercept


def _read_layers(read: Callable, layers: int, depth: int, box: Box) -> np.ndarray:
    starts = range(0, layers * depth, depth)
    return np.stack(
        [read(box.along(0, start + box.start[0], start + box.stop[0])) for start in starts]
    )


def _is_placed(header: nibabel.Nifti1Header) -> bool:
    return bool(header["sform_code"] or header["qform_code"])


def _grid(header: nibabel.Nifti1Header, shape: Shape) -> Grid:
    unit = nibabel.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8, "unknown")
    if not _is_placed(header) and unit == "unknown" and (header["pixdim"][1:4] == 1).all():
        return Grid.bare(shape)
    affine = header.get_best_affine()[:, _REVERSED_AXES]
    affine[:3] *= 1 if unit == "unknown" else millimetres(str(unit))
    return Grid(shape, affine)


def _our_extension(header: nibabel.Nifti1Header) -> dict:
    ours = [
        extension.content
        for extension in header.extensions
        if extension.content.startswith(_OUR_EXTENSION)
    ]
    return json.loads(ours[0].removeprefix(_OUR_EXTENSION)) if ours else {}


def _sidecar(path: Path) -> dict:
    """The JSON object beside the volume, which may map label values to names."""
    sidecar = path.with_name(path.name[: path.name.lower().rindex(".nii")] + ".json")
    with reading(sidecar, "JSON"):
        content = json.loads(sidecar.read_bytes()) if sidecar.is_file() else {}
    return content if isinstance(content, dict) else {}


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    grid, layout = volume.grid, volume.layout
    header = nibabel.Nifti2Header() if max(grid.shape) >= 2**15 else nibabel.Nifti1Header()
    header.set_data_shape((*layout.leading, *grid.shape)[::-1])
    header.set_data_dtype(layout.dtype)
    header.set_slope_inter(1, 0)
    header["descrip"] = stamp
    if grid.measured:
        # A qform cannot hold shear, and viewers may prefer a wrong one to the sform.
        sheared = not np.allclose(grid.directions.T @ grid.directions, np.eye(3), atol=1e-4)
        header.set_qform(grid.affine[:, _REVERSED_AXES], "unknown" if sheared else "scanner")
        header.set_sform(grid.affine[:, _REVERSED_AXES], "scanner")
        header.set_xyzt_units("mm")
    if layout.names or layout.stack:
        ours = {"names": layout.names, "colours": layout.colours, "stack": layout.stack}
        header.extensions.append(
            nibabel.nifti1.Nifti1Extension("comment", _OUR_EXTENSION + json.dumps(ours).encode())
        )
    with (
        path.open("wb") as file,
        gzipped(file) if _is_compressed(path) else nullcontext(file) as stream,
    ):
        header.write_to(stream)
        write_slabs(stream, volume.slabs(), header.get_data_dtype())
