"""The data of layers: arrays of a scan's shape that hold only what is in view."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.live.indexing import SparseArray

_SLAB_BYTES = 2**28


class Slabs:
    """Reads a volume as (c, z, y, x), and keeps the planes that were decoded with the last one."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self._kept = Box.whole((0, 0, 0)), np.empty(0)

    def read(self, box: Box) -> np.ndarray:
        slab, voxels = self._kept
        if box.clip(slab) != box:
            slab = self._slab_around(box)
            voxels = self.volume.read(slab).reshape(-1, *slab.shape)
            if voxels.nbytes <= _SLAB_BYTES:
                self._kept = slab, voxels
        return voxels[:, *box.within(slab)]

    def _slab_around(self, box: Box) -> Box:
        axis = int(np.argmin(box.shape))
        depth = self.volume.chunks[axis]
        plane_bytes = self.volume.nbytes * box.size // self.volume.box.size
        while depth > 1 and depth * plane_bytes > _SLAB_BYTES:
            depth //= 2
        start = box.start[axis] // depth * depth
        return box.along(axis, start, start + depth).hull(box).clip(self.volume.box)


class Channel(SparseArray):
    """One channel of a volume."""

    def __init__(self, slabs: Slabs, number: int, dtype: DTypeLike | None = None) -> None:
        self.shape = slabs.volume.grid.shape
        self.dtype = np.dtype(dtype or slabs.volume.layout.dtype)
        self._slabs = slabs
        self._number = number

    def read(self, box: Box) -> np.ndarray:
        if not box.size:
            return np.zeros(box.shape, self.dtype)
        return self._slabs.read(box)[self._number].astype(self.dtype)

    def __setitem__(self, key: Any, values: Any) -> None:
        raise InputError(
            f"{self._slabs.volume.name} is never changed. To paint on a copy, start from it in "
            "Plugins > Paint and segment."
        )


class Colours:
    """The red, green and blue channels of a volume, as (z, y, x, 3)."""

    ndim = 4

    def __init__(self, slabs: Slabs) -> None:
        self._channels = [Channel(slabs, number) for number in range(3)]
        self.shape = (*slabs.volume.grid.shape, 3)
        self.dtype = slabs.volume.layout.dtype
        self.size = 3 * slabs.volume.box.size

    def __getitem__(self, key: Any) -> np.ndarray:
        key = key if isinstance(key, tuple) else (key,)
        space = (*key, *[slice(None)] * 3)[:3]
        return np.stack([each[space] for each in self._channels], axis=-1)[..., *key[3:]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class Patch(SparseArray):
    """Zeros, but for the one box that `show` was last given."""

    def __init__(self, shape: Shape, dtype: DTypeLike) -> None:
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.clear()

    def show(self, box: Box, values: np.ndarray) -> None:
        self._shown = box, values

    def clear(self) -> None:
        self.show(Box.whole((0, 0, 0)), np.empty((0, 0, 0)))

    def read(self, box: Box) -> np.ndarray:
        shown, values = self._shown
        voxels = np.zeros(box.shape, self.dtype)
        if (part := box.clip(shown)).size:
            voxels[part.within(box)] = values[part.within(shown)]
        return voxels

    def __setitem__(self, key: Any, values: Any) -> None:
        raise InputError("This layer only shows the preview. Paint in the layer of strokes.")
