"""The labelled scans that training learns from."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.text import format_table
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.alignment import aligned_openly
from dwsc.io.labels.classes import Matched, lacking, matched
from dwsc.io.volumes.geometry import parse_spacing
from dwsc.io.volumes.opening import open_pair
from dwsc.io.volumes.volume import Colour, Volume
from dwsc.segmentation.intensities import Intensities, sample_of, summarise_for_training
from dwsc.segmentation.labels import MAX_CLASSES, UNKNOWN, Survey, survey
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.sites import Example, Site, choose_sites
from dwsc.segmentation.working import WorkingView, standard_spacing

log = logging.getLogger(__name__)

_MANY_CLASSES = 20


@dataclass(frozen=True)
class Examples:
    """Class k has the label `values[k]`.

    Each of `hidden` has, for each scan, an axis and a mask of the planes whose labels are withheld.
    """

    scans: list[Example]
    values: tuple[int, ...]
    names: tuple[str, ...]
    mode: str
    spacing: tuple[float, ...] | None
    intensities: Intensities
    sites: list[Site]
    colours: dict[int, Colour] = field(default_factory=dict)
    hidden: tuple[list[tuple[int, np.ndarray]], ...] = ()

    @property
    def is_object(self) -> np.ndarray:
        return np.array(self.values) != 0

    def work_in(self, site: Site) -> float:
        """Its voxels on the scan's grid or on the working grid, whichever are more."""
        return site.box.size / min(math.prod(self.scans[site.scan].view.steps), 1)

    def classes(self, number: int) -> np.ndarray:
        """The class of each voxel of a site, or UNKNOWN."""
        scan, box = self.sites[number][:2]
        classes = self.sites[number].classes()
        for axis, planes in (by_scan[scan] for by_scan in self.hidden):
            classes.swapaxes(0, axis)[planes[box.slices[axis]]] = UNKNOWN
        return classes

    def without(self, hidden: list[tuple[int, np.ndarray]]) -> "Examples":
        sites = [
            site
            for site in self.sites
            if not hidden[site.scan][1][site.box.slices[hidden[site.scan][0]]].all()
        ]
        return replace(self, sites=sites, hidden=(*self.hidden, hidden))


def gather_examples(pairs: Sequence[tuple[Any, Any]], settings: TrainingSettings) -> Examples:
    """Open, check and survey (scan, labels) pairs, and log the table of their classes."""
    if not len(pairs) or any(
        not isinstance(pair, tuple | list) or len(pair) != 2 for pair in pairs
    ):
        raise InputError("Training needs a list of (scan, labels) pairs.")
    scans, labels, (_, names, colours, chosen) = open_matched(pairs, settings)
    spacing = _working_spacing(scans, settings.spacing)
    surveys = survey(labels)
    _check_order(scans, labels, surveys)
    objects = _objects(surveys, names, chosen)
    mode = settings.label_mode or (
        "scribbles" if settings.preset == "thesis" and len(objects) > 1 else None
    )
    values = _values(labels, surveys, objects, mode)
    mode = mode or "dense"
    class_names = tuple(names.get(value, str(value)) if value else "background" for value in values)
    rows = [
        [scan.name, *(found.counts[value] for value in values if value)]
        for scan, found in zip(scans, surveys, strict=True)
    ]
    log.info(
        "%s\n",
        format_table(
            ["labelled voxels", *(n for n, v in zip(class_names, values, strict=True) if v)], rows
        ),
    )
    summaries = run_tasks("Measuring grey values", partial(_summary, scans), range(len(scans)))
    intensities = Intensities.of(summaries, settings.normalise)
    modes = _modes(labels, objects, names, mode)
    examples = [
        Example(
            WorkingView(scan, spacing, intensities.grey_map(summary)),
            volume,
            found,
            _drawn(found, its_mode),
        )
        for scan, volume, found, summary, its_mode in zip(
            scans, labels, surveys, summaries, modes, strict=True
        )
    ]
    sites = choose_sites(examples, values, settings.seed)
    return Examples(examples, values, class_names, mode, spacing, intensities, sites, colours)


