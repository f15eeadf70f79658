"""NumPy's .npy files, with axes (z, y, x)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import reading
from dwsc.io.volumes.formats.raw import RawVoxels
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume, spatial_axes, volume_in_files


def open_file(path: Path) -> Volume:
    with reading(path, "a NumPy array"):
        array = np.lib.format.open_memmap(path, "r")
        shape = (1, *(array.shape[axis] for axis in spatial_axes(path, array.shape)))[-3:]
        in_order = array.flags.c_contiguous
        voxels = RawVoxels(
            path.absolute(),
            "a NumPy array",
            shape if in_order else shape[::-1],
            array.dtype,
            array.offset,
        )
        read = voxels.reader() if in_order else partial(_read_reversed, voxels.reader())
        return volume_in_files(
            Layout(Grid.bare(shape), array.dtype.newbyteorder("=")), read, path, placed=False
        )


def _read_reversed(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return read(Box(box.start[::-1], box.stop[::-1])).T
