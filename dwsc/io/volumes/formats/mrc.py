"""MRC maps and tomograms of electron microscopy. mrcfile reads the header."""

import warnings
from pathlib import Path

import mrcfile
import numpy as np
from mrcfile.utils import data_dtype_from_header, data_shape_from_header

from dwsc.base.errors import reading
from dwsc.io.volumes.formats.common.axes import Axes, directions_of
from dwsc.io.volumes.formats.common.raw import Codec, RawVoxels
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume, channel_stack, volume_in_files

_AXIS_NAMES = {1: "x", 2: "y", 3: "z"}
_IMOD_STAMP = 1146047817
_IMOD_OFFSET = 152  # of its stamp and flags in the header


def open_file(path: Path) -> Volume:
    with reading(path, "MRC", ArithmeticError):
        # Files from before MRC2014 lack the marks that mrcfile warns of.
        with (
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),
            mrcfile.open(path, header_only=True, permissive=True) as file,
        ):
            header = file.header
        stored = _stored_type(header)
        sizes = data_shape_from_header(header)
        axes = Axes.named(path, sizes, "czyx"[-len(sizes) :])
        codec: Codec | None = "deflate" if path.suffix.lower() == ".gz" else None
        start = header.nbytes + int(header.nsymbt)
        read = RawVoxels(path.absolute(), "MRC", sizes, stored, codec=codec, skip=start).reader()
    stack = channel_stack(path, axes.channel_count)
    layout = Layout(_grid(header, axes), stored.newbyteorder("="), stack=stack)
    return volume_in_files(layout, axes.reader(read), path, placed=False)


def _stored_type(header: np.recarray) -> np.dtype:
    """Bytes are signed, except in a file of IMOD's that lacks its flag for that."""
    stored = data_dtype_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, _IMOD_OFFSET)
    is_unsigned = stored == np.int8 and stamp == _IMOD_STAMP and not flags & 1
    return np.dtype(np.uint8) if is_unsigned else stored


def _grid(header: np.recarray, axes: Axes) -> Grid:
    """Sections, rows and columns may each run along any axis of the unit cell."""
    order = [int(header.maps), int(header.mapr), int(header.mapc)]
    if sorted(order) != [1, 2, 3]:
        order = [3, 2, 1]
    names = [_AXIS_NAMES[number] for number in order]
    lengths = []
    for name in names:
        samples = int(header[f"m{name}"])
        lengths.append(float(header.cella[name]) / samples if samples > 0 else None)
    return Grid.spaced(axes.shape, lengths, ["angstrom"] * 3, directions_of(names))
