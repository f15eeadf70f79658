"""Opening (scan, labels) pairs, and finding their common classes, grid and grey scale."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.text import format_table
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.alignment import aligned_openly
from dwsc.io.labels.classes import Matched, lacking, matched
from dwsc.io.volumes.geometry import parse_spacing
from dwsc.io.volumes.opening import open_pair
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.compatibility import PLANE_NAMES, TrainingGrid, with_channels
from dwsc.segmentation.grey_scales import (
    GreyScale,
    choose_mapping,
    summarise_for,
    summarise_for_training,
)
from dwsc.segmentation.intensities import Summary, content_key
from dwsc.segmentation.labels import Survey, survey
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.labelling.classes import class_values, label_modes, objects_in
from dwsc.segmentation.training.labelling.coverage import covered_part, drawn_planes
from dwsc.segmentation.training.labelling.mistakes import (
    as_one_class,
    refuse_instances,
    refuse_swapped,
)
from dwsc.segmentation.training.presets import recipe_for
from dwsc.segmentation.training.sites import Example, choose_sites
from dwsc.segmentation.working import WorkingView, plane_axis_of, standard_spacing
from dwsc.voxels.features.scales import Scales

log = logging.getLogger(__name__)


class Pair(NamedTuple):
    """A `scan`, and its labels on its grid and `as_given` on their own."""

    scan: Volume
    labels: Volume
    as_given: Volume


def gather_examples(
    given: Sequence[tuple], settings: TrainingSettings, like: VoxelModel | None = None
) -> Examples:
    """Open, check and survey (scan, labels) pairs, and log the table of their classes.

    The scans are seen as an earlier model sees them, if they are to be `like` one.
    """
    if not len(given) or any(
        not isinstance(pair, tuple | list) or len(pair) != 2 for pair in given
    ):
        raise InputError("Training needs a list of (scan, labels) pairs.")
    pairs, classes = open_pairs(given, settings, like)
    scans = [pair.scan for pair in pairs]
    labels = [pair.labels for pair in pairs]
    surveys = survey(labels)
    for pair, found in zip(pairs, surveys, strict=True):
        refuse_swapped(pair.scan, pair.labels, found)
        if classes.chosen is None and settings.label_mode != "scribbles":
            refuse_instances(pair.scan, pair.labels, found)

    objects = objects_in(surveys, classes)
    mode = settings.label_mode
    if mode is None and settings.preset == "thesis" and len(objects) > 1:
        mode = "scribbles"
    values = class_values(labels, surveys, objects, mode)
    names = tuple(classes.names.get(v, str(v)) if v else "background" for v in values)
    _log_counts(scans, surveys, dict(zip(values, names, strict=True)))

    grey_scales, views, grid = _views(scans, settings, like)
    modes = label_modes(labels, objects, classes.names, mode)
    examples = []
    for pair, view, found, its_mode, group in zip(
        pairs, views, surveys, modes, _groups(scans), strict=True
    ):
        covered = covered_part(pair.scan, pair.as_given, pair.labels, found, its_mode)
        drawn = drawn_planes(found, its_mode)
        examples.append(Example(view, pair.labels, found, drawn, covered, group))
    recipe = recipe_for(settings, n_scans=len({example.group for example in examples}))
    return Examples(
        scans=examples,
        sites=choose_sites(examples, values, recipe.sampling, settings.seed),
        values=values,
        names=names,
        colours={value: colour for value, colour in classes.colours.items() if value in values},
        mode=mode or "dense",
        channels=like.channels if like else scans[0].layout.channels,
        grey_scales=grey_scales,
        grid=grid,
        recipe=recipe,
    )


def open_pairs(
    given: Sequence[tuple], settings: TrainingSettings, like: VoxelModel | None = None
) -> tuple[list[Pair], Matched]:
    """The pairs and their classes, less any scan whose structures lack all the chosen ones."""
    scans, labels = zip(*(open_pair(*pair) for pair in given), strict=True)
    if settings.instances:
        labels = tuple(map(as_one_class, labels))
    classes = matched(labels, settings.classes, settings)
    chosen = classes.chosen or []
    is_silent = [bool(chosen) and lacking(volume, chosen) == chosen for volume in classes.volumes]
    channels = like.channels if like else scans[0].layout.channels
    owner = "the model" if like else scans[0].name
    pairs = []
    for scan, volume, says_nothing in zip(scans, classes.volumes, is_silent, strict=True):
        if says_nothing and not all(is_silent):
            log.warning(
                "%s has none of the classes, so it is left out. If it names them otherwise, pass "
                "`alias`.",
                volume.name,
            )
        else:
            in_order = with_channels(scan, channels, owner)
            pairs.append(Pair(in_order, aligned_openly(volume, scan), volume))
    return pairs, classes


def _log_counts(scans: list[Volume], surveys: list[Survey], names: dict[int, str]) -> None:
    objects = [value for value in names if value]
    rows = [
        [scan.name, *(found.counts[value] for value in objects)]
        for scan, found in zip(scans, surveys, strict=True)
    ]
    log.info("%s\n", format_table(["labelled voxels", *map(names.__getitem__, objects)], rows))


def _groups(scans: list[Volume]) -> list[int]:
    """A number for each scan, which its copies share."""
    if len(scans) == 1:
        return [0]
    keys = run_tasks("Comparing scans", content_key, scans)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return [numbers[key] for key in keys]


def _views(
    scans: list[Volume], settings: TrainingSettings, like: VoxelModel | None
) -> tuple[tuple[GreyScale, ...], list[WorkingView], TrainingGrid]:
    """The grey scale of each channel, each scan as the model will see it, and their grid."""
    typical = _median_spacing(scans)
    if like:
        mappings = [scale.mapping for scale in like.grey_scales]
        summaries = run_tasks("Measuring grey values", partial(_summarise, mappings), scans)
        spacing, scales = like.spacing, like.scorer.scales
    else:
        summaries = run_tasks("Measuring grey values", partial(_summarise, []), scans)
        mappings = [
            choose_mapping(each, settings.normalise) for each in zip(*summaries, strict=True)
        ]
        given = settings.spacing
        spacing = typical if given is None else parse_spacing(given, "`spacing`")
        scales = Scales.for_spacing(spacing or (1, 1, 1), _plane_axis(scans))
    grey_scales = tuple(map(GreyScale.fit, zip(*summaries, strict=True), mappings))
    views = [
        WorkingView(scan, spacing, list(map(GreyScale.map_of, grey_scales, its_summaries)), scales)
        for scan, its_summaries in zip(scans, summaries, strict=True)
    ]
    shapes = np.array([view.shape for view in views])
    grid = TrainingGrid(typical, tuple(shapes.max(axis=0).tolist()))
    for view in views if settings.spacing is None else ():
        if fact := grid.wrong_size(view):
            raise InputError(f"{fact} Check their headers or, if all are right, pass `spacing`.")
    return grey_scales, views, replace(grid, shape=tuple(shapes.min(axis=0).tolist()))


def _summarise(mappings: list[str], scan: Volume) -> list[Summary]:
    summaries = summarise_for(scan, mappings) if mappings else summarise_for_training(scan)
    if all(summary.high == summary.least for summary in summaries):
        raise InputError(
            f"{scan.name} has one grey value throughout, so there is nothing to learn from it."
        )
    return summaries


def _median_spacing(scans: list[Volume]) -> tuple[float, ...] | None:
    measured = [standard_spacing(scan) for scan in scans if scan.grid.measured]
    if not measured:
        return None
    medians = np.quantile(measured, 0.5, axis=0, method="lower")
    return tuple(float(f"{length:.4g}") for length in medians)


def _plane_axis(scans: list[Volume]) -> int | None:
    """If some scans are 2-D images, the model works in their plane, in volumes too."""
    images = {axis: scan for scan in scans if (axis := plane_axis_of(scan)) is not None}
    if len(images) > 1:
        planes = " and ".join(f"{scan.name} is {PLANE_NAMES[a]}" for a, scan in images.items())
        raise InputError(f"A model of 2-D images works in one plane, but {planes}. Train on one.")
    return next(iter(images), None)
