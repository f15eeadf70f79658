"""DICOM-SEG: structures as frames of pixels, each placed in the patient by its own position and orientation."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import get_decoder
from pydicom.uid import generate_uid

from dwsc import __version__
from dwsc.base.errors import InputError
from dwsc.io.labels.structures import Pieces, Structure, Structures, distinct_values
from dwsc.io.volumes.formats.dicom.headers import Frame, frame_attribute, frames_of, opened
from dwsc.io.volumes.formats.dicom.labels import Sheets, our_record
from dwsc.io.volumes.formats.dicom.series import ON_PLANE, SAME_PLACE, grid_of, normal_of
from dwsc.io.volumes.formats.dicom.study import are_alike
from dwsc.io.volumes.formats.dicom.writing import SERIES_NUMBER, Drawing, save, short_text
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.volume import Colour, Volume


def read_structures(path: Path, dataset: pydicom.Dataset, scan: Volume | None) -> Structures:
    """Binary segments, label maps, and fractional segments from one half up."""
    frames = frames_of(dataset, path)
    if not frames or not all(are_alike(frames[0], frame) for frame in frames):
        raise ValueError("its frames are not parallel slices with a place in the patient")
    ours = our_record(dataset)
    sheets = _sheets(frames, scan, ours)
    on_sheet = [sheets.sheet_at(sheets.grid.indices(frame.position[None])) for frame in frames]
    if (
        None in on_sheet
        or np.abs(sheets.grid.indices(np.array([f.position for f in frames]))[:, 1:]).max() > 0.5
    ):
        raise InputError(
            f"The frames of {path} lie on no regular grid. Give the DICOM series that it refers to as the scan."
        )
    is_map = dataset.SegmentationType == "LABELMAP"
    owners = [None if is_map else _segment_number(dataset, frame) for frame in frames]
    segments = {
        int(segment.SegmentNumber): segment
        for segment in dataset.SegmentSequence
        if segment.SegmentNumber
    }
    names = [str(segment.get("SegmentLabel") or number) for number, segment in segments.items()]
    values = distinct_values(
        [ours.get("values", {}).get(name, n) for name, n in zip(names, segments, strict=True)]
    )
    least = (dataset.get("MaximumFractionalValue") or 1) / 2
    members = []
    for (number, segment), name, value in zip(segments.items(), names, values, strict=True):
        drawn = {
            at: i
            for i, at in enumerate(on_sheet)
            if at is not None and at >= 0 and owners[i] in (None, number)
        }
        wanted = (number, number) if is_map else (least, np.inf)
        members.append(
            Structure(
                name,
                value,
                partial(_pieces, path.absolute(), sheets, drawn, wanted),
                _colour(segment),
            )
        )
    return Structures(members, sheets.grid, str(path), (path,))


def _segment_number(dataset: pydicom.Dataset, frame: Frame) -> int:
    return int(
        frame_attribute(
            dataset, frame.number, "SegmentIdentificationSequence"
        ).ReferencedSegmentNumber
    )


def _colour(segment: pydicom.Dataset) -> Colour | None:
    from highdicom.color import CIELabColor

    lab = segment.get("RecommendedDisplayCIELabValue")
    return CIELabColor.from_dicom_value(lab).to_rgb(clip=True) if lab else None


def _sheets(frames: list[Frame], scan: Volume | None, ours: dict) -> Sheets:
    """The frames' own pixels, on the scan's slices if they were drawn there. Empty frames are often left out."""
    normal = normal_of(frames[0])
    lowest = min(frames, key=lambda frame: frame.position @ normal)
    positions = np.array([frame.position for frame in frames])
    known = [Sheets.of_series(scan.series)] if scan and scan.series else []
    known += [Sheets.of_record(ours)] if ours else []
    if scan and scan.grid.measured and scan.placed:
        known += [Sheets.of_grid(scan.grid, axis) for axis in range(3)]
    for host in known:
        starts = host.grid.indices(positions)
        moves = np.abs(
            host.grid.indices(lowest.position + lowest.steps)
            - host.grid.indices(lowest.position[None])
        )
        same_pixels = (
            np.allclose(np.sort(moves), [0, 0, 1], atol=SAME_PLACE)
            and moves[:, host.axis].max() < 0.5
        )
        if same_pixels and all(host.sheet_at(start[None]) is not None for start in starts):
            step = LPS @ host.grid.affine[:3, host.axis]
            first = frames[0]._replace(position=positions[0] - starts[0, host.axis] * step)
            return Sheets(grid_of(first, step, host.grid.shape[host.axis]), 0, host.places)
    heights = (positions - lowest.position) @ normal
    gaps, step = np.diff(np.unique(heights.round(3))), lowest.thickness
    if not step or np.abs(heights / step - np.rint(heights / step)).max() > ON_PLANE:
        step = gaps.min() if len(gaps) else np.linalg.norm(lowest.steps[0])
    count = round(heights.max() / step)
    along = (positions[heights.argmax()] - lowest.position) / count if count else normal * step
    return Sheets.of_grid(grid_of(lowest, along, count + 1))


def _pieces(
    path: Path, sheets: Sheets, drawn: dict[int, int], wanted: tuple[float, float]
) -> Pieces:
    """`drawn` gives the frame on each sheet, and `wanted` the range of pixel values that are inside."""
    with opened(path) as dataset:
        content, syntax = dataset.PixelData, dataset.file_meta.TransferSyntaxUID

    def mask_of(sheet: int) -> np.ndarray:
        if dataset.BitsAllocated == 1 and not syntax.is_compressed:
            pixels = _unpacked(content, drawn[sheet], dataset.Rows, dataset.Columns)
        else:
            pixels = get_decoder(syntax).as_array(dataset, index=drawn[sheet])[0]
        return (pixels >= wanted[0]) & (pixels <= wanted[1])

    return sheets.pieces(list(drawn), mask_of)


def _unpacked(content: bytes, number: int, rows: int, columns: int) -> np.ndarray:
    """One frame of bits. pydicom 3.0 misreads a frame that begins in the middle of a byte."""
    start, skip = divmod(number * rows * columns, 8)
    packed = np.frombuffer(content, np.uint8, -(-(skip + rows * columns) // 8), start)
    return np.unpackbits(packed, bitorder="little")[skip : skip + rows * columns].reshape(
        rows, columns
    )


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """Binary segments, which every viewer opens. They must count from 1, so label values go in our own record."""
    import highdicom

    drawing, layout = Drawing.of(volume), volume.layout
    frames = drawing.series.frames
    if (
        len(drawing.images) not in (1, len(frames))
        or len(frames) < max(frame.number for frame in frames) + 1
    ):
        raise InputError(
            f"{frames[0].path} does not hold exactly the scan's frames, as DICOM-SEG needs. Write .rtstruct.dcm."
        )
    pixels = np.zeros((len(frames), *frames[0].pixels.shape), np.min_scalar_type(len(layout.names)))
    files = {path: place for place, path in enumerate(drawing.series.paths)}
    for frame, labels in zip(frames, drawing.slices(), strict=True):
        pixels[files[frame.path] + frame.number][labels != 0] = np.searchsorted(
            [0, *layout.names], labels[labels != 0]
        )
    segments = [
        _segment(number, layout.names[value], layout.colour_of(value))
        for number, value in enumerate(layout.names, 1)
    ]
    with drawing.as_source():
        dataset = highdicom.seg.Segmentation(
            drawing.images,
            pixels,
            "BINARY",
            segments,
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
    save(
        dataset,
        path,
        stamp,
        drawing.series,
        values={short_text(name): value for value, name in layout.names.items()},
    )


def _segment(number: int, name: str, colour: Colour) -> Any:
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
