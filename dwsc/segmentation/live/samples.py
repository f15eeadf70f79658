"""A bounded sample of the labelled voxels, which changes only where the strokes do."""

from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.segmentation.live.strokes import Packed, unpack

#: Of a class in a chunk, so that a short correction counts beside a whole accepted plane.
_MAX_IN_A_CHUNK = 200
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # times 2^64


class Sample(NamedTuple):
    """Stored voxels by their flat `indices`, with their `labels`.

    Each stands for `weights` labelled voxels. Those with the lowest `ranks` are taken first.
    """

    indices: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    ranks: np.ndarray

    def subset(self, members: np.ndarray) -> "Sample":
        return Sample(*(column[members] for column in self))

    def thinned(self, size: int) -> "Sample":
        """At most `size` voxels, shared evenly among the classes and then among the chunks."""
        values = np.unique(self.labels)
        kept = []
        for value in values:
            members = np.flatnonzero(self.labels == value)
            kept.append(members[np.argsort(self.ranks[members])[: size // len(values)]])
        return self.subset(np.concatenate(kept))


class Sampler:
    """Samples strokes of this `shape`, and unpacks only the chunks that have changed."""

    def __init__(self, shape: Shape, chunk_shape: Shape) -> None:
        self._shape = shape
        self._chunk_shape = chunk_shape
        self._known: dict[Shape, tuple[bytes, Sample]] = {}

    def __call__(self, chunks: Packed) -> Sample:
        """There must be a chunk."""
        known = {}
        for corner, packed in sorted(chunks.items()):
            earlier = self._known.get(corner)
            is_current = earlier is not None and earlier[0] == packed
            known[corner] = earlier if earlier and is_current else self._of_chunk(corner, packed)
        self._known = known
        parts = [sample for _, sample in known.values()]
        return Sample(*map(np.concatenate, zip(*parts, strict=True)))

    def _of_chunk(self, corner: Shape, packed: bytes) -> tuple[bytes, Sample]:
        chunk = unpack(packed, self._chunk_shape).ravel()
        inside = np.flatnonzero(chunk != 0)
        points = np.column_stack(np.unravel_index(inside, self._chunk_shape)) + corner
        indices = np.ravel_multi_index(tuple(points.T), self._shape)
        # A voxel's lot depends on its place alone, so most of a sample outlasts the next stroke.
        lots = indices.astype(np.uint64) * _GOLDEN_RATIO / 2.0**64
        order = np.lexsort((lots, chunk[inside]))
        labels = chunk[inside[order]]
        _, starts, counts = np.unique(labels, return_index=True, return_counts=True)
        ranks = np.arange(len(order)) - np.repeat(starts, counts) + lots[order]
        weights = np.repeat(np.maximum(counts / _MAX_IN_A_CHUNK, 1), counts)
        return packed, Sample(indices[order], labels, weights, ranks).subset(
            ranks < _MAX_IN_A_CHUNK
        )
