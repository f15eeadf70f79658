"""RTSTRUCT: structures as contours in the patient, which need a scan's grid to become voxels."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from dwsc.base.errors import InputError
from dwsc.io.labels.structures import Structure, Structures, distinct_values
from dwsc.io.volumes.formats.dicom.headers import bytes_from, numbers_of
from dwsc.io.volumes.formats.dicom.labels import Sheets, our_record, referenced_series, series_near
from dwsc.io.volumes.formats.dicom.polygons import outline, rasterise
from dwsc.io.volumes.formats.dicom.writing import Drawing, item, new_instance, save, short_text
from dwsc.io.volumes.volume import Volume

Contours = dict[int, list[np.ndarray]]
_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


def read_structures(path: Path, dataset: pydicom.Dataset, scan: Volume | None) -> Structures:
    """Points, open lines and contours of fewer than three points enclose nothing, and are passed over."""
    raw = dataset.get_item("ROIContourSequence", keep_deferred=True)
    if isinstance(raw, RawDataElement) and raw.length > bytes_from(raw, dataset, path):
        raise ValueError("it ends in the middle of its contours")
    drawings = {int(roi.ReferencedROINumber): roi for roi in dataset.get("ROIContourSequence", [])}
    if not drawings:
        raise ValueError("it holds no contours")
    rois = {
        int(roi.ROINumber): str(roi.get("ROIName") or roi.ROINumber)
        for roi in dataset.StructureSetROISequence
    }
    contours = {
        number: _closed_contours(drawings[number]) if number in drawings else [] for number in rois
    }
    for sheets, sources in _hosts(path, dataset, scan):
        placed = [_by_sheet(points, sheets) for points in contours.values()]
        if None not in placed:
            paths = (path, *sources)
            break
    else:
        where = (
            f"do not lie on the slices of {scan.name}, and" if scan else "need a scan's grid, but"
        )
        raise InputError(
            f"The contours of {path} {where} the series that they refer to is not beside them. Give that series as "
            "the scan, or as --reference."
        )
    if any(contours.values()) and not any(placed):
        raise InputError(
            f"The contours of {path} lie outside the scan. Check that they belong together."
        )
    members = []
    for (number, name), value, drawn in zip(
        rois.items(), distinct_values(list(rois)), placed, strict=True
    ):
        colour = (
            tuple(map(int, numbers_of(drawings[number], "ROIDisplayColor")))
            if number in drawings
            else None
        )
        pieces = partial(sheets.pieces, list(drawn or ()), partial(_mask, drawn or {}, sheets))
        members.append(Structure(name, value, pieces, colour, drawn=bool(contours[number])))
    return Structures(members, sheets.grid, str(path), paths)


def _closed_contours(roi: pydicom.Dataset) -> list[np.ndarray]:
    closed = [
        c
        for c in roi.get("ContourSequence") or []
        if c.get("ContourGeometricType", "").startswith("CLOSED")
    ]
    contours = [numbers_of(contour, "ContourData").reshape(-1, 3) for contour in closed]
    # A contour that was saved twice would cancel itself.
    return list({points.tobytes(): points for points in contours if len(points) > 2}.values())


def _hosts(
    path: Path, dataset: pydicom.Dataset, scan: Volume | None
) -> Iterator[tuple[Sheets, tuple[Path, ...]]]:
    """The grids that the contours may have been drawn on, from the surest down, and the files that give them."""
    uids = referenced_series(dataset)
    if scan and scan.series and scan.series.uid in uids:
        yield Sheets.of_series(scan.series), scan.paths
    if ours := our_record(dataset):
        yield Sheets.of_record(ours), ()
    if series := series_near(path, uids):
        yield Sheets.of_series(series), series.paths
    if scan and scan.series:
        yield Sheets.of_series(scan.series), ()
    elif scan and scan.grid.measured and scan.placed:
        yield from ((Sheets.of_grid(scan.grid, axis), ()) for axis in scan.grid.orientation().axes)


def _by_sheet(contours: list[np.ndarray], sheets: Sheets) -> Contours | None:
    """Contours as indices within their sheets, or None if one lies on no sheet."""
    placed: Contours = {}
    for indices in map(sheets.grid.indices, contours):
        sheet = sheets.sheet_at(indices)
        if sheet is None:
            return None
        if sheet >= 0:
            # Rounded, so that noise does not decide a pixel whose centre is on the contour.
            placed.setdefault(sheet, []).append(np.delete(indices, sheets.axis, axis=1).round(3))
    return placed


def _mask(contours: Contours, sheets: Sheets, sheet: int) -> np.ndarray:
    return rasterise(contours[sheet], np.delete(sheets.grid.shape, sheets.axis).tolist())


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """Each class is the structure whose number is its label value."""
    drawing = Drawing.of(volume)
    layout, first = volume.layout, drawing.images[0]
    contours: dict[int, list[pydicom.Dataset]] = {value: [] for value in layout.names}
    for frame, reference, labels in zip(
        drawing.series.frames, drawing.references(), drawing.slices(), strict=True
    ):
        for value in np.unique(labels[labels != 0]).tolist():
            rows, columns = (np.flatnonzero((labels == value).any(axis=axis)) for axis in (1, 0))
            for points in outline(
                labels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] == value
            ):
                in_patient = (
                    frame.position + (points + np.array([rows[0], columns[0]])) @ frame.steps[::-1]
                )
                contours[value].append(_contour(in_patient, reference))
    with drawing.as_source():
        # With explicit value representations, a contour could not pass 64 kB.
        dataset = new_instance(first, RTStructureSetStorage, "RTSTRUCT", ImplicitVRLittleEndian)
    series = item(SeriesInstanceUID=drawing.series.uid, ContourImageSequence=drawing.references())
    study = item(
        ReferencedSOPClassUID=_DETACHED_STUDY,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    space = first.FrameOfReferenceUID
    dataset.update(
        item(
            StructureSetLabel="dwsc",
            StructureSetDate=dataset.InstanceCreationDate,
            StructureSetTime=dataset.InstanceCreationTime,
            OperatorsName="",
            ApprovalStatus="UNAPPROVED",
            FrameOfReferenceUID=space,
            PositionReferenceIndicator="",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=space, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[
                item(
                    ROINumber=value,
                    ROIName=short_text(name),
                    ReferencedFrameOfReferenceUID=space,
                    ROIGenerationAlgorithm="AUTOMATIC",
                )
                for value, name in layout.names.items()
            ],
            ROIContourSequence=[
                item(
                    ReferencedROINumber=value,
                    ROIDisplayColor=list(layout.colour_of(value)),
                    ContourSequence=drawn,
                )
                for value, drawn in contours.items()
            ],
            RTROIObservationsSequence=[
                item(
                    ObservationNumber=value,
                    ReferencedROINumber=value,
                    RTROIInterpretedType="",
                    ROIInterpreter="",
                )
                for value in layout.names
            ],
        )
    )
    save(dataset, path, stamp, drawing.series)


def _contour(points: np.ndarray, image: pydicom.Dataset) -> pydicom.Dataset:
    contour = item(
        ContourImageSequence=[image],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
    )
    text = "\\".join(f"{number:.9g}" for number in points.ravel().tolist()).encode()
    text += b" " * (len(text) % 2)
    contour["ContourData"] = RawDataElement(
        Tag("ContourData"), "DS", len(text), text, 0, True, True
    )
    contour.set_original_encoding(
        True, True, contour._character_set
    )  # or pydicom would parse and format each number
    return contour
