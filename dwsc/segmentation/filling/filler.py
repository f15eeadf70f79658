"""A model and a drawing bound to one scan, which they label a tile at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.filling.drawing import Drawing
from dwsc.segmentation.filling.fusion import combine, conductances, diffuse

#: A tile has about this many values, over all classes and channels and without its margin.
_TILE_VALUES = 2**23
#: What labelling a tile holds at most, with the widest margin.
TILE_BYTES = 40 * _TILE_VALUES


class Choice(NamedTuple):
    """The `weights` of position by class, and the `steps` of diffusion."""

    weights: tuple[float, ...]
    steps: int


@dataclass(frozen=True, eq=False)
class Filler:
    """The model's `probabilities` may lack classes of the `drawing`.

    `noise` is each channel's usual step between neighbouring voxels of one class.
    """

    scan: Volume
    drawing: Drawing
    probabilities: Volume
    noise: np.ndarray

    def slabs(self, choice: Choice, block: Box, depth: int) -> Iterator[tuple[Box, np.ndarray]]:
        """The labels of a block, so many planes at a time."""
        values = self.drawing.label_values
        for slab in block.split((depth, *block.shape[1:])):
            labels = np.empty(slab.shape, values.dtype)
            for tile in self.tiles(slab):
                [classes] = self.classes(tile, choice.weights, [choice.steps])
                labels[tile.within(slab)] = values.take(classes)
            yield slab, labels

    def tiles(self, box: Box) -> list[Box]:
        """Pieces of a box that fit in memory, and have little surface."""
        most = _TILE_VALUES / (len(self.drawing.values) + len(self.noise))
        counts = np.ones(3, int)
        while (sides := np.ceil(box.shape / counts)).prod() > most:
            counts[sides.argmax()] += 1
        shape: Shape = tuple(sides.astype(int).tolist())
        return box.split(shape)

    def classes(
        self, tile: Box, weights: Sequence[float], steps: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """The class of each voxel, after each of the rising numbers of `steps`."""
        around = tile.grow(steps[-1]).clip(self.scan.box)
        shares = combine(*self.evidence(around), np.array(weights, np.float32))
        known = self.drawing.known(around)
        channels = self.scan.read(around).reshape(-1, *around.shape)
        flows = conductances(channels, self.noise, self.scan.grid.spacing)
        for more in np.diff(steps, prepend=0).tolist():
            diffuse(shares, flows, known, more)
            yield shares[:, *tile.within(around)].argmax(axis=0)

    def evidence(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The model's probability and the nearness of each class: (classes, z, y, x)."""
        learned = np.isin(self.drawing.values, self.probabilities.layout.stack["class"])
        probabilities = self.probabilities.read(box)
        if not learned.all():
            padded = np.zeros((len(learned), *box.shape), np.float32)
            padded[learned] = probabilities
            probabilities = padded
        return probabilities, self.drawing.nearness(box)
