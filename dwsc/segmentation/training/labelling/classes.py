"""Which classes a model will have, and what an unlabelled voxel means in each scan."""

import logging

from dwsc.base.errors import InputError
from dwsc.io.labels.classes import Matched, lacking
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import MAX_CLASSES, Survey

log = logging.getLogger(__name__)


def objects_in(surveys: list[Survey], classes: Matched) -> list[int]:
    """The label values to learn: those that were chosen, or else all that occur."""
    present = sorted({value for found in surveys for value in found.counts})
    values = present if classes.chosen is None else classes.chosen
    absent = [classes.names.get(value, value) for value in values if value not in present]
    if present and absent:
        raise InputError(
            f"`classes` asks for {absent}, which no scan's labels hold. They hold {present}."
        )
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(values)} classes, over the limit of {MAX_CLASSES}. Choose some "
            "with `classes` or, if they number the objects of one class, pass `instances=True`."
        )
    return values


def class_values(
    labels: list[Volume], surveys: list[Survey], objects: list[int], mode: str | None
) -> tuple[int, ...]:
    """The `objects`, after 0 if some voxels are background."""
    may_be_empty = mode == "dense" and any(found.counts for found in surveys)
    has_background = False
    for volume, found in zip(labels, surveys, strict=True):
        if not found.counts and not may_be_empty:
            raise InputError(
                f"{volume.name} labels no voxel of its scan. Check that they belong together; if "
                "the scan is all background, add a labelled one and pass `label_mode='dense'`."
            )
        if mode is None and found.looks_sparse:
            raise InputError(
                f"{volume.name} looks sparse, so unlabelled voxels would be learned as background. "
                "Set `label_mode` to slices (whole slices are labelled), scribbles (0 is "
                "unlabelled) or dense (all is labelled)."
            )
        labelled = sum(found.counts[value] for value in objects)
        has_background |= mode != "scribbles" and labelled < volume.box.size
    if len(objects) + has_background < 2:
        raise InputError(
            f"{labels[0].name} gives a single class, and at least two are needed. With "
            "`label_mode='scribbles'`, draw the background as a class of its own."
        )
    return (0, *objects) if has_background else tuple(objects)


def label_modes(
    labels: list[Volume], objects: list[int], names: dict[int, str], mode: str | None
) -> list[str | None]:
    """Each scan's label mode. A missing structure may be anywhere among the unlabelled voxels."""
    if mode == "scribbles":
        return [mode] * len(labels)
    missing = [
        ", ".join(names.get(value, str(value)) for value in lacking(volume, objects))
        for volume in labels
    ]
    if all(missing):
        raise InputError(
            f"No scan has every structure ({labels[0].name} lacks {missing[0]}), so no voxel is "
            "known to be background. Join names that mean the same with `alias`, or choose fewer "
            "with `classes`."
        )
    for volume, absent in zip(labels, missing, strict=True):
        if absent:
            log.warning(
                "%s lacks %s, so its unlabelled voxels are left out. See `alias`.",
                volume.name,
                absent,
            )
    return ["scribbles" if absent else mode for absent in missing]
