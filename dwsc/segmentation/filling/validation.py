"""Choosing how much position counts and how far to diffuse, on labels that were held out.

Each half of the drawing trains a model and gives a nearness, and is judged on the other half.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.filling.drawing import Drawing
from dwsc.segmentation.filling.filler import Choice, Filler
from dwsc.segmentation.filling.fusion import combine
from dwsc.segmentation.filling.settings import FillSettings
from dwsc.segmentation.labels import UNKNOWN

WEIGHTS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)
STEPS = (0, 1, 2, 4, 8, 16)
#: The Dice that a class must gain from a weight of its own, since it has few labels to show it.
_OWN_WEIGHT_GAIN = 0.02
#: A half is judged on about so many voxels of tiles, with a few tiles for every class.
_VOXELS = 2**23
_TILES_A_CLASS = 2


@dataclass(frozen=True, eq=False)
class Fold:
    """A `filler` that knows half of the `whole` drawing, and the `tiles` in which it is judged.

    An overlap is an array (..., 2, classes): twice the voxels that are rightly found, and the sum
    of those that are found and those that are true. Overlaps add up, and their ratio is the Dice.
    """

    filler: Filler
    whole: Drawing
    tiles: Sequence[Box] = ()

    @classmethod
    def of(cls, filler: Filler, whole: Drawing, seed: int) -> Self:
        tiles = filler.tiles(filler.scan.box)
        by_tile = run_tasks("Finding held-out labels", cls(filler, whole).classes_in, tiles)
        chosen: list[Box] = []
        tiles_of_class = np.zeros(len(whole.values), int)
        for number in np.random.default_rng(seed).permutation(len(tiles)):
            classes = by_tile[number]
            has_room = len(chosen) * tiles[0].size < _VOXELS
            if classes and (has_room or tiles_of_class[classes].min() < _TILES_A_CLASS):
                chosen.append(tiles[number])
                tiles_of_class[classes] += 1
        return cls(filler, whole, chosen)

    def classes_in(self, tile: Box) -> list[int]:
        return np.unique(self._held_out(tile)[1]).tolist()

    def by_weight(self, weights: Sequence[float]) -> np.ndarray:
        """The overlap without diffusion at each weight, and last that of position alone."""
        return self._total("Weighing position", partial(self._by_weight, weights))

    def by_steps(self, weights: Sequence[float], steps: Sequence[int]) -> np.ndarray:
        """The overlap after each number of steps, with these weights by class."""
        return self._total("Trying diffusion", partial(self._by_steps, weights, steps))

    def _total(self, step: str, overlap: Callable[[Box], np.ndarray]) -> np.ndarray:
        return np.sum(run_tasks(step, overlap, self.tiles), axis=0)

    def _by_weight(self, weights: Sequence[float], tile: Box) -> np.ndarray:
        is_held_out, true = self._held_out(tile)
        probabilities, nearness = (each[:, is_held_out] for each in self.filler.evidence(tile))
        shares = [combine(probabilities, nearness, np.full(len(nearness), w)) for w in weights]
        return np.array([self._overlap(each.argmax(axis=0), true) for each in [*shares, nearness]])

    def _by_steps(self, weights: Sequence[float], steps: Sequence[int], tile: Box) -> np.ndarray:
        is_held_out, true = self._held_out(tile)
        results = self.filler.classes(tile, weights, steps)
        return np.array([self._overlap(classes[is_held_out], true) for classes in results])

    def _held_out(self, tile: Box) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the voxels that only the whole drawing has, and their classes."""
        classes = self.whole.presumed(tile)
        is_held_out = (classes != UNKNOWN) & (self.filler.drawing.presumed(tile) == UNKNOWN)
        return is_held_out, classes[is_held_out]

    def _overlap(self, found: np.ndarray, true: np.ndarray) -> np.ndarray:
        count = partial(np.bincount, minlength=len(self.whole.values))
        return np.array([2 * count(true[found == true]), count(found) + count(true)])


class HeldOutDice(NamedTuple):
    """By class, and NaN for one that could not be tested."""

    filled: np.ndarray
    model_alone: np.ndarray
    position_alone: np.ndarray


def validate(
    folds: list[Fold], values: tuple[int, ...], settings: FillSettings
) -> tuple[Choice, HeldOutDice]:
    """The best choice, and how well each fold does with the choice that the other makes."""
    is_tested = np.zeros(len(values), bool)
    for fold in folds:
        for classes in run_tasks("Finding held-out labels", fold.classes_in, fold.tiles):
            is_tested[classes] = True
    chooser = _Chooser(is_tested & np.not_equal(values, 0), settings)
    by_weight = [fold.by_weight(WEIGHTS) for fold in folds]
    choice = chooser.choose(folds, by_weight)
    if not folds:
        return choice, HeldOutDice(*np.full((3, len(values)), np.nan))

    filled = np.zeros((2, len(values)))
    for number, fold in enumerate(folds):
        others = slice(1 - number, 2 - number)
        weights, steps = chooser.choose(folds[others], by_weight[others])
        filled += fold.by_steps(weights, [steps])[0]
    model_alone, *_, position_alone = np.sum(by_weight, axis=0)
    overlaps = np.array([filled, model_alone, position_alone])
    return choice, HeldOutDice(*np.where(is_tested, _dice(overlaps), np.nan))


class _Chooser(NamedTuple):
    """It seeks the best mean Dice of the classes that it `judges`, in what the user left open."""

    judges: np.ndarray
    settings: FillSettings

    def choose(self, folds: list[Fold], by_weight: list[np.ndarray]) -> Choice:
        """Without evidence, it is the model alone."""
        has_evidence = bool(folds) and self.judges.any()
        weights = np.full(len(self.judges), self.settings.position_weight or 0.0)
        if has_evidence and self.settings.position_weight is None:
            weights = self._weights(_dice(np.sum(by_weight, axis=0)[:-1]))
        steps = self.settings.diffusion or 0
        if has_evidence and self.settings.diffusion is None:
            overlaps = [fold.by_steps(weights.tolist(), STEPS) for fold in folds]
            steps = STEPS[self._best(_dice(np.sum(overlaps, axis=0)))]
        return Choice(tuple(weights.tolist()), steps)

    def _weights(self, dices: np.ndarray) -> np.ndarray:
        shared = self._best(dices)
        needs_own = self.judges & (dices.max(axis=0) > dices[shared] + _OWN_WEIGHT_GAIN)
        return np.take(WEIGHTS, np.where(needs_own, dices.argmax(axis=0), shared))

    def _best(self, dices: np.ndarray) -> int:
        return int(dices[:, self.judges].mean(axis=1).argmax())


def _dice(overlaps: np.ndarray) -> np.ndarray:
    return overlaps[..., 0, :] / np.maximum(overlaps[..., 1, :], 1)
