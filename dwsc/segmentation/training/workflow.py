"""Training: validate on held-out scans or slabs, choose by the results, then fit to everything."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.objects.rules import Rule
from dwsc.segmentation.familiarity import Familiar, bank_for, looks_at, sample_looks
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.gathering import gather_examples
from dwsc.segmentation.training.learner import Learner
from dwsc.segmentation.training.networks.cascade_learner import CascadeLearner
from dwsc.segmentation.training.presets import uses_networks
from dwsc.segmentation.training.recipe import Candidate, Mix, TrainingRecipe
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.segmentation.training.validating.folds import Folds, folds_of
from dwsc.segmentation.training.validating.held_out import HeldOut, Overlap, evaluate, first_good
from dwsc.segmentation.training.validating.solitary import solitary_rules
from dwsc.segmentation.training.validating.trials import Trial
from dwsc.voxels.scorer import Scorer

#: What the held-out Dice covers, by label mode.
_HELD_OUT_ON = {
    "dense": "all voxels",
    "slices": "the labelled slices alone",
    "scribbles": "the strokes alone, which are easier than the rest of the scan",
}

Report = dict[str, Any]
Result = TypeVar("Result")
#: The examples that a fold's model sees, and those that are held out from it.
_Split = tuple[Examples, Examples]


class _Choice(NamedTuple):
    """The `place` of a candidate, its clean-up `rules` by class, and its `temperature`.

    Strays join the class `background`. `dices` has the mean held-out Dice of every candidate.
    """

    place: int
    rules: dict[int, Rule]
    temperature: float = 1.0
    background: int | None = None
    dices: Sequence[float] = ()


def train(pairs: Sequence[tuple], settings: TrainingSettings) -> tuple[VoxelModel, Report]:
    """The model, and a report of how it was made and how it did on held-out labels."""
    examples = _with_two_classes(gather_examples(pairs, settings))
    learner = learner_for(settings, examples.recipe)
    recipe = examples.recipe
    folds = folds_of(examples, recipe.validation.folds)
    splits = _splits(examples, folds)
    trials: list[Trial | None] = [None] * len(splits)
    if settings.symmetry == "auto":
        trials = run_tasks("Testing symmetry", partial(_try_symmetry, learner), splits)

    # A fold's model takes its symmetry from the trials on the other folds.
    lighter = learner.with_recipe(effort=recipe.effort * recipe.validation.effort)
    learners = [_as_trials_favour(lighter, _others(trials, fold)) for fold in range(len(splits))]
    by_fold = run_tasks("Validating", _validate, list(zip(learners, splits, strict=True)))

    choice = _choose(examples, by_fold)
    chosen = recipe.candidates[choice.place]
    learner = _as_trials_favour(learner, trials).with_recipe(candidates=(chosen,))
    scorer = learner.fit(examples).tempered(choice.temperature)
    rules = choice.rules
    if examples.mode == "scribbles" and choice.background is not None:
        rules |= solitary_rules(scorer, examples, choice.background)
    report = {
        "held_out_by": folds.unit,
        "held_out_on": _HELD_OUT_ON[examples.mode],
        "held_out_dice": _held_out_dice(examples, by_fold),
        "offered_features": learner.offered_features(examples),
        "temperature": choice.temperature,
        "symmetry_dice": _symmetry_dice(trials),
        "candidates": _with_dice(recipe.candidates, choice.dices),
        "recipe": _as_json(learner.recipe),
    }
    return _model(examples, scorer, rules.values()), report


def retrain(
    pairs: Sequence[tuple], settings: TrainingSettings, previous: VoxelModel, report: Report
) -> tuple[VoxelModel, Report]:
    """Fit once, with the choices that validation made for the `previous` model."""
    examples = _with_two_classes(gather_examples(pairs, settings, like=previous))
    learner = learner_for(settings, examples.recipe)
    earlier = report["recipe"] or {"symmetric": False, "candidates": [{}]}
    candidates = (Candidate(**earlier["candidates"][0]),)
    learner = learner.with_recipe(symmetric=earlier["symmetric"], candidates=candidates)
    learner = learner.like(previous.scorer)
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
        familiar=_familiar(examples, scorer.channels),
    )


def _familiar(examples: Examples, channels: list[int]) -> Familiar | None:
    """From labelled voxels, and from each scan as it would be sampled if it were new."""
    bank = bank_for(channels, examples.scales)
    size = examples.recipe.sampling.familiar_samples
    mix = Mix(classes=0.3, uniform=0.7)
    labelled, _ = sample(
        examples, Draw("Taking looks", mix, size, bank, partial(looks_at, bank), (7,))
    )
    views = [example.view for example in examples.scans]
    anywhere = run_tasks("Taking looks", partial(sample_looks, channels=channels), views)
    looks = np.concatenate([labelled, *anywhere])
    return Familiar.fit(channels, np.random.default_rng(0).permutation(looks)[: 2 * size])


def _as_json(recipe: TrainingRecipe) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(recipe)))


def _splits(examples: Examples, folds: Folds) -> list[_Split]:
    """Those with two classes to learn, and something to test on."""
    splits = [folds.split(examples, fold) for fold in folds.numbers]
    return [
        (seen, held_out)
        for seen, held_out in splits
        if seen.counts.any(axis=0).sum() >= 2 and held_out.counts.any()
    ]


def _others(by_fold: list[Result], fold: int) -> list[Result]:
    return by_fold[:fold] + by_fold[fold + 1 :]


def _try_symmetry(learner: Learner, split: _Split) -> Trial | None:
    return learner.try_symmetry(*split)


def _symmetry_dice(trials: list[Trial | None]) -> list[float]:
    """The mean Dice without symmetry and with it, or nothing if that was not tried."""
    run = [trial for trial in trials if trial]
    return Trial.pooled(run).mean_dice() if run else []


def _as_trials_favour(learner: Learner, trials: list[Trial | None]) -> Learner:
    if not (dices := _symmetry_dice(trials)):
        return learner
    without, with_it = dices
    is_symmetric = with_it - without >= learner.recipe.trials.symmetry_gain
    return learner.with_recipe(symmetric=is_symmetric)


def _with_dice(candidates: Sequence[Candidate], dices: Sequence[float]) -> list[dict[str, Any]]:
    """Each candidate that was validated, with its mean Dice."""
    tried = zip(candidates, dices, strict=False)
    return [dataclasses.asdict(candidate) | {"dice": dice} for candidate, dice in tried]


def _validate(item: tuple[Learner, _Split]) -> list[HeldOut]:
    """How each candidate does on one fold. All that is fitted, bins too, sees only the others."""
    learner, (seen, held_out) = item
    if held_out.mode == "scribbles":
        held_out = held_out.near_labels(held_out.recipe.validation.stroke_margin)
    return evaluate(learner.fit_candidates(seen), held_out, learner.settings.seed)


def _choose(examples: Examples, by_fold: list[list[HeldOut]]) -> _Choice:
    """The cheapest candidate that is as good as any, or without results the likeliest."""
    handicaps = np.array([candidate.handicap for candidate in examples.recipe.candidates])
    if not by_fold:
        return _Choice(int(np.flatnonzero(handicaps == handicaps.min())[-1]), {})
    objects = np.flatnonzero(examples.is_object).tolist()
    choices, mean_dices = [], []
    for place, parts in enumerate(zip(*by_fold, strict=True)):
        pooled = HeldOut.pooled(parts)
        rules = {index: rule for index in objects if (rule := pooled.rule_for(examples, index))}
        dices = [pooled.overlap(index, rules.get(index)).dice for index in objects]
        choices.append(_Choice(place, rules, pooled.temperature, pooled.background(examples)))
        mean_dices.append(float(np.nan_to_num(dices).mean()))
    is_out = np.less(mean_dices, [each.min_dice for each in examples.recipe.candidates])
    best = first_good(mean_dices - handicaps - is_out, examples.recipe.validation.price_of_sparsity)
    return choices[best]._replace(dices=mean_dices)


def _held_out_dice(examples: Examples, by_fold: list[list[HeldOut]]) -> dict[int, float | None]:
    """By label value. Each fold is judged with the choices that the other folds would make."""
    totals = np.zeros((len(examples.values), len(Overlap._fields)))
    for fold, candidates in enumerate(by_fold):
        choice = _choose(examples, _others(by_fold, fold))
        for index in range(len(totals)):
            totals[index] += candidates[choice.place].overlap(index, choice.rules.get(index))
    overlaps = [Overlap(*row) for row in totals.tolist()]
    return {
        value: overlap.dice if overlap.true else None
        for value, overlap in zip(examples.values, overlaps, strict=True)
        if value
    }
