"""What the reports of training and of a batch show."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc import plot
from dwsc.base.errors import InputError
from dwsc.base.summaries import html_of
from dwsc.engine.manifests import tally
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.plot.drawing import rendered
from dwsc.plot.volumes import centre_of
from dwsc.report.page import heading, paragraph, picture
from dwsc.segmentation.segmenter import Segmenter
from dwsc.segmentation.training.examples import open_matched

_SHOWN_SCANS = 4
_LEAST_FOR_OUTLIERS = 5


def training_parts(model: Segmenter, pairs: Sequence[tuple[Volume, Volume]]) -> Iterator[str]:
    facts = model.describe()
    yield html_of(facts)
    if facts["selected_features"] < facts["offered_features"]:
        yield heading("Selected features")
        yield picture(
            rendered(partial(plot.selected_features, model), (10, 3)),
            "Features by level and orientation",
        )
    yield heading("Training scans")
    yield paragraph(
        "The model has seen these labels, so the held-out Dice above is the fairer measure."
    )
    scans, labels, _ = open_matched(pairs, model)
    for scan, truth in zip(scans[:_SHOWN_SCANS], labels, strict=False):
        predicted, at = (
            model.apply(scan, any_intensity=True, clean=False).labels().as_volume(()),
            centre_of(truth),
        )
        yield heading(scan.name, 3)
        yield picture(
            rendered(partial(plot.overlay, scan, predicted, at, None), (11, 3.8), 3),
            "Predicted labels",
        )
        if model.label_mode in (None, "dense") and model.classes_[0] == 0:
            yield picture(
                rendered(partial(plot.errors, scan, predicted, truth, at, None), (11, 3.8), 3),
                "Errors",
            )


def batch_parts(
    manifest: dict, open_scan: Callable[[Path], Volume], files: Sequence[tuple[Path, Path]]
) -> Iterator[str]:
    """`files` has each scan's image and result."""
    scans = manifest["scans"]
    counts = tally(scans)
    yield html_of(
        {
            key: (manifest | counts)[key]
            for key in ("model", "started", "done", "skipped", "unsettled", "failed")
        }
    )
    finished = [pair for scan, pair in zip(scans, files, strict=True) if "volumes" in scan]
    thumbnails = dict(
        zip(finished, run_tasks("Drawing", partial(_thumbnail, open_scan), finished), strict=True)
    )
    cards: dict[str, list[str]] = {"failed": [], "doubtful": [], "plain": []}
    for scan, pair, odd in zip(scans, files, outliers(scans), strict=True):
        doubts = [scan["warning"]] if "warning" in scan else []
        doubts += [f"Unusual volume: {', '.join(odd)}."] if odd else []
        kind = "failed" if "error" in scan else "doubtful" if doubts else "plain"
        parts = [heading(scan["result"], 3), *map(paragraph, doubts)]
        if "volumes" in scan:
            volumes = [{"class": name, "ml": amount} for name, amount in scan["volumes"].items()]
            parts += [thumbnails[pair], html_of({"volumes": volumes})]
        else:
            parts.append(
                paragraph(scan.get("error", "Still arriving: it is left for a later run."))
            )
        cards[kind].append(f'<div class="card {kind}">{"".join(parts)}</div>')
    for title, found in zip(("Failed", "Worth a look", "Scans"), cards.values(), strict=True):
        if found:
            yield heading(title) + f'<div class="cards">{"".join(found)}</div>'


def outliers(scans: Sequence[dict]) -> list[list[str]]:
    """For each scan, the classes whose log volume is over 3.5 robust standard deviations from the batch's median."""
    measured: list[dict[str, float]] = [scan["volumes"] for scan in scans if "volumes" in scan]
    limits = {}
    for name in measured[0] if len(measured) >= _LEAST_FOR_OUTLIERS else ():
        logs = np.log([volumes[name] + 1e-30 for volumes in measured])
        reach = 3.5 * max(1.4826 * np.median(np.abs(logs - np.median(logs))), 0.1)
        limits[name] = np.exp(np.median(logs) + np.array([-reach, reach]))
    return [
        [
            name
            for name, (low, high) in limits.items()
            if "volumes" in scan and not low <= scan["volumes"][name] + 1e-30 <= high
        ]
        for scan in scans
    ]


def _thumbnail(open_scan: Callable[[Path], Volume], files: tuple[Path, Path]) -> str:
    def draw(axes: Any) -> None:
        plot.overlay(open_scan(files[0]), files[1], axes=[axes])

    try:
        return picture(rendered(draw, (2.8, 3.2)), "The axial slice with the most labels")
    except InputError as error:  # the scan has gone since
        return paragraph(str(error))
