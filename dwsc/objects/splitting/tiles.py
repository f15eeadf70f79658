"""The watershed of a large volume, a tile at a time.

A tile is cut together with a margin that holds each of its objects whole. The tiles are the same
whatever the workers and their memory, so even the cuts through larger objects never vary.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.joining import Tiling
from dwsc.objects.measuring.space import Space
from dwsc.objects.splitting.watershed import watershed

log = logging.getLogger(__name__)

#: In voxels, by the number of dimensions.
TILE_SIDES = {2: 2048, 3: 256}
USUAL_SIZES = {2: 256, 3: 64}
_BYTES_A_VOXEL = 11
_MOST_VOXELS = 2 * 10**9  # which the watershed numbers in 32 bits


@dataclass(frozen=True, eq=False)
class Splitting:
    """How to cut `labels` whose objects are up to `size` of the smallest voxel steps across.

    `connectivity` and `neck` are as for `watershed`.
    """

    labels: Volume
    space: Space
    connectivity: int
    neck: float
    size: int

    @property
    def tiling(self) -> Tiling:
        shape = self.labels.grid.shape
        dimensions = len(self.space.axes)
        side = TILE_SIDES[dimensions]
        # A volume that is no larger than a tile with its usual margins is cut whole.
        is_small = self.labels.box.size <= 3 * side**dimensions
        return Tiling(shape, shape if is_small else (side, side, side))

    def check_memory(self, allowed: int) -> None:
        """Refuse tiles that a task with so many bytes cannot cut."""
        sides = np.add(self.tiling.block_shape, 2 * np.array(self._margins))
        voxels = int(np.minimum(sides, self.labels.grid.shape).prod())
        if voxels * _BYTES_A_VOXEL > allowed or voxels > _MOST_VOXELS:
            raise InputError(
                f"A worker needs {voxels * _BYTES_A_VOXEL / 1e6:,.0f} MB to split objects of "
                f"{self.size} voxels, but has {allowed / 1e6:,.0f} MB. Lower `split_size` or "
                "`workers`, or raise `memory_limit`."
            )

    def warn_if_cut_in_parts(self, longest: float) -> None:
        """Say so if the `longest` object that came out may not have been seen whole."""
        step = min(self.space.extent([axis]) for axis in self.space.axes)
        if longest > self.size * step and self.tiling.levels:
            log.warning(
                "%s has objects that are up to %.0f voxels across after splitting. Those over %d "
                "may be cut where two tiles meet. Raise `split_size` to rule that out.",
                self.labels.name,
                longest / step,
                self.size,
            )

    def pieces(self) -> Volume:
        """The pieces. Their values tell them apart only within the box that is read."""
        layout = Layout(self.labels.grid, np.dtype(np.uint32))
        return replace(self.labels, layout=layout, read=self._read, identity=fingerprint(self))

    @property
    def _spacing(self) -> np.ndarray:
        spacing = self.labels.grid.spacing
        # Rounded, so that the noise in a header does not settle ties.
        return np.maximum(spacing / spacing[self.space.axes].min(), 1).round(3)

    @property
    def _margins(self) -> Shape:
        return tuple((np.ceil(self.size / self._spacing).astype(int) + 1).tolist())

    def _read(self, box: Box) -> np.ndarray:
        low = np.subtract(box.start, self._margins)
        high = np.add(box.stop, self._margins)
        around = Box.of(zip(low, high, strict=True)).clip(self.labels.box)
        labels = np.ascontiguousarray(read_labels(self.labels, around))
        if not labels[box.within(around)].any():
            return np.zeros(box.shape, np.uint32)
        pieces = watershed(labels, self._spacing, self.connectivity, self.neck, self.size)
        return pieces[box.within(around)].copy()
