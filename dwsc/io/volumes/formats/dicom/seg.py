"""DICOM-SEG: structures as frames of pixels, each with its own position in the patient."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from dwsc import __version__
from dwsc.base.errors import InputError
from dwsc.io.labels.structures import Pieces, Structure, Structures, distinct_values
from dwsc.io.volumes.formats.dicom.attributes import functional_group, opened
from dwsc.io.volumes.formats.dicom.headers import Frame, frames_of
from dwsc.io.volumes.formats.dicom.pixels import read_frame
from dwsc.io.volumes.formats.dicom.references import (
    BEYOND,
    Slicing,
    private_record,
    referenced_series,
    series_near,
    slicings_of,
)
from dwsc.io.volumes.formats.dicom.series import ON_PLANE, Series, grid_of
from dwsc.io.volumes.formats.dicom.writing import SERIES_NUMBER, Drawing, save, short_text
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.volume import Colour, Volume

if TYPE_CHECKING:
    from highdicom.seg import SegmentDescription

_SAME_PIXELS = 1e-3  # of a pixel


def read_structures(path: Path, dataset: pydicom.Dataset, scan: Volume | None) -> Structures:
    """Binary segments, label maps, and fractional segments from one half up."""
    frames = frames_of(dataset, path)
    if not frames or not all(frame.placed and frame.is_like(frames[0]) for frame in frames):
        raise ValueError("its frames are not parallel slices with a place in the patient")
    slicing = _slicing(path, dataset, frames, scan)
    corners = slicing.grid.indices(np.array([frame.position for frame in frames]))
    slice_numbers = [slicing.slice_at(corner[None]) for corner in corners]
    if None in slice_numbers or np.abs(corners[:, 1:]).max() > 0.5:
        raise InputError(
            f"The frames of {path} lie on no regular grid. "
            "Give the DICOM series that it refers to as the scan."
        )

    # Every frame of a label map holds all segments, and is filed under None.
    is_map = dataset.SegmentationType == "LABELMAP"
    by_segment: dict[int | None, dict[int, Frame]] = {}
    for frame, slice_number in zip(frames, slice_numbers, strict=True):
        if slice_number is not None and slice_number != BEYOND:
            owner = None if is_map else _segment_number(dataset, frame)
            by_segment.setdefault(owner, {})[slice_number] = frame

    segments = [segment for segment in dataset.SegmentSequence if segment.SegmentNumber]
    half = (dataset.get("MaximumFractionalValue") or 1) / 2
    members = []
    for segment, value in zip(segments, _values(dataset, segments), strict=True):
        number = int(segment.SegmentNumber)
        by_slice = by_segment.get(None if is_map else number, {})
        inside = (number, number) if is_map else (half, np.inf)
        pieces = partial(_pieces, path.absolute(), slicing, by_slice, inside)
        members.append(Structure(_name(segment), value, pieces, _colour(segment)))
    return Structures(members, slicing.grid, str(path), (path,))


def _segment_number(dataset: pydicom.Dataset, frame: Frame) -> int:
    group = functional_group(dataset, frame.number, "SegmentIdentificationSequence")
    return int(group.ReferencedSegmentNumber)


def _name(segment: pydicom.Dataset) -> str:
    return str(segment.get("SegmentLabel") or segment.SegmentNumber)


def _values(dataset: pydicom.Dataset, segments: list[pydicom.Dataset]) -> list[int]:
    """The label value of each segment: the one that dwsc recorded, or else its number."""
    recorded = private_record(dataset).get("values", {})
    return distinct_values([recorded.get(_name(one), int(one.SegmentNumber)) for one in segments])


def _colour(segment: pydicom.Dataset) -> Colour | None:
    from highdicom.color import CIELabColor

    lab = segment.get("RecommendedDisplayCIELabValue")
    return CIELabColor.from_dicom_value(lab).to_rgb(clip=True) if lab else None


def _slicing(
    path: Path, dataset: pydicom.Dataset, frames: list[Frame], scan: Volume | None
) -> Slicing:
    """The frames' own pixels, on the slices that they were drawn on.

    Empty frames are often left out, so the frames alone tell those slices only as a last resort.
    """
    own = _slicing_of_frames(frames)
    stated = min(frames[0].thickness, own.step)
    for known, thickness in _known_slicings(path, dataset, scan):
        # On much thinner slices than its own, a frame would fill one and leave gaps.
        if stated < 1.2 * thickness and (slicing := _laid_on(known, frames)):
            return slicing
    return own


def _known_slicings(
    path: Path, dataset: pydicom.Dataset, scan: Volume | None
) -> Iterator[tuple[Slicing, float]]:
    """What the frames may lie on, from the surest down, with the thickness of those slices."""
    uids = referenced_series(dataset)
    is_source = scan and scan.series and scan.series.uid in uids
    if scan and scan.series and is_source:
        yield Slicing.of_series(scan.series), _thickest(scan.series)
    if record := private_record(dataset):
        yield Slicing.of_record(record), np.inf
    if scan and scan.series and not is_source and (series := series_near(path, uids)):
        yield Slicing.of_series(series), _thickest(series)
    for slicing in slicings_of(scan):
        yield slicing, slicing.step * np.diff(slicing.places).max(initial=1)


def _thickest(series: Series) -> float:
    widest_gap = series.grid.spacing[0] * np.diff(series.places).max(initial=1)
    return max(widest_gap, *(frame.thickness for frame in series.frames))


def _laid_on(known: Slicing, frames: list[Frame]) -> Slicing | None:
    """The frames' pixels on the `known` slices. None if they lie elsewhere or differ in size."""
    first = frames[0]
    corners = known.grid.indices(np.array([frame.position for frame in frames]))
    moves = np.abs(known.grid.indices(first.position + first.steps) - corners[0])
    along_axes = np.allclose(np.sort(moves), [0, 0, 1], atol=_SAME_PIXELS)
    in_plane = moves[:, known.axis].max() < 0.5
    on_slices = all(known.slice_at(corner[None]) is not None for corner in corners)
    if not (along_axes and in_plane and on_slices):
        return None
    step = LPS @ known.grid.affine[:3, known.axis]
    lowest = first._replace(position=first.position - corners[0, known.axis] * step)
    return Slicing(grid_of(lowest, step, known.grid.shape[known.axis]), 0, known.places)


