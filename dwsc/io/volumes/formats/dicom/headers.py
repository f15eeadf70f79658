"""What dwsc needs of a DICOM file's header. Nothing here keeps a patient's details."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.datadict import keyword_for_tag, tag_for_keyword
from pydicom.pixels import as_pixel_options
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from dwsc.base.errors import reading

LABEL_KINDS = ("RTSTRUCT", "SEG")
_PERSONAL = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "StudyDate",
    "SeriesDate",
    "AccessionNumber",
)
_PIXEL_TAGS = [Tag(kind + "PixelData") for kind in ("", "Float", "DoubleFloat")]

_warnings_lock = threading.RLock()


class Pixels(NamedTuple):
    """How frames are stored from `offset` on. `encoding` is what pydicom needs to decode any that are not bare."""

    shape: tuple[int, int]
    stored: np.dtype
    bits: int
    offset: int
    encoding: dict[str, Any]


class Frame(NamedTuple):
    """One slice of a file. `position` is its first pixel, and `steps` lead to the next column and row, in LPS mm."""

    path: Path
    number: int
    pixels: Pixels
    position: np.ndarray
    steps: np.ndarray
    thickness: float
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Header:
    """`frames` is empty unless the file holds grey slices of a scan. `damage` says why they cannot be read."""

    path: Path
    modality: str
    series_uid: str
    instance_uid: str
    frames: list[Frame]
    damage: str = ""


@contextmanager
def silenced() -> Iterator[None]:
    """Hold back the libraries' warnings, which quote names and dates. Threads take turns, as they share the filter."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def opened(path: Path, pixels: bool = True) -> Iterator[pydicom.Dataset]:
    """A file's dataset, with `pixels` read on demand or not at all."""
    with reading(path, "DICOM"), silenced():
        dataset = pydicom.dcmread(
            path, force=True, defer_size=1024 if pixels else None, stop_before_pixels=not pixels
        )
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            dataset.file_meta.TransferSyntaxUID = (
                ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            )
        yield dataset


def text_of(dataset: pydicom.Dataset, keyword: str) -> str:
    """An ASCII attribute, read many times faster than through pydicom's own value types."""
    element: Any = dataset.get_item(tag_for_keyword(keyword) or 0)
    value = b"" if element is None or element.value is None else element.value
    if isinstance(value, pydicom.multival.MultiValue):
        return "\\".join(map(str, value))
    return value.decode("latin-1").strip(" \0") if isinstance(value, bytes) else str(value)


def numbers_of(dataset: pydicom.Dataset, keyword: str) -> np.ndarray:
    text = text_of(dataset, keyword)
    return np.array(text.split("\\") if text else [], float)


def without_patient(text: str, dataset: pydicom.Dataset) -> str:
    """Free text from a header, less any name, number or date of the patient's that was typed into it."""
    words = {
        word
        for keyword in _PERSONAL
        for word in re.split(r"[\^= ]", str(dataset.get(keyword) or ""))
    }
    for word in sorted(words, key=len, reverse=True):
        text = re.sub(re.escape(word), "*", text, flags=re.IGNORECASE) if len(word) > 2 else text
    return text


def read_header(path: Path) -> Header:
    with opened(path) as dataset:
        names = "Modality", "SeriesInstanceUID", "SOPInstanceUID"
        modality, series, instance = (text_of(dataset, keyword) for keyword in names)
        frames, damage = [], ""
        if modality not in (*LABEL_KINDS, "RTDOSE") and not _is_scout(dataset):
            try:
                frames = frames_of(dataset, path) if _holds_grey_slices(dataset) else []
            except EOFError as error:
                damage = str(error)
        return Header(path, modality, series, instance, frames, damage)


def _is_scout(dataset: pydicom.Dataset) -> bool:
    return bool(
        {"LOCALIZER", "SCOUT", "TOPOGRAM", "MOSAIC"}
        & set(text_of(dataset, "ImageType").split("\\"))
    )


