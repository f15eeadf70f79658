"""The labels of records, be they signals or the rows of a table."""

from unicodedata import normalize

import numpy as np

from dwsc.base.errors import InputError

#: What their column or array is called, unless the user names it.
TARGET_NAMES = ("label", "labels", "class", "target", "y")
_NO_LABEL = ("", "nan", "NaN", "NA", "N/A", "#N/A", "<NA>", "?")


def plain(values: np.ndarray) -> np.ndarray:
    """A flat array of integers, or else of text."""
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.dtype.kind in "iu":
        return values
    return values.astype(str) if values.dtype.kind == "S" else np.array(values.tolist(), str)


def as_labels(values: np.ndarray) -> np.ndarray:
    """Whole numbers become integers however they are spelled, so that 1 and 1.0 are one class.

    >>> as_labels(np.array(["1.0e+00", " -1"])).tolist(), as_labels(np.array(["a ", "1"])).tolist()
    ([1, -1], ['a', '1'])
    """
    labels = plain(values)
    if labels.dtype.kind in "iu":
        return labels
    try:
        numbers = labels.astype(float)
    except ValueError:
        return np.strings.strip(labels)
    whole = (numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)
    return numbers.astype(np.int64) if whole.all() else np.strings.strip(labels)


def is_unlabelled(labels: np.ndarray) -> np.ndarray:
    return np.isin(labels, _NO_LABEL) if labels.dtype.kind == "U" else np.zeros(len(labels), bool)


def check_labels(labels: np.ndarray, names: np.ndarray, source: object, hint: str = "") -> None:
    """Insist that each of the named records has a label, and that there are classes to learn."""
    if (missing := is_unlabelled(labels)).any():
        raise InputError(
            f"{source}: record {names[missing.argmax()]} has no label. Add it, or remove the record."
        )
    spellings: dict[str, str] = {}
    for label in map(str, np.unique(labels)):
        # Single letters often do differ by case, as the codes of heartbeats do.
        key = normalize("NFKC", label)
        other = spellings.setdefault(key.casefold().rstrip(".") if len(key) > 1 else key, label)
        if other != label:
            raise InputError(
                f"{source} has the labels {other!r} and {label!r}. Spell them alike, or further apart."
            )
    count = len(spellings)
    if count == 1 or count > max(len(labels) // 2, 20):
        raise InputError(
            f"{source} has {count:,} distinct label{'s' * (count > 1)} for {len(labels):,} records, "
            f"so there are no classes to tell apart. Name the labels with --target{hint}."
        )
