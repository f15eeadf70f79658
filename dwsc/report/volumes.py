"""What the reports of training and of segmenting show."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc import plot
from dwsc.base.errors import InputError
from dwsc.base.summaries import html_of
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.opening import open_labels, open_pair
from dwsc.io.volumes.volume import Volume
from dwsc.plot.scans import is_colour
from dwsc.plot.sections import centre_of, is_plane
from dwsc.plot.volumes import grid_for
from dwsc.report.page import heading, paragraph, picture
from dwsc.segmentation.inference.applying import Application
from dwsc.segmentation.inference.sizes import count_classes, physical_sizes
from dwsc.segmentation.segmenter import Segmenter
from dwsc.segmentation.training.gathering import open_pairs

#: A scan's record in the manifest of a batch.
Record = Mapping[str, Any]

_SHOWN_SCANS = 4
_LEAST_FOR_OUTLIERS = 5
_OUTLIER_DEVIATIONS = 3.5
_LEAST_LOG_DEVIATION = 0.1
_MAD_TO_DEVIATION = 1.4826  # for a normal distribution
#: The sections of a batch's report, by the style of their cards.
_SECTIONS = {"failed": "Failed", "undone": "Not done", "doubtful": "Worth a look", "plain": "Scans"}


def training_parts(model: Segmenter, pairs: Sequence[tuple[Volume, Volume]]) -> Iterator[str]:
    """The HTML of the report on a model that was trained on these scans and labels."""
    facts = model.describe()
    yield html_of(facts)
    if facts["selected_features"] < facts["offered_features"]:
        yield heading("Selected features")
        draw = partial(plot.selected_features, model)
        yield picture("Features by level and orientation", draw, (10, 3))
    yield heading("Training scans")
    yield paragraph(
        "The model has seen these labels, so the held-out Dice above is the fairer measure."
    )
    scans, _ = open_pairs(pairs, model)
    for scan, truth, _ in scans[:_SHOWN_SCANS]:
        yield heading(scan.name, 3)
        yield from _training_pictures(model, scan, truth)
    if len(scans) > _SHOWN_SCANS:
        yield paragraph(f"These are the first {_SHOWN_SCANS} of {len(scans)} scans.")


def _training_pictures(model: Segmenter, scan: Volume, truth: Volume) -> Iterator[str]:
    # This is lazy: only the planes that are drawn are labelled.
    predicted = model.apply(scan, any_intensity=True, clean=False).labels().as_volume(())
    at = centre_of(truth)
    size, columns = ((5.4, 5.4), 1) if is_plane(scan.grid) else ((11, 3.8), 3)
    draw_labels = partial(plot.overlay, scan, predicted, at, None)
    yield picture("Predicted labels", draw_labels, size, columns)
    # Errors are known only where every voxel has a label.
    if model.label_mode in (None, "dense") and model.classes_[0] == 0:
        draw_errors = partial(plot.errors, scan, predicted, truth, at, None)
        yield picture("Errors", draw_errors, size, columns)
    yield _channel_picture(scan, at, side=2.7)


def _channel_picture(scan: Volume, at: Sequence[int], side: float) -> str:
    """Every channel in a panel of `side` inches, unless an overlay shows them all already."""
    count = len(scan.layout.channels)
    if count == 1 or is_colour(scan):
        return ""
    columns, rows = grid_for(count)
    size = (side * columns, (side + 0.2) * rows)
    return picture("Each channel", partial(plot.each_channel, scan, at), size, columns, rows)


def scan_parts(application: Application, model: Path, result: Path) -> Iterator[str]:
    """The HTML of the report on one scan, whose labels are in `result`."""
    scan = application.scan
    labels = aligned(open_labels(result, scan), scan)
    voxels = count_classes(labels, application)
    rows = _size_rows({"voxels": voxels, **physical_sizes(voxels, scan.grid)})
    yield html_of({"classes": rows, "scan": scan.name, "model": str(model)})
    at = centre_of(labels)
    size, columns = ((7, 7), 1) if is_plane(scan.grid) else ((11, 3.8), 3)
    draw = partial(plot.overlay, scan, labels, at, None)
    yield picture("The slices with the most labels", draw, size, columns)
    yield _channel_picture(scan, at, side=2.7)


def batch_parts(
    manifest: Mapping[str, Any],
    open_scan: Callable[[Path], Volume],
    files: Sequence[tuple[Path, Path]],
) -> Iterator[str]:
    """The HTML of the report on a batch. `files` has each scan's image and result."""
    scans = manifest["scans"]
    outcomes = Counter(scan["outcome"] for scan in scans)
    yield html_of({"model": manifest["model"], "started": manifest["started"], **outcomes})

    finished = [item for item in zip(scans, files, strict=True) if _is_finished(item[0])]
    bodies = iter(run_tasks("Drawing", partial(_card_body, open_scan), finished))
    cards: dict[str, list[str]] = {style: [] for style in _SECTIONS}
    for scan, unusual in zip(scans, outliers(scans), strict=True):
        doubts = [*scan.get("warnings", ())]
        if unusual:
            doubts.append(f"Unusual size: {', '.join(unusual)}.")
        if _is_finished(scan):
            style = "doubtful" if doubts else "plain"
            body = next(bodies)
        else:
            style = "failed" if "error" in scan else "undone"
            body = paragraph(_reason(scan))
        cards[style].append(_card(style, scan["result"], "".join(map(paragraph, doubts)) + body))
    for entry in manifest.get("ignored", ()):
        cards["undone"].append(_card("undone", entry["path"], paragraph(entry["reason"])))
    for style, title in _SECTIONS.items():
        if cards[style]:
            yield heading(title) + f'<div class="cards">{"".join(cards[style])}</div>'
    yield from _ranking(scans)


