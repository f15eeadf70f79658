"""Finding out what kind of task it is, by trying small networks on a sample of held-out voxels."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Mix
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.scorer import Scorer


class Trial(NamedTuple):
    """By scorer and object: the voxels that are `right`, and the `true` and `predicted` ones."""

    right: np.ndarray
    true: np.ndarray
    predicted: np.ndarray

    @classmethod
    def pooled(cls, trials: Sequence["Trial"]) -> "Trial":
        return cls(*np.sum(trials, axis=0))

    def mean_dice(self, classes: np.ndarray | bool = True) -> list[float]:
        """Each scorer's, over those of some `classes` (a mask) that the sample holds."""
        judged = classes & (self.true[0] > 0)
        if not judged.any():
            return [0.0] * len(self.true)
        dice = 2 * self.right[:, judged] / (self.true + self.predicted)[:, judged]
        return dice.mean(axis=1).tolist()


def run_trial(
    scorers: Sequence[Scorer], held_out: Examples, mix: Mix, size: int, seed: int
) -> Trial:
    """How `scorers`, which all have the same filters, do on a sample of `held_out`."""
    draw = Draw("Testing", mix, size, scorers[0], partial(_best_classes, scorers), (seed, 1))
    predictions, truth = sample(held_out, draw)
    counts = np.zeros((len(Trial._fields), len(scorers), len(held_out.values)))
    for number, predicted in enumerate(predictions.T):
        for row, classes in zip(counts, (truth[predicted == truth], truth, predicted), strict=True):
            row[number] = np.bincount(classes, minlength=len(held_out.values))
    return Trial(*counts * held_out.is_object)


def _best_classes(scorers: Sequence[Scorer], pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
    return np.column_stack([each.score_points(pyramid, points).argmax(axis=1) for each in scorers])
