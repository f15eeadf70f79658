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

#: The weights to which held-out labels may raise a class's, and the Dice that this must gain.
_FLOORS = np.array([0, 1, 2, 4, 8, 16, 64.0])
_MIN_GAIN = 0.03
_STEPS = (0, 1, 2, 4, 8, 16)
_WEIGHT_AT_EVEN_ODDS = 0.5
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
    overlaps = np.array(
        [
            fold.by_weights(np.vstack([np.zeros(len(values)), its_candidates]))
            for fold, its_candidates in zip(folds, by_fold, strict=True)
        ]
    )
    model_alone, by_weights, position_alone = overlaps[:, 0], overlaps[:, 1:-1], overlaps[:, -1]

    steps = _STEPS if settings.diffusion is None else (settings.diffusion,)
    by_steps = np.array(
        [
            fold.by_steps(_best_weights(by_fold[n], np.delete(by_weights, n, 0), is_tested), steps)
            for n, fold in enumerate(folds)
        ]
    )
    filled = [by_steps[n, _best(np.delete(by_steps, n, 0), is_tested)] for n in range(len(folds))]

    weights = _best_weights(candidates, by_weights, is_tested)
    dices = dice_of(np.sum([filled, model_alone, position_alone], axis=1))
    held_out = HeldOutDice(*np.where(is_tested, dices, np.nan))
    return Choice(weights, steps[_best(by_steps, is_tested)]), held_out


def _candidates(trial: Trial, settings: FillSettings) -> np.ndarray:
    """Rising weights (candidates, classes). Strokes outline nothing, so theirs start from 0."""
    drawing = trial.filler.drawing
    if settings.position_weight is not None:
        return np.full((1, len(drawing.values)), float(settings.position_weight))
    start = np.zeros(len(drawing.values))
    if isinstance(drawing, Slices):
        confirmed, placed = trial.confirmations()
        odds = confirmed / (placed - confirmed + 1)
        start = np.minimum(_WEIGHT_AT_EVEN_ODDS * odds, _MAX_STARTING_WEIGHT).round(1)
    return np.maximum(start, _FLOORS[:, None])


def _best_weights(
    candidates: np.ndarray, overlaps: np.ndarray, is_tested: np.ndarray
) -> tuple[float, ...]:
    """Each class's least weight that is nearly as good as any. `overlaps` are by fold."""
    dices = dice_of(overlaps.sum(axis=0))
    is_good = (dices >= dices.max(axis=0) - _MIN_GAIN) | ~is_tested
    return tuple(np.choose(is_good.argmax(axis=0), candidates).tolist())


def _best(overlaps: np.ndarray, is_tested: np.ndarray) -> int:
    """The place of the best mean Dice. `overlaps` are by fold."""
    return int(dice_of(overlaps.sum(axis=0))[:, is_tested].mean(axis=1).argmax())
