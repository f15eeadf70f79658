"""Scoring a folder of predictions against a folder of truths, matched by name."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.text import listed
from dwsc.io.labels.names import name_key
from dwsc.io.labels.structures import distinct_values
from dwsc.io.volumes.collections import volumes_in
from dwsc.io.volumes.folders import are_slices, by_stem, named_files
from dwsc.io.volumes.opening import VoxelSize, as_volume, open_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.scoring.pairs import (
    PairScore,
    Scoring,
    means_of,
    note_on_distances,
    score_pair,
)


def labels_in(folder: Path) -> dict[str, Path]:
    """The label volumes or 2-D images of a folder, by name. Empty for anything else."""
    if volumes := volumes_in(folder):
        return volumes
    images = named_files(folder) if folder.is_dir() else []
    return by_stem(images) if are_slices(images) else {}


def score_folders(
    predictions: Path,
    truths: Path,
    settings: Scoring,
    voxel_size: VoxelSize,
    series: str | None,
    only_predicted: bool,
) -> dict[str, Any]:
    """Each class's means over the scans, and the means of those. The rest is as for `score`."""
    predicted_paths = labels_in(predictions)
    true_paths = labels_in(truths)
    if unmatched := sorted(predicted_paths.keys() - true_paths.keys()):
        raise InputError(
            f"{truths} has no volume named {listed(unmatched)}, as {predictions} has. "
            "Name them alike."
        )
    expected = _named_classes(
        [as_volume(path, voxel_size, series).layout.names for path in predicted_paths.values()]
    )
    scores = {}
    for name, path in predicted_paths.items():
        predicted = as_volume(path, voxel_size, series)
        true = open_labels(true_paths[name], predicted, voxel_size)
        scores[name] = score_pair(predicted, true, settings, expected)

    unpredicted = sorted(true_paths.keys() - predicted_paths.keys())
    notes = []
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
    for scan, score in scores.items():
        for row in score.rows_for_means():
            by_class[name_key(row["name"])].append(row)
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
