"""What writing RTSTRUCT and SEG share. They refer to their source series, and so carry its patient's details."""

import io
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from dwsc.base.errors import InputError
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.folders import is_dicom
from dwsc.io.volumes.formats.dicom.headers import opened, read_header, silenced, without_patient
from dwsc.io.volumes.formats.dicom.labels import OUR_BLOCK, our_record
from dwsc.io.volumes.formats.dicom.series import Series
from dwsc.io.volumes.formats.dicom.study import choose_series
from dwsc.io.volumes.volume import Layout, Volume

SERIES_NUMBER = 900
#: These must be present, but may be empty. Anonymisers often remove them.
_INHERITED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyID", "StudyDate", "StudyTime", "AccessionNumber", "ReferringPhysicianName"),
)
_UNSEALED = b'"checksum": "00000000"'


def check_source(path: Path, inputs: Iterable[Path]) -> None:
    if not any(header.frames for header in map(read_header, filter(is_dicom, inputs))):
        raise InputError(
            f"{path} must refer to a DICOM series, and the scan is not one. Write another format, and convert it "
            f"with: dwsc ingest LABELS {path} --reference SERIES"
        )


def short_text(name: str) -> str:
    """A name as DICOM can hold it."""
    return " ".join(name.replace("\\", "/").split())[:64]


def item(**attributes: Any) -> pydicom.Dataset:
    dataset = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


@dataclass(frozen=True)
class Drawing:
    """Labels on the grid of their source `series`, and the headers of its files."""

    labels: Volume
    series: Series
    images: list[pydicom.Dataset]

    @classmethod
    def of(cls, volume: Volume) -> "Drawing":
        """The source is the first scan among the files that the labels were made from."""
        headers = [
            header for header in map(read_header, filter(is_dicom, volume.paths)) if header.frames
        ]
        series = choose_series(headers[0].path.parent, headers, wanted=[headers[0].series_uid])
        scan = Volume(
            Layout(series.grid, series.dtype), series.read, series.uid, str(headers[0].path.parent)
        )
        return cls(
            aligned(volume, scan), series, [_source_image(path, series) for path in series.paths]
        )

    def slices(self) -> Iterator[np.ndarray]:
        """The labels on each frame of the series."""
        repeats = np.bincount(np.rint(self.series.places).astype(int))
        planes = (plane for slab in self.labels.slabs() for plane in slab)
        return (plane for plane, count in zip(planes, repeats, strict=True) for _ in range(count))

    def references(self) -> list[pydicom.Dataset]:
        """An item that refers to each frame of the series."""
        images, references = dict(zip(self.series.paths, self.images, strict=True)), []
        for frame in self.series.frames:
            image = images[frame.path]
            references.append(
                item(
                    ReferencedSOPClassUID=image.SOPClassUID,
                    ReferencedSOPInstanceUID=image.SOPInstanceUID,
                )
            )
            if "PerFrameFunctionalGroupsSequence" in image:
                references[-1].ReferencedFrameNumber = frame.number + 1
        return references

    @contextmanager
    def as_source(self) -> Iterator[None]:
        """Copy from the headers. What the libraries say of faulty ones may quote the patient, and is held back."""
        try:
            with silenced():
                yield
        except (ValueError, TypeError, AttributeError) as error:
            cause = without_patient(str(error), self.images[0])
            raise InputError(
                f"The series in {self.series.paths[0].parent} cannot be the source of DICOM labels: {cause} "
                "Write another format."
            ) from None


def _source_image(path: Path, series: Series) -> pydicom.Dataset:
    with opened(path, pixels=False) as image:
        for keyword in _INHERITED:
            image.setdefault(keyword, "")
        for keyword in ("FrameOfReferenceUID", "StudyInstanceUID"):
            setattr(
                image,
                keyword,
                image.get(keyword) or generate_uid(entropy_srcs=[keyword, series.uid]),
            )
        if "PerFrameFunctionalGroupsSequence" not in image and not image.get("SliceThickness"):
            image.SliceThickness = round(float(series.grid.spacing[0]), 6)
        return image


def new_instance(source: pydicom.Dataset, kind: str, modality: str, syntax: str) -> pydicom.Dataset:
    """The only instance of a new series in the study of `source`."""
    import highdicom

    dataset = highdicom.SOPClass(
        source.StudyInstanceUID,
        generate_uid(),
        SERIES_NUMBER,
        generate_uid(),
        kind,
        1,
        modality,
        manufacturer="dwsc",
        transfer_syntax_uid=syntax,
        series_description="dwsc",
        specific_character_set="ISO_IR 192",
    )
    dataset.copy_patient_and_study_information(source)
    return dataset


def save(dataset: pydicom.Dataset, path: Path, stamp: str, series: Series, **notes: Any) -> None:
    """With our record: the stamp, the series' grid for when it is not at hand, and a checksum of the file."""
    grid = {
        "shape": series.grid.shape,
        "affine": series.grid.affine.tolist(),
        "places": series.places.tolist(),
    }
    record = json.dumps({"checksum": "00000000", "stamp": stamp, **grid, **notes}).encode()
    dataset.private_block(*OUR_BLOCK, create=True).add_new(
        1, "OB", record + b" " * (len(record) % 2)
    )
    content = io.BytesIO()
    with silenced():
        dataset.save_as(content, enforce_file_format=True)
    path.write_bytes(content.getvalue().replace(_UNSEALED, _seal(content.getvalue()), 1))


def read_stamp(path: Path) -> tuple[str, bool]:
    """The stamp of a file that `save` wrote, and whether the file has changed since."""
    with opened(path) as dataset:
        ours = our_record(dataset)
    seal = _UNSEALED.replace(b"00000000", ours.get("checksum", "").encode())
    return ours.get("stamp", ""), seal != _seal(path.read_bytes().replace(seal, _UNSEALED, 1))


def _seal(content: bytes) -> bytes:
    return _UNSEALED.replace(b"00000000", b"%08x" % zlib.crc32(content))
