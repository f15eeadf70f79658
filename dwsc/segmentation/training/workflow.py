"""Training: validate on held-out scans or slabs, choose by the results, then fit to everything."""

import dataclasses
import json
import logging
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.objects.rules import Rule
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.cascade_learner import CascadeLearner
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.folds import Folds, folds_of
from dwsc.segmentation.training.gathering import gather_examples
from dwsc.segmentation.training.held_out import HeldOut, Overlap, evaluate, first_good
from dwsc.segmentation.training.learner import Learner
from dwsc.segmentation.training.recipe import TrainingRecipe, uses_networks
from dwsc.voxels.scorer import Scorer

log = logging.getLogger(__name__)

#: What the held-out Dice covers, by label mode.
_HELD_OUT_ON = {
    "dense": "all voxels",
    "slices": "the labelled slices alone",
    "scribbles": "the strokes alone, which are easier than the rest of the scan",
}

Report = dict[str, Any]


class _Choice(NamedTuple):
    """A learner's `candidate`, its clean-up `rules` by class, and its `temperature`."""

    candidate: int
    rules: dict[int, Rule]
    temperature: float = 1.0


def train(pairs: Sequence[tuple], settings: TrainingSettings) -> tuple[VoxelModel, Report]:
    """The model, and a report of how it was made and how it did on held-out labels."""
    examples = _with_two_classes(gather_examples(pairs, settings))
    learner = learner_for(settings, examples.recipe)
    validation = examples.recipe.validation
    folds = folds_of(examples, validation.folds)
    lighter = learner.with_effort(learner.recipe.effort * validation.effort)
    results = run_tasks("Validating", partial(_validate, lighter, examples, folds), folds.numbers)
    by_fold = [candidates for candidates in results if candidates]
    choice = _choose(examples, by_fold)
    learner = learner.keeping(choice.candidate)
    scorer = learner.fit(examples).tempered(choice.temperature)
    report = {
        "held_out_by": folds.unit,
        "held_out_on": _HELD_OUT_ON[examples.mode],
        "held_out_dice": _held_out_dice(examples, by_fold),
        "offered_features": learner.offered_features(examples),
        "temperature": choice.temperature,
        "recipe": _as_json(learner.recipe),
    }
    return _model(examples, scorer, choice.rules.values()), report


def retrain(
    pairs: Sequence[tuple], settings: TrainingSettings, previous: VoxelModel, report: Report
) -> tuple[VoxelModel, Report]:
    """Fit once, with the choices that validation made for the `previous` model."""
    examples = _with_two_classes(gather_examples(pairs, settings, like=previous))
    learner = learner_for(settings, examples.recipe).like(previous.scorer)
    scorer = learner.fit(examples).tempered(report["temperature"])
    labels = {0, *examples.values}
    rules = [rule for rule in previous.rules if {rule.value, rule.becomes} <= labels]
    changes = {
        "held_out_by": None,
        "held_out_on": None,
        "held_out_dice": dict.fromkeys(examples.values),
        "recipe": _as_json(learner.recipe),
    }
    return _model(examples, scorer, rules), report | changes


def learner_for(settings: TrainingSettings, recipe: TrainingRecipe) -> Learner:
    if uses_networks(settings):
        return CascadeLearner(settings, recipe)
    # Only this learner needs scikit-learn, which is slow to import.
    from dwsc.segmentation.training.method_learner import MethodLearner

    return MethodLearner(settings, recipe)


def _with_two_classes(examples: Examples) -> Examples:
    if examples.counts.any(axis=0).sum() < 2:
        raise InputError(
            "The labelled voxels hold one class, but two are needed. Label some background too."
        )
    return examples


def _model(examples: Examples, scorer: Scorer, rules: Iterable[Rule]) -> VoxelModel:
    return VoxelModel(
        values=examples.values,
        names=examples.names,
        channels=examples.channels,
        grey_scales=examples.grey_scales,
        spacing=examples.spacing,
        scorer=scorer,
        rules=tuple(rules),
        colours=examples.colours,
        training_grid=examples.grid,
    )


def _as_json(recipe: TrainingRecipe) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(recipe)))


def _validate(learner: Learner, examples: Examples, folds: Folds, fold: int) -> list[HeldOut]:
    """How each candidate does on one fold. All that is fitted, bins too, sees only the others."""
    seen, held_out = folds.split(examples, fold)
    if seen.counts.any(axis=0).sum() < 2 or not held_out.counts.any():
        return []
    return evaluate(learner.fit_candidates(seen), held_out, learner.settings.seed)


def _choose(examples: Examples, by_fold: list[list[HeldOut]]) -> _Choice:
    """The cheapest candidate that is as good as any. Without any results, it is the last."""
    if not by_fold:
        return _Choice(-1, {})
    objects = np.flatnonzero(examples.is_object).tolist()
    choices, mean_dices = [], []
    for candidate, parts in enumerate(zip(*by_fold, strict=True)):
        pooled = HeldOut.pooled(parts)
        rules = {index: rule for index in objects if (rule := pooled.rule_for(examples, index))}
        dices = [pooled.overlap(index, rules.get(index)).dice for index in objects]
        choices.append(_Choice(candidate, rules, pooled.temperature))
        mean_dices.append(float(np.nan_to_num(dices).mean()))
    log.debug("Held-out mean Dice of the candidates: %s", mean_dices)
    return choices[first_good(mean_dices, examples.recipe.validation.price_of_sparsity)]


def _held_out_dice(examples: Examples, by_fold: list[list[HeldOut]]) -> dict[int, float | None]:
    """By label value. Each fold is judged with the choices that the other folds would make."""
    totals = np.zeros((len(examples.values), len(Overlap._fields)))
    for fold, candidates in enumerate(by_fold):
        choice = _choose(examples, by_fold[:fold] + by_fold[fold + 1 :])
        for index in range(len(totals)):
            totals[index] += candidates[choice.candidate].overlap(index, choice.rules.get(index))
    overlaps = [Overlap(*row) for row in totals.tolist()]
    return {
        value: overlap.dice if overlap.true else None
        for value, overlap in zip(examples.values, overlaps, strict=True)
        if value
    }
