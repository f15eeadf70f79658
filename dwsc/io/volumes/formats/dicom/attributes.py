"""Opening a DICOM file and reading its attributes, without spreading the patient's details."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from dwsc.base.errors import reading

#: How pydicom objects to an attribute that is missing, empty, or has too few items.
MALFORMED = (AttributeError, IndexError, TypeError)
_PERSONAL = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "StudyDate",
    "SeriesDate",
    "AccessionNumber",
)
_warnings_lock = threading.RLock()


@contextmanager
def silenced() -> Iterator[None]:
    """Hold back the libraries' warnings, which quote names and dates.

    Threads take turns, as they share the filter.
    """
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def opened(path: Path, pixels: bool = True) -> Iterator[pydicom.Dataset]:
    """A file's dataset, with `pixels` read on demand or not at all."""
    with reading(path, "DICOM", *MALFORMED), silenced():
        dataset = pydicom.dcmread(
            path, force=True, defer_size=1024 if pixels else None, stop_before_pixels=not pixels
        )
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        yield dataset


def text_of(dataset: pydicom.Dataset, keyword: str) -> str:
    """An ASCII attribute, or "". This is many times faster than pydicom's own value types."""
    element = dataset.get_item(tag_for_keyword(keyword) or 0)
    if element is None or element.value is None:
        return ""
    if isinstance(element.value, bytes):
        return element.value.decode("latin-1").strip(" \0")
    if isinstance(element.value, MultiValue):
        return "\\".join(map(str, element.value))
    return str(element.value)


def numbers_of(dataset: pydicom.Dataset, keyword: str) -> np.ndarray:
    """An attribute of decimal or integer strings. It is empty if the dataset has none."""
    text = text_of(dataset, keyword)
    return np.array(text.split("\\") if text else [], float)


def functional_group(dataset: pydicom.Dataset, number: int, sequence: str) -> pydicom.Dataset:
    """What holds a group of attributes for the frame `number`.

    That is the frame's own item, or the item that frames share, or else the dataset itself.
    """
    holders = []
    if "PerFrameFunctionalGroupsSequence" in dataset:
        holders.append(dataset.PerFrameFunctionalGroupsSequence[number])
    if "SharedFunctionalGroupsSequence" in dataset:
        holders.extend(dataset.SharedFunctionalGroupsSequence)
    return next((holder[sequence][0] for holder in holders if holder.get(sequence)), dataset)


def bytes_left(element: RawDataElement, dataset: pydicom.Dataset, path: Path) -> float:
    """How much of the file follows the start of a value. pydicom accepts one that is cut short."""
    if dataset.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
        return np.inf
    return path.stat().st_size - element.value_tell


def without_patient(text: str, dataset: pydicom.Dataset) -> str:
    """Free text from a header, less any name, number or date of the patient's typed into it."""
    details = " ".join(str(dataset.get(keyword) or "") for keyword in _PERSONAL)
    words = {word for word in re.split(r"[\^= ]", details) if len(word) > 2}
    for word in sorted(words, key=len, reverse=True):
        text = re.sub(re.escape(word), "*", text, flags=re.IGNORECASE)
    return text


def item(**attributes: object) -> pydicom.Dataset:
    """A dataset with these attributes, as an item of a sequence."""
    dataset = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset
