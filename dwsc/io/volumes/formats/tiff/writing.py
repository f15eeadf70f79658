"""Writing ImageJ and OME TIFF. Neither holds an orientation, so that goes in dwsc's note."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.raw import slabs_of_all_channels
from dwsc.io.volumes.formats.tiff.metadata import NOTE_TAG
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.units import in_unit
from dwsc.io.volumes.volume import RGB, Volume

_MAX_CLASSIC_BYTES = 2**32 - 2**26  # leaves room for the tags
_IMAGEJ_TYPES = ("uint8", "uint16", "float32")
_IMAGEJ_UNITS = {"um": "micron", "in": "inch"}
_OME_UNITS = {"um": "\N{MICRO SIGN}m", "angstrom": "\N{LATIN CAPITAL LETTER A WITH RING ABOVE}"}
_MAX_RATIONAL = 2**31


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """In ImageJ's flavour where that can hold the volume and the name does not ask for OME's."""
    layout = volume.layout
    grid = layout.grid
    is_big = volume.nbytes > _MAX_CLASSIC_BYTES
    asks_for_ome = ".ome." in path.name.lower()
    imagej = layout.dtype.name in _IMAGEJ_TYPES and not is_big and not asks_for_ome
    is_rgb = layout.channels == RGB and layout.dtype == np.uint8
    depth, height, width = grid.shape
    metadata: dict[str, Any]
    if is_rgb:
        shape = (depth, height, width, len(RGB))
        metadata = {"axes": "ZYXS"}
    else:
        shape = (depth, math.prod(layout.leading), height, width)
        metadata = {"axes": "ZCYX"}
        if layout.stack:
            names = list(map(str, layout.stack[layout.dimensions[0]]))
            metadata |= {"mode": "composite"} if imagej else {"Channel": {"Name": names}}
    options: dict[str, Any] = {}
    if grid.measured:
        lengths, options = _imagej_lengths(grid) if imagej else _ome_lengths(grid)
        metadata |= lengths
    if layout.names:
        options |= {"compression": "zlib", "compressionargs": {"level": 1}}
    note = notes.whole_note(layout, stamp)
    with tifffile.TiffWriter(path, bigtiff=is_big, imagej=imagej, ome=not imagej) as file:
        file.write(
            _pages(volume, is_rgb),
            shape=shape,
            dtype=layout.dtype,
            photometric="rgb" if is_rgb else "minisblack",
            metadata=metadata,
            extratags=[(NOTE_TAG, "s", 0, notes.as_text(note), True)],
            maxworkers=1,
            **options,
        )


def _pages(volume: Volume, is_rgb: bool) -> Iterator[np.ndarray]:
    for slab in slabs_of_all_channels(volume):
        for channels in np.moveaxis(slab, 1, 0):
            pages = [np.moveaxis(channels, 0, -1)] if is_rgb else channels
            yield from map(np.ascontiguousarray, pages)


def _imagej_lengths(grid: Grid) -> tuple[dict[str, Any], dict[str, Any]]:
    """The entries for the description, and the arguments for the resolution tags."""
    z, y, x = (in_unit(length, grid.unit) for length in grid.spacing)
    entries = {"spacing": z, "unit": _IMAGEJ_UNITS.get(grid.unit, grid.unit)}
    return entries, {"resolution": (1 / x, 1 / y)}


def _ome_lengths(grid: Grid) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `_imagej_lengths`."""
    entries: dict[str, Any] = {}
    for axis, length in zip("ZYX", grid.spacing, strict=True):
        entries[f"PhysicalSize{axis}"] = in_unit(length, grid.unit)
        entries[f"PhysicalSize{axis}Unit"] = _OME_UNITS.get(grid.unit, grid.unit)
    per_centimetre = tuple(1 / in_unit(length, "cm") for length in grid.spacing[:0:-1])
    if max(per_centimetre) > _MAX_RATIONAL:
        return entries, {}
    return entries, {"resolution": per_centimetre, "resolutionunit": "CENTIMETER"}
