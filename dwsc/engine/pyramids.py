"""The coarser levels of a store of labels, which viewers show from afar."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import zarr

from dwsc.base.boxes import Box
from dwsc.engine.records import BlockStore
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.chunks import Chunks
from dwsc.io.volumes.formats.omezarr import create_levels


def add_levels(store: BlockStore) -> int:
    """Fill each level with every second voxel of the one before, and count them all."""
    levels = [store.voxels, *create_levels(store.path, store.voxels)]
    for finer, coarser in pairwise(levels):
        chunks = Box.whole(coarser.shape).split(coarser.chunks)
        run_tasks(
            "Adding coarser levels",
            _Halving(f"{store.identity} {coarser.path}", finer, coarser),
            chunks,
        )
    return len(levels)


@dataclass(frozen=True)
class _Halving:
    identity: str
    finer: zarr.Array
    coarser: zarr.Array

    def __call__(self, chunk: Box) -> None:
        source = Box.of(2 * np.array(list(chunk.ranges))).clip(Box.whole(self.finer.shape))
        labels = Chunks.of(self.finer).read(source)
        Chunks.of(self.coarser).write(chunk, labels[::2, ::2, ::2])
