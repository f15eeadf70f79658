"""Volumes of whole numbers that stand for classes."""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.volumes.decoding import windows
from dwsc.io.volumes.volume import Volume, converted

_MOST_SEGMENTS = 1000


def read_labels(volume: Volume, box: Box) -> np.ndarray:
    values = volume.read(box)
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        whole = np.rint(values) if values.dtype.kind == "f" else values
        wrong = ~((np.abs(whole * 1 - values) < 0.01) & (whole >= 0) & (whole < 2**32))
    if wrong.any():
        raise InputError(
            f"{volume.name} holds {values[wrong][0]}, but labels are whole numbers from 0. "
            "Check that the image comes before its labels."
        )
    return whole.astype(np.min_scalar_type(int(whole.max())))


def with_every_class_named(volume: Volume) -> Volume:
    """The labels in the smallest type that holds them. A class without a name is called by its value."""
    values = set(volume.layout.names)
    for window in windows(volume.box, volume.grid.shape, volume.layout.dtype):
        labels = read_labels(volume, window)
        values.update(np.unique(labels[labels != 0]).tolist())
        if len(values) > _MOST_SEGMENTS:
            raise InputError(
                f"{volume.name} holds over {_MOST_SEGMENTS} values, too many for labels. Write it as a scan."
            )
    names = {
        value: volume.layout.names.get(value, str(value)) for value in sorted(values - {0}) or [1]
    }
    return converted(
        replace(
            volume, layout=replace(volume.layout, names=names), read=partial(read_labels, volume)
        ),
        np.min_scalar_type(max(names)),
    )
