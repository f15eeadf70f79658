"""Slices as a volume. The grid comes from their positions alone, so a tilted gantry gives a sheared one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom.pixels import get_decoder

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.decoding import DecodedByPlane
from dwsc.io.volumes.formats.dicom.headers import Frame, opened
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume

log = logging.getLogger(__name__)
#: How far a slice may lie from a plane of the grid, in steps. Headers round positions, some to 0.1 mm.
ON_PLANE = 0.11
SAME_PLACE = 1e-3  # of a pixel
_ROUNDING = 0.11  # mm
_WIDEST_GAP = 10  # usual gaps


@dataclass(frozen=True, eq=False)
class Series:
    """`frames` are in order, and `places` are their z indices in `grid`: 0, 1, 2 ... unless uneven."""

    uid: str
    frames: list[Frame]
    grid: Grid
    places: np.ndarray

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple({frame.path: None for frame in self.frames})

    @property
    def is_even(self) -> bool:
        return np.array_equal(self.places, np.arange(self.grid.shape[0]))

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest type that holds every value that the slices can."""
        kinds = {
            (frame.pixels.stored, frame.pixels.bits, frame.slope, frame.intercept)
            for frame in self.frames
        }
        ends = []
        for stored, bits, slope, intercept in kinds:
            if stored.kind == "f" or not (slope.is_integer() and intercept.is_integer()):
                return np.result_type(stored, np.float32)
            least = -(2 ** (bits - 1)) if stored.kind == "i" else 0
            ends += [end * slope + intercept for end in (least, least + 2**bits - 1)]
        fitting = (np.iinfo(kind) for kind in ("u1", "i2", "u2", "i4", "i8"))
        return next(
            kind.dtype for kind in fitting if kind.min <= min(ends) and max(ends) <= kind.max
        )

    def plane(self, z: int) -> np.ndarray:
        """A plane of the grid. One that was not acquired lies linearly between the slices on either side."""
        after = int(np.searchsorted(self.places, z))
        if self.places[after] == z:
            return self._slice(after)
        share = (z - self.places[after - 1]) / (self.places[after] - self.places[after - 1])
        blend = (1 - share) * self._slice(after - 1) + share * self._slice(after)
        return (blend if self.dtype.kind == "f" else np.rint(blend)).astype(self.dtype)

    def read(self, box: Box) -> np.ndarray:
        values = np.empty(box.shape, self.dtype)
        for z, plane in enumerate(values, box.start[0]):
            plane[:] = self.plane(z)[box.slices[1:]]
        return values

    def _slice(self, number: int) -> np.ndarray:
        frame = self.frames[number]
        stored = stored_values(frame)
        if self.dtype.kind == "f":
            return (stored * frame.slope + frame.intercept).astype(self.dtype)
        values = stored.astype(self.dtype)
        if frame.slope != 1:
            values = (stored.astype(np.int64) * int(frame.slope)).astype(self.dtype)
        values += np.int64(frame.intercept).astype(self.dtype)
        return values


def stored_values(frame: Frame) -> np.ndarray:
    (rows, columns), stored, bits, offset, encoding = frame.pixels
    with reading(frame.path, "DICOM"):
        if encoding:
            return _decoded(frame)
        start = offset + frame.number * rows * columns * stored.itemsize
        values = np.fromfile(frame.path, stored, rows * columns, offset=start).reshape(
            rows, columns
        )
    if unused := 8 * stored.itemsize - bits:  # they may hold an overlay
        values <<= unused
        values >>= unused
    return values


def _decoded(frame: Frame) -> np.ndarray:
    """Straight from the file, so that a multi-frame one is not parsed and loaded again for each frame."""
    encoding = frame.pixels.encoding
    decoder = get_decoder(syntax := encoding["transfer_syntax_uid"])
    if syntax.is_deflated:
        with opened(frame.path) as dataset:
            return decoder.as_array(dataset, index=frame.number)[0]
    with frame.path.open("rb") as file:
        file.seek(frame.pixels.offset)
        return decoder.as_array(file, index=frame.number, **encoding)[0]


def normal_of(frame: Frame) -> np.ndarray:
    normal = np.cross(*frame.steps)
    return normal / np.linalg.norm(normal)


def stacked(name: object, uid: str, frames: Sequence[Frame]) -> Series:
    """Parallel frames of one size, on the regular grid that their smallest gap gives."""
    normal, pixel = normal_of(frames[0]), np.linalg.norm(frames[0].steps, axis=1).min()
    if (
        frames[0].path == frames[-1].path
        and (frames[-1].position - frames[0].position) @ normal < 0
    ):
        normal = -normal  # a multi-frame file has an order of its own
    frames = sorted(frames, key=lambda frame: frame.position @ normal)
    first, count = frames[0], len(frames)
    if count == 1:
        return Series(
            uid, frames, grid_of(first, normal * (first.thickness or pixel), 1), np.zeros(1)
        )
    offsets = np.array([frame.position for frame in frames]) - first.position
    heights = offsets @ normal
    gaps = np.diff(heights)
    if gaps.min() < 10 * SAME_PLACE * pixel:
        raise InputError(
            f"{name} has a fourth axis: several slices of one series lie in the same place, as phases, echoes or "
            "times do. Put the slices of one of them in a folder of their own."
        )
    shares = heights / heights[-1]
    if np.abs(offsets - shares[:, None] * offsets[-1]).max() > max(pixel / 2, _ROUNDING):
        raise InputError(
            f"The slices of {name} do not lie along one line. Put each stack in a folder of its own."
        )
    places = np.arange(count, dtype=float)
    if np.abs(shares * (count - 1) - places).max() > ON_PLANE:
        places = _uneven_places(name, shares, gaps)
    return Series(
        uid, frames, grid_of(first, offsets[-1] / places[-1], int(places[-1]) + 1), places
    )


def _uneven_places(name: object, shares: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    usual = np.quantile(gaps, 0.5, method="lower")
    if gaps.max() > _WIDEST_GAP * usual:
        raise InputError(
            f"{name} has a gap of {gaps.max():.4g} mm among slices {usual:.4g} mm apart. Add the missing slices, or "
            "put each stack in a folder of its own."
        )
    # The mean of the small gaps, as a single one carries the headers' rounding.
    step = max(gaps[gaps < 1.25 * gaps.min()].mean(), usual / _WIDEST_GAP)
    places = shares * round(gaps.sum() / step)
    return np.where(
        np.abs(places - np.rint(places)) <= min(ON_PLANE, _ROUNDING / step), np.rint(places), places
    )


def grid_of(frame: Frame, step: np.ndarray, depth: int) -> Grid:
    return Grid.from_steps(
        (depth, *frame.pixels.shape), np.vstack([frame.steps, step]), frame.position
    )


def volume_of_series(name: object, series: Series) -> Volume:
    grid, layout = series.grid, Layout(series.grid, series.dtype)
    if not series.is_even:
        log.warning(
            "The %d slices of %s are unevenly spaced, so they are interpolated to %d planes %.4g mm apart.",
            *(len(series.frames), name, grid.shape[0], grid.spacing[0]),
        )
    identity, read = fingerprint(layout, series.uid, fingerprint_files(*series.paths)), series.read
    if any(frame.pixels.encoding for frame in series.frames):
        read = DecodedByPlane(identity, str(name), grid.shape, layout.dtype, series.plane).read
    return Volume(layout, read, identity, str(name), series.paths, series=series)
