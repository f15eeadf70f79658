"""Scoring one prediction against its truth: which classes and voxels count, and in which units."""

import itertools
import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.checks import check_between
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.text import listed
from dwsc.io.labels.alignment import aligned, aligned_openly, coverage, cuts_an_object
from dwsc.io.labels.classes import lacking, matched
from dwsc.io.labels.names import Classes
from dwsc.io.labels.placement import labels_beside
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes.geometry import Grid, parse_spacing
from dwsc.io.volumes.volume import Volume, volume_in_memory
from dwsc.segmentation.scoring.measures import Tallies, surface_distances, tally_labels

log = logging.getLogger(__name__)

MEASURES = ("dice", "hausdorff95", "surface_dice")
_CLINICAL_VOXELS = (0.2, 10.0)  # mm
_CLINICAL_TOLERANCE = 2.0  # mm
_TOLERANCE_IN_VOXELS = 2.0

NOT_NAMED = "the prediction does not name it"
NOT_DRAWN = "the truth has no such structure"
NOT_PRESENT = "neither volume holds it"


@dataclass
class Scoring(Matching):
    """The options of `score` that apply to each pair of volumes."""

    classes: Classes = None
    tolerance: float | str | None = None


@dataclass(frozen=True)
class PairScore:
    """A row for each scored class, the reason for each other class by name, and remarks."""

    rows: list[dict[str, Any]]
    not_scored: dict[str, str]
    notes: list[str]
    grid: Grid
    tolerance: float

    @property
    def distance_unit(self) -> str:
        return "mm" if self.grid.measured else "voxel"

    def rows_for_means(self) -> list[dict[str, Any]]:
        """A class that is in only one volume gets the longest distance that the scan allows."""
        diagonal = math.hypot(*(self.grid.spacing * np.subtract(self.grid.shape, 1)))
        return [
            row | {"hausdorff95": diagonal} if row["hausdorff95"] is None else row
            for row in self.rows
        ]

    def describe(self) -> dict[str, Any]:
        one_sided = [row["name"] for row in self.rows if row["hausdorff95"] is None]
        return {
            "classes": self.rows,
            "not_scored": [
                {"name": name, "reason": reason} for name, reason in self.not_scored.items()
            ],
            **means_of(self.rows_for_means(), prefix="mean_"),
            "tolerance": self.tolerance,
            "distance_unit": self.distance_unit,
            "notes": self.notes + note_on_distances(one_sided),
        }


class _Classes(NamedTuple):
    """`chosen` are the values to score, or None for all. The truth says nothing of `undrawn`."""

    names: dict[int, str]
    chosen: list[int] | None
    undrawn: list[int]

    def name_of(self, value: int) -> str:
        return self.names.get(value, str(value))


def score_pair(
    predicted: Volume, true: Volume, settings: Scoring, expected: Mapping[int, str]
) -> PairScore:
    """Score the `expected` classes too, which the other predictions of a folder name."""
    predicted, true, classes = _match_classes(predicted, true, settings, expected)
    predicted, true, known, notes = _on_one_grid(predicted, true)
    grid = predicted.grid
    tolerance = _tolerance_for(predicted, settings.tolerance)
    tallies = tally_labels(predicted, true, known, classes.chosen)
    values, reasons = _split_classes(tallies, classes, by_default=not settings.classes)
    if classes.chosen is not None and not set(values) <= set(classes.chosen):
        # The prediction holds classes that it does not name, and they have no surfaces yet.
        tallies = tally_labels(predicted, true, known, values)
    distances = surface_distances(tallies, values, grid.affine, tolerance)
    rows = []
    for value, apart in zip(values, distances, strict=True):
        in_prediction = tallies.predicted.counts[value]
        in_truth = tallies.true.counts[value]
        rows.append(
            {
                "name": classes.name_of(value),
                "value": value,
                "dice": 2 * tallies.shared[value] / (in_prediction + in_truth),
                **apart._asdict(),
                **_sizes(grid, {"predicted": in_prediction, "true": in_truth}),
            }
        )
    not_scored = {classes.name_of(value): reason for value, reason in reasons.items()}
    return PairScore(rows, not_scored, notes, grid, tolerance)


def means_of(rows: list[dict[str, Any]], prefix: str = "") -> dict[str, float | None]:
    return {
        prefix + measure: fmean(row[measure] for row in rows) if rows else None
        for measure in MEASURES
    }


def note_on_distances(one_sided: Iterable[str]) -> list[str]:
    """What the means do with classes that have no distance, if there are any."""
    if not (names := listed(one_sided)):
        return []
    return [
        "A class that is missed, or predicted where the truth has none, counts with the scan's "
        f"diagonal in a mean Hausdorff distance: {names}."
    ]


def _match_classes(
    predicted: Volume, true: Volume, settings: Scoring, expected: Mapping[int, str]
) -> tuple[Volume, Volume, _Classes]:
    """Both volumes with the same value for each class."""
    volumes = [predicted, true]
    wanted = [name for value, name in predicted.layout.names.items() if value]
    if wanted and not set(wanted) >= set(expected.values()):
        # A volume without labels makes these names known.
        voxel = np.zeros((1, 1, 1), np.uint8)
        volumes.append(volume_in_memory(voxel, Grid.bare(voxel.shape), dict(expected)))
        wanted += expected.values()
    result = matched(volumes, settings.classes or wanted or None, settings)
    predicted, true = result.volumes[:2]
    classes = _Classes(result.names, result.chosen, lacking(true, result.chosen or ()))
    if classes.undrawn:
        names = listed(map(classes.name_of, classes.undrawn))
        if classes.undrawn == classes.chosen:
            raise InputError(
                f"{true.name} has no structure called {names}. Give its names with `alias`."
            )
        log.warning(
            "%s has no structure called %s, so that is not scored. See `alias`.", true.name, names
        )
    return predicted, true, classes