def _ranking(scans: Sequence[Record]) -> Iterator[str]:
    """The scans, from the most unusual down."""
    known = [scan for scan in scans if scan.get("unusualness") is not None]
    known.sort(key=lambda scan: -scan["unusualness"])
    if known:
        yield heading("How unlike the training scans")
        yield paragraph("Under 1 is usual. Check the first ones, or label them for training.")
        rows = [{"result": scan["result"], "unusualness": scan["unusualness"]} for scan in known]
        yield html_of({"scans": rows})


def outliers(scans: Sequence[Record]) -> list[list[str]]:
    """For each scan, the classes whose size is far from the batch's median.

    That is by over 3.5 robust standard deviations of the logarithm. Millilitres are never compared
    with counts of voxels.
    """
    groups: dict[tuple[str, str], dict[int, float]] = {}
    for number, scan in enumerate(scans):
        quantity, sizes = _sizes(scan)
        for name, size in sizes.items():
            groups.setdefault((quantity, name), {})[number] = size
    unusual: list[list[str]] = [[] for _ in scans]
    for (_, name), by_scan in groups.items():
        if len(by_scan) < _LEAST_FOR_OUTLIERS:
            continue
        logs = np.log(np.array(list(by_scan.values())) + 1e-30)  # a class may be absent
        offsets = np.abs(logs - np.median(logs))
        deviation = max(_MAD_TO_DEVIATION * np.median(offsets), _LEAST_LOG_DEVIATION)
        for number, offset in zip(by_scan, offsets, strict=True):
            if offset > _OUTLIER_DEVIATIONS * deviation:
                unusual[number].append(name)
    return unusual


def _is_finished(scan: Record) -> bool:
    return scan["outcome"] in ("done", "skipped")


def _reason(scan: Record) -> str:
    """Why a scan has no result."""
    return scan.get("error", "Still arriving: it is left for a later run.")


def _sizes(scan: Record) -> tuple[str, Mapping[str, float]]:
    """What a scan's classes are measured by, and their sizes by name."""
    if scan.get("volumes"):
        return "volume", scan["volumes"]
    if scan.get("areas"):
        return "area", scan["areas"]
    return "voxels", scan.get("voxels", {})


def _card(style: str, title: str, body: str) -> str:
    return f'<div class="card {style}">{heading(title, 3)}{body}</div>'


def _card_body(open_scan: Callable[[Path], Volume], item: tuple[Record, tuple[Path, Path]]) -> str:
    """The pictures of a finished scan, and the sizes of its classes."""
    record, (image, result) = item
    try:
        scan, labels = open_pair(open_scan(image), result)
        at = centre_of(aligned(labels, scan))
        draw = partial(plot.overlay, scan, labels, at, None)
        pictures = picture("The axial slice with the most labels", draw, (2.8, 3.2))
        pictures += _channel_picture(scan, at, side=1.2)
    except InputError as error:  # the scan has gone since
        pictures = paragraph(str(error))
    return pictures + html_of({"classes": _size_rows(record)})


def _size_rows(scan: Record) -> list[dict[str, Any]]:
    quantity, sizes = _sizes(scan)
    return [{"name": name, quantity: size} for name, size in sizes.items()]
