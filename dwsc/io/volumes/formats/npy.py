"""NumPy's .npy files, which hold no geometry."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import reading
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import RawVoxels
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume, channel_stack, volume_in_files

_KIND = "a NumPy array"


def open_file(path: Path) -> Volume:
    with reading(path, _KIND):
        array = np.lib.format.open_memmap(path, "r")
        axes = Axes.unnamed(path, array.shape)
        in_c_order = array.flags.c_contiguous
        stored_shape = array.shape if in_c_order else array.shape[::-1]
        read = RawVoxels(path.absolute(), _KIND, stored_shape, array.dtype, array.offset).reader()
    if not in_c_order:
        read = partial(_read_transposed, read)
    stack = channel_stack(path, axes.channel_count)
    layout = Layout(Grid.bare(axes.shape), array.dtype.newbyteorder("="), stack=stack)
    return volume_in_files(layout, axes.reader(read), path, placed=False)


def _read_transposed(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return read(Box(box.start[::-1], box.stop[::-1])).T
