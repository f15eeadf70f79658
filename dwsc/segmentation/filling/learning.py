"""From a scan and its sparse labels to all that filling it needs."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import values_of
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.filling.drawing import Drawing
from dwsc.segmentation.filling.empty_slices import with_empty_slices
from dwsc.segmentation.filling.filler import Choice, Filler
from dwsc.segmentation.filling.sections import label_mode_of, noise_of, sections_of
from dwsc.segmentation.filling.settings import FillSettings
from dwsc.segmentation.filling.slices import Slices, Stack
from dwsc.segmentation.filling.strokes import Strokes
from dwsc.segmentation.filling.trials import Trial, sample_tiles
from dwsc.segmentation.filling.validation import HeldOutDice, validate
from dwsc.segmentation.inference.applying import Application
from dwsc.segmentation.labels import Survey, survey
from dwsc.segmentation.segmenter import Segmenter
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.gathering import Pair, open_pairs
from dwsc.segmentation.training.labelling.classes import objects_in
from dwsc.segmentation.training.labelling.coverage import covered_part
from dwsc.segmentation.training.labelling.mistakes import refuse_swapped

log = logging.getLogger(__name__)
_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Learned:
    """The model's `application` to the scan, and how the `filler` joins it with the drawing."""

    application: Application
    filler: Filler
    choice: Choice
    held_out: HeldOutDice


def learn(scan: Volume, labels: Volume, settings: FillSettings) -> Learned:
    """Train on all the labels, and then on parts of them to make the choices."""
    [pair], classes = open_pairs([(scan, labels)], settings)
    [found] = survey([pair.labels])
    if not found.counts:
        raise InputError(f"{labels.name} labels no voxel of {scan.name}. Draw some first.")
    refuse_swapped(pair.scan, pair.labels, found)
    sections = sections_of(scan, pair.labels, found, objects_in([found], classes))
    if settings.label_mode is None:
        mode, reason = label_mode_of(labels, found, sections)
        log.info("The labels are taken as `label_mode='%s'`, since %s.", mode, reason)
        settings = replace(settings, label_mode=mode)

    options = values_of(TrainingSettings, settings)
    application = _trained(scan, options, labels)
    drawing = _drawing_of(pair, found, application, settings)
    filler = Filler(scan, drawing, _probabilities(application), noise_of(sections))
    tiles = sample_tiles(filler, settings.seed)
    folds = [Trial(fold, drawing, tiles) for fold in _folds(filler, options)]
    choice, held_out = validate(Trial(filler, drawing, tiles), folds, settings)
    return Learned(application, filler, choice, held_out)


def _trained(scan: Volume, options: dict[str, Any], labels: Volume) -> Application:
    return Segmenter(**options).fit([(scan, labels)]).apply(scan, any_intensity=True)


def _probabilities(application: Application) -> Volume:
    recipe = application.probabilities()
    return recipe.as_volume(recipe.chunks)


def _drawing_of(
    pair: Pair, found: Survey, application: Application, settings: FillSettings
) -> Drawing:
    values = application.model.values
    if settings.label_mode == "scribbles":
        return Strokes.read(pair.labels, values)
    orientation = pair.scan.grid.orientation()
    by_standard_axis = zip(orientation.axes, orientation.flips, found.drawn_slices(), strict=True)
    stacks = tuple(
        Stack.of(axis, drawn[::-1] if is_flipped else drawn)
        for axis, is_flipped, drawn in by_standard_axis
        if drawn.any()
    )
    covered = covered_part(pair.scan, pair.as_given, pair.labels, found, "slices")
    recipe = replace(application.labels(), refine=None)
    slices = Slices(pair.labels, values, stacks, covered)
    return with_empty_slices(slices, recipe.as_volume(recipe.chunks), settings.empty_slices)


def _folds(filler: Filler, options: dict[str, Any]) -> list[Filler]:
    """Fillers that each lack some of the drawing, with a quick model that has not seen it."""
    # A fold's labels are plain values, whose classes have been chosen and joined already.
    options = options | values_of(Matching, Matching()) | {"classes": None, "instances": False}
    if options["preset"] == "default":
        options["preset"] = "quick"
    folds = []
    for drawing in filler.drawing.folds(_FOLDS):
        log.info("Training without some of the labels, to test on them.")
        with suppress(InputError):  # too little is left to train on
            application = _trained(filler.scan, options, drawing.as_labels())
            probabilities = _probabilities(application)
            folds.append(replace(filler, drawing=drawing, probabilities=probabilities))
    return folds
