"""Which recipe suits a label mode, a preset and a method."""

from dataclasses import replace
from typing import Any

from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.recipe import (
    LOCAL,
    Candidate,
    Changes,
    Context,
    TrainingRecipe,
    Trials,
    Validation,
)

#: The methods that select the filters of a network. The others classify voxels themselves.
NETWORK_METHODS = ("l2-l0", "l2-l1")

#: Strokes are few and lie inside their objects, so held-out ones show neither speckle nor a model
#: that has learned the strokes by heart. The context network's say and symmetry therefore stay
#: unless they clearly lose, as they do on thin lines, and where left and right are classes.
#: Their Dice is noisy too, so the smallest model is trusted only on an easy task.
_FOR_SCRIBBLES = TrainingRecipe(
    candidates=(
        replace(LOCAL, min_dice=0.9),
        Candidate(share=0.7, context=0.5),
        Candidate(share=0.7, context=0.2, handicap=0.08),
    ),
    trials=Trials(symmetry_gain=-0.1),
    context=Context(steps=900),
    validation=Validation(folds=3, effort=0.2),
)
#: A model of one fully labelled scan is meant for others, and nothing that is held out shows how
#: they differ. So patches change more, and the context network, which carries over best, settles
#: more. Filters that look far learn that scan's layout by heart, and must clearly win.
_FOR_ONE_WHOLE_SCAN = TrainingRecipe(
    candidates=(
        LOCAL,
        Candidate(max_radius=4, context=0.55, handicap=0.015),
        Candidate(share=0.7, finest_windows=False, context=0.5, handicap=0.04),
        Candidate(share=0.8, context=0.25, handicap=0.06),
    ),
    trials=Trials(symmetry_gain=0.01),
    context=Context(
        steps=3500,
        changes=Changes(log_zoom=0.2, angle=0.2, log_gain=0.25, shift=0.4, wave=0.2),
        odds=(3, 3000),
    ),
)


def uses_networks(settings: TrainingSettings) -> bool:
    return settings.preset != "thesis" and settings.method in NETWORK_METHODS


def recipe_for(settings: TrainingSettings, n_scans: int = 1) -> TrainingRecipe:
    """The recipe of a label mode, a preset and a method, for so many different scans."""
    by_mode = {"scribbles": _FOR_SCRIBBLES, "slices": TrainingRecipe()}
    dense = _FOR_ONE_WHOLE_SCAN if n_scans == 1 else TrainingRecipe()
    recipe = by_mode.get(str(settings.label_mode), dense)
    two_folds = replace(recipe.validation, folds=2)
    if not uses_networks(settings):
        recipe = replace(recipe, validation=two_folds, candidates=(Candidate(),))
    elif settings.preset == "quick":
        # After so few steps, the context network has earned only a small say.
        few = (Candidate(share=0.7, context=0.15),)
        recipe = replace(recipe, effort=0.25, validation=two_folds, candidates=few)
    fixed: dict[str, Any] = {"smoothing": settings.smoothing, "context": settings.context}
    for name, value in fixed.items():
        if value is not None:
            alike = [replace(each, handicap=0, **{name: value}) for each in recipe.candidates]
            recipe = replace(recipe, candidates=tuple(dict.fromkeys(alike)))
    return replace(recipe, symmetric=settings.symmetry == "yes")
