"""NRRD, and 3D Slicer's segmentations in it. pynrrd handles the header."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.labels.structures import Structure, Structures, distinct_values, pieces_of
from dwsc.io.volumes.decoding import DecodedWhole, Scratch
from dwsc.io.volumes.formats.raw import RawVoxels, gzipped, write_slabs
from dwsc.io.volumes.geometry import LPS, Grid, millimetres
from dwsc.io.volumes.volume import Layout, Volume, by_value, fourth_axis, volume_in_files

_CODECS = {"raw": None, "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_C_TYPES = {"char": "int8", "uchar": "uint8", "int": "int32", "uint": "uint32", "float": "float32"}
_SPATIAL_KINDS = {"domain", "space", "???", "none"}


def open_file(path: Path) -> Volume:
    with reading(path, "NRRD"):
        with path.open("rb") as file:
            lines = nrrd.read_header(line.decode(errors="replace") for line in file)
            header, offset = (
                {key.replace(" ", ""): value for key, value in lines.items()},
                file.tell(),
            )
        sizes, axes = header["sizes"].tolist(), _spatial_axes(header)
        segments = [
            key.removesuffix("Name") for key in header if re.fullmatch(r"Segment\d+_Name", key)
        ]
        layers = math.prod(size for axis, size in enumerate(sizes) if axis not in axes)
        if len(axes) not in (2, 3) or (layers > 1 and not (segments and axes == [1, 2, 3])):
            raise fourth_axis(path, sizes)
        grid = _grid(header, axes, (1, *(sizes[axis] for axis in reversed(axes)))[-3:])
        data = path.parent / header["datafile"] if "datafile" in header else path
        stored = _stored_type(header)
        shape = (*grid.shape[:2], grid.shape[2] * layers)
        read = _reader(
            header, path, RawVoxels(data.absolute(), "NRRD", shape, stored, offset * (data == path))
        )
        paths, stamp = tuple({path: None, data: None}), header.get("dwsc_stamp", "")
        if segments:
            members = _segments(header, segments, partial(_segment_mask, read, layers), grid)
            return replace(Structures(members, grid, str(path), paths).painted(), stamp=stamp)
        layout = Layout(
            grid,
            stored.newbyteorder("="),
            by_value(json.loads(header.get("dwsc_names", "{}")), str),
        )
        return volume_in_files(
            layout, read, path, paths, stamp=stamp, placed="spacedirections" in header
        )


def _stored_type(header: dict) -> np.dtype:
    """The type of the voxels, which the format spells as C does: "unsigned short", "uint16_t"."""
    words = header["type"].lower().removesuffix("_t").replace("unsigned ", "u")
    name = words.removeprefix("signed ").removesuffix(" int").replace(" ", "")
    order = ">" if header.get("endian") == "big" else "<"
    return np.dtype(_C_TYPES.get(name, name)).newbyteorder(order)


def _spatial_axes(header: dict) -> list[int]:
    if "spacedirections" in header:
        return np.flatnonzero(np.isfinite(header["spacedirections"]).all(axis=1)).tolist()
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    return [axis for axis, kind in enumerate(kinds) if kind.lower() in _SPATIAL_KINDS]


def _grid(header: dict, axes: list[int], shape: Shape) -> Grid:
    if "spacedirections" not in header:
        if "spacings" not in header:
            return Grid.bare(shape)
        units = header.get("units", [""] * header["dimension"])
        lengths = [header["spacings"][axis] * millimetres(units[axis] or "mm") for axis in axes]
        return Grid.spaced(shape, [*lengths, lengths[0]][2::-1])
    steps = np.pad(header["spacedirections"][axes], ((0, 0), (0, 1)))[:, :3]
    origin = np.r_[header.get("spaceorigin", np.zeros(3)), 0][:3]
    units = [millimetres(unit or "mm") for unit in (*header.get("spaceunits", []), "", "", "")[:3]]
    space = header.get("space", "").lower()
    towards = "".join(word[:1] for word in space.split("-")) if "anterior" in space else space
    to_ras = {"ras": np.eye(3), "las": np.diag([-1.0, 1, 1])}.get(towards[:3], LPS)
    return Grid.from_steps(shape, steps, origin, to_ras * units)


def _reader(header: dict, path: Path, voxels: RawVoxels) -> Callable[[Box], np.ndarray]:
    encoding, skip = header["encoding"].lower(), header.get("byteskip", 0)
    if encoding == "raw" and skip == -1:  # the voxels end the file
        size = math.prod(voxels.shape) * voxels.stored.itemsize
        return replace(voxels, offset=voxels.path.stat().st_size - size).reader()
    if encoding in _CODECS and skip >= 0 and not header.get("lineskip"):
        return replace(voxels, codec=_CODECS[encoding], skip=skip).reader()
    replace(
        voxels, stored=np.dtype(np.uint8), codec=_CODECS.get(encoding)
    ).reader()  # refuses a file that is too short
    dtype, fill = voxels.stored.newbyteorder("="), partial(_read_whole, path.absolute())
    return DecodedWhole(
        fingerprint_files(path, voxels.path), str(path), voxels.shape, dtype, fill
    ).read


def _read_whole(path: Path, scratch: Scratch) -> None:
    with reading(path, "NRRD"):
        scratch.view(Box.whole(scratch.shape))[:] = nrrd.read(str(path), index_order="C")[
            0
        ].reshape(scratch.shape)


def _segments(header: dict, prefixes: list[str], mask_of: Callable, grid: Grid) -> list[Structure]:
    """Segments that overlap lie in different layers. Early versions of Slicer gave each a layer, and no value."""
    values = [int(header.get(prefix + "LabelValue", 1)) for prefix in prefixes]
    members = []
    for place, (prefix, stored, value) in enumerate(
        zip(prefixes, values, distinct_values(values), strict=True)
    ):
        mask = partial(mask_of, int(header.get(prefix + "Layer", place)), stored)
        colour = tuple(
            round(255 * float(part)) for part in header.get(prefix + "Color", "").split()
        )
        members.append(
            Structure(header[prefix + "Name"], value, partial(pieces_of, mask, grid), colour)
        )
    return members


def _segment_mask(read: Callable, layers: int, layer: int, value: int, box: Box) -> np.ndarray:
    interleaved = read(box.along(2, box.start[2] * layers, box.stop[2] * layers))
    return interleaved[..., min(layer, layers - 1) :: layers] == value


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    _write(volume, path, {"dwsc_stamp": stamp, "dwsc_names": json.dumps(volume.layout.names)})


def write_segmentation(volume: Volume, path: Path, stamp: str) -> None:
    layout = volume.layout
    fields = {"dwsc_stamp": stamp, "Segmentation_MasterRepresentation": "Binary labelmap"}
    for place, (value, name) in enumerate(layout.names.items()):
        segment = {
            "ID": f"Segment_{value}",
            "Name": " ".join(name.split()),
            "Color": " ".join(f"{part / 255:.6g}" for part in layout.colour_of(value)),
            "LabelValue": str(value),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in reversed(volume.grid.shape)),
        }
        fields |= {f"Segment{place}_{key}": text for key, text in segment.items()}
    _write(volume, path, fields)


def _write(volume: Volume, path: Path, custom: dict[str, str]) -> None:
    """pynrrd's own writer needs the whole volume in memory, and names in ASCII."""
    grid, dtype = volume.grid, volume.layout.dtype
    fields: dict[str, Any] = {
        "type": {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name),
        "dimension": 3,
        "sizes": nrrd.format_number_list(np.array(grid.shape[::-1])),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "gzip",
    }
    if grid.measured:
        fields["space"] = "left-posterior-superior"
        fields["space directions"] = nrrd.format_matrix((LPS @ grid.affine[:3, :3]).T[::-1])
        fields["space origin"] = nrrd.format_vector(LPS @ grid.affine[:3, 3])
    lines = [f"{key}: {value}" for key, value in fields.items()] + [
        f"{key}:={text}" for key, text in custom.items()
    ]
    with path.open("wb") as file:
        file.write("\n".join(["NRRD0004", *lines, "\n"]).encode())
        with gzipped(file) as stream:
            write_slabs(stream, volume.slabs(), dtype.newbyteorder("<"))
