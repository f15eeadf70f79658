"""A volume as the workflows see it, whatever holds its voxels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.boxes import Box, Shape
from dwsc.errors import InputError
from dwsc.fingerprints import fingerprint
from dwsc.io.geometry import Grid

SPACE = ("z", "y", "x")
MAX_VOXELS = 2**42
_SLAB_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Layout:
    """All that describes a volume but its voxels.

    `names` maps label values to class names. `stack` has the coordinates of a leading axis, of features or
    classes, and its first key names that axis.
    """

    grid: Grid
    dtype: np.dtype
    names: dict[int, str] = field(default_factory=dict)
    stack: dict[str, list] = field(default_factory=dict)

    @property
    def leading(self) -> Shape:
        """The shape of the axes before (z, y, x)."""
        return tuple(len(self.stack[name]) for name in self.dimensions[:-3])

    @property
    def dimensions(self) -> tuple[str, ...]:
        return (*list(self.stack)[:1], *SPACE)


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels that are read a box at a time, in any process. Do not change the arrays that `read` gives.

    `identity` changes when the voxels or their geometry do. `name` is for messages, and `paths` are what an
    output must not replace. `chunks` is the shape of what is decoded at once. `stamp` is what dwsc wrote
    into a single-file output to know it again.
    """

    layout: Layout
    read: Callable[[Box], np.ndarray]
    identity: str
    name: str
    paths: tuple[Path, ...] = ()
    chunks: Shape = (1, 1, 1)
    stamp: str = ""

    def __post_init__(self) -> None:
        grid, dtype = self.layout.grid, self.layout.dtype
        if dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds {dtype} voxels. Convert it to one real number a voxel.")
        if not 0 < self.box.size <= MAX_VOXELS:
            raise InputError(f"{self.name} has the shape {grid.shape}; a volume has from 1 to 2^42 voxels.")
        if not np.isfinite(grid.affine).all() or grid.voxel_volume <= 1e-3 * grid.spacing.prod():
            raise InputError(f"{self.name} has an affine that is flat or not finite. Repair its header.")

    @property
    def grid(self) -> Grid:
        return self.layout.grid

    @property
    def box(self) -> Box:
        return Box.whole(self.grid.shape)

    def slabs(self) -> Iterator[np.ndarray]:
        """All voxels in C order, some whole planes at a time."""
        _, height, width = self.grid.shape
        plane_bytes = height * width * self.layout.dtype.itemsize * max(self.layout.leading, default=1)
        depth = min(max(_SLAB_BYTES // plane_bytes, 1), max(self.chunks[0], 32))
        for layer in np.ndindex(self.layout.leading):
            for slab in self.box.split((depth, height, width)):
                yield np.ascontiguousarray(self.read(slab)[layer])


def volume_in_memory(voxels: np.ndarray, grid: Grid, names: dict[int, str] | None = None) -> Volume:
    layout = Layout(grid, voxels.dtype, names or {})
    return Volume(layout, partial(_cut, voxels), fingerprint(layout, voxels), "the array")


def _cut(voxels: np.ndarray, box: Box) -> np.ndarray:
    return voxels[(..., *box.slices)]
