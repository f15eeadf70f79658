"""Writing a volume as it is."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.outputs import produce
from dwsc.engine.recipes import Recipe, Written
from dwsc.io.volumes.opening import open_any
from dwsc.io.volumes.volume import Layout, Volume

_COPIES_IN_MEMORY = 3  # of a slab, while it is read and encoded


def write_volume(array: Any, path: str | Path, *, overwrite: bool = False) -> Written:
    """Write a volume, with its geometry and class names, in the format that `path` ends in.

    Running it again computes only what is missing.

    Parameters
    ----------
    array : DataArray, array or path
        Anything that `open_volume` takes or gives.
    path : str or Path
        A file, or a `.zarr` store. It may be a URL.
    overwrite : bool, default False
        Replace something else that is at `path`. An input is never replaced.

    Returns
    -------
    Written
        The numbers `blocks_computed` and `blocks_reused`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_volume(np.ones((4, 5, 6), np.uint8), Path(folder, "ones.nii.gz"))
    Written(blocks_computed=1, blocks_reused=0)
    """
    return produce(copy_recipe(open_any(array)), path, overwrite=overwrite)


def copy_recipe(volume: Volume) -> Recipe:
    layout = volume.layout
    side = _chunk_side(layout)
    depth = min(side, layout.grid.shape[0])
    column_bytes = depth * layout.dtype.itemsize * math.prod(layout.leading)
    return Recipe(
        step="Writing",
        layout=layout,
        identity=fingerprint("copy", volume),
        inputs=volume.paths,
        compute=partial(_copy, volume),
        memory=partial(_copy_memory, column_bytes),
        chunks=(side, side, side),
        # Rows of chunks decode a source that is in slices, or in large chunks, the fewest times.
        largest_block=(side, 4 * side, 8 * side),
    )


def _chunk_side(layout: Layout) -> int:
    """A chunk holds several channels or features, so the more there are, the smaller its side."""
    layers = math.prod(layout.leading)
    if layers == 1:
        return 128
    return 64 if layers <= 32 else 32


def _copy(volume: Volume, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    return ((slab, volume.read(slab)) for slab in block.split((depth, *block.shape[1:])))


def _copy_memory(column_bytes: int, block: Shape) -> float:
    return _COPIES_IN_MEMORY * column_bytes * block[1] * block[2]
