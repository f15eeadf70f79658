"""Which axes of a stored array are channels, and which are z, y and x."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.geometry import STANDARD_AXES
from dwsc.io.volumes.volume import MAX_CHANNELS, SPACE

_MAX_COLOURS = 4
_MIN_PICTURE_SIDE = 32
_ROLES = {**dict.fromkeys(SPACE, "space"), "c": "channel", "channel": "channel"}
_ROLES |= {"t": "time", "time": "time"}


@dataclass(frozen=True)
class Axes:
    """The axes of a stored array with these `sizes`, in C order.

    `space` numbers those that become (z, y, x) or (y, x), and `channel` those that together become
    c. All others have the size 1.
    """

    sizes: Shape
    space: tuple[int, ...]
    channel: tuple[int, ...] = ()

    @classmethod
    def of(cls, source: object, sizes: Sequence[int], roles: Sequence[str]) -> "Axes":
        """From the role that a format gives each axis: "space", "channel" or "time"."""
        sizes = tuple(map(int, sizes))
        if min(sizes, default=0) < 1 or roles.count("space") < 2:
            raise InputError(
                f"{source} has the shape {sizes}, but a volume has voxels along 2 or 3 axes. "
                "Check the path."
            )
        stored = list(enumerate(zip(sizes, roles, strict=True)))
        space = tuple(axis for axis, (_, role) in stored if role == "space")[-3:]
        channel = tuple(axis for axis, (_, role) in stored if role == "channel")
        for axis, (size, role) in stored:
            if size > 1 and axis not in space + channel:
                what = "a time axis" if role == "time" else "an axis beside space and channels"
                raise InputError(
                    f"{source} has {what}, of length {size} (shape {sizes}). Save the volume that "
                    "you want on its own or, if that axis holds slices, save it as z."
                )
        return cls(sizes, space, channel)

    @classmethod
    def named(cls, source: object, sizes: Sequence[int], names: Sequence[str | None]) -> "Axes":
        """From names such as "t", "c", "z", "y" and "x". Others leave it to `unnamed`."""
        roles = [_ROLES.get(str(name).lower(), "") for name in names]
        if len(roles) != len(sizes) or not all(roles):
            return cls.unnamed(source, sizes)
        return cls.of(source, sizes, roles)

    @classmethod
    def unnamed(cls, source: object, sizes: Sequence[int]) -> "Axes":
        """The axes of a bare array: (y, x), (z, y, x) or (c, z, y, x), among any of the size 1.

        The channels are last instead if that axis is the shorter, and either it is as short as
        colours are or the first is too long for channels. A picture may be (y, x, colours).

        >>> shapes = (2, 9, 9, 9), (9, 9, 9, 3), (1, 9, 9, 9)
        >>> [Axes.unnamed("scan", shape).channel for shape in shapes]
        [(0,), (3,), ()]
        """
        kept = [axis for axis, size in enumerate(sizes) if size != 1 or len(sizes) <= 3]
        if len(sizes) == 4 and kept == [0, 2, 3] and sizes[0] <= MAX_CHANNELS:
            kept = [0, 1, 2, 3]  # a 2-D image with channels
        roles = ["space" if axis in kept else "" for axis in range(len(sizes))]
        if len(kept) == 3 and looks_like_a_picture([sizes[axis] for axis in kept]):
            roles[kept[-1]] = "channel"
        if len(kept) == 4:
            first, last = sizes[kept[0]], sizes[kept[-1]]
            is_last = last < first and (last <= _MAX_COLOURS or first > MAX_CHANNELS)
            roles[kept[-1] if is_last else kept[0]] = "channel"
        return cls.of(source, sizes, roles)

    @property
    def shape(self) -> Shape:
        """The volume's (z, y, x)."""
        return self.spatial(self.sizes)

    @property
    def channel_count(self) -> int:
        return math.prod(self.sizes[axis] for axis in self.channel)

    def spatial(self, by_axis: Sequence[int]) -> Shape:
        """The (z, y, x) among sizes for every stored axis, such as those of a chunk."""
        return (1, *(by_axis[axis] for axis in self.space))[-3:]

    def stored_box(self, box: Box) -> Box:
        """Where a (z, y, x) `box` lies in the stored array, with all its channels."""
        ranges = dict(zip(self.space, list(box.ranges)[-len(self.space) :], strict=True))
        return Box.of(ranges.get(axis, (0, size)) for axis, size in enumerate(self.sizes))

    def reader(self, read_stored: Callable[[Box], np.ndarray]) -> Callable[[Box], np.ndarray]:
        """A volume's `read`, from a function that reads boxes with all the stored axes."""
        return partial(self._read, read_stored)

    def _read(self, read_stored: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
        values = read_stored(self.stored_box(box))
        order = self.channel + self.space
        leading = (self.channel_count,) if self.channel_count > 1 else ()
        return np.moveaxis(values, order, range(len(order))).reshape(*leading, *box.shape)


def looks_like_a_picture(shape: Sequence[int]) -> bool:
    """Whether an array is more likely (y, x, colours) than a volume of 3 or 4 voxels' width."""
    return len(shape) == 3 and shape[-1] in (3, 4) and min(shape[:2]) >= _MIN_PICTURE_SIDE


def directions_of(names: Sequence[str]) -> np.ndarray:
    """The directions of two or three stored axes that are called z, y and x, in any order."""
    names = [name.lower() for name in names]
    order = [name for name in SPACE if name not in names] + names
    if sorted(order) != sorted(SPACE):
        return STANDARD_AXES
    return STANDARD_AXES[:, [SPACE.index(name) for name in order]]
