"""Training: validate on held-out scans or slabs, choose by the evidence, then fit to everything."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.objects.rules import Rule
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.channel_selection import Budget
from dwsc.segmentation.training.evidence import Evidence, dice, first_good, weigh
from dwsc.segmentation.training.examples import Examples, gather_examples
from dwsc.segmentation.training.folds import Folds, folds_of
from dwsc.segmentation.training.learning import CascadeLearner
from dwsc.segmentation.training.sampling import census

if TYPE_CHECKING:
    from dwsc.segmentation.training.methods import MethodLearner

log = logging.getLogger(__name__)
Learner: TypeAlias = "CascadeLearner | MethodLearner"
_CASCADE_METHODS = ("l2-l0", "l2-l1")
_PRICE_OF_SPARSITY = 0.002  # in mean Dice


def train(pairs: Any, settings: TrainingSettings) -> tuple[VoxelModel, dict[str, Any]]:
    """The model, and a report of its held-out scores."""
    examples, counts = _counted(pairs, settings)
    learner = _learner(settings)
    folds = folds_of(examples, counts, learner.folds)
    results = run_tasks(
        "Validating", partial(_validate, learner.for_validation(), examples, folds), folds.numbers
    )
    by_fold = [result for result in results if result]
    candidate, rules, evidence = _choose(examples, by_fold) if by_fold else (-1, {}, None)
    [model] = learner.only(candidate).fit(examples, counts)
    report = {
        "held_out_by": folds.unit,
        "held_out_dice": _held_out_dice(examples, by_fold),
        "offered_features": learner.offered_features,
        "temperature": evidence.temperature if evidence else 1.0,
    }
    return _finished(model, examples, rules.values(), report["temperature"]), report


def retrain(
    pairs: Any, settings: TrainingSettings, previous: VoxelModel, report: dict[str, Any]
) -> tuple[VoxelModel, dict[str, Any]]:
    """Fit once, with the choices that validation made for the `previous` model."""
    normalise = "range" if previous.intensities.normalised else "none"
    examples, counts = _counted(
        pairs, replace(settings, spacing=previous.spacing, normalise=normalise)
    )
    [model] = _learner(settings).like(previous).fit(examples, counts)
    rules = [rule for rule in previous.rules if {rule.value, rule.becomes} <= {0, *examples.values}]
    unmeasured = {"held_out_by": None, "held_out_dice": dict.fromkeys(examples.values)}
    return _finished(model, examples, rules, report["temperature"]), report | unmeasured


def _counted(pairs: Any, settings: TrainingSettings) -> tuple[Examples, np.ndarray]:
    examples = gather_examples(pairs, settings)
    counts = census(examples)
    if counts.any(axis=0).sum() < 2:
        raise InputError(
            "The labelled voxels hold a single class, and two are needed. Label some background too."
        )
    return examples, counts


def _finished(
    model: VoxelModel, examples: Examples, rules: Iterable[Rule], temperature: Any
) -> VoxelModel:
    colours = {
        value: colour for value, colour in examples.colours.items() if value in examples.values
    }
    return replace(
        model, network=model.network.tempered(temperature), rules=tuple(rules), colours=colours
    )


def _learner(settings: TrainingSettings) -> Learner:
    if settings.preset == "thesis" or settings.method not in _CASCADE_METHODS:
        from dwsc.segmentation.training.methods import (
            MethodLearner,  # the cascade need not wait for scikit-learn
        )

        return MethodLearner(settings)
    if settings.preset == "quick":
        return CascadeLearner(settings, budgets=(Budget(),), effort=0.25, folds=2)
    return CascadeLearner(settings)


def _validate(learner: Learner, examples: Examples, folds: Folds, fold: int) -> list[Evidence]:
    """The evidence on each candidate. All that is fitted, bin edges too, sees only the other folds."""
    seen, held_out = folds.split(examples, fold)
    seen_counts, held_out_counts = census(seen), census(held_out)
    if seen_counts.any(axis=0).sum() < 2 or not held_out_counts.any():
        return []
    return weigh(learner.fit(seen, seen_counts), held_out, held_out_counts, learner.settings.seed)


def _choose(
    examples: Examples, by_fold: list[list[Evidence]]
) -> tuple[int, dict[int, Rule], Evidence]:
    """The sparsest candidate that is as good as any, its clean-up rules by class, and its evidence."""
    pooled = [sum(parts[1:], parts[0]) for parts in zip(*by_fold, strict=True)]
    objects = np.flatnonzero(examples.is_object).tolist()
    rules = [
        {index: rule for index in objects if (rule := evidence.rule_for(examples, index))}
        for evidence in pooled
    ]
    dices = [
        float(
            np.mean(
                np.nan_to_num(
                    [dice(evidence.tally(index, its_rules.get(index))) for index in objects]
                )
            )
        )
        for evidence, its_rules in zip(pooled, rules, strict=True)
    ]
    log.debug("Held-out mean Dice of the candidates: %s", dices)
    best = first_good(dices, _PRICE_OF_SPARSITY)
    return best, rules[best], pooled[best]


def _held_out_dice(examples: Examples, by_fold: list[list[Evidence]]) -> dict[int, float | None]:
    """By label value. Each fold is judged with the choices that the other folds would make."""
    tallies = np.zeros((len(examples.values), 3))
    for fold, candidates in enumerate(by_fold):
        others = by_fold[:fold] + by_fold[fold + 1 :]
        candidate, rules = _choose(examples, others)[:2] if others else (-1, {})
        tallies += [
            candidates[candidate].tally(index, rules.get(index)) for index in range(len(tallies))
        ]
    return {
        value: dice(tally) if tally[2] else None
        for value, tally in zip(examples.values, tallies, strict=True)
        if value
    }
