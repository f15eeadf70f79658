"""Comparing labels with the truth: overlap, volumes and surface distances."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.alignment import aligned_openly
from dwsc.io.labels.classes import Classes, lacking, matched
from dwsc.io.labels.settings import Matching
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.collections import volumes_in
from dwsc.io.volumes.opening import open_pair
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import BLOCK_SHAPE, count_values

log = logging.getLogger(__name__)
MEASURES = ("dice", "hausdorff95", "surface_dice")


def score(
    prediction: Any,
    truth: Any,
    classes: Sequence[int | str] | None = None,
    tolerance: float = 2.0,
    *,
    alias: Sequence[str] = (),
    overlaps: str = "refuse",
    voxel_size: Any = None,
    series: str | None = None,
) -> dict:
    """Each class's Dice, 95% Hausdorff distance (mm), surface Dice within `tolerance` mm, and volumes (ml).

    The classes are those that the prediction names, or else all that either volume holds. They are matched by
    name as in training, whose options these are. Two folders are compared volume by volume, matched by name.
    """
    if all(
        isinstance(given, str | Path) and volumes_in(Path(given)) for given in (prediction, truth)
    ):
        options = {"alias": alias, "overlaps": overlaps, "voxel_size": voxel_size, "series": series}
        return _score_folders(
            Path(prediction),
            Path(truth),
            partial(score, classes=classes, tolerance=tolerance, **options),
        )
    pair = open_pair(prediction, truth, voxel_size, series)
    predicted, true, names, wanted = _comparable(
        pair, classes, Matching(alias=alias, overlaps=overlaps)
    )
    parts = run_tasks(
        "Comparing", partial(_compare, predicted, true, wanted), predicted.box.split(BLOCK_SHAPE)
    )
    totals: list[Counter] = [sum((part[0][i] for part in parts), Counter()) for i in range(3)]
    in_prediction, in_truth, in_both = totals
    values = [
        v
        for v in wanted or sorted(in_prediction | in_truth)
        if v and in_prediction[v] + in_truth[v]
    ]
    surfaces = [
        [
            np.concatenate([part[1][side].get(value, np.empty((0, 3), np.int32)) for part in parts])
            for side in (0, 1)
        ]
        for value in values
    ]
    distances = run_tasks(
        "Measuring surfaces", partial(_distances, predicted.grid.affine, tolerance), surfaces
    )
    millilitres = predicted.grid.voxel_volume / 1000
    rows = [
        {
            "name": names.get(value, str(value)),
            "value": value,
            "dice": 2 * in_both[value] / (in_prediction[value] + in_truth[value]),
            **measured,
            "predicted_volume": in_prediction[value] * millilitres,
            "true_volume": in_truth[value] * millilitres,
        }
        for value, measured in zip(values, distances, strict=True)
    ]
    return {"classes": rows, **_means(rows, "mean_")}


def _comparable(
    pair: Sequence[Volume], classes: Classes, settings: Matching
) -> tuple[Volume, Volume, dict, list[int]]:
    """Both volumes with the same grid and values, the classes' names, and the values to score."""
    (predicted, true), names, _, chosen = matched(
        pair, classes or list(pair[0].layout.names.values()) or None, settings
    )
    unknown = lacking(true, chosen or ())
    listing = ", ".join(names.get(value, str(value)) for value in unknown)
    if unknown == chosen:
        raise InputError(
            f"{true.name} has no structure called {listing}. Give its names with --alias."
        )
    if unknown:
        log.warning(
            "%s has no structure called %s, so that is not scored. See --alias.", true.name, listing
        )
    return (
        predicted,
        aligned_openly(true, predicted),
        names,
        [value for value in chosen or () if value not in unknown],
    )


def _score_folders(
    predictions: Path, truths: Path, score_pair: Callable[[Path, Path], dict]
) -> dict:
    predicted, true = volumes_in(predictions), volumes_in(truths)
    if unmatched := sorted(predicted.keys() - true.keys()):
        raise InputError(
            f"{truths} has no volume named {', '.join(unmatched[:5])}, as {predictions} has. Name them alike."
        )
    scans = {name: score_pair(path, true[name]) for name, path in predicted.items()}
    by_class: dict[tuple[int, str], list[dict]] = {}
    for result in scans.values():
        for row in result["classes"]:
            by_class.setdefault((row["value"], row["name"]), []).append(row)
    rows = [
        {"name": name, "value": value, **_means(rows)}
        for (value, name), rows in sorted(by_class.items())
    ]
    return {
        "by_scan": scans,
        "classes": rows,
        "unpredicted": sorted(true.keys() - scans.keys()),
        **_means(rows, "mean_"),
    }


def _means(rows: list[dict], prefix: str = "") -> dict:
    known = {
        measure: [row[measure] for row in rows if row[measure] is not None] for measure in MEASURES
    }
    return {
        prefix + measure: float(np.mean(values)) if values else None
        for measure, values in known.items()
    }


def _compare(predicted: Volume, true: Volume, wanted: list[int], block: Box) -> tuple[list, list]:
    """A block's voxel counts (predicted, true, both), and its surface voxels (predicted, true), by label."""
    around = block.grow(1)
    inside = around.clip(predicted.box)
    margins = np.abs(np.subtract(around, inside)).T
    framed = [np.pad(read_labels(volume, inside), margins) for volume in (predicted, true)]
    ours, theirs = (labels[1:-1, 1:-1, 1:-1] for labels in framed)
    counts = [count_values(labels) for labels in (ours, theirs, ours[ours == theirs])]
    return counts, [
        _surfaces(labels, wanted or list(count), block)
        for labels, count in zip(framed, counts, strict=False)
    ]


def _surfaces(framed: np.ndarray, values: list[int], block: Box) -> dict[int, np.ndarray]:
    """The voxels that share a face with another label or with the outside."""
    core = Box.whole(framed.shape).grow(-1)
    labels, exposed = framed[core.slices], np.zeros(core.shape, bool)
    for axis, (start, stop) in enumerate(core.ranges):
        for shift in (-1, 1):
            exposed |= labels != framed[core.along(axis, start + shift, stop + shift).slices]
    exposed &= labels != 0
    points, owners = (np.argwhere(exposed) + block.start).astype(np.int32), labels[exposed]
    return {value: points[owners == value] for value in values}


def _distances(affine: np.ndarray, tolerance: float, surfaces: list[np.ndarray]) -> dict:
    """The Hausdorff figure is the larger of the two directions' 95th percentiles, between voxel centres."""
    ours, theirs = (points @ affine[:3, :3].T for points in surfaces)
    if not len(ours) or not len(theirs):
        return {"hausdorff95": None, "surface_dice": 0.0}
    gaps = [
        KDTree(to, balanced_tree=False).query(points)[0]
        for points, to in ((ours, theirs), (theirs, ours))
    ]
    return {
        "hausdorff95": float(max(np.percentile(gap, 95) for gap in gaps)),
        "surface_dice": float(np.mean(np.concatenate(gaps) <= tolerance * (1 + 1e-6))),
    }
