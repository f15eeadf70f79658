"""What the objects of each class add up to."""

from collections.abc import Iterable

import numpy as np

from dwsc.objects.records import combined

#: The objects of a class are counted in so many bins for each doubling of their voxels.
_BINS_AN_OCTAVE = 3
_SIZE_BINS = 43 * _BINS_AN_OCTAVE
_OF_OBJECTS_ONLY = ("key", "faces", "indices", "products", "rough_products", "low", "high")
_OWN_FIELDS: list[tuple] = [
    ("objects", np.int64),
    ("longest", np.float64),  # the longest side of an object's box
    ("spans", np.uint32),  # bit 2k says that an object touches both ends of axis k
    ("sizes", np.int64, (_SIZE_BINS,)),
]


def totals_of(records: np.ndarray) -> np.ndarray:
    """A record for each label of some whole objects, in rising order."""
    kept = [name for name in records.dtype.names or () if name not in _OF_OBJECTS_ONLY]
    fields = [(name, records.dtype[name]) for name in kept]
    sums = combined(records[kept].astype(fields), records["label"])
    totals = np.zeros(len(sums), [*fields, *_OWN_FIELDS])
    totals[kept] = sums

    classes = np.searchsorted(totals["label"], records["label"])
    bins = (_BINS_AN_OCTAVE * np.log2(records["voxels"]) + 1e-9).astype(int)
    counts = np.bincount(classes * _SIZE_BINS + bins, minlength=totals["sizes"].size)
    totals["sizes"] = counts.reshape(-1, _SIZE_BINS)
    totals["objects"] = totals["sizes"].sum(axis=1)
    for axis in range(3):
        sides = records["high"][:, axis] - records["low"][:, axis]
        np.maximum.at(totals["longest"], classes, sides)
    spans = records["faces"] & records["faces"] >> 1 & 0b010101
    np.bitwise_or.at(totals["spans"], classes[spans > 0], spans[spans > 0])
    return totals


def size_edges() -> np.ndarray:
    """The voxels at the edges of the bins in "sizes"."""
    return 2 ** (np.arange(_SIZE_BINS + 1) / _BINS_AN_OCTAVE)


def summed(parts: Iterable[np.ndarray]) -> np.ndarray:
    """The totals of several lots of objects together."""
    totals = np.concatenate(list(parts))
    return combined(totals, totals["label"])


def for_labels(totals: np.ndarray, labels: list[int]) -> np.ndarray:
    """The totals of these labels, in their order. One that does not occur has only zeros."""
    places = {label: place for place, label in enumerate(totals["label"].tolist())}
    with_empty = np.append(totals, np.zeros(1, totals.dtype))
    return with_empty[np.array([places.get(label, -1) for label in labels], int)]