def _slicing_of_frames(frames: list[Frame]) -> Slicing:
    """Slices from the lowest frame to the highest, as thick as stated or as the smallest gap."""
    normal = frames[0].normal
    lowest = min(frames, key=lambda frame: frame.position @ normal)
    offsets = np.array([frame.position for frame in frames]) - lowest.position
    heights = offsets @ normal
    step = lowest.thickness
    if not step or np.abs(heights / step - np.rint(heights / step)).max() > ON_PLANE:
        gaps = np.diff(np.unique(heights.round(3)))
        step = gaps.min() if gaps.size else lowest.pixel_size
    count = round(heights.max() / step)
    along = offsets[heights.argmax()] / count if count else normal * step
    return Slicing.of_grid(grid_of(lowest, along, count + 1))


def _pieces(
    path: Path, slicing: Slicing, by_slice: dict[int, Frame], inside: tuple[float, float]
) -> Pieces:
    """One segment, whose pixels are those with a value in the range `inside`."""
    with opened(path) as dataset:
        is_packed = dataset.BitsAllocated == 1
        is_packed &= not dataset.file_meta.TransferSyntaxUID.is_compressed
        packed = dataset.PixelData if is_packed else None

    def mask_of(slice_number: int) -> np.ndarray:
        frame = by_slice[slice_number]
        pixels = (
            _unpacked(packed, frame) if packed else read_frame(path, frame.pixels, frame.number)
        )
        return (pixels >= inside[0]) & (pixels <= inside[1])

    return slicing.pieces(by_slice, mask_of)


def _unpacked(content: bytes, frame: Frame) -> np.ndarray:
    """One frame of bits. pydicom 3.0 misreads a frame that begins in the middle of a byte."""
    rows, columns = frame.pixels.shape
    start, skip = divmod(frame.number * rows * columns, 8)
    stop = skip + rows * columns
    packed = np.frombuffer(content, np.uint8, -(-stop // 8), start)
    return np.unpackbits(packed, bitorder="little")[skip:stop].reshape(rows, columns)


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """Binary segments, which every viewer opens.

    They must count from 1, so the label values go in dwsc's private record.
    """
    import highdicom

    drawing = Drawing.of(volume)
    layout = volume.layout
    pixels = _segment_numbers(drawing, list(layout.names))
    segments = [
        _description(number, name, layout.colour_of(value))
        for number, (value, name) in enumerate(layout.names.items(), 1)
    ]
    with drawing.as_source():
        dataset = highdicom.seg.Segmentation(
            drawing.images,
            pixels,
            "BINARY",
            segments,
            omit_empty_frames=bool(pixels.any()),  # a file needs at least one
            series_instance_uid=generate_uid(),
            series_number=SERIES_NUMBER,
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="dwsc",
            manufacturer_model_name="dwsc",
            software_versions=__version__,
            device_serial_number="0",
            series_description="dwsc",
            specific_character_set="ISO_IR 192",
        )
    values = {short_text(name): value for value, name in layout.names.items()}
    save(dataset, path, stamp, drawing.series, values=values)


def _segment_numbers(drawing: Drawing, values: list[int]) -> np.ndarray:
    """Each pixel's place among the sorted `values`, from 1, in the order of the source's frames."""
    frames = drawing.series.frames
    is_one_whole_file = len(drawing.images) == 1 and len(frames) == frames[0].pixels.frame_count
    if not is_one_whole_file and any(frame.pixels.frame_count > 1 for frame in frames):
        raise InputError(
            f"{frames[0].path} does not hold exactly the scan's frames, as DICOM-SEG needs. "
            "Write .rtstruct.dcm."
        )
    numbers = np.zeros((len(frames), *frames[0].pixels.shape), np.min_scalar_type(len(values)))
    for place, (frame, labels) in enumerate(zip(frames, drawing.slices(), strict=True)):
        plane = numbers[frame.number if is_one_whole_file else place]
        labelled = labels != 0
        plane[labelled] = 1 + np.searchsorted(values, labels[labelled])
    return numbers


def _description(number: int, name: str, colour: Colour) -> "SegmentDescription":
    import highdicom

    tissue = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    family = highdicom.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
    return highdicom.seg.SegmentDescription(
        number,
        short_text(name),
        tissue,
        tissue,
        "AUTOMATIC",
        highdicom.AlgorithmIdentificationSequence("dwsc", family, __version__),
        display_color=highdicom.color.CIELabColor.from_rgb(*colour),
    )
