"""Writing a volume as it is."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.outputs import produce
from dwsc.engine.recipes import Recipe, Written
from dwsc.io.volumes.opening import open_any
from dwsc.io.volumes.volume import Volume


def write_volume(array: Any, path: str | Path, *, overwrite: bool = False) -> Written:
    """Write a volume, with its geometry and class names, in the format that the ending of `path` names."""
    return produce(copy_recipe(open_any(array)), path, overwrite=overwrite)


def copy_recipe(volume: Volume) -> Recipe:
    side = 32 if volume.layout.stack else 128
    column_bytes = side * volume.layout.dtype.itemsize * max(volume.layout.leading, default=1)
    compute, memory = partial(_copy, volume), partial(_copy_memory, column_bytes)
    # Rows of chunks decode a source that is stored in slices, or in large chunks, the fewest times.
    shapes = (side,) * 3, (side, 4 * side, 8 * side)
    return Recipe(
        "Writing",
        volume.layout,
        fingerprint("copy", volume),
        volume.paths,
        compute,
        memory,
        *shapes,
    )


def _copy(volume: Volume, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    return ((slab, volume.read(slab)) for slab in block.split((depth, *block.shape[1:])))


def _copy_memory(column_bytes: int, block: tuple[int, ...]) -> float:
    return 3 * column_bytes * block[1] * block[2]
