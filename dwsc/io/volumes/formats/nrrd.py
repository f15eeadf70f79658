"""NRRD. pynrrd parses the header, which lists its axes fastest first: the reverse of C order."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.labels.structures import Structures
from dwsc.io.volumes.access.changes import GuardedRead
from dwsc.io.volumes.access.decoding import DecodedWhole, Scratch
from dwsc.io.volumes.formats import slicer
from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import (
    Codec,
    RawVoxels,
    gzipped,
    slabs_of_all_channels,
    write_slabs,
)
from dwsc.io.volumes.geometry import LPS, Grid
from dwsc.io.volumes.units import UNITS, length_unit
from dwsc.io.volumes.volume import RGB, Volume, volume_in_files

#: The fields by name, without the spaces that the format allows in a name.
Header = dict[str, Any]

_CODECS: dict[str, Codec | None] = {
    "raw": None,
    "gzip": "deflate",
    "gz": "deflate",
    "bzip2": "bzip2",
    "bz2": "bzip2",
}
#: Where NumPy's names of types differ from those of NRRD.
_C_TYPES = {"char": "int8", "uchar": "uint8", "int": "int32", "uint": "uint32", "float": "float32"}
_FLOAT_TYPES = {"float32": "float", "float64": "double"}
_SPATIAL_KINDS = {"domain", "space", "???", "none"}
_COLOUR_KINDS = {"rgb-color": RGB, "rgba-color": (*RGB, "alpha")}
_TO_RAS = {"ras": np.eye(3), "las": np.diag([-1.0, 1, 1])}
_NOTE_PREFIX = "dwsc_"
_STAMP = "dwsc_stamp"


def open_file(path: Path) -> Volume:
    with reading(path, "NRRD"):
        header, header_end = _read_header(path)
        axes = _axes(path, header)
        note = {
            key.removeprefix(_NOTE_PREFIX): json.loads(text)
            for key, text in header.items()
            if key.startswith(_NOTE_PREFIX) and key != _STAMP
        }
        grid = _grid(header, axes, note)
        voxels = _voxels(path, header, header_end, axes)
        read = axes.reader(_reader(path, header, voxels))
        files = (path, voxels.path) if "datafile" in header else (path,)
        stamp = header.get(_STAMP, "")
        if segments := slicer.read_segments(header, GuardedRead(read, files), grid):
            return replace(Structures(segments, grid, str(path), files).painted(), stamp=stamp)
        colours = next((_COLOUR_KINDS[k] for k in _kinds(header) if k in _COLOUR_KINDS), ())
        layout = notes.noted_layout(path, note, grid, voxels.stored, axes.channel_count, colours)
    placed = "spacedirections" in header and grid.measured
    return volume_in_files(layout, read, path, files, stamp=stamp, placed=placed)


def _read_header(path: Path) -> tuple[Header, int]:
    """The header and where it ends. pynrrd itself would drop the letters beyond ASCII."""
    with path.open("rb") as file:
        fields = nrrd.read_header(line.decode(errors="replace") for line in file)
        header = {key.replace(" ", ""): value for key, value in fields.items()}
        header_end = file.tell()
    count = len(header["sizes"])
    for field in ("kinds", "spacings", "units", "spacedirections"):
        if field in header and len(header[field]) != count:
            raise ValueError(f"it has {count} axes, but {len(header[field])} {field}")
    return header, header_end


def _kinds(header: Header) -> list[str]:
    return [kind.lower() for kind in header.get("kinds", ["domain"] * len(header["sizes"]))]


def _axes(path: Path, header: Header) -> Axes:
    kinds = _kinds(header)
    spatial = np.array([kind in _SPATIAL_KINDS for kind in kinds])
    if "spacedirections" in header:
        spatial = np.isfinite(header["spacedirections"]).all(axis=1)
    elif "spacings" in header and spatial.sum() > 3:
        spatial &= np.isfinite(header["spacings"])
    sizes = header["sizes"][::-1].tolist()
    if spatial.all() and not header.keys() & {"spacedirections", "spacings"}:
        return Axes.unnamed(path, sizes)
    # As in NIfTI, a fourth axis in space holds channels, unless the space says that it is time.
    has_time = header.get("space", "").lower().endswith(("time", "st"))
    roles: list[str] = []
    for kind, is_spatial in zip(kinds, spatial, strict=True):
        is_fourth = is_spatial and roles.count("space") == 3
        if kind == "time" or (is_fourth and has_time):
            roles.append("time")
        else:
            roles.append("space" if is_spatial and not is_fourth else "channel")
    return Axes.of(path, sizes, roles[::-1])


def _grid(header: Header, axes: Axes, note: notes.Note) -> Grid:
    listed = [len(axes.sizes) - 1 - axis for axis in axes.space]  # (z, y, x) in the header's order
    if "spacedirections" in header:
        grid = _grid_in_space(header, axes, listed[::-1]).with_conventions(note)
        return (
            replace(grid, affine=np.linalg.solve(grid.to_itk, grid.affine)) if grid.nifti else grid
        )
    if "spacings" not in header:
        return Grid.bare(axes.shape)
    all_units = header.get("units", [""] * len(axes.sizes))
    lengths = [None, *(header["spacings"][axis] for axis in listed)][-3:]
    units = ["mm", *(all_units[axis] or "mm" for axis in listed)][-3:]
    return Grid.spaced(axes.shape, lengths, units)


def _grid_in_space(header: Header, axes: Axes, xyz: list[int]) -> Grid:
    """A space of two dimensions gets a third. One without a name is ITK's, which is LPS."""
    steps = np.pad(header["spacedirections"][xyz], ((0, 0), (0, 1)))[:, :3]
    origin = np.r_[header.get("spaceorigin", np.zeros(3)), 0][:3]
    space = header.get("space", "").lower()
    initials = "".join(word[:1] for word in space.split("-")) if "anterior" in space else space
    to_ras = _TO_RAS.get(initials[:3], LPS)
    stated = header.get("spaceunits") or [""]
    units = [length_unit(unit or "mm") for unit in (*stated, *stated[-1:] * 2)[:3]]
    if None in units:
        directions = Grid.from_steps(axes.shape, steps, origin, to_ras).directions
        return Grid.from_axes(axes.shape, directions, measured=False)
    millimetres = [UNITS[str(unit)].millimetres for unit in units]
    grid = Grid.from_steps(axes.shape, steps, origin, to_ras * millimetres)
    return replace(grid, unit=str(units[0]))


