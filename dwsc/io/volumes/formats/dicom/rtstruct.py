"""RTSTRUCT: structures as contours in the patient, which need a scan's grid to become voxels."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.charset import default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from dwsc.base.errors import DamageError, InputError
from dwsc.io.labels.structures import Pieces, Structure, Structures, distinct_values
from dwsc.io.volumes.formats.dicom.attributes import bytes_left, item, numbers_of
from dwsc.io.volumes.formats.dicom.polygons import border, interior, outline
from dwsc.io.volumes.formats.dicom.references import (
    BEYOND,
    Slicing,
    private_record,
    referenced_series,
    series_near,
    series_references,
    slicings_of,
)
from dwsc.io.volumes.formats.dicom.series import ON_PLANE, ROUNDING
from dwsc.io.volumes.formats.dicom.writing import Drawing, new_instance, save, short_text
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume

log = logging.getLogger(__name__)

#: The contours of one structure, each as rows of LPS points.
Contours = list[np.ndarray]
#: The same as (row, column) indices, by the number of their slice.
SliceContours = dict[int, list[np.ndarray]]

_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"  # the SOP class by which a study is referred to
_THICKEST_SLICE = 10.5  # mm
_ON_CENTRE = 0.02  # pixels


def read_structures(path: Path, dataset: pydicom.Dataset, scan: Volume | None) -> Structures:
    """The structures on the grid that they were drawn on, as far as that can be found."""
    raw = dataset.get_item("ROIContourSequence", keep_deferred=True)
    if isinstance(raw, RawDataElement) and raw.length > bytes_left(raw, dataset, path):
        raise DamageError("it ends in the middle of its contours")
    drawings = {int(roi.ReferencedROINumber): roi for roi in dataset.get("ROIContourSequence", [])}
    if not drawings:
        raise ValueError("it holds no contours")
    names = {
        int(roi.ROINumber): str(roi.get("ROIName") or roi.ROINumber)
        for roi in dataset.StructureSetROISequence
    }
    rois = [drawings.get(number, item()) for number in names]
    contours = list(map(_closed_contours, rois))
    slicing, sources, placed = _place(path, dataset, scan, contours)

    members = []
    values = distinct_values(list(names))
    for name, value, roi, by_slice in zip(names.values(), values, rois, placed, strict=True):
        members.append(
            Structure(
                name,
                value,
                partial(_pieces, interior, slicing, by_slice),
                colour=tuple(map(int, numbers_of(roi, "ROIDisplayColor"))),
                drawn=bool(by_slice),
                border=partial(_pieces, border, slicing, by_slice),
            )
        )
    return Structures(members, slicing.grid, str(path), (path, *sources))


def _closed_contours(roi: pydicom.Dataset) -> Contours:
    """Points, open lines and contours of fewer than three points enclose nothing."""
    distinct = {}  # a contour that was saved twice would cancel itself
    for contour in roi.get("ContourSequence") or []:
        points = numbers_of(contour, "ContourData").reshape(-1, 3)
        if contour.get("ContourGeometricType", "").startswith("CLOSED") and len(points) > 2:
            distinct[points.tobytes()] = points
    return list(distinct.values())


def _place(
    path: Path, dataset: pydicom.Dataset, scan: Volume | None, structures: Sequence[Contours]
) -> tuple[Slicing, tuple[Path, ...], list[SliceContours]]:
    """The first slicing on which all contours lie, the files that gave it, and the contours."""
    for slicing, sources in _slicings(path, dataset, scan, structures):
        attempts = [_by_slice(contours, slicing) for contours in structures]
        placed = [by_slice for by_slice in attempts if by_slice is not None]
        if len(placed) < len(structures):
            continue
        if set().union(*placed) == {BEYOND}:
            raise InputError(
                f"The contours of {path} lie outside the scan. Check that they belong together."
            )
        if lost := sum(len(by_slice.get(BEYOND, ())) for by_slice in placed):
            log.warning("%d contours of %s lie beyond the scan, and are left out.", lost, path)
        return slicing, sources, placed
    problem = f"do not lie on the slices of {scan.name}, and" if scan else "need a scan's grid, but"
    raise InputError(
        f"The contours of {path} {problem} the series that they refer to is not beside them. "
        "Give that series as the scan, or as `reference`."
    )


def _slicings(
    path: Path, dataset: pydicom.Dataset, scan: Volume | None, structures: Sequence[Contours]
) -> Iterator[tuple[Slicing, tuple[Path, ...]]]:
    """What the contours may have been drawn on, from the surest down, with the files that say."""
    uids = referenced_series(dataset)
    if scan and scan.series and scan.series.uid in uids:
        yield Slicing.of_series(scan.series), scan.paths
    if record := private_record(dataset):
        yield Slicing.of_record(record), ()
    if series := series_near(path, uids):
        yield Slicing.of_series(series), series.paths
    # The scan is now either that series in another form, or another one with other slices.
    depths = {len(series.get("ContourImageSequence", [])) for series in series_references(dataset)}
    for own in slicings_of(scan):
        implied = _implied_slicing(own, structures)
        if not implied or len(own.places) in depths or abs(implied.step / own.step - 1) < ON_PLANE:
            yield own, ()
        if implied:
            log.warning(
                "The series that %s was drawn on is not beside it. Its slices are taken to be "
                "%.4g mm thick, as its contours are so far apart.",
                path,
                implied.step,
            )
            yield implied, ()


def _implied_slicing(own: Slicing, structures: Sequence[Contours]) -> Slicing | None:
    """The scan's pixels on slices as far apart as the contours, if those are evenly spaced."""
    levels = []
    for contours in filter(None, structures):
        heights = [own.grid.indices(points)[:, own.axis] * own.step for points in contours]
        if max(map(np.ptp, heights)) > ROUNDING:
            return None
        levels.append(np.sort([height.mean() for height in heights]))
    gaps = np.array([gap for level in levels for gap in np.diff(level) if gap > ROUNDING])
    if not gaps.size or gaps.min() > _THICKEST_SLICE:
        return None
    is_smallest = gaps < gaps.min() + 2 * ROUNDING
    if is_smallest.mean() < 0.75:  # someone drew on a slice here and there
        return None

    every = np.concatenate(levels)
    # Over the whole span, the rounding of single positions no longer counts.
    step = np.ptp(every) / round(np.ptp(every) / gaps[is_smallest].mean())
    offsets = every - every.min()
    if np.abs(offsets - step * np.rint(offsets / step)).max() > min(ROUNDING, ON_PLANE * step):
        return None
    return _resliced(own, every.min() / own.step, step / own.step)


