"""Reading voxels as labels, which are whole numbers that stand for classes, or as a mask."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.volume import Layout, Volume, converted

MAX_SEGMENTS = 1000
_FLOAT_ERROR = 0.01  # how far arithmetic may have moved a label from its whole number
_BLOCK_SHAPE = (64, 512, 512)


def read_labels(volume: Volume, box: Box) -> np.ndarray:
    """The labels in `box`, as unsigned integers. Other numbers, such as a scan's, are refused.

    A file that stores integers times a slope may be unable to hold a label exactly: with a slope
    of 12/255, the label 1 reads 0.988. Such a value counts as the label if the file could hold
    none that is closer.
    """
    values = volume.read(box)
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return values
    is_float = values.dtype.kind == "f"
    whole = np.rint(values) if is_float else values
    with np.errstate(invalid="ignore", over="ignore"):  # infinite voxels, and half precision
        valid = (whole >= 0) & (whole < 2.0**32)
        if is_float and ((error := np.abs(whole - values)) >= _FLOAT_ERROR).any():
            valid &= error < max(_FLOAT_ERROR, _quantisation_error(volume))
    if not valid.all():
        raise InputError(
            f"{volume.name} holds {values[~valid][0]:.7g}, but labels are whole numbers from 0. "
            "Check that the image comes before its labels, and threshold any probabilities."
        )
    return whole.astype(np.min_scalar_type(int(whole.max(initial=0))))


def read_mask(volume: Volume, box: Box) -> np.ndarray:
    """Which voxels of `box` are inside a mask: all but those that hold 0 or NaN."""
    return is_inside(volume.read(box), volume)


def as_mask(volume: Volume) -> Volume:
    """The volume as labels of one nameless class, which is 1 where `read_mask` holds."""
    layout = Layout(volume.grid, np.dtype(np.uint8))
    read = partial(_read_ones, volume)
    return replace(volume, layout=layout, read=read, identity=fingerprint("mask", volume))


def _read_ones(volume: Volume, box: Box) -> np.ndarray:
    return read_mask(volume, box).view(np.uint8)


def is_inside(values: np.ndarray, mask: Volume) -> np.ndarray:
    """As `read_mask`, for `values` that have been read from `mask` already."""
    if values.dtype.kind != "f":
        return values != 0
    return np.abs(values) > _quantisation_error(mask)


def _quantisation_error(volume: Volume) -> float:
    """How far a whole number may have moved when it was stored as an integer times a slope."""
    # From a slope of 1, every value would pass. The margin is for single precision.
    return 0.501 * volume.slope if volume.slope < 1 else 0


def blocks_to_read(volume: Volume, box: Box) -> list[Box]:
    """`box` in pieces that fit in memory, and that do not share one of the volume's chunks."""
    step = [
        -(-side // chunk) * chunk for side, chunk in zip(_BLOCK_SHAPE, volume.chunks, strict=True)
    ]
    return [cell.clip(box) for cell in box.cells(step)]


def values_in(volume: Volume, box: Box) -> set[int]:
    """The labels other than 0 that occur in `box`."""
    labels = read_labels(volume, box)
    return set(np.unique(labels[labels != 0]).tolist())


def with_every_class_named(volume: Volume) -> Volume:
    """The labels in the smallest type that holds them. A nameless class is called by its value."""
    values = set(volume.layout.names)
    for block in blocks_to_read(volume, volume.box):
        values |= values_in(volume, block)
        if len(values) > MAX_SEGMENTS:
            raise InputError(
                f"{volume.name} holds over {MAX_SEGMENTS} values, too many for labels. "
                "Write it as a scan."
            )
    classes = sorted(values - {0}) or [1]  # formats for labels need at least one
    names = {value: volume.layout.names.get(value, str(value)) for value in classes}
    layout = replace(volume.layout, names=names)
    named = replace(volume, layout=layout, read=partial(read_labels, volume))
    return converted(named, np.min_scalar_type(max(names)))
