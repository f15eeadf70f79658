"""Opening a DICOM file or folder as a scan, as labels, or as both."""

from collections.abc import Sequence
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.io.volumes.formats.dicom import rtstruct, seg
from dwsc.io.volumes.formats.dicom.headers import LABEL_KINDS, Header, opened
from dwsc.io.volumes.formats.dicom.labels import check_same_patient_space, referenced_series
from dwsc.io.volumes.formats.dicom.series import volume_of_series
from dwsc.io.volumes.formats.dicom.study import choose_series, read_headers
from dwsc.io.volumes.volume import Volume


def open_scan(path: Path, rule: str | None = None, labels: Path | None = None) -> Volume:
    """The series that `rule` picks or that `labels` refer to. A path that holds only labels gives those."""
    headers = read_headers(path)
    if _label_files(headers) and not any(header.frames or header.damage for header in headers):
        return _open_labels(path, headers, None)
    drawn = _label_files(headers if labels == path else read_headers(labels)) if labels else []
    wanted = {uid for file in drawn for uid in _references(file)}
    return volume_of_series(path, choose_series(path, headers, rule, wanted))


def open_labels(path: Path, scan: Volume | None) -> Volume:
    """The RTSTRUCT or SEG at or below `path`, or else a series whose grey values are labels."""
    headers = read_headers(path)
    if _label_files(headers):
        return _open_labels(path, headers, scan)
    return volume_of_series(path, choose_series(path, headers))


def _label_files(headers: Sequence[Header]) -> list[Path]:
    return list(
        {h.instance_uid or h.path: h.path for h in headers if h.modality in LABEL_KINDS}.values()
    )


def _references(path: Path) -> set[str]:
    with opened(path) as dataset:
        return referenced_series(dataset)


def _open_labels(name: Path, headers: Sequence[Header], scan: Volume | None) -> Volume:
    files, series = _label_files(headers), scan.series if scan else None
    if series and len(files) > 1:
        files = [file for file in files if series.uid in _references(file)] or files
    if len(files) > 1:
        listing = ", ".join(str(file.relative_to(name)) for file in files[:10])
        raise InputError(
            f"{name} holds {len(files)} sets of labels: {listing}. Give the path of one."
        )
    with opened(files[0]) as dataset:
        if scan and series:
            check_same_patient_space(files[0], dataset, series, scan.name)
        kind = seg if dataset.Modality == "SEG" else rtstruct
        return kind.read_structures(files[0], dataset, scan).painted()
