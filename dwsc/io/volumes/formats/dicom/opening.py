"""Opening a DICOM file or folder as a scan or as labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.io.volumes.formats.dicom import rtstruct, seg
from dwsc.io.volumes.formats.dicom.attributes import opened
from dwsc.io.volumes.formats.dicom.headers import LABEL_MODALITIES, Header
from dwsc.io.volumes.formats.dicom.references import check_same_patient_space, referenced_series
from dwsc.io.volumes.formats.dicom.series import volume_of_series
from dwsc.io.volumes.formats.dicom.study import choose_series, read_headers
from dwsc.io.volumes.volume import Volume


def open_scan(path: Path, rule: str | None = None, labels: Path | None = None) -> Volume:
    """The series that `rule` picks or `labels` refer to. A path with only labels gives those."""
    headers = read_headers(path)
    has_scan = any(header.has_placed_frames or header.damage for header in headers)
    if _label_files(headers) and not has_scan:
        return _open_structures(path, headers, None)
    wanted: set[str] = set()
    if labels:
        for file in _label_files(headers if labels == path else read_headers(labels)):
            wanted |= _references(file)
    return volume_of_series(path, choose_series(path, headers, rule, wanted))


def open_labels(path: Path, scan: Volume | None) -> Volume:
    """The RTSTRUCT or SEG at or below `path`, or else a series whose grey values are labels."""
    headers = read_headers(path)
    if _label_files(headers):
        return _open_structures(path, headers, scan)
    series = choose_series(path, headers)
    if series.frames[0].pixels.is_colour:
        raise InputError(
            f"{path} holds colour images, not labels. Check that the image comes before its labels."
        )
    return volume_of_series(path, replace(series, holds_labels=True))


def _label_files(headers: Sequence[Header]) -> list[Path]:
    """The RTSTRUCT and SEG files. Copies of one count once."""
    by_instance = {
        header.instance_uid or header.path: header.path
        for header in headers
        if header.modality in LABEL_MODALITIES
    }
    return list(by_instance.values())


def _references(path: Path) -> set[str]:
    with opened(path) as dataset:
        return referenced_series(dataset)


def _open_structures(path: Path, headers: Sequence[Header], scan: Volume | None) -> Volume:
    files = _label_files(headers)
    series = scan.series if scan else None
    if series and len(files) > 1:
        files = [file for file in files if series.uid in _references(file)] or files
    if len(files) > 1:
        listing = ", ".join(str(file.relative_to(path)) for file in files[:10])
        raise InputError(
            f"{path} holds {len(files)} sets of labels: {listing}. Give the path of one."
        )
    [file] = files
    with opened(file) as dataset:
        if scan and series:
            check_same_patient_space(file, dataset, series, scan.name)
        module = seg if dataset.Modality == "SEG" else rtstruct
        return module.read_structures(file, dataset, scan).painted()
