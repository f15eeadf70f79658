"""What writing RTSTRUCT and SEG share.

Both refer to their source series, and so carry its patient's details.
"""

import io
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import generate_uid
from pydicom.valuerep import validate_value

from dwsc.base.errors import InputError
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.folders import is_dicom
from dwsc.io.volumes.formats.dicom.attributes import item, opened, silenced, without_patient
from dwsc.io.volumes.formats.dicom.headers import Header, read_header
from dwsc.io.volumes.formats.dicom.references import PRIVATE_BLOCK, private_record
from dwsc.io.volumes.formats.dicom.series import Series
from dwsc.io.volumes.formats.dicom.study import choose_series
from dwsc.io.volumes.volume import Layout, Volume

SERIES_NUMBER = 900
#: These must be present, but may be empty. Anonymisers often remove them.
_INHERITED = (
    "AccessionNumber",
    "PatientBirthDate",
    "PatientID",
    "PatientName",
    "PatientSex",
    "ReferringPhysicianName",
    "StudyDate",
    "StudyID",
    "StudyTime",
)
#: Anonymisers also spoil these. None identifies the patient or the study, so they may be emptied.
_DESCRIPTIVE = (
    "PatientAge",
    "PatientBirthDate",
    "StudyDate",
    "StudyDescription",
    "StudyID",
    "StudyTime",
)
_NO_CHECKSUM = "00000000"


def check_source(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write DICOM labels to `path` unless some `inputs` are slices to refer to."""
    if not any(_slices_among(inputs)):
        raise InputError(
            f"{path} must refer to a DICOM series whose slices have positions, and the scan is not "
            "one. Write another format, or convert that with: "
            f"dwsc ingest LABELS {path} --reference SERIES"
        )


def _slices_among(paths: Iterable[Path]) -> Iterator[Header]:
    headers = map(read_header, filter(is_dicom, paths))
    return (header for header in headers if header.has_placed_frames)


def short_text(name: str) -> str:
    """A name as DICOM can hold it: 64 bytes on one line, with no backslash."""
    line = " ".join(name.replace("\\", "/").split())
    return line.encode()[:64].decode(errors="ignore").rstrip()


@dataclass(frozen=True)
class Drawing:
    """Labels on the grid of their source `series`, and the headers of that series' files."""

    labels: Volume
    series: Series
    images: list[pydicom.Dataset]

    @classmethod
    def of(cls, volume: Volume) -> "Drawing":
        """The source is the first scan among the files that the labels were made from."""
        headers = list(_slices_among(volume.paths))
        folder = headers[0].path.parent
        series = choose_series(folder, headers, wanted=[headers[0].series_uid])
        scan = Volume(Layout(series.grid, series.dtype), series.read, series.uid, str(folder))
        images = [_source_image(path, series) for path in series.paths]
        return cls(aligned(volume, scan), series, images)

    def slices(self) -> Iterator[np.ndarray]:
        """The labels on each frame of the series. Interpolated planes have no frame."""
        frames_on_plane = np.bincount(np.rint(self.series.places).astype(int))
        planes = (plane for slab in self.labels.slabs() for plane in slab)
        for plane, count in zip(planes, frames_on_plane, strict=True):
            yield from [plane] * count

    def references(self) -> list[pydicom.Dataset]:
        """An item that refers to each frame of the series."""
        images = dict(zip(self.series.paths, self.images, strict=True))
        references = []
        for frame in self.series.frames:
            image = images[frame.path]
            reference = item(
                ReferencedSOPClassUID=image.SOPClassUID,
                ReferencedSOPInstanceUID=image.SOPInstanceUID,
            )
            if "PerFrameFunctionalGroupsSequence" in image:
                reference.ReferencedFrameNumber = frame.number + 1
            references.append(reference)
        return references

    @contextmanager
    def as_source(self) -> Iterator[None]:
        """Copy from the headers. What libraries say of faulty ones is told without the patient."""
        try:
            with silenced():
                yield
        except (ValueError, TypeError, AttributeError) as error:
            cause = without_patient(str(error), self.images[0])
            raise InputError(
                f"The series in {self.series.paths[0].parent} cannot be the source of DICOM "
                f"labels: {cause} Write another format."
            ) from None


def _source_image(path: Path, series: Series) -> pydicom.Dataset:
    """The header of one of a series' files, completed with what labels must inherit from it."""
    with opened(path, pixels=False) as image:
        for keyword in _INHERITED:
            image.setdefault(keyword, "")
        for keyword in _DESCRIPTIVE:
            if keyword in image and not _is_valid(image[keyword]):
                image[keyword].clear()
        if image.PatientSex not in ("M", "F", "O"):
            image.PatientSex = ""
        for keyword in ("FrameOfReferenceUID", "StudyInstanceUID"):
            if not image.get(keyword):
                setattr(image, keyword, generate_uid(entropy_srcs=[keyword, series.uid]))
        if "PerFrameFunctionalGroupsSequence" not in image and not image.get("SliceThickness"):
            image.SliceThickness = round(float(series.grid.spacing[0]), 6)
        return image


def _is_valid(element: pydicom.DataElement) -> bool:
    try:
        validate_value(element.VR, element.value, pydicom.config.RAISE)
    except ValueError:
        return False
    return True


def new_instance(
    source: pydicom.Dataset, sop_class: str, modality: str, syntax: str
) -> pydicom.Dataset:
    """The only instance of a new series in the study of `source`."""
    import highdicom

    dataset = highdicom.SOPClass(
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=generate_uid(),
        series_number=SERIES_NUMBER,
        sop_instance_uid=generate_uid(),
        sop_class_uid=sop_class,
        instance_number=1,
        modality=modality,
        manufacturer="dwsc",
        transfer_syntax_uid=syntax,
        series_description="dwsc",
        specific_character_set="ISO_IR 192",
    )
    dataset.copy_patient_and_study_information(source)
    return dataset


def save(dataset: pydicom.Dataset, path: Path, stamp: str, series: Series, **notes: object) -> None:
    """Write a dataset with dwsc's private record.

    That holds a checksum of the file, the stamp, any `notes`, and the series' grid, by which the
    labels open when the series is not at hand.
    """
    record = {
        "checksum": _NO_CHECKSUM,
        "stamp": stamp,
        "shape": series.grid.shape,
        "affine": series.grid.affine.tolist(),
        "places": series.places.tolist(),
    }
    text = json.dumps(record | notes).encode()
    text += b" " * (len(text) % 2)
    dataset.private_block(*PRIVATE_BLOCK, create=True).add_new(1, "OB", text)
    buffer = io.BytesIO()
    with silenced():
        dataset.save_as(buffer, enforce_file_format=True)
    content = buffer.getvalue()
    path.write_bytes(_with_checksum(content, _NO_CHECKSUM, _checksum(content)))


def read_stamp(path: Path) -> tuple[str, bool]:
    """The stamp of a file that `save` wrote, and whether the file has changed since."""
    with opened(path) as dataset:
        record = private_record(dataset)
    recorded = record.get("checksum", "")
    as_summed = _with_checksum(path.read_bytes(), recorded, _NO_CHECKSUM)
    return record.get("stamp", ""), recorded != _checksum(as_summed)


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def _with_checksum(content: bytes, old: str, new: str) -> bytes:
    return content.replace(f'"checksum": "{old}"'.encode(), f'"checksum": "{new}"'.encode(), 1)
