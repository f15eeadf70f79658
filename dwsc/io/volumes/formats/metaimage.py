"""MetaImage. SimpleITK interprets the header."""

import math
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError, import_extra, reading
from dwsc.io.volumes.formats.raw import RawVoxels
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume, fourth_axis, volume_in_files

_MOST_LINES = 10_000


def open_file(path: Path) -> Volume:
    itk = import_extra("SimpleITK", "metaimage", path)
    with reading(path, "MetaImage"):
        fields, end = _fields(path)
        header = itk.ImageFileReader()
        header.SetImageIO("MetaImageIO")
        header.SetFileName(str(path))
        header.ReadImageInformation()
        sizes, count = header.GetSize(), header.GetDimension()
        if header.GetNumberOfComponents() * math.prod(sizes[3:]) > 1:
            raise fourth_axis(path, (*sizes, header.GetNumberOfComponents()))
        shape = (*sizes, 1)[2::-1]
        steps = np.reshape(header.GetDirection(), (count, count)) * header.GetSpacing()
        grid = Grid.from_steps(
            shape, np.pad(steps.T, ((0, 0), (0, 1)))[:3, :3], (*header.GetOrigin(), 0)[:3]
        )
        dtype = itk.GetArrayViewFromImage(itk.Image(1, 1, header.GetPixelID())).dtype
        source = fields["ElementDataFile"]
        if (
            source.startswith("LIST")
            or "%" in source
            or not _is_true(fields.get("BinaryData", "True"))
        ):
            raise InputError(
                f"{path} keeps its voxels as text or in several files. Save it as one binary .mha file."
            )
        data = path if source.upper() == "LOCAL" else path.parent / source
        read = _reader(fields, data, end * (data == path), shape, dtype)
        layout = Layout(
            grid if fields.keys() & {"ElementSpacing", "ElementSize"} else Grid.bare(shape), dtype
        )
        return volume_in_files(layout, read, path, tuple({path: None, data: None}))


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's text, for what SimpleITK does not tell, and where it ends."""
    fields = {}
    with path.open("rb") as file:
        for line in islice(file, _MOST_LINES):
            key, _, value = map(str.strip, line.decode(errors="replace").partition("="))
            fields[key] = value
            if key == "ElementDataFile":
                return fields, file.tell()
    raise ValueError("it has no ElementDataFile line")


def _is_true(text: str) -> bool:
    return text.startswith(("T", "t", "1"))


def _reader(
    fields: dict[str, str], data: Path, start: int, shape: Shape, dtype: np.dtype
) -> Callable[[Box], np.ndarray]:
    big = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "")))
    codec = "zlib" if _is_true(fields.get("CompressedData", "")) else None
    offset = int(fields.get("HeaderSize", 0)) or start
    if offset == -1:  # the voxels end the file
        offset = start if codec else data.stat().st_size - math.prod(shape) * dtype.itemsize
    return RawVoxels(
        data.absolute(), "MetaImage", shape, dtype.newbyteorder(">" if big else "<"), offset, codec
    ).reader()