def _resliced(own: Slicing, through: float, step: float) -> Slicing:
    """Slices that span a grid, `step` of its planes apart, with one at the index `through`."""
    first = through - step * round((through + 0.5) / step)
    shape = list(own.grid.shape)
    shape[own.axis] = math.ceil((shape[own.axis] - 0.5 - first) / step + 0.5)
    affine = own.grid.affine.copy()
    affine[:, 3] += first * affine[:, own.axis]
    affine[:, own.axis] *= step
    return Slicing.of_grid(Grid(tuple(shape), affine), own.axis)


def _by_slice(contours: Contours, slicing: Slicing) -> SliceContours | None:
    """None if a contour lies between slices or across them."""
    by_slice: SliceContours = {}
    for indices in map(slicing.grid.indices, contours):
        number = slicing.slice_at(indices)
        if number is None:
            return None
        points = np.delete(indices, slicing.axis, axis=1)
        # The rounding of the stored text must not decide a pixel whose centre is on the contour.
        through_centres = np.abs(points - np.rint(points)).max() < _ON_CENTRE
        by_slice.setdefault(number, []).append(points.round(0 if through_centres else 3))
    return by_slice


def _pieces(
    fill: Callable[[Contours, Sequence[int]], np.ndarray], slicing: Slicing, by_slice: SliceContours
) -> Pieces:
    shape = np.delete(slicing.grid.shape, slicing.axis).tolist()
    numbers = [number for number in by_slice if number != BEYOND]
    pieces = slicing.pieces(numbers, lambda number: fill(by_slice[number], shape))
    return ((box, mask) for box, mask in pieces if mask.any())


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """Each class becomes the structure whose number is its label value."""
    drawing = Drawing.of(volume)
    source = drawing.images[0]
    with drawing.as_source():
        # With explicit value representations, a contour could not pass 64 kB.
        dataset = new_instance(source, RTStructureSetStorage, "RTSTRUCT", ImplicitVRLittleEndian)
    dataset.StructureSetLabel = "dwsc"
    dataset.StructureSetDate = dataset.InstanceCreationDate
    dataset.StructureSetTime = dataset.InstanceCreationTime
    dataset.OperatorsName = ""
    dataset.ApprovalStatus = "UNAPPROVED"
    dataset.FrameOfReferenceUID = source.FrameOfReferenceUID
    dataset.PositionReferenceIndicator = ""

    series = item(SeriesInstanceUID=drawing.series.uid, ContourImageSequence=drawing.references())
    study = item(
        ReferencedSOPClassUID=_DETACHED_STUDY,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    space = item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    dataset.ReferencedFrameOfReferenceSequence = [space]
    _add_structures(dataset, volume.layout, _traced(drawing, volume.layout.names))
    save(dataset, path, stamp, drawing.series)


def _traced(drawing: Drawing, values: Iterable[int]) -> dict[int, list[pydicom.Dataset]]:
    """The items of the contours around each label value."""
    contours: dict[int, list[pydicom.Dataset]] = {value: [] for value in values}
    slices = zip(drawing.series.frames, drawing.references(), drawing.slices(), strict=True)
    for frame, reference, labels in slices:
        for value in np.unique(labels[labels != 0]).tolist():
            mask = labels == value
            rows = np.flatnonzero(mask.any(axis=1))
            columns = np.flatnonzero(mask.any(axis=0))
            corner = np.array([rows[0], columns[0]])
            for points in outline(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]):
                in_patient = frame.position + (points + corner) @ frame.steps[::-1]
                contours[value].append(_contour(in_patient, reference))
    return contours


