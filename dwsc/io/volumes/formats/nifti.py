"""NIfTI-1 and -2. nibabel handles the header. Stored in C order, the axes are (c, z, y, x)."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from nibabel import Nifti1Header, Nifti2Header
from nibabel.arrayproxy import ArrayProxy

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import reading
from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import Codec, RawVoxels, gzipped, write_slabs
from dwsc.io.volumes.geometry import LPS, SCANNER_CODE, Grid, NiftiForms
from dwsc.io.volumes.units import UNITS
from dwsc.io.volumes.volume import RGB, Volume, volume_in_files

log = logging.getLogger(__name__)

#: Reorders an affine's columns between NIfTI's (x, y, z) and dwsc's (z, y, x).
_REVERSED_AXES = [2, 1, 0, 3]
_UNIT_OF_CODE = {1: "m", 2: "mm", 3: "um"}
_NIBABEL_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
_MAX_NIFTI1_SIDE = 2**15 - 1


def open_file(path: Path) -> Volume:
    with reading(path, "NIfTI"):
        image = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Image) or not isinstance(image.dataobj, ArrayProxy):
            raise ValueError(f"it is a {type(image).__name__}")
        header = image.header
        proxy = image.dataobj
        is_rgb = proxy.dtype.names is not None
        stored = np.dtype(np.uint8) if is_rgb else proxy.dtype
        axes = _axes(path, proxy.shape, samples=proxy.dtype.itemsize // stored.itemsize)
        codec: Codec | None = "deflate" if _is_compressed(path) else None
        # The standard reads an offset that lies within the header as the header's end.
        start = max(proxy.offset, header.single_vox_offset)
        voxels = RawVoxels(path.absolute(), "NIfTI", axes.sizes, stored, codec=codec, skip=start)
        read = axes.reader(voxels.reader())
        dtype = stored
        if (proxy.slope, proxy.inter) != (1, 0) and not is_rgb:
            dtype = np.result_type(stored, np.float32)
            read = partial(_read_scaled, read, dtype, float(proxy.slope), float(proxy.inter))
        note = _note(header)
        note["names"] = note.get("names") or _sidecar(path)
        colours = (*RGB, "alpha")[: axes.sizes[-1]] if is_rgb else ()
        grid = _grid(header, axes.shape)
        layout = notes.noted_layout(path, note, grid, dtype, axes.channel_count, colours)
    stamp = header["descrip"].item().decode(errors="replace")
    slope = abs(float(proxy.slope)) if stored.kind in "iu" else 0.0
    return volume_in_files(layout, read, path, stamp=stamp, placed=_is_placed(header), slope=slope)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _axes(path: Path, shape: Shape, samples: int) -> Axes:
    """A fourth axis holds channels, unless a fifth does: the standard then makes it time."""
    x, y, z, fourth = (*shape, 1, 1, 1)[:4]
    components = math.prod(shape[4:])
    names = "ctzyxc" if components > 1 else "cczyxc"
    return Axes.named(path, (components, fourth, z, y, x, samples), names)


def _read_scaled(
    read: Callable[[Box], np.ndarray], dtype: np.dtype, slope: float, intercept: float, box: Box
) -> np.ndarray:
    return read(box).astype(dtype, copy=False) * slope + intercept


def _is_placed(header: Nifti1Header) -> bool:
    return bool(header["sform_code"] or header["qform_code"])


def _grid(header: Nifti1Header, shape: Shape) -> Grid:
    """By the sform, or else the qform, as in nibabel."""
    unit = _UNIT_OF_CODE.get(int(header["xyzt_units"]) % 8)
    if not _is_placed(header) and unit is None and (header["pixdim"][1:4] == 1).all():
        return Grid.bare(shape)
    unit = unit or "mm"
    affine = _from_form(header.get_best_affine(), unit)
    grid = Grid(shape, affine, unit=unit)
    if not np.isfinite(affine).all() or not grid.voxel_volume:
        return grid  # which no volume accepts
    to_qform = _from_form(_qform(header), unit) @ np.linalg.inv(affine)
    forms = NiftiForms(int(header["qform_code"]), int(header["sform_code"]), to_qform.tolist())
    return replace(grid, nifti=forms)


def _qform(header: Nifti1Header) -> np.ndarray:
    """Where the qform is unset, ITK has the voxel sizes along its own axes."""
    if header["qform_code"]:
        return header.get_qform()
    return nibabel.affines.from_matvec(LPS * header["pixdim"][1:4])


def _from_form(form: np.ndarray, unit: str) -> np.ndarray:
    affine = form[:, _REVERSED_AXES]
    affine[:3] *= UNITS[unit].millimetres
    return affine


def _as_form(affine: np.ndarray, unit: str) -> np.ndarray:
    form = affine[:, _REVERSED_AXES]
    form[:3] /= UNITS[unit].millimetres
    return form


def _note(header: Nifti1Header) -> notes.Note:
    found = (notes.from_text(extension.content) for extension in header.extensions)
    return next(filter(None, found), {})


def _sidecar(path: Path) -> dict:
    """The JSON object beside the volume, which may map label values to names."""
    stem = path.name[: path.name.lower().rindex(".nii")]
    sidecar = path.with_name(f"{stem}.json")
    if not sidecar.is_file():
        return {}
    try:
        content = json.loads(sidecar.read_text(encoding="utf-8-sig", errors="replace"))
    except (ValueError, PermissionError) as error:
        log.warning("%s cannot be read (%s), so no class names are taken from it.", sidecar, error)
        return {}
    return content if isinstance(content, dict) else {}


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    layout = volume.layout
    shape = (*layout.leading, *layout.grid.shape)
    header = Nifti1Header() if max(shape) <= _MAX_NIFTI1_SIDE else Nifti2Header()
    header.set_data_shape(shape[::-1])
    header.set_data_dtype(layout.dtype)
    header.set_slope_inter(1, 0)
    header["descrip"] = stamp
    if layout.grid.measured:
        _set_forms(header, layout.grid)
    if note := notes.note_on_values(layout):
        extension = nibabel.nifti1.Nifti1Extension("comment", notes.as_text(note).encode())
        header.extensions.append(extension)
    with (
        path.open("wb") as file,
        gzipped(file) if _is_compressed(path) else nullcontext(file) as stream,
    ):
        header.write_to(stream)
        write_slabs(stream, volume.slabs(), header.get_data_dtype())


def _set_forms(header: Nifti1Header, grid: Grid) -> None:
    """Give the header the transforms of the scan's own file, or else both from the affine."""
    unit = _nearest_unit(grid.unit)
    header.set_xyzt_units(_NIBABEL_UNITS[unit])
    sform = _as_form(grid.affine, unit)
    if grid.nifti is None:
        header.set_qform(_without_shear(sform), SCANNER_CODE)
        header.set_sform(sform, SCANNER_CODE)
        return
    qform_code, sform_code, to_qform = grid.nifti
    header.set_qform(_without_shear(_as_form(to_qform @ grid.affine, unit)), qform_code)
    header.set_sform(sform, sform_code)
    written = _from_form(header.get_best_affine(), unit)
    if not np.allclose(written, grid.affine, atol=1e-3 * grid.spacing.min()):
        # A header with neither transform cannot say that it holds a part of its scan.
        header["qform_code"] = SCANNER_CODE
        header.set_sform(sform, "aligned")


def _nearest_unit(unit: str) -> str:
    if unit in _NIBABEL_UNITS:
        return unit
    return "um" if UNITS[unit].millimetres < UNITS["um"].millimetres else "mm"


def _without_shear(form: np.ndarray) -> np.ndarray:
    """A qform holds no shear. This stacks the slices along their normal, as ITK does with DICOM."""
    axes = form[:3, :3]
    directions, triangle = np.linalg.qr(axes)
    lengths = np.linalg.norm(axes, axis=0) * np.sign(np.diag(triangle))
    return nibabel.affines.from_matvec(directions * lengths, form[:3, 3])
