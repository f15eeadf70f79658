"""The labels of records, be they signals or the rows of a table."""

from unicodedata import normalize

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.io.tables.cells import text_of

#: What their column or array is called, unless the user names it.
TARGET_NAMES = ("label", "labels", "class", "target", "y")
UNLABELLED = "it has no label"
_NO_LABEL = ("", "nan", "NaN", "NA", "N/A", "#N/A", "<NA>", "?")
#: Up to this many distinct numbers can always be classes.
_FEW_FRACTIONS = 10
_FEW_CLASSES = 20


def plain(values: np.ndarray) -> np.ndarray:
    """A flat array of integers, or else of text."""
    if values.shape[1:] == (1,):
        values = values[:, 0]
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
    numbers = _as_numbers(labels)
    if numbers is not None and (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all():
        return numbers.astype(np.int64)
    spellings, places = np.unique(labels, return_inverse=True)
    composed = [normalize("NFC", label).strip() for label in spellings.flat]
    return np.array(composed, str)[places]


def _as_numbers(labels: np.ndarray) -> np.ndarray | None:
    try:
        return labels.astype(float)
    except ValueError:
        return None


def is_unlabelled(labels: np.ndarray) -> np.ndarray:
    return np.isin(labels, _NO_LABEL) if labels.dtype.kind == "U" else np.zeros(len(labels), bool)


def has_no_label(column: pd.Series) -> np.ndarray:
    """Which cells of a table's column are gaps. SAS and Stata write those as a full stop."""
    return np.isin(text_of(column), (*_NO_LABEL, ".", "n/a", "null", "NULL"))


def check_labels(labels: np.ndarray, names: np.ndarray, source: object, hint: str = "") -> None:
    """Insist that each of the named records has a label, and that there are classes to learn.

    `hint` ends the advice on how to name other labels.
    """
    if (missing := is_unlabelled(labels)).any():
        name = str(names[missing.argmax()]) or missing.argmax() + 1
        raise InputError(f"{source}: record {name} has no label. Add it, or remove the record.")
    check_not_continuous(labels, source, f"Name other labels with `target`{hint}")
    spellings: dict[str, str] = {}
    for label in map(str, np.unique(labels)):
        # Single letters often do differ by case, as the codes of heartbeats do.
        other = spellings.setdefault(_spelling_key(label) if len(label) > 1 else label, label)
        if other != label:
            raise InputError(
                f"{source} has the labels {other!r} and {label!r}. "
                "Spell them alike, or further apart."
            )
    count = len(spellings)
    if count == 1 or count > max(len(labels) // 2, _FEW_CLASSES):
        raise InputError(
            f"{source} has {count:,} distinct label{'s' * (count > 1)} for {len(labels):,} "
            f"records, so there are no classes to tell apart. Name the labels with `target`{hint}."
        )


def check_not_continuous(labels: np.ndarray, source: object, remedy: str) -> None:
    """Refuse labels that are measurements, of which every value would become a class."""
    spellings, counts = np.unique(labels, return_counts=True)
    numbers = _as_numbers(np.strings.replace(spellings.astype(str), ",", "."))
    if numbers is not None and _are_measurements(numbers, counts):
        raise InputError(
            f"{source} holds {len(numbers):,} different numbers from {numbers.min():g} to "
            f"{numbers.max():g}, which are measurements and not classes. {remedy}, or cut these "
            "into classes. If they are codes of classes, put a letter before each."
        )


def _are_measurements(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Whether distinct `numbers`, which occur `counts` times, are too many to be class codes."""
    half_of_rows = counts.sum() // 2
    if (numbers % 1 != 0).any():
        return len(numbers) > min(_FEW_FRACTIONS, max(half_of_rows, 3))
    if len(numbers) <= _FEW_CLASSES:
        return len(numbers) > max(half_of_rows, _FEW_FRACTIONS)
    # Codes count from 0, 1 or 101, or lie far apart. Ages fill a range that starts anywhere.
    fills_a_range = np.median(np.diff(np.sort(numbers))) == 1 and numbers.min() % 100 > 1
    return bool(np.mean(counts == 1) > 0.2 or (fills_a_range and np.ptp(counts) > 1))


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The place of each label among a model's `classes`, however it is spelled, or -1.

    >>> class_numbers(np.array(["ILL", "1.0", "other"]), np.array(["1", "ill"])).tolist()
    [1, 0, -1]
    """
    exact = {str(name): number for number, name in enumerate(classes)}
    keys = [_spelling_key(name) for name in exact]
    loose = {key: number for number, key in enumerate(keys) if keys.count(key) == 1}
    spellings, places = np.unique(labels.astype(str), return_inverse=True)
    numbers = [exact.get(label, loose.get(_spelling_key(label), -1)) for label in spellings]
    return np.array(numbers)[places]


def _spelling_key(label: str) -> str:
    """What the spellings of one label share."""
    key = normalize("NFKC", label).casefold().rstrip(".")
    try:
        return repr(float(key))
    except ValueError:
        return key