def _voxels(path: Path, header: Header, header_end: int, axes: Axes) -> RawVoxels:
    source = header.get("datafile", "")
    if source.startswith("LIST") or "%" in source:
        raise InputError(f"{path} keeps its voxels in several files. Save it as one .nrrd file.")
    data = path.parent / source if source else path
    offset = 0 if source else header_end
    codec = _CODECS.get(header["encoding"].lower())
    return RawVoxels(data.absolute(), "NRRD", axes.sizes, _stored_type(header), offset, codec)


def _stored_type(header: Header) -> np.dtype:
    """The type of the voxels, which the format spells as C does: "unsigned short", "uint16_t"."""
    words = header["type"].lower().removesuffix("_t").replace("unsigned ", "u")
    name = words.removeprefix("signed ").removesuffix(" int").replace(" ", "")
    name = _C_TYPES.get(name, name)
    if name not in np.sctypeDict:
        raise ValueError(f"its type {header['type']!r} is no kind of number")
    return np.dtype(name).newbyteorder(">" if header.get("endian", "").lower() == "big" else "<")


def _reader(path: Path, header: Header, voxels: RawVoxels) -> Callable[[Box], np.ndarray]:
    encoding = header["encoding"].lower()
    skip = header.get("byteskip", 0)
    if encoding == "raw" and skip == -1:  # the voxels end the file
        return replace(voxels, offset=voxels.path.stat().st_size - voxels.nbytes).reader()
    if encoding in _CODECS and skip >= 0 and not header.get("lineskip"):
        return replace(voxels, skip=skip).reader()
    # The rare layouts, such as text, are left to pynrrd. A voxel takes a byte at least.
    replace(voxels, stored=np.dtype(np.uint8)).check_size()
    identity = fingerprint_files(path, voxels.path)
    fill = partial(_read_whole, path.absolute())
    dtype = voxels.stored.newbyteorder("=")
    return DecodedWhole(identity, str(path), voxels.shape, dtype, fill).read


def _read_whole(path: Path, scratch: Scratch) -> None:
    with reading(path, "NRRD"):
        values, _ = nrrd.read(str(path), index_order="C")
    scratch.view(Box.whole(scratch.shape))[...] = values


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    _write(volume, path, {_STAMP: stamp, **_note_fields(notes.note_on_values(volume.layout))})


def write_segmentation(volume: Volume, path: Path, stamp: str) -> None:
    _write(volume, path, {_STAMP: stamp, **slicer.segment_fields(volume.layout)})


def _note_fields(note: notes.Note) -> dict[str, str]:
    return {_NOTE_PREFIX + key: json.dumps(value) for key, value in note.items()}


def _write(volume: Volume, path: Path, custom: dict[str, str]) -> None:
    """pynrrd's own writer needs the whole volume in memory, and names in ASCII."""
    layout = volume.layout
    sizes = [*layout.leading, *reversed(layout.grid.shape)]
    kinds = ["domain"] * 3
    if layout.stack:
        kinds.insert(0, "RGB-color" if layout.channels == RGB else "vector")
    fields = {
        "type": _FLOAT_TYPES.get(layout.dtype.name, layout.dtype.name),
        "dimension": str(len(sizes)),
        "sizes": nrrd.format_number_list(np.array(sizes)),
        "kinds": " ".join(kinds),
        "endian": "little",
        "encoding": "gzip",
    }
    if layout.grid.measured:
        fields |= _space_fields(layout.grid, has_channels=bool(layout.stack))
        custom = custom | _note_fields(layout.grid.conventions)
    lines = [f"{key}: {value}" for key, value in fields.items()]
    lines += [f"{key}:={text}" for key, text in custom.items()]
    interleaved = (np.moveaxis(slab, 0, -1) for slab in slabs_of_all_channels(volume))
    with path.open("wb") as file:
        file.write("\n".join(["NRRD0004", *lines, "\n"]).encode())
        with gzipped(file) as stream:
            write_slabs(stream, interleaved, layout.dtype.newbyteorder("<"))


def _space_fields(grid: Grid, has_channels: bool) -> dict[str, str]:
    """The place at which ITK and Slicer show the scan, since they are what opens NRRD."""
    # ITK converts the unit of a NIfTI scan to mm, but takes the numbers in NRRD as they are.
    unit = "mm" if grid.nifti else grid.unit
    affine = LPS @ (grid.to_itk @ grid.affine)[:3] / UNITS[unit].millimetres
    directions = nrrd.format_matrix(affine[:, 2::-1].T)
    return {
        "space": "left-posterior-superior",
        "space directions": f"none {directions}" if has_channels else directions,
        "space units": " ".join([f'"{unit}"'] * 3),
        "space origin": nrrd.format_vector(affine[:, 3]),
    }