def _contour(points: np.ndarray, image: pydicom.Dataset) -> pydicom.Dataset:
    contour = item(
        ContourImageSequence=[image],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
    )
    text = "\\".join(f"{number:.9g}" for number in points.ravel().tolist()).encode()
    text += b" " * (len(text) % 2)
    tag = Tag("ContourData")
    contour[tag] = RawDataElement(tag, "DS", len(text), text, 0, True, True)
    # Told that the bytes are encoded already, pydicom does not parse and format each number.
    contour.set_original_encoding(True, True, default_encoding)
    return contour


def _add_structures(
    dataset: pydicom.Dataset, layout: Layout, contours: dict[int, list[pydicom.Dataset]]
) -> None:
    dataset.StructureSetROISequence = []
    dataset.ROIContourSequence = []
    dataset.RTROIObservationsSequence = []
    for value, name in layout.names.items():
        roi = item(
            ROINumber=value,
            ROIName=short_text(name),
            ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
            ROIGenerationAlgorithm="AUTOMATIC",
        )
        drawn = item(ReferencedROINumber=value, ROIDisplayColor=list(layout.colour_of(value)))
        if contours[value]:  # the sequence may be absent, but not empty
            drawn.ContourSequence = contours[value]
        observation = item(
            ObservationNumber=value,
            ReferencedROINumber=value,
            RTROIInterpretedType="",
            ROIInterpreter="",
        )
        dataset.StructureSetROISequence.append(roi)
        dataset.ROIContourSequence.append(drawn)
        dataset.RTROIObservationsSequence.append(observation)
