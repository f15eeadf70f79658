"""Choosing how much position counts and how far to diffuse, and judging that on held-out labels.

Holding a slice out doubles the gap there, so position does far worse in a fold than it will in the
end. A class's weight therefore starts from how often the model confirms its interpolation at the
true gap. Held-out labels can only raise it, as they do for a class that the model cannot see.
"""

from typing import NamedTuple

import numpy as np

from dwsc.segmentation.filling.filler import Choice
from dwsc.segmentation.filling.settings import FillSettings
from dwsc.segmentation.filling.slices import Slices
from dwsc.segmentation.filling.trials import Trial, dice_of

#: The weights to which held-out labels may raise a class's.
_FLOORS = np.array([0, 1, 2, 4, 8, 16, 64.0])
#: The Dice that raising must gain, in two folds at least. A class has few labels to show it.
_CLEAR_GAIN = 0.1
_STEPS = (0, 1, 2, 4, 8, 16)
_MAX_STARTING_WEIGHT = 16


class HeldOutDice(NamedTuple):
    """By class, and NaN for one that could not be tested."""

    filled: np.ndarray
    model_alone: np.ndarray
    position_alone: np.ndarray


def validate(
    whole: Trial, folds: list[Trial], settings: FillSettings
) -> tuple[Choice, HeldOutDice]:
    """The best choice, and how well each fold does with the choice that the others make."""
    values = whole.filler.drawing.values
    candidates = _candidates(whole, settings)
    is_tested = np.not_equal(values, 0) & (sum(fold.held_out_voxels() for fold in folds) > 0)
    if not is_tested.any():
        choice = Choice(tuple(candidates[0].tolist()), settings.diffusion or 0)
        return choice, HeldOutDice(*np.full((3, len(values)), np.nan))

    by_fold = [_candidates(fold, settings) for fold in folds]
    by_weights = np.array(list(map(Trial.by_weights, folds, by_fold)))

    steps = _STEPS if settings.diffusion is None else (settings.diffusion,)
    by_steps = np.array(
        [
            fold.by_steps(_best_weights(by_fold[n], _others(by_weights, n)), steps)
            for n, fold in enumerate(folds)
        ]
    )
    filled = sum(by_steps[n, _best(_others(by_steps, n), is_tested)] for n in range(len(folds)))

    choice = Choice(_best_weights(candidates, by_weights), steps[_best(by_steps, is_tested)])
    dices = dice_of(np.array([filled, *by_weights[:, -2:].sum(axis=0)]))
    return choice, HeldOutDice(*np.where(is_tested, dices, np.nan))


def _others(by_fold: np.ndarray, fold: int) -> np.ndarray:
    return np.delete(by_fold, fold, axis=0)


def _candidates(trial: Trial, settings: FillSettings) -> np.ndarray:
    """Rising weights (candidates, classes). Strokes outline nothing, so theirs start from 0."""
    drawing = trial.filler.drawing
    if settings.position_weight is not None:
        return np.full((1, len(drawing.values)), float(settings.position_weight))
    start = np.zeros(len(drawing.values))
    if isinstance(drawing, Slices):
        start = _starting_weights(*trial.agreement())
    return np.maximum(start, _FLOORS[:, None])


def _starting_weights(both: np.ndarray, placed: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """Half the odds that the model confirms a voxel of the interpolation.

    An interpolation that is right but misses most of a class must not cut off the rest. So four
    times the odds that it confirms a voxel of the model are a bound.
    """
    model_confirms = both / (placed - both + 1)
    position_confirms = both / (modelled - both + 1)
    weights = np.minimum(model_confirms / 2, 4 * position_confirms)
    return np.minimum(weights, _MAX_STARTING_WEIGHT).round(1)


def _best_weights(candidates: np.ndarray, overlaps: np.ndarray) -> tuple[float, ...]:
    """Each class's first candidate or, if position beats the model, the best that clearly gains.

    `overlaps` has `Trial.by_weights` of each fold.
    """
    *dices, model_alone, position_alone = dice_of(overlaps.sum(axis=0))
    by_fold = dice_of(overlaps[:, :-2])
    gains_clearly = np.sum(by_fold > by_fold[:, :1] + _CLEAR_GAIN, axis=0) >= 2
    best = np.argmax(dices * (gains_clearly & (position_alone > model_alone)), axis=0)
    return tuple(np.choose(best, candidates).tolist())


def _best(overlaps: np.ndarray, is_tested: np.ndarray) -> int:
    """The place of the best mean Dice. `overlaps` are by fold."""
    return int(dice_of(overlaps.sum(axis=0))[:, is_tested].mean(axis=1).argmax())