def open_matched(
    pairs: Sequence[tuple[Any, Any]], settings: TrainingSettings
) -> tuple[list[Volume], list[Volume], Matched]:
    """The scans and their aligned labels, less any scan whose structures say nothing of the chosen classes."""
    scans, given = zip(*(open_pair(*pair) for pair in pairs), strict=True)
    classes = matched(given, settings.classes, settings)
    idle = [
        bool(classes.chosen) and lacking(labels, classes.chosen or ()) == classes.chosen
        for labels in classes.volumes
    ]
    kept = []
    for scan, labels, is_idle in zip(scans, classes.volumes, idle, strict=True):
        if is_idle and not all(idle):
            log.warning(
                "%s has none of the classes, so it is left out. If it names them otherwise, pass --alias.",
                labels.name,
            )
        else:
            kept.append((scan, aligned_openly(labels, scan)))
    return [scan for scan, _ in kept], [labels for _, labels in kept], classes


def _check_order(scans: list[Volume], labels: list[Volume], surveys: list[Survey]) -> None:
    """An 8-bit scan has few enough values to pass for labels."""
    for scan, volume, found in zip(scans, labels, surveys, strict=True):
        if len(found.counts) > _MANY_CLASSES and 2 * (
            greys := len(np.unique(sample_of(scan)))
        ) < len(found.counts):
            raise InputError(
                f"{volume.name} holds {len(found.counts)} label values, but {scan.name} only {greys} grey values. "
                "Check that the image comes before its labels."
            )


def _summary(scans: list[Volume], number: int) -> Any:
    summary = summarise_for_training(scans[number])
    if summary.high == summary.least:
        raise InputError(
            f"{scans[number].name} has one grey value throughout, so there is nothing to learn from it."
        )
    return summary


def _working_spacing(scans: list[Volume], given: Any) -> tuple[float, ...] | None:
    if given is not None:
        return parse_spacing(given, "--spacing")
    measured = [standard_spacing(scan) for scan in scans if scan.grid.measured]
    if not measured:
        return None
    return tuple(
        float(f"{length:.4g}") for length in np.quantile(measured, 0.5, axis=0, method="lower")
    )


def _objects(surveys: list[Survey], names: dict[int, str], chosen: list[int] | None) -> list[int]:
    present = sorted({value for found in surveys for value in found.counts})
    values = present if chosen is None else chosen
    if present and (
        absent := [names.get(value, value) for value in values if value not in present]
    ):
        raise InputError(
            f"--classes asks for {absent}, which no scan's labels hold. They hold {present}."
        )
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(values)} classes, over the limit of {MAX_CLASSES}. Use --classes."
        )
    return values


def _values(
    labels: list[Volume], surveys: list[Survey], objects: list[int], mode: str | None
) -> tuple[int, ...]:
    """The objects, after 0 if some voxels are background."""
    has_background = False
    for volume, found in zip(labels, surveys, strict=True):
        if not found.counts and not (mode == "dense" and any(other.counts for other in surveys)):
            raise InputError(
                f"{volume.name} labels no voxel of its scan. Check that they belong together; if the scan is all "
                "background, add a labelled one and pass --label-mode dense."
            )
        if mode is None and found.looks_sparse:
            raise InputError(
                f"{volume.name} looks sparse, so unlabelled voxels would be learned as background. Pass --label-mode "
                "slices (whole slices are labelled), scribbles (0 is unlabelled) or dense (all is labelled)."
            )
        has_background |= (
            mode != "scribbles" and sum(found.counts[value] for value in objects) < volume.box.size
        )
    if len(objects) + has_background < 2:
        raise InputError(
            f"{labels[0].name} gives a single class, and at least two are needed. With --label-mode scribbles, "
            "draw the background as a class of its own."
        )
    return (0, *objects) if has_background else tuple(objects)


def _modes(labels: list[Volume], objects: list[int], names: dict[int, str], mode: str) -> list[str]:
    """Each scan's label mode. Where a structure is missing, any unlabelled voxel may be part of it."""
    missing = [
        ", ".join(names.get(value, str(value)) for value in lacking(volume, objects))
        for volume in labels
    ]
    if mode != "scribbles" and all(missing):
        raise InputError(
            f"No scan has every structure ({labels[0].name} lacks {missing[0]}), so no voxel is known to be "
            "background. Join names that mean the same with --alias, or choose fewer with --classes."
        )
    for volume, absent in zip(labels, missing, strict=True):
        if absent and mode != "scribbles":
            log.warning(
                "%s lacks %s, so its unlabelled voxels are left out. See --alias.",
                volume.name,
                absent,
            )
    return ["scribbles" if absent else mode for absent in missing]


def _drawn(found: Survey, mode: str) -> list[np.ndarray]:
    if mode == "slices":
        return found.drawn_planes()
    return [
        np.full(len(planes), mode == "dense" and axis == 0)
        for axis, planes in enumerate(found.planes)
    ]
