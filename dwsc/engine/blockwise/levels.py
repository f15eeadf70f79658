"""The coarser levels of a store of labels, which viewers show from afar."""

from dataclasses import dataclass
from itertools import pairwise

import zarr

from dwsc.base.boxes import Box
from dwsc.engine.blockwise.store import BlockStore
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.access.chunks import Chunks
from dwsc.io.volumes.formats.omezarr import create_levels


def add_levels(store: BlockStore) -> int:
    """Fill each level with every second voxel of the one before. Return how many there are."""
    levels = [store.voxels, *create_levels(store.path, store.voxels)]
    for finer, coarser in pairwise(levels):
        halve = _Halving(f"{store.identity} {coarser.path}", finer, coarser)
        run_tasks("Adding coarser levels", halve, Box.whole(coarser.shape).split(coarser.chunks))
    return len(levels)


@dataclass(frozen=True)
class _Halving:
    """Writes one chunk of a level."""

    identity: str
    finer: zarr.Array
    coarser: zarr.Array

    def __call__(self, chunk: Box) -> None:
        doubled = Box.of((2 * start, 2 * stop) for start, stop in chunk.ranges)
        labels = Chunks.of(self.finer).read(doubled.clip(Box.whole(self.finer.shape)))
        Chunks.of(self.coarser).write(chunk, labels[::2, ::2, ::2])
