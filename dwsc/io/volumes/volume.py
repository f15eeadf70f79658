"""A volume as the workflows see it, whatever holds its voxels."""

import colorsys
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.changes import GuardedRead
from dwsc.io.volumes.geometry import Grid

if TYPE_CHECKING:
    from dwsc.io.labels.structures import Structures
    from dwsc.io.volumes.formats.dicom.series import Series

Colour = tuple[int, ...]  # red, green and blue, from 0 to 255
SPACE = ("z", "y", "x")
CHANNEL_AXIS = "c"
MAX_CHANNELS = 32
RGB = ("red", "green", "blue")
MAX_VOXELS = 2**42
_SLAB_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Layout:
    """All that describes a volume but its voxels.

    `names` and `colours` are the classes', by label value. `stack` has the coordinates of a
    leading axis, of channels, features or classes, and its first key names that axis.
    """

    grid: Grid
    dtype: np.dtype
    names: dict[int, str] = field(default_factory=dict)
    stack: dict[str, list] = field(default_factory=dict)
    colours: dict[int, Colour] = field(default_factory=dict)

    def colour_of(self, value: int) -> Colour:
        """The class's own colour, or one whose hue is far from those of the neighbouring values."""
        spread = colorsys.hsv_to_rgb((value - 1) * 0.382 % 1, 0.7, 0.95)
        return self.colours.get(value) or tuple(round(255 * part) for part in spread)

    @property
    def channels(self) -> tuple[str, ...]:
        """The name of each channel. One that its file does not name is called by its number."""
        return tuple(self.stack.get(CHANNEL_AXIS, ["0"]))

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

    A volume is not `placed` if its format has no way to say where in the patient it lies. `series` holds the slices
    of a DICOM scan, and `structures` the named masks from which labels were painted.
    """

    layout: Layout
    read: Callable[[Box], np.ndarray]
    identity: str
    name: str
    paths: tuple[Path, ...] = ()
    chunks: Shape = (1, 1, 1)
    stamp: str = ""
    placed: bool = True
    series: "Series | None" = None
    structures: "Structures | None" = None

    def __post_init__(self) -> None:
        grid, dtype = self.layout.grid, self.layout.dtype
        if dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} holds {dtype} voxels. Convert it to one real number a voxel."
            )
        if not 0 < self.box.size <= MAX_VOXELS:
            raise InputError(
                f"{self.name} has the shape {grid.shape}; a volume has from 1 to 2^42 voxels."
            )
        if not np.isfinite(grid.affine).all() or grid.voxel_volume <= 1e-3 * grid.spacing.prod():
            raise InputError(
                f"{self.name} has an affine that is flat or not finite. Repair its header."
            )

    def __dask_tokenize__(self) -> str:
        return self.identity

    @property
    def grid(self) -> Grid:
        return self.layout.grid

    @property
    def box(self) -> Box:
        return Box.whole(self.grid.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.layout.leading) * self.box.size * self.layout.dtype.itemsize

    def slabs(self) -> Iterator[np.ndarray]:
        """All voxels in C order, some whole planes at a time."""
        _, height, width = self.grid.shape
        plane_bytes = (
            height * width * self.layout.dtype.itemsize * max(self.layout.leading, default=1)
        )
        depth = min(max(_SLAB_BYTES // plane_bytes, 1), max(self.chunks[0], 32))
        for layer in np.ndindex(self.layout.leading):
            for slab in self.box.split((depth, height, width)):
                yield np.ascontiguousarray(self.read(slab)[layer])

    def describe(self) -> dict[str, Any]:
        grid, layout = self.grid, self.layout
        facts: dict[str, Any] = {
            "kind": "volume",
            "shape": [*layout.leading, *grid.shape],
            "dtype": str(layout.dtype),
        }
        if CHANNEL_AXIS in layout.stack:
            facts["channels"] = list(layout.channels)
        if grid.measured:
            facts |= {
                "spacing": np.round(grid.spacing, 9).tolist(),
                "orientation": grid.axis_codes(),
            }
            facts |= {"affine": np.round(grid.affine, 9).tolist()}
        return facts | ({"names": layout.names} if layout.names else {})


def volume_in_files(
    layout: Layout,
    read: Callable[[Box], np.ndarray],
    path: Path,
    files: Sequence[Path] = (),
    *,
    file_per_plane: bool = False,
    **details: Any,
) -> Volume:
    """The volume that a user calls `path`, which is refused once its files change.

    It is held in `files`, or else in `path` alone. With `file_per_plane`, plane z is `files[z]`.
    """
    paths = tuple(files) or (path,)
    guarded = GuardedRead(read, paths, file_per_plane)
    identity = fingerprint(layout, fingerprint_files(*paths))
    return Volume(layout, guarded, identity, str(path), paths, **details)


def channel_stack(source: object, count: int, names: Sequence[str | None] = ()) -> dict[str, list]:
    """The `Layout.stack` of a scan with `count` channels. A single channel has no axis.

    >>> channel_stack("scan", 1), channel_stack("scan", 2, ["DAPI", None])
    ({}, {'c': ['DAPI', '1']})
    """
    if count > MAX_CHANNELS:
        raise InputError(
            f"{source} has {count} channels or times, over the limit of {MAX_CHANNELS}. "
            "Save those that you want as a volume of their own."
        )
    if count == 1:
        return {}
    given = dict(enumerate(names))
    return {CHANNEL_AXIS: [given.get(number) or str(number) for number in range(count)]}


def fourth_axis(name: object, shape: Sequence[int]) -> InputError:
    return InputError(
        f"{name} has a fourth axis, of times, channels or colours (shape {tuple(map(int, shape))}). "
        "Save the one that you want as a volume of its own."
    )


def spatial_axes(name: object, shape: Sequence[int]) -> list[int]:
    """Which axes of a bare array are (z, y, x), or (y, x). Any others must have the length 1.

    >>> spatial_axes("scan", (1, 20, 30, 40, 1)), spatial_axes("slice", (1, 1, 30, 40))
    ([1, 2, 3], [2, 3])
    """
    axes = [axis for axis, size in enumerate(shape) if size != 1 or len(shape) <= 3]
    if len(axes) > 3:
        raise fourth_axis(name, shape)
    if len(axes) < 2:
        raise InputError(
            f"{name} has the shape {tuple(shape)}, but a volume has 2 or 3 axes. Check the path."
        )
    return axes


def stored_box(box: Box, axes: Sequence[int], shape: Sequence[int]) -> Box:
    """Where `box` lies in an array whose spatial `axes` are these."""
    spans = dict(zip(reversed(axes), reversed(list(box.ranges)), strict=False))
    return Box.of(spans.get(axis, (0, size)) for axis, size in enumerate(shape))


def by_value(stored: Mapping[str, Any], kind: Callable) -> dict[int, Any]:
    """The entries of a JSON object whose keys are label values."""
    return {int(key): kind(item) for key, item in stored.items() if key.isdecimal()}


def converted(volume: Volume, dtype: Any) -> Volume:
    layout = replace(volume.layout, dtype=np.dtype(dtype))
    return replace(volume, layout=layout, read=partial(_read_as, volume.read, layout.dtype))


def _read_as(read: Callable[[Box], np.ndarray], dtype: np.dtype, box: Box) -> np.ndarray:
    return read(box).astype(dtype, copy=False)


def volume_in_memory(voxels: np.ndarray, grid: Grid, names: dict[int, str] | None = None) -> Volume:
    layout = Layout(grid, voxels.dtype, names or {})
    return Volume(layout, partial(_cut, voxels), fingerprint(layout, voxels), "the array")


def _cut(voxels: np.ndarray, box: Box) -> np.ndarray:
    return voxels[(..., *box.slices)]
