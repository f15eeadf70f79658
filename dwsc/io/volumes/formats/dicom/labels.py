"""What RTSTRUCT and SEG share: the series that they refer to, and the planes on which they are drawn."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.volumes.folders import dicom_files, dicom_folders_near
from dwsc.io.volumes.formats.dicom.headers import opened, read_header, text_of
from dwsc.io.volumes.formats.dicom.series import ON_PLANE, Series
from dwsc.io.volumes.formats.dicom.study import choose_series, read_headers
from dwsc.io.volumes.geometry import Grid

OUR_BLOCK = 0x0071, "dwsc"


def our_record(dataset: pydicom.Dataset) -> dict:
    """What dwsc noted in a file that it wrote."""
    try:
        return json.loads(dataset.private_block(*OUR_BLOCK)[1].value)
    except KeyError:
        return {}


def referenced_series(dataset: pydicom.Dataset) -> set[str]:
    studies = [
        study
        for frame in dataset.get("ReferencedFrameOfReferenceSequence", [])
        for study in frame.get("RTReferencedStudySequence", [])
    ]
    items = [item for study in studies for item in study.get("RTReferencedSeriesSequence", [])]
    items += dataset.get("ReferencedSeriesSequence", [])
    return {text_of(item, "SeriesInstanceUID") for item in items} - {""}


def check_same_patient_space(
    path: Path, dataset: pydicom.Dataset, series: Series, scan_name: str
) -> None:
    if series.uid in referenced_series(dataset):
        return
    with opened(series.paths[0]) as image:
        theirs = text_of(image, "FrameOfReferenceUID")
    ours = {
        text_of(item, "FrameOfReferenceUID")
        for item in [dataset, *dataset.get("ReferencedFrameOfReferenceSequence", [])]
    }
    if theirs and ours - {""} and theirs not in ours:
        raise InputError(
            f"{path} was drawn on another scan than {scan_name}: it refers to another series and frame of reference. "
            "Check that they belong together, and --series."
        )


def series_near(path: Path, uids: set[str]) -> Series | None:
    """A referenced series in the file's own folder, or in another one close by."""
    own = path.absolute().parent
    for folder in dicom_folders_near(own) if uids else ():
        files = list(dicom_files(folder, nested=False))
        if any(_series_of(file) in uids for file in (files if folder == own else files[:2])):
            return choose_series(folder, read_headers(folder), wanted=uids)
    return None


def _series_of(path: Path) -> str:
    try:
        return read_header(path).series_uid
    except InputError:  # a damaged file of some other scan
        return ""


class Sheets(NamedTuple):
    """The slices that labels are drawn on: planes across `axis` of a grid, at the indices `places`."""

    grid: Grid
    axis: int
    places: np.ndarray

    @classmethod
    def of_series(cls, series: Series) -> "Sheets":
        return cls(series.grid, 0, series.places)

    @classmethod
    def of_grid(cls, grid: Grid, axis: int = 0) -> "Sheets":
        return cls(grid, axis, np.arange(grid.shape[axis]))

    @classmethod
    def of_record(cls, ours: dict) -> "Sheets":
        return cls(
            Grid(tuple(ours["shape"]), np.array(ours["affine"])), 0, np.array(ours["places"])
        )

    def sheet_at(self, indices: np.ndarray) -> int | None:
        """The sheet on which all these points lie: -1 beyond the ends, and None if they lie on none."""
        heights = indices[:, self.axis]
        if heights.max() < -0.5 or heights.min() > self.places[-1] + 0.5:
            return -1
        nearest = int(np.abs(self.places - heights.mean()).argmin())
        return nearest if np.abs(heights - self.places[nearest]).max() <= 2 * ON_PLANE else None

    def pieces(
        self, sheets: Sequence[int], mask_of: Callable[[int], np.ndarray]
    ) -> Iterator[tuple[Box, np.ndarray]]:
        """The mask of each of `sheets`, on every plane of the grid that is nearest to it."""
        edges = np.r_[
            0, np.floor((self.places[1:] + self.places[:-1]) / 2) + 1, self.grid.shape[self.axis]
        ].astype(int)
        for sheet in sheets:
            box = Box.whole(self.grid.shape).along(self.axis, *edges[sheet : sheet + 2].tolist())
            if box.size:
                yield box, np.broadcast_to(np.expand_dims(mask_of(sheet), self.axis), box.shape)
