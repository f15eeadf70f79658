"""Scoring a folder of predictions against a folder of truths, matched by name."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.text import listed
from dwsc.io.labels.names import name_key
from dwsc.io.labels.structures import distinct_values
from dwsc.io.volumes.collections import PROBABILITIES, RECORDS, list_scans
from dwsc.io.volumes.endings import is_named_as_volume
from dwsc.io.volumes.folders import by_stem, kind_of_folder
from dwsc.io.volumes.opening import VoxelSize, as_volume, open_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.scoring.pairs import (
    PairScore,
    Scoring,
    means_of,
    note_on_distances,
    score_pair,
)

log = logging.getLogger(__name__)


class Pairing(NamedTuple):
    """The files of both folders by name, and remarks on what is left out."""

    predictions: dict[str, Path]
    truths: dict[str, Path]
    notes: list[str]


def pair_folders(predictions: Path, truths: Path) -> Pairing | None:
    """Each prediction and its truth. None if a folder is itself one volume."""
    # A batch writes no stacks of slices, so each 2-D image among its results is one of its own.
    is_batch = (predictions / RECORDS).exists()
    is_stack = not is_batch and kind_of_folder(predictions) == "slices"
    predicted, passed_over = _labels_in(predictions, planar=is_batch or is_stack)
    true, ignored = _labels_in(truths, planar=kind_of_folder(truths) == "slices")
    if not predicted.keys() <= true.keys():
        images, others = _labels_in(truths, planar=True)
        if predicted.keys() <= images.keys():
            true, ignored = images, others
    true = _with_mask_folders(true, truths, predicted.keys() - true.keys())
    if not predicted or not true:
        return None
    if is_stack and not predicted.keys() & true.keys():
        log.warning("No image of %s has its name in %s, so they are stacked.", predictions, truths)
        return None
    if unmatched := sorted(predicted.keys() - true.keys()):
        raise InputError(
            f"{truths} has no volume named {listed(unmatched)}, as {predictions} has. "
            "Name them alike."
        )
    unread = [path for path in passed_over + ignored if _may_hold_labels(path)]
    notes = [f"Not taken as labels of a scan: {listed(unread)}."] if unread else []
    return Pairing(predicted, true, notes)


def _labels_in(folder: Path, planar: bool) -> tuple[dict[str, Path], list[Path]]:
    """The volumes at any depth, named as a batch names its results, and all else that is there.

    With `planar`, each 2-D image counts. There are none if the folder is itself one volume.
    """
    listing = list_scans(folder, planar)
    if folder in listing.scans:
        return {}, []
    by_subfolder = defaultdict(list)
    for path in listing.scans:
        by_subfolder[path.parent.parts[len(folder.parts) :]].append(path)
    named = {
        "/".join([*subfolder, stem]): path
        for subfolder, paths in by_subfolder.items()
        for stem, path in by_stem(paths).items()
    }
    return named, list(listing.ignored)


def _with_mask_folders(true: dict[str, Path], truths: Path, wanted: Set[str]) -> dict[str, Path]:
    """If a `wanted` name is a subfolder with a mask for each structure, so are those beside it."""
    subfolders = {name.rpartition("/")[0] for name in true} - {""}
    levels = {name.rpartition("/")[0] for name in subfolders & wanted}
    by_name = {}
    for name, path in true.items():
        subfolder = name.rpartition("/")[0]
        if subfolder and subfolder.rpartition("/")[0] in levels:
            by_name[subfolder] = truths / subfolder
        else:
            by_name[name] = path
    return by_name


def _may_hold_labels(path: Path) -> bool:
    return is_named_as_volume(path) and not path.name.endswith(PROBABILITIES)


def score_folders(
    pairing: Pairing,
    settings: Scoring,
    voxel_size: VoxelSize,
    series: str | None,
    only_predicted: bool,
) -> dict[str, Any]:
    """Each class's means over the scans, and the means of those. The rest is as for `score`."""
    predicted_paths = pairing.predictions
    true_paths = pairing.truths
    expected = _named_classes(
        [as_volume(path, voxel_size, series).layout.names for path in predicted_paths.values()]
    )
    scores = {}
    for name, path in predicted_paths.items():
        predicted = as_volume(path, voxel_size, series)
        true = open_labels(true_paths[name], predicted, voxel_size)
        scores[name] = score_pair(predicted, true, settings, expected)

    unpredicted = sorted(true_paths.keys() - predicted_paths.keys())
    notes = list(pairing.notes)
    if unpredicted and only_predicted:
        notes.append(f"Scans without a prediction are left out: {listed(unpredicted)}.")
    elif unpredicted:
        notes.append(f"Scans without a prediction count as missed: {listed(unpredicted)}.")
        for name in unpredicted:
            scores[name] = _score_unpredicted(true_paths[name], settings, voxel_size, expected)
    summary = _summarise(scores)
    return {**summary, "unpredicted": unpredicted, "notes": notes + summary["notes"]}


