"""Opening a TIFF file, or a file for each slice, as a volume."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from tifffile import TiffPageSeries

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import DamageError, InputError, reading
from dwsc.base.text import listed
from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import RawVoxels
from dwsc.io.volumes.formats.tiff import metadata
from dwsc.io.volumes.formats.tiff.pages import CONTENT_ERRORS, Page, pages_reader
from dwsc.io.volumes.volume import MAX_CHANNELS, Layout, Volume, volume_in_files

log = logging.getLogger(__name__)

#: The role of each of tifffile's letters for axes, and those that say only "a sequence".
_ROLES = {**dict.fromkeys("ZYX", "space"), **dict.fromkeys("CSE", "channel"), "T": "time"}
_UNNAMED = "QI"


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    with reading(path, "TIFF", *CONTENT_ERRORS), tifffile.TiffFile(path) as file:
        yield file


def open_file(path: Path) -> Volume:
    with _opened(path) as file:
        series = _series_of_volume(path, file)
        first = series[0]
        page_shape = first.keyframe.shaped
        page_sizes, axes = _axes(path, file, series)
        count = math.prod(page_sizes)
        if (promised := (file.imagej_metadata or {}).get("images", 0)) > count:
            raise DamageError(f"its header promises {promised} slices, but it holds {count}")
        files = [path]
        if len(series) == 1 and first.dataoffset is not None:
            stored = first.dtype.newbyteorder(file.byteorder)
            shape = (count, *page_shape)
            read = RawVoxels(path.absolute(), "TIFF", shape, stored, first.dataoffset).reader()
        else:
            pages = [Page.of(page) for part in series for page in part.pages]
            if len(pages) != count:
                raise DamageError(f"its header promises {count} pages, but it holds {len(pages)}")
            files += sorted({page.path for page in pages} - {path.resolve()})  # OME's other files
            read = pages_reader(path, pages)
        note = notes.from_text(file.pages.first.tags.valueof(metadata.NOTE_TAG))
        read = axes.reader(partial(_read_by_page_axes, read, page_sizes))
        layout, read = _described(path, file, note, axes, first.dtype, read)
    stamp = note.get("stamp", "")
    return volume_in_files(layout, read, path, files, stamp=stamp, placed="affine" in note)


def is_slice(path: Path) -> bool:
    """Whether the file holds a single image."""
    with _opened(path) as file:
        return _is_single(file)


def _is_single(file: tifffile.TiffFile) -> bool:
    # ImageJ gives a stack of over 4 GB a single page.
    return not file.pages.is_multipage and (file.imagej_metadata or {}).get("images", 1) == 1


def open_slices(folder: Path, files: Sequence[Path]) -> Volume:
    """The volume whose planes are the `files`, in this order."""
    pages: list[Page] = []
    kinds = []
    for path in files:
        with _opened(path) as file:
            if not _is_single(file) or file.pages.first.imagedepth > 1:
                raise InputError(
                    f"{path} is a stack, not a slice. Keep only one stack's slices in {folder}."
                )
            page = Page.of(file.pages.first)
            about = file.imagej_metadata or {}
        pages.append(page)
        kinds.append((page.shape, page.stored.name, [about.get(key) for key in ("c0", "c1")]))
        if kinds[-1] != kinds[0]:
            raise InputError(
                f"{path} differs from {files[0]} in size, type or calibration. "
                f"Keep only one stack's slices in {folder}."
            )
    roles = ("space", "channel", "", "space", "space", "channel")
    axes = Axes.of(folder, (len(pages), *pages[0].shape), roles)
    with _opened(files[0]) as file:
        read = axes.reader(pages_reader(folder, pages))
        layout, read = _described(folder, file, {}, axes, pages[0].stored, read)
    return volume_in_files(layout, read, folder, files, file_per_plane=True, placed=False)


def _described(
    source: Path,
    file: tifffile.TiffFile,
    note: notes.Note,
    axes: Axes,
    stored: np.dtype,
    read: Callable[[Box], np.ndarray],
) -> tuple[Layout, Callable[[Box], np.ndarray]]:
    """The layout that the metadata give, and the `read` of calibrated values."""
    dtype = stored
    if (table := metadata.calibration_table(file, stored)) is not None:
        dtype = table.dtype
        read = partial(_read_calibrated, read, table)
    grid = notes.noted_grid(note, metadata.stated_grid(file, axes.shape))
    names = metadata.channel_names(file, axes.shape, axes.channel_count)
    return notes.noted_layout(source, note, grid, dtype, axes.channel_count, names), read


def _read_calibrated(read: Callable[[Box], np.ndarray], table: np.ndarray, box: Box) -> np.ndarray:
    return table[read(box)]


def _series_of_volume(path: Path, file: tifffile.TiffFile) -> list[TiffPageSeries]:
    """The largest series and those like it, as when each slice was appended."""
    largest = max(file.series, key=lambda series: series.size)
    last = file.pages[-1]
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)) and not largest.is_truncated:
        raise DamageError(f"it breaks off after page {last.index}")
    alike, others = [], []
    for series in file.series:
        if series.keyframe.shaped == largest.keyframe.shaped:
            alike.append(series)
        elif not series.keyframe.is_reduced:  # which marks a thumbnail
            others.append(series.shape)
    if others:
        log.warning("%s also holds smaller images, which are left out: %s.", path, listed(others))
    return alike


def _axes(path: Path, file: tifffile.TiffFile, series: list[TiffPageSeries]) -> tuple[Shape, Axes]:
    """The sizes of the axes along which pages follow one another, and all axes: those first."""
    first = series[0]
    page = first.keyframe
    if len(series) > 1:
        if any(part.size != page.size for part in series):
            raise InputError(
                f"{path} holds {len(series)} stacks. Save the one that you want on its own."
            )
        if file.is_ome:
            log.warning("The %d separate images of %s are taken as slices.", len(series), path)
        letters, sizes = ["I"], [len(series)]
    else:
        letters, sizes = _axes_across_pages(first)
    if letters == ["C"] and metadata.has_slices_as_channels(file, sizes[0]):
        log.warning("%s calls its %d pages channels, but they are taken as slices.", path, *sizes)
        letters = ["Z"]
    roles = [_ROLES.get(letter, "") for letter in letters]
    unnamed = [axis for axis, letter in enumerate(letters) if letter in _UNNAMED]
    is_deep = page.imagedepth > 1
    if unnamed and "Z" not in letters and not is_deep:
        # As in a bare array, channels come before z, unless there are too many.
        is_z_first = sizes[unnamed[0]] > MAX_CHANNELS
        roles[unnamed.pop(0 if is_z_first else -1)] = "space"
    if len(unnamed) == 1 and "channel" not in roles:
        roles[unnamed[0]] = "channel"
    roles += ["channel", "space" if is_deep else "", "space", "space", "channel"]
    return tuple(sizes), Axes.of(path, (*sizes, *page.shaped), roles)


def _axes_across_pages(series: TiffPageSeries) -> tuple[list[str], list[int]]:
    """The letters and sizes of a series' leading axes, without those of the size 1."""
    letters, sizes = [], []
    remaining = series.size // series.keyframe.size
    for letter, size in zip(series.axes, series.shape, strict=True):
        if remaining > 1 and size > 1:
            letters.append(letter)
            sizes.append(min(size, remaining))
            remaining //= size
    return letters, sizes


def _read_by_page_axes(
    read_pages: Callable[[Box], np.ndarray], page_sizes: Shape, box: Box
) -> np.ndarray:
    """A box whose first axes, of `page_sizes`, together number the pages."""
    count = len(page_sizes)
    numbers = np.arange(math.prod(page_sizes)).reshape(page_sizes)[box.slices[:count]].ravel()
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    in_page = list(box.ranges)[count:]
    parts = [read_pages(Box.of([(run[0], run[-1] + 1), *in_page])) for run in runs]
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(box.shape)
