"""What an RTSTRUCT or a SEG was drawn on: the series that it refers to, and that series' slices."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.volumes.folders import dicom_files, dicom_folders_near
from dwsc.io.volumes.formats.dicom.attributes import opened, text_of
from dwsc.io.volumes.formats.dicom.headers import read_header
from dwsc.io.volumes.formats.dicom.series import ON_PLANE, Series
from dwsc.io.volumes.formats.dicom.study import choose_series, read_headers
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Volume

PRIVATE_BLOCK = 0x0071, "dwsc"
BEYOND = -1  # in place of the number of a slice, for what lies past the first or the last


def private_record(dataset: pydicom.Dataset) -> dict:
    """What dwsc noted in a file that it wrote. It is empty for other files."""
    try:
        return json.loads(dataset.private_block(*PRIVATE_BLOCK)[1].value)
    except KeyError:
        return {}


def series_references(dataset: pydicom.Dataset) -> list[pydicom.Dataset]:
    """The items by which an RTSTRUCT or a SEG refers to series."""
    items = list(dataset.get("ReferencedSeriesSequence", []))
    for space in dataset.get("ReferencedFrameOfReferenceSequence", []):
        for study in space.get("RTReferencedStudySequence", []):
            items += study.get("RTReferencedSeriesSequence", [])
    return items


def referenced_series(dataset: pydicom.Dataset) -> set[str]:
    """The UIDs of the series that an RTSTRUCT or a SEG refers to."""
    return {text_of(item, "SeriesInstanceUID") for item in series_references(dataset)} - {""}


def check_same_patient_space(
    path: Path, dataset: pydicom.Dataset, series: Series, scan_name: str
) -> None:
    """Refuse labels whose coordinates are those of another scan than `series`."""
    if series.uid in referenced_series(dataset):
        return
    with opened(series.paths[0]) as image:
        scan_space = text_of(image, "FrameOfReferenceUID")
    holders = [dataset, *dataset.get("ReferencedFrameOfReferenceSequence", [])]
    label_spaces = {text_of(holder, "FrameOfReferenceUID") for holder in holders} - {""}
    if scan_space and label_spaces and scan_space not in label_spaces:
        raise InputError(
            f"{path} was drawn on another scan than {scan_name}: it refers to another series and "
            "frame of reference. Check that they belong together, and `series`."
        )


def series_near(path: Path, uids: set[str]) -> Series | None:
    """A series with one of these UIDs, in the folder of `path` or in another one close by."""
    own = path.absolute().parent
    for folder in dicom_folders_near(own) if uids else ():
        files = list(dicom_files(folder, nested=False))
        sample = files if folder == own else files[:2]
        if any(_series_of(file) in uids for file in sample):
            return choose_series(folder, read_headers(folder), wanted=uids)
    return None


def _series_of(path: Path) -> str:
    """The series UID of a slice, or "" for any other file."""
    try:
        header = read_header(path)
    except InputError:  # a damaged file of some other scan
        return ""
    return header.series_uid if header.has_placed_frames else ""


class Slicing(NamedTuple):
    """The slices that labels are drawn on: planes across `axis` of a grid, at indices `places`."""

    grid: Grid
    axis: int
    places: np.ndarray

    @classmethod
    def of_series(cls, series: Series) -> "Slicing":
        return cls(series.grid, 0, series.places)

    @classmethod
    def of_grid(cls, grid: Grid, axis: int = 0) -> "Slicing":
        return cls(grid, axis, np.arange(grid.shape[axis]))

    @classmethod
    def of_record(cls, record: dict) -> "Slicing":
        grid = Grid(tuple(record["shape"]), np.array(record["affine"]))
        return cls(grid, 0, np.array(record["places"]))

    @property
    def step(self) -> float:
        """The distance from one plane of the grid to the next, in mm."""
        return float(self.grid.spacing[self.axis])

    def slice_at(self, indices: np.ndarray) -> int | None:
        """The slice on which all these points lie: BEYOND past the ends, or else None."""
        heights = indices[:, self.axis]
        if heights.max() < -0.5 or heights.min() > self.places[-1] + 0.5:
            return BEYOND
        nearest = int(np.abs(self.places - heights.mean()).argmin())
        return nearest if np.abs(heights - self.places[nearest]).max() <= 2 * ON_PLANE else None

    def pieces(
        self, numbers: Iterable[int], mask_of: Callable[[int], np.ndarray]
    ) -> Iterator[tuple[Box, np.ndarray]]:
        """The mask of each of these slices, on every plane of the grid that is nearest to it."""
        midpoints = (self.places[1:] + self.places[:-1]) / 2
        starts = [0, *(np.floor(midpoints).astype(int) + 1).tolist(), self.grid.shape[self.axis]]
        for number in numbers:
            box = Box.whole(self.grid.shape).along(self.axis, starts[number], starts[number + 1])
            if box.size:
                yield box, np.broadcast_to(np.expand_dims(mask_of(number), self.axis), box.shape)


def slicings_of(scan: Volume | None) -> list[Slicing]:
    """The ways in which a scan may have been sliced. Formats other than DICOM do not say."""
    if scan and scan.series:
        return [Slicing.of_series(scan.series)]
    if scan and scan.grid.measured and scan.placed:
        return [Slicing.of_grid(scan.grid, axis) for axis in scan.grid.orientation().axes]
    return []
