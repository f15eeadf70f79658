"""Measuring a filler on a sample of its scan's tiles.

An overlap is an array (..., 2, classes): twice the voxels that are rightly found, and the sum of
those that are found and those that are true. Overlaps add up, and their ratio is the Dice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.filling.drawing import Drawing
from dwsc.segmentation.filling.filler import Filler
from dwsc.segmentation.filling.fusion import combine
from dwsc.segmentation.labels import UNKNOWN

#: The sample has about so many voxels, and a few tiles for every class.
_VOXELS = 2**24
_TILES_A_CLASS = 4


def sample_tiles(filler: Filler, seed: int) -> list[Box]:
    """Random tiles in which something is drawn."""
    tiles = filler.tiles(filler.scan.box)
    by_tile = run_tasks("Finding the labels", partial(_classes_in, filler.drawing), tiles)
    chosen: list[Box] = []
    tiles_of_class = np.zeros(len(filler.drawing.values), int)
    for number in np.random.default_rng(seed).permutation(len(tiles)):
        classes = by_tile[number]
        has_room = len(chosen) * tiles[0].size < _VOXELS
        if classes and (has_room or tiles_of_class[classes].min() < _TILES_A_CLASS):
            chosen.append(tiles[number])
            tiles_of_class[classes] += 1
    return chosen


def _classes_in(drawing: Drawing, tile: Box) -> list[int]:
    classes = drawing.known(tile)
    return np.unique(classes[classes != UNKNOWN]).tolist()


@dataclass(frozen=True, eq=False)
class Trial:
    """A `filler`, which is judged in some `tiles` on what only the `whole` drawing has."""

    filler: Filler
    whole: Drawing
    tiles: Sequence[Box]

    def agreement(self) -> np.ndarray:
        """The undrawn voxels of each class: by both sources, by position, and by the model."""
        return self._total("Comparing position with the model", self._agreement)

    def held_out_voxels(self) -> np.ndarray:
        """How many each class has."""
        return self._total("Counting held-out labels", self._held_out_voxels)

    def by_weights(self, candidates: np.ndarray) -> np.ndarray:
        """The overlap for each row of weights, and then of the model alone and position alone."""
        return self._total("Weighing position", partial(self._by_weights, candidates))

    def by_steps(self, weights: Sequence[float], steps: Sequence[int]) -> np.ndarray:
        """The overlap after each number of steps."""
        return self._total("Trying diffusion", partial(self._by_steps, weights, steps))

    def _total(self, step: str, measure: Callable[[Box], np.ndarray]) -> np.ndarray:
        return np.sum(run_tasks(step, measure, self.tiles), axis=0)

    def _agreement(self, tile: Box) -> np.ndarray:
        is_open = self.filler.drawing.presumed(tile) == UNKNOWN
        modelled, placed = (each.argmax(axis=0)[is_open] for each in self.filler.evidence(tile))
        return np.array(list(map(self._count, (placed[placed == modelled], placed, modelled))))

    def _held_out_voxels(self, tile: Box) -> np.ndarray:
        return self._count(self._held_out(tile)[1])

    def _by_weights(self, candidates: np.ndarray, tile: Box) -> np.ndarray:
        is_held_out, true = self._held_out(tile)
        probabilities, nearness = (each[:, is_held_out] for each in self.filler.evidence(tile))
        shares = [combine(probabilities, nearness, weights) for weights in candidates]
        shares += [probabilities, nearness]
        return np.array([self._overlap(each.argmax(axis=0), true) for each in shares])

    def _by_steps(self, weights: Sequence[float], steps: Sequence[int], tile: Box) -> np.ndarray:
        is_held_out, true = self._held_out(tile)
        if not true.size:
            return np.zeros((len(steps), 2, len(weights)), int)
        results = self.filler.classes(tile, weights, steps)
        return np.array([self._overlap(classes[is_held_out], true) for classes in results])

    def _held_out(self, tile: Box) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the voxels that only the whole drawing has, and their classes."""
        classes = self.whole.presumed(tile)
        is_held_out = (classes != UNKNOWN) & (self.filler.drawing.presumed(tile) == UNKNOWN)
        return is_held_out, classes[is_held_out]

    def _overlap(self, found: np.ndarray, true: np.ndarray) -> np.ndarray:
        hits = self._count(true[found == true])
        return np.array([2 * hits, self._count(found) + self._count(true)])

    def _count(self, classes: np.ndarray) -> np.ndarray:
        return np.bincount(classes, minlength=len(self.whole.values))


def dice_of(overlaps: np.ndarray) -> np.ndarray:
    return overlaps[..., 0, :] / np.maximum(overlaps[..., 1, :], 1)