def _holds_grey_slices(dataset: pydicom.Dataset) -> bool:
    if not any(tag in dataset for tag in _PIXEL_TAGS):
        kind = dataset.file_meta.get("MediaStorageSOPClassUID")
        if (not kind and not len(dataset)) or (kind and "Image Storage" in kind.name):
            raise EOFError("it ends before its pixels")
        return False
    placed = (
        text_of(dataset, "ImagePositionPatient") or "PerFrameFunctionalGroupsSequence" in dataset
    )
    return bool(placed) and text_of(dataset, "PhotometricInterpretation").startswith("MONOCHROME")


def frame_attribute(dataset: pydicom.Dataset, number: int, group: str) -> pydicom.Dataset:
    """Where a frame's attributes of one functional group are: with the frame, shared, or in the dataset itself."""
    if "PerFrameFunctionalGroupsSequence" not in dataset:
        return dataset
    holders = [
        dataset.PerFrameFunctionalGroupsSequence[number],
        *dataset.get("SharedFunctionalGroupsSequence", []),
    ]
    return next((holder[group][0] for holder in holders if holder.get(group)), dataset)


def frames_of(dataset: pydicom.Dataset, path: Path) -> list[Frame]:
    """Empty if they are not placed in the patient."""
    count = int(text_of(dataset, "NumberOfFrames") or 1)
    pixels, frames = _pixels(dataset, path, count), []
    if count > 1 and "PerFrameFunctionalGroupsSequence" not in dataset:
        return []
    for number in range(count):
        groups = "PlanePosition", "PlaneOrientation", "PixelMeasures", "PixelValueTransformation"
        place, plane, measures, values = (
            frame_attribute(dataset, number, group + "Sequence") for group in groups
        )
        position, cosines = (
            numbers_of(place, "ImagePositionPatient"),
            numbers_of(plane, "ImageOrientationPatient"),
        )
        spacing = numbers_of(measures, "PixelSpacing")
        if (len(position), len(cosines), len(spacing)) != (3, 6, 2):
            return []
        thickness = (
            text_of(measures, "SpacingBetweenSlices") or text_of(measures, "SliceThickness") or 0
        )
        scale = (
            float(text_of(values, "RescaleSlope") or 1),
            float(text_of(values, "RescaleIntercept") or 0),
        )
        steps = cosines.reshape(2, 3) * spacing[::-1, None]
        frames.append(
            Frame(path.absolute(), number, pixels, position, steps, abs(float(thickness)), *scale)
        )
    return frames


def _pixels(dataset: pydicom.Dataset, path: Path, count: int) -> Pixels:
    tag = next(tag for tag in _PIXEL_TAGS if tag in dataset)
    element: Any = dataset.get_item(tag, keep_deferred=True)
    shape, allocated = (dataset.Rows, dataset.Columns), dataset.BitsAllocated
    syntax = dataset.file_meta.TransferSyntaxUID
    kind = "f" if tag != _PIXEL_TAGS[0] else "i" if dataset.PixelRepresentation else "u"
    promised, encoding = shape[0] * shape[1] * count * allocated // 8, {}
    if not syntax.is_compressed and promised > min(
        element.length, bytes_from(element, dataset, path)
    ):
        raise EOFError(f"its header promises {promised:,} bytes of pixels, more than it holds")
    if syntax not in (ImplicitVRLittleEndian, ExplicitVRLittleEndian) or allocated < 8:
        encoding = as_pixel_options(
            dataset,
            transfer_syntax_uid=syntax,
            pixel_keyword=keyword_for_tag(tag),
            pixel_vr=element.VR,
        )
    stored = np.dtype(f"<{kind}{max(allocated // 8, 1)}")
    return Pixels(shape, stored, dataset.get("BitsStored", allocated), element.value_tell, encoding)


def bytes_from(element: Any, dataset: pydicom.Dataset, path: Path) -> float:
    """How much of the file is left where a raw element's value begins. pydicom does not mind if that is too little."""
    return (
        np.inf
        if dataset.file_meta.TransferSyntaxUID.is_deflated
        else path.stat().st_size - element.value_tell
    )
