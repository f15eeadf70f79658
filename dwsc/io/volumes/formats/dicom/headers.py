"""What dwsc needs of a DICOM file's header. Nothing here keeps a patient's details."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom

from dwsc.base.errors import DamageError
from dwsc.io.volumes.formats.dicom.attributes import (
    MALFORMED,
    functional_group,
    numbers_of,
    opened,
    text_of,
)
from dwsc.io.volumes.formats.dicom.pixels import PIXEL_TAGS, Pixels, describe_pixels

LABEL_MODALITIES = ("RTSTRUCT", "SEG")
_NO_SLICES = {"LOCALIZER", "SCOUT", "TOPOGRAM", "MOSAIC"}  # values of ImageType


class Frame(NamedTuple):
    """One slice: the frame `number` of the file at `path`.

    `position` is the centre of its first pixel, and `steps` lead to the next column and the next
    row, in LPS millimetres. `thickness` is the stated distance to the next slice, or 0. Of a frame
    that is not `placed` in the patient, only the lengths of the steps are known, and may be 0.
    """

    path: Path
    number: int
    pixels: Pixels
    placed: bool
    position: np.ndarray
    steps: np.ndarray
    thickness: float
    slope: float
    intercept: float

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(*self.steps)
        return normal / np.linalg.norm(normal)

    @property
    def pixel_size(self) -> float:
        """The shorter side of a pixel, in mm."""
        return float(np.linalg.norm(self.steps, axis=1).min())

    def is_like(self, other: "Frame") -> bool:
        """Whether two frames have the same size, colours, spacing and orientation."""
        return (
            self.placed == other.placed
            and self.pixels.shape == other.pixels.shape
            and self.pixels.is_colour == other.pixels.is_colour
            and np.abs(self.steps - other.steps).max() <= 1e-3 * np.abs(self.steps).max()
        )


@dataclass(frozen=True, eq=False)
class Header:
    """`frames` is empty unless the file is an image of a scan. `damage` says why it is unusable."""

    path: Path
    modality: str
    series_uid: str
    instance_uid: str
    instance_number: str
    frames: list[Frame]
    damage: Exception | None

    @property
    def has_placed_frames(self) -> bool:
        return bool(self.frames) and self.frames[0].placed


def read_header(path: Path) -> Header:
    """Damage is only noted, as the file may belong to a series that nobody asks for."""
    with opened(path) as dataset:
        damage = None
        try:
            frames = frames_of(dataset, path) if _is_scan_image(dataset) else []
        except (ValueError, *MALFORMED) as error:
            frames = []
            damage = error
        return Header(
            path,
            modality=text_of(dataset, "Modality"),
            series_uid=text_of(dataset, "SeriesInstanceUID"),
            instance_uid=text_of(dataset, "SOPInstanceUID"),
            instance_number=text_of(dataset, "InstanceNumber"),
            frames=frames,
            damage=damage,
        )


def _is_scan_image(dataset: pydicom.Dataset) -> bool:
    """Whether it has pixels, and is no scout, mosaic, dose or segmentation."""
    if text_of(dataset, "Modality") in (*LABEL_MODALITIES, "RTDOSE"):
        return False
    if _NO_SLICES & set(text_of(dataset, "ImageType").split("\\")):
        return False
    if any(tag in dataset for tag in PIXEL_TAGS):
        return True
    sop_class = dataset.file_meta.get("MediaStorageSOPClassUID")
    needs_pixels = "Image Storage" in sop_class.name if sop_class else not len(dataset)
    if needs_pixels:
        raise DamageError("it ends before its pixels")
    return False


def frames_of(dataset: pydicom.Dataset, path: Path) -> list[Frame]:
    """Every frame of a dataset that has pixels."""
    pixels = describe_pixels(dataset, path)
    return [
        _frame(dataset, path.absolute(), pixels, number) for number in range(pixels.frame_count)
    ]


def _frame(dataset: pydicom.Dataset, path: Path, pixels: Pixels, number: int) -> Frame:
    place = functional_group(dataset, number, "PlanePositionSequence")
    plane = functional_group(dataset, number, "PlaneOrientationSequence")
    measures = functional_group(dataset, number, "PixelMeasuresSequence")
    rescale = functional_group(dataset, number, "PixelValueTransformationSequence")
    position = numbers_of(place, "ImagePositionPatient")
    cosines = numbers_of(plane, "ImageOrientationPatient")
    spacing = numbers_of(measures, "PixelSpacing")
    thickness = text_of(measures, "SpacingBetweenSlices")

    has_own_position = pixels.frame_count == 1 or place is not dataset
    placed = has_own_position and (len(position), len(cosines), len(spacing)) == (3, 6, 2)
    if placed:
        # Slices may overlap or lie apart, so this will do only beside their positions.
        thickness = thickness or text_of(measures, "SliceThickness")
    else:
        position = np.zeros(3)
        cosines = np.eye(3)[:2]
        spacing = spacing if len(spacing) == 2 else np.zeros(2)
    steps = cosines.reshape(2, 3) * spacing[::-1, None]

    slope = 1.0
    intercept = 0.0
    if not pixels.lookup and not pixels.is_colour:
        slope = float(text_of(rescale, "RescaleSlope") or slope)
        intercept = float(text_of(rescale, "RescaleIntercept") or intercept)
    distance = abs(float(thickness or 0))
    return Frame(path, number, pixels, placed, position, steps, distance, slope, intercept)