def _named_classes(all_names: list[dict[int, str]]) -> dict[int, str]:
    """Every class that a prediction names. Some tools leave out those that they did not find."""
    first: dict[str, tuple[int, str]] = {}
    for names in all_names:
        for value, name in names.items():
            if value:
                first.setdefault(name_key(name), (value, name))
    values = distinct_values([value for value, _ in first.values()])
    return {value: name for value, (_, name) in zip(values, first.values(), strict=True)}


def _score_unpredicted(
    path: Path, settings: Scoring, voxel_size: VoxelSize, expected: Mapping[int, str]
) -> PairScore:
    try:
        true = open_labels(path, None, voxel_size)
        layout = Layout(true.grid, np.dtype(np.uint8), dict(expected))
        empty = Volume(layout, _background, fingerprint(layout), "no prediction")
        return score_pair(replace(empty, placed=true.placed), true, settings, expected)
    except InputError as error:
        raise InputError(
            f"{error} It has no prediction: pass `only_predicted=True` to leave it out."
        ) from error


def _background(box: Box) -> np.ndarray:
    return np.zeros(box.shape, np.uint8)


def _summarise(scores: Mapping[str, PairScore]) -> dict[str, Any]:
    by_class = defaultdict(list)
    left_out: Counter[tuple[str, str]] = Counter()
    one_sided = []
    are_masks = _are_masks(scores.values())
    for scan, score in scores.items():
        for row in score.rows_for_means():
            by_class["" if are_masks else name_key(row["name"])].append(row)
        left_out.update(score.not_scored.items())
        one_sided += [
            f"{row['name']} in {scan}" for row in score.rows if row["hausdorff95"] is None
        ]
    rows = sorted(map(_class_row, by_class.values()), key=lambda row: row["value"])
    summary: dict[str, Any] = {
        "by_scan": {scan: score.describe() for scan, score in scores.items()},
        "classes": rows,
        "not_scored": [
            {"name": name, "reason": reason, "scans": count}
            for (name, reason), count in left_out.items()
        ],
        **means_of(rows, prefix="mean_"),
    }
    notes = [note for score in scores.values() for note in score.notes]
    notes += note_on_distances(one_sided)

    units = {score.distance_unit for score in scores.values()}
    if len(units) > 1:
        notes.append("Only some scans have a spacing, so their distances have no mean.")
        rows = [row | {"hausdorff95": None} for row in rows]
        return summary | {"classes": rows, "mean_hausdorff95": None, "notes": notes}
    tolerances = sorted({float(f"{score.tolerance:.6g}") for score in scores.values()})
    if len(tolerances) == 1:
        summary["tolerance"] = tolerances[0]
    else:
        summary["tolerance_range"] = [tolerances[0], tolerances[-1]]
    return summary | {"distance_unit": units.pop(), "notes": notes}


def _are_masks(scores: Iterable[PairScore]) -> bool:
    """Whether each scan has one nameless class, which some mark with 1 and others with white."""
    names = [[row["name"] for row in score.rows] for score in scores]
    return all(found in ([], ["1"], ["255"], ["65535"]) for found in names)


def _class_row(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """One class over the scans in which it was scored."""
    sizes = [row["predicted_voxels"] + row["true_voxels"] for row in rows]
    return {
        "name": rows[0]["name"],
        "value": rows[0]["value"],
        **means_of(rows),
        "pooled_dice": float(np.average([row["dice"] for row in rows], weights=sizes)),
        "scans": len(rows),
    }
