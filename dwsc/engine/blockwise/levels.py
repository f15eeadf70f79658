"""The coarser levels of a store of labels, which viewers show from afar."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import zarr

from dwsc.base.boxes import Box
from dwsc.engine.blockwise.store import BlockStore
from dwsc.engine.tasks import in_batches, run_tasks
from dwsc.io.volumes.access.chunks import Chunks
from dwsc.io.volumes.formats.omezarr import create_levels

_CHUNKS_A_TASK = 32


def add_levels(store: BlockStore) -> int:
    """Fill each level with every second voxel of the one before. Return how many there are."""
    levels = [store.voxels, *create_levels(store.path, store.voxels)]
    for finer, coarser in pairwise(levels):
        halve = _Halving(f"{store.identity} {coarser.path}", finer, coarser)
        chunks = Box.whole(coarser.shape).split(coarser.chunks)
        run_tasks("Adding coarser levels", halve, in_batches(chunks, _CHUNKS_A_TASK))
    return len(levels)


@dataclass(frozen=True)
class _Halving:
    """Writes some chunks of a level."""

    identity: str
    finer: zarr.Array
    coarser: zarr.Array

    def __call__(self, chunks: Sequence[Box]) -> None:
        finer, coarser = Chunks.of(self.finer), Chunks.of(self.coarser)
        for chunk in chunks:
            doubled = Box.of((2 * start, 2 * stop) for start, stop in chunk.ranges)
            labels = finer.read(doubled.clip(Box.whole(self.finer.shape)))
            coarser.write(chunk, labels[::2, ::2, ::2])
