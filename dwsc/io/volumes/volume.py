"""A volume as the workflows see it, whatever holds its voxels."""

import colorsys
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.access.changes import GuardedRead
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
_SLAB_DEPTH = 32
_GOLDEN_ANGLE = 0.382  # as a share of the circle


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
        if value in self.colours:
            return self.colours[value]
        hue = (value - 1) * _GOLDEN_ANGLE % 1
        return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.7, 0.95))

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
        """The names of all axes."""
        return (*list(self.stack)[:1], *SPACE)


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels that are read a box at a time, in any process.

    Attributes
    ----------
    layout
        The grid, the type and the classes or channels.
    read
        Gives a box's voxels as (z, y, x), after any leading axis. Do not change the array.
    identity
        A fingerprint, which changes when the voxels or their geometry do.
    name
        What messages call the volume.
    paths
        The files that hold it, which an output must not replace.
    chunks
        The shape of what is decoded at once.
    stamp
        What dwsc wrote into a single-file output to know it again.
    placed
        False if the format has no way to say where in the patient the volume lies.
    slope
        What a file's stored integers are multiplied by, where its format does so. Otherwise 0.
    series
        The slices of a DICOM scan.
    structures
        The named masks from which labels were painted.
    """

    layout: Layout
    read: Callable[[Box], np.ndarray]
    identity: str
    name: str
    paths: tuple[Path, ...] = ()
    chunks: Shape = (1, 1, 1)
    stamp: str = ""
    placed: bool = True
    slope: float = 0.0
    series: "Series | None" = None
    structures: "Structures | None" = None

    def __post_init__(self) -> None:
        grid = self.grid
        dtype = self.layout.dtype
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

    def shares_space_with(self, other: "Volume") -> bool:
        """Whether both affines lead to one space. If not, voxels correspond only by their index."""
        return self.grid.measured and other.grid.measured and self.placed == other.placed

    def slabs(self) -> Iterator[np.ndarray]:
        """All voxels in C order, some whole planes at a time."""
        planes, height, width = self.grid.shape
        planes_that_fit = max(_SLAB_BYTES // (self.nbytes // planes), 1)
        depth = min(planes_that_fit, max(self.chunks[0], _SLAB_DEPTH))
        for layer in np.ndindex(self.layout.leading):
            for slab in self.box.split((depth, height, width)):
                yield np.ascontiguousarray(self.read(slab)[layer])

    def describe(self) -> dict[str, Any]:
        """What `dwsc info` says of it. Lengths are in mm."""
        grid = self.grid
        layout = self.layout
        facts: dict[str, Any] = {
            "kind": "volume",
            "shape": [*layout.leading, *grid.shape],
            "dtype": str(layout.dtype),
        }
        if CHANNEL_AXIS in layout.stack:
            facts["channels"] = list(layout.channels)
        if grid.measured:
            # Enough to hide rounding errors, and to keep the digits of nanometres.
            decimals = 9 if grid.spacing.min() >= 1e-3 else 15
            facts["spacing"] = grid.spacing.round(decimals).tolist()
            facts["orientation"] = grid.axis_codes()
            facts["affine"] = grid.affine.round(decimals).tolist()
        if layout.names:
            facts["names"] = layout.names
        return facts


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
    guarded = GuardedRead(with_leading_axis(read, layout), paths, file_per_plane)
    identity = fingerprint(layout, fingerprint_files(*paths))
    return Volume(layout, guarded, identity, str(path), paths, **details)


def with_leading_axis(
    read: Callable[[Box], np.ndarray], layout: Layout
) -> Callable[[Box], np.ndarray]:
    """Readers drop an axis of the size 1, which a lone feature or class keeps."""
    return partial(_read_one_layer, read) if layout.leading == (1,) else read


def _read_one_layer(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return read(box).reshape(1, *box.shape)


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


def by_value(stored: Mapping[str, Any], kind: Callable) -> dict[int, Any]:
    """The entries of a JSON object whose keys are label values."""
    return {int(key): kind(item) for key, item in stored.items() if key.isdecimal()}


def converted(volume: Volume, dtype: DTypeLike) -> Volume:
    """The volume with its voxels cast to `dtype`."""
    layout = replace(volume.layout, dtype=np.dtype(dtype))
    return replace(volume, layout=layout, read=partial(_read_as, volume.read, layout.dtype))


def _read_as(read: Callable[[Box], np.ndarray], dtype: np.dtype, box: Box) -> np.ndarray:
    return read(box).astype(dtype, copy=False)


def volume_in_memory(voxels: np.ndarray, grid: Grid, names: dict[int, str] | None = None) -> Volume:
    """A volume of an array that nobody will change, as it is not copied."""
    layout = Layout(grid, voxels.dtype, names or {})
    return Volume(layout, partial(_cut, voxels), fingerprint(layout, voxels), "the array")


def _cut(voxels: np.ndarray, box: Box) -> np.ndarray:
    return voxels[(..., *box.slices)]