def _split_classes(
    tallies: Tallies, classes: _Classes, by_default: bool
) -> tuple[list[int], dict[int, str]]:
    """The values to score, and why each other class is left out."""
    present = tallies.predicted.counts.keys() | tallies.true.counts.keys()
    if classes.chosen is None:
        return sorted(present), {}
    chosen = set(classes.chosen)
    reasons = {}
    if by_default:
        chosen |= tallies.predicted.counts.keys()
        reasons = dict.fromkeys((present | classes.names.keys()) - chosen, NOT_NAMED)
    reasons |= dict.fromkeys(chosen - present, NOT_PRESENT)
    reasons |= dict.fromkeys(classes.undrawn, NOT_DRAWN)
    return sorted(chosen - reasons.keys()), dict(sorted(reasons.items()))


def _on_one_grid(
    predicted: Volume, true: Volume
) -> tuple[Volume, Volume, Volume | None, list[str]]:
    """Both volumes on one grid, a mask of where the truth is known (None for all), and remarks."""
    moved = aligned_openly(true, predicted)
    true = labels_beside(true, predicted)
    if not predicted.shares_space_with(true):
        # They match voxel for voxel, so either may supply the spacing.
        if true.grid.measured and not predicted.grid.measured:
            return aligned(predicted, true), true, None, []
        return predicted, moved, None, []
    notes = []
    if (wider := _widened(predicted, true)) is not None:
        notes.append(f"What {true.name} labels beyond the grid of {predicted.name} is missed.")
        predicted = wider
        moved = aligned(true, predicted)
    known = coverage(true, predicted) if cuts_an_object(true, predicted) else None
    if known is not None:
        notes.append(
            f"{true.name} covers only part of {predicted.name} and ends inside an object, so only "
            "that part is scored."
        )
    return predicted, moved, known, notes


def _widened(predicted: Volume, true: Volume) -> Volume | None:
    """The prediction with enough background around it to hold the truth, or None if it does."""
    grid = predicted.grid
    corners = np.array(list(itertools.product(*((0, size - 1) for size in true.grid.shape), [1])))
    indices = np.rint(corners @ np.linalg.solve(grid.affine, true.grid.affine)[:3].T).astype(int)
    start = np.minimum(indices.min(axis=0), 0)
    stop = np.maximum(indices.max(axis=0) + 1, grid.shape)
    shape = tuple((stop - start).tolist())
    if shape == grid.shape:
        return None
    affine = grid.affine.copy()
    affine[:, 3] = grid.affine @ (*start, 1)
    layout = replace(predicted.layout, grid=replace(grid, shape=shape, affine=affine))
    return aligned(predicted, replace(predicted, layout=layout, identity=fingerprint(layout)))


def _tolerance_for(labels: Volume, given: float | str | None) -> float:
    """In mm, or in voxels if the labels have no spacing."""
    grid = labels.grid
    if given is None:
        voxel = float(np.median(grid.spacing[_extended_axes(grid)]))
        is_clinical = grid.measured and _CLINICAL_VOXELS[0] <= voxel <= _CLINICAL_VOXELS[1]
        return _CLINICAL_TOLERANCE if is_clinical else _TOLERANCE_IN_VOXELS * voxel
    try:
        tolerance = float(given)
    except ValueError:
        tolerance = _length_with_unit(str(given))
        if not grid.measured:
            raise InputError(
                f"{labels.name} stores no spacing, so a `tolerance` of {given} has no meaning. "
                "Pass `voxel_size`, or give a bare number of voxels."
            ) from None
    check_between("`tolerance`", tolerance, 0, 1e6)
    return tolerance


def _length_with_unit(text: str) -> float:
    try:
        [length] = set(parse_spacing(text, "`tolerance`"))
    except ValueError:
        raise InputError(
            f"`tolerance` is {text!r}; give one length, as 2, 1.5mm or 10um."
        ) from None
    return length


def _extended_axes(grid: Grid) -> list[int]:
    """All three axes, or the two of a 2-D image."""
    flat = grid.shape.index(1) if 1 in grid.shape else None
    return [axis for axis in range(3) if axis != flat]


def _sizes(grid: Grid, counts: Mapping[str, int]) -> dict[str, float | None]:
    """Each count of voxels as it is, in ml, and for a 2-D image in square mm instead."""
    steps = grid.affine[:3, _extended_axes(grid)].T
    sizes: dict[str, float | None] = {}
    for side, count in counts.items():
        sizes[f"{side}_volume"] = None
        if grid.measured and len(steps) == 3:
            sizes[f"{side}_volume"] = count * grid.voxel_volume / 1000
        elif grid.measured:
            sizes[f"{side}_area"] = count * float(np.linalg.norm(np.cross(*steps)))
    return sizes | {f"{side}_voxels": count for side, count in counts.items()}
