"""MetaImage. SimpleITK interprets the header, and the voxels are read here a box at a time."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.errors import InputError, import_extra, reading
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import RawVoxels
from dwsc.io.volumes.geometry import LPS, Grid
from dwsc.io.volumes.units import UNITS, length_unit
from dwsc.io.volumes.volume import Layout, Volume, channel_stack, volume_in_files

if TYPE_CHECKING:
    from SimpleITK import ImageFileReader

_MAX_HEADER_LINES = 10_000


def open_file(path: Path) -> Volume:
    itk = import_extra("SimpleITK", "metaimage", path)
    with reading(path, "MetaImage"):
        fields, header_end = _read_fields(path)
        header = itk.ImageFileReader()
        header.SetImageIO("MetaImageIO")
        header.SetFileName(str(path))
        header.ReadImageInformation()
        # As in NIfTI, a fourth axis holds channels. So do the components of a voxel.
        sizes = (*reversed(header.GetSize()), header.GetNumberOfComponents())
        axes = Axes.named(path, sizes, "tczyxc"[-len(sizes) :])
        dtype = itk.GetArrayViewFromImage(itk.Image(1, 1, header.GetPixelID())).dtype
        voxels = _voxels(path, fields, header_end, sizes, dtype)
        read = axes.reader(voxels.reader())
        stack = channel_stack(path, axes.channel_count)
        layout = Layout(_grid(header, fields, axes.shape), dtype, stack=stack)
    files = [path] if voxels.path == path.absolute() else [path, voxels.path]
    return volume_in_files(layout, read, path, files)


def _read_fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's text, for what SimpleITK does not tell, and where it ends."""
    fields = {}
    with path.open("rb") as file:
        for line in islice(file, _MAX_HEADER_LINES):
            key, _, value = map(str.strip, line.decode(errors="replace").partition("="))
            fields[key] = value
            if key == "ElementDataFile":
                return fields, file.tell()
    raise ValueError("it has no ElementDataFile line")


def _is_true(text: str) -> bool:
    return text.startswith(("T", "t", "1"))


def _grid(header: "ImageFileReader", fields: dict[str, str], shape: Shape) -> Grid:
    if not fields.keys() & {"ElementSpacing", "ElementSize"}:
        return Grid.bare(shape)
    count = header.GetDimension()
    columns = np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing()
    steps = np.pad(columns.T, ((0, 0), (0, 1)))[:3, :3]  # a plane's steps get a third coordinate
    origin = (*header.GetOrigin(), 0)[:3]
    unit = length_unit(fields.get("DistanceUnits", "")) or "mm"
    return replace(Grid.from_steps(shape, steps, origin, LPS * UNITS[unit].millimetres), unit=unit)


def _voxels(
    path: Path, fields: dict[str, str], header_end: int, sizes: Shape, dtype: np.dtype
) -> RawVoxels:
    source = fields["ElementDataFile"]
    if source.startswith("LIST") or "%" in source or not _is_true(fields.get("BinaryData", "T")):
        raise InputError(
            f"{path} keeps its voxels as text or in several files. Save it as one binary .mha file."
        )
    is_attached = source.upper() == "LOCAL"
    data = path if is_attached else path.parent / source
    big_endian = fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", ""))
    voxels = RawVoxels(
        data.absolute(),
        "MetaImage",
        sizes,
        dtype.newbyteorder(">" if _is_true(big_endian) else "<"),
        offset=header_end if is_attached else 0,
        codec="deflate" if _is_true(fields.get("CompressedData", "")) else None,
    )
    header_size = int(fields.get("HeaderSize", 0))
    if header_size == -1 and not voxels.codec:  # the voxels end the file
        return replace(voxels, offset=data.stat().st_size - voxels.nbytes)
    return replace(voxels, offset=header_size) if header_size > 0 else voxels
