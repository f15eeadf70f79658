"""Slices as a volume.

The grid comes from their positions alone, so a tilted gantry gives a sheared one.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.access.decoding import DecodedByPlane
from dwsc.io.volumes.formats.dicom.headers import Frame
from dwsc.io.volumes.formats.dicom.pixels import decoder_for, read_frame
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import RGB, Layout, Volume, channel_stack, volume_in_files

log = logging.getLogger(__name__)

ROUNDING = 0.11  # mm: some headers round positions to 0.1 mm
ON_PLANE = 0.11  # how far a slice may lie from a plane of the grid, in steps
_SAME_PLACE = 0.01  # of a pixel
_MAX_MISSING = 3  # slices in a row
_MAX_GAP_RATIO = 10  # between the usual gap and a wider or a narrower one


@dataclass(frozen=True, eq=False)
class Series:
    """The `frames` of one scan, in order.

    `places` are their z indices in `grid`: 0, 1, 2 and so on, unless they are unevenly spaced.
    Planes between them are interpolated linearly or, for labels, taken from the nearest frame.
    `left_out` are images of the series that do not fit among the frames.
    """

    uid: str
    frames: list[Frame]
    grid: Grid
    places: np.ndarray
    left_out: tuple[Path, ...] = ()
    holds_labels: bool = False

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(frame.path for frame in self.frames))

    @property
    def is_even(self) -> bool:
        return np.array_equal(self.places, np.arange(self.grid.shape[0]))

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest type that holds every value that the slices can."""
        ends = []
        for frame in self.frames:
            pixels = frame.pixels
            is_whole = frame.slope.is_integer() and frame.intercept.is_integer()
            if pixels.stored.kind == "f" or not is_whole:
                return np.result_type(pixels.stored, np.float32)
            least = -(2 ** (pixels.bits - 1)) if pixels.stored.kind == "i" else 0
            stored_ends = least, least + 2**pixels.bits - 1
            if pixels.lookup:
                stored_ends = 0, np.iinfo(pixels.lookup.entries.dtype).max
            ends += [end * frame.slope + frame.intercept for end in stored_ends]
        limits = [np.iinfo(kind) for kind in ("u1", "i2", "u2", "i4", "i8")]
        return next(fit.dtype for fit in limits if fit.min <= min(ends) and max(ends) <= fit.max)

    def plane(self, z: int) -> np.ndarray:
        """A plane of the grid. In colour, its rows hold red, green and blue for each pixel."""
        after = int(np.searchsorted(self.places, z))
        if self.places[after] == z:
            return self._slice(after)
        before = after - 1
        share = (z - self.places[before]) / (self.places[after] - self.places[before])
        if self.holds_labels:
            return self._slice(after if share > 0.5 else before)
        blend = (1 - share) * self._slice(before) + share * self._slice(after)
        return (blend if self.dtype.kind == "f" else np.rint(blend)).astype(self.dtype)

    def read(self, box: Box) -> np.ndarray:
        """A box of the planes, straight from the files."""
        values = np.empty(box.shape, self.dtype)
        for z, plane in enumerate(values, box.start[0]):
            plane[:] = self.plane(z)[box.slices[1:]]
        return values

    def _slice(self, number: int) -> np.ndarray:
        frame = self.frames[number]
        stored = read_frame(frame.path, frame.pixels, frame.number)
        stored = stored.reshape(len(stored), -1)
        if self.dtype.kind == "f":
            return (stored * frame.slope + frame.intercept).astype(self.dtype)
        if frame.slope != 1:
            stored = stored.astype(np.int64) * int(frame.slope)
        # Either term may wrap around in this type, but their sum fits.
        values = stored.astype(self.dtype)
        values += np.int64(frame.intercept).astype(self.dtype)
        return values


def stack_by_position(name: object, uid: str, frames: Sequence[Frame]) -> Series:
    """Parallel frames of one size, on the regular grid that their smallest gap gives."""
    normal = frames[0].normal
    is_one_file = frames[0].path == frames[-1].path
    if is_one_file and (frames[-1].position - frames[0].position) @ normal < 0:
        normal = -normal  # a multi-frame file has an order of its own
    frames = sorted(frames, key=lambda frame: frame.position @ normal)
    first = frames[0]
    places = np.arange(len(frames), dtype=float)
    if len(frames) == 1:
        step = normal * (first.thickness or first.pixel_size)
        return Series(uid, frames, grid_of(first, step, 1), places)

    offsets = np.array([frame.position for frame in frames]) - first.position
    heights = offsets @ normal
    gaps = np.diff(heights)
    if gaps.min() < _SAME_PLACE * first.pixel_size:
        raise InputError(
            f"{name} has a fourth axis: several slices of one series lie in the same place, as "
            "phases, echoes or times do. Put the slices of one of them in a folder of their own."
        )
    shares = heights / heights[-1]
    off_line = np.abs(offsets - shares[:, None] * offsets[-1]).max()
    if off_line > max(first.pixel_size / 2, ROUNDING):
        raise InputError(
            f"The slices of {name} do not lie along one line. "
            "Put each stack in a folder of its own."
        )
    if np.abs(shares * places[-1] - places).max() > ON_PLANE:
        _check_gaps(name, frames, gaps)
        places = _uneven_places(shares, gaps)
    grid = grid_of(first, offsets[-1] / places[-1], int(places[-1]) + 1)
    return Series(uid, frames, grid, places)


def stack_in_order(uid: str, frames: list[Frame]) -> Series:
    """Frames that have no position. Their grid is measured only if they state all three lengths."""
    first = frames[0]
    step = first.pixel_size if len(frames) == 1 else first.thickness
    width, height = np.linalg.norm(first.steps, axis=1)
    grid = Grid.spaced((len(frames), *first.pixels.shape), (step, height, width))
    return Series(uid, frames, grid, np.arange(len(frames), dtype=float))


def _usual(gaps: np.ndarray) -> float:
    return float(np.quantile(gaps, 0.5, method="lower"))


def _check_gaps(name: object, frames: Sequence[Frame], gaps: np.ndarray) -> None:
    """Refuse a gap that would have to be filled with invented anatomy.

    Each is compared with the gaps beside it, since a series may go on in thicker slices.
    """
    usual = _usual(gaps)
    framed = np.pad(gaps, 1)
    expected = np.maximum(framed[:-2], framed[2:]).clip(min=usual)
    too_wide = (np.rint(gaps / expected) - 1 > _MAX_MISSING) | (gaps > _MAX_GAP_RATIO * usual)
    if too_wide.any():
        at = int(too_wide.argmax())
        raise InputError(
            f"{name} has a gap of {gaps[at]:.4g} mm after {frames[at].path.name}, among slices "
            f"{usual:.4g} mm apart, which is too wide to interpolate. Add the missing slices, or "
            "put each stack in a folder of its own."
        )


def _uneven_places(shares: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The z indices of slices that lie at these `shares` of the way from the first to the last."""
    # The mean of the small gaps, as a single one carries the headers' rounding.
    smallest = gaps[gaps < 1.25 * gaps.min()].mean()
    step = max(smallest, _usual(gaps) / _MAX_GAP_RATIO)
    places = shares * round(gaps.sum() / step)
    on_plane = np.abs(places - np.rint(places)) <= min(ON_PLANE, ROUNDING / step)
    return np.where(on_plane, np.rint(places), places)


def grid_of(frame: Frame, step: np.ndarray, depth: int) -> Grid:
    """The grid of `depth` planes that begins with `frame` and goes on by the LPS vector `step`."""
    steps = np.vstack([frame.steps, step])
    return Grid.from_steps((depth, *frame.pixels.shape), steps, frame.position)


def volume_of_series(path: Path, series: Series) -> Volume:
    """The series that a user calls `path`, with a warning if it is not just what was acquired."""
    _warn_of_repairs(path, series)
    first = series.frames[0]
    decoder_for(first.path, first.pixels)  # so that a missing codec is refused before any work
    stack = channel_stack(path, len(RGB), RGB) if first.pixels.is_colour else {}
    layout = Layout(series.grid, series.dtype, stack=stack)
    identity = fingerprint(layout, series.uid, fingerprint_files(*series.paths))
    if series.holds_labels and not series.is_even:
        identity = fingerprint(identity, "nearest")

    read: Callable[[Box], np.ndarray] = series.read
    if any(frame.pixels.encoding for frame in series.frames):
        depth, height, width = series.grid.shape
        shape = depth, height, width * len(layout.channels)
        read = DecodedByPlane(identity, str(path), shape, layout.dtype, series.plane).read
    if stack:
        read = partial(_read_colours, read)
    file_per_plane = series.is_even and len(series.paths) == len(series.frames)
    volume = volume_in_files(layout, read, path, series.paths, file_per_plane=file_per_plane)
    placed_series = series if first.placed else None
    slope = max(abs(frame.slope) for frame in series.frames)
    return replace(
        volume, identity=identity, placed=first.placed, slope=slope, series=placed_series
    )


def _read_colours(read_interleaved: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    interleaved = read_interleaved(box.along(2, len(RGB) * box.start[2], len(RGB) * box.stop[2]))
    return np.ascontiguousarray(np.moveaxis(interleaved.reshape(*box.shape, len(RGB)), -1, 0))


def _warn_of_repairs(path: Path, series: Series) -> None:
    if not series.is_even:
        step = series.grid.spacing[0]
        log.warning(
            "The %d slices of %s are unevenly spaced, up to %.4g mm apart, so they are "
            "interpolated to %d planes %.4g mm apart. Check that none is missing.",
            len(series.frames),
            path,
            np.diff(series.places).max() * step,
            series.grid.shape[0],
            step,
        )
    if series.left_out:
        log.warning(
            "%d of the images in the series of %s are left out, as they have no position, or "
            "another size or orientation than its slices: %s.",
            len(series.left_out),
            path,
            ", ".join(file.name for file in series.left_out[:10]),
        )
