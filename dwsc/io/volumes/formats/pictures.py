"""PNG, JPEG and BMP pictures, alone or as the slices of a volume. Pillow decodes them."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile, PngInfo

from dwsc.base.boxes import Box
from dwsc.base.errors import DamageError, InputError, import_extra, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.access.decoding import DecodedByPlane, DecodedWhole, Scratch, windows
from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.common.raw import MAX_RATIO
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import RGB, Volume, converted, volume_in_files

log = logging.getLogger(__name__)

MAX_PIXELS = 2**31
_MAX_JPEG_SIDE = 65_500
# Image.open would refuse a large picture, by a limit that is global and so not ours to change.
_DECODERS: dict[bytes, Callable[[IO[bytes]], Image.Image]] = {
    b"\x89P": PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"BM": BmpImageFile,
}
_PNG_DEPTH_OFFSET = 24  # where a PNG file has its bits a sample, and then its colour type
_PNG_DEEP_COLOURS = {b"\x10\x02": "RGB", b"\x10\x04": "LA", b"\x10\x06": "RGBA"}
#: The channels of each of Pillow's modes that has several.
_CHANNELS = {"LA": ("grey", "alpha"), "RGB": RGB, "RGBA": (*RGB, "alpha")}
_ONE_BYTE_MODES = {"1", "L", "P"}
_NOTE_KEY = "comment"  # Pillow's name for JPEG's comment, which serves for PNG too
_FEW_VALUES = 32
_FLAT_SHARE = 0.75
_SAMPLED_ROWS = 256


@dataclass(frozen=True)
class _Header:
    """`mode` is Pillow's. `is_deep` marks colours of 16 bits, which Pillow would cut to 8."""

    shape: tuple[int, int]
    mode: str
    is_deep: bool
    palette: bytes
    note: notes.Note


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with reading(path, "a picture"), path.open("rb") as file:
        decoder = _DECODERS.get(file.read(2))
        if decoder is None:
            raise ValueError("it is no PNG, JPEG or BMP file")
        file.seek(0)
        yield decoder(file)


def _read_header(path: Path) -> _Header:
    with _opened(path) as image:
        pixels = image.width * image.height
        if pixels > MAX_PIXELS:
            raise InputError(f"{path} has over 2^31 pixels. Save it as a tiled TIFF.")
        if pixels > 8 * MAX_RATIO["deflate"] * path.stat().st_size:
            raise DamageError("its header promises more pixels than it holds")
        if getattr(image, "is_animated", False):
            raise InputError(f"{path} is an animation. Save the frame that you want on its own.")
        if image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) > 1:
            log.warning(
                "Viewers turn or mirror %s, but dwsc takes its pixels as they are stored. Labels "
                "that were drawn in a viewer must be turned back.",
                path,
            )
        deep_mode = _deep_colour_mode(path) if image.format == "PNG" else None
        return _Header(
            (image.height, image.width),
            deep_mode or {"CMYK": "RGB"}.get(image.mode, image.mode),
            is_deep=deep_mode is not None,
            palette=bytes(image.palette.palette) if image.mode == "P" and image.palette else b"",
            note=notes.from_text(image.info.get(_NOTE_KEY)),
        )


def _deep_colour_mode(path: Path) -> str | None:
    with path.open("rb") as file:
        file.seek(_PNG_DEPTH_OFFSET)
        mode = _PNG_DEEP_COLOURS.get(file.read(2))
    if mode:
        import_extra("imagecodecs", "tiff", path)
    return mode


def open_file(path: Path) -> Volume:
    return _open(path, [path], is_folder=False)


def open_slices(folder: Path, files: Sequence[Path]) -> Volume:
    """The volume whose planes are the `files`, in this order."""
    return _open(folder, files, is_folder=True)


def _open(source: Path, files: Sequence[Path], is_folder: bool) -> Volume:
    headers = [_read_header(path) for path in files]
    first = headers[0]
    for path, header in zip(files, headers, strict=True):
        same_mode = header.mode == first.mode or {header.mode, first.mode} <= _ONE_BYTE_MODES
        if (header.shape, header.is_deep) != (first.shape, first.is_deep) or not same_mode:
            raise InputError(
                f"{path} differs from {files[0]} in size or type. "
                f"Keep only one stack's slices in {source}."
            )
    was_resized = tuple(first.note.get("shape", first.shape)[-2:]) != first.shape
    note = {} if is_folder or was_resized else first.note
    mode = _mode_to_read(files, headers)
    channels = _CHANNELS.get(mode, ())
    dtype = np.dtype(np.uint16 if first.is_deep or mode.startswith("I") else np.uint8)
    plane_shape = (*first.shape, len(channels) or 1)
    paths = [path.absolute() for path in files]
    identity = fingerprint(mode, fingerprint_files(*files))
    decoded: DecodedByPlane | DecodedWhole
    if len(files) > 1:
        plane = partial(_decode_plane, paths, mode, first.is_deep)
        decoded = DecodedByPlane(identity, str(source), (len(files), *plane_shape), dtype, plane)
    else:
        fill = partial(_decode_into, paths[0], mode, first.is_deep)
        decoded = DecodedWhole(identity, str(source), plane_shape, dtype, fill)
    axes = Axes.named(source, decoded.shape, "zyxc"[-len(decoded.shape) :])
    with reading(source, "a picture"):
        grid = notes.noted_grid(note, Grid.bare(axes.shape))
        layout = notes.noted_layout(source, note, grid, dtype, axes.channel_count, channels)
    return volume_in_files(
        layout,
        axes.reader(decoded.read),
        source,
        files,
        file_per_plane=True,
        stamp=note.get("stamp", ""),
        placed="affine" in note,
    )


def _mode_to_read(files: Sequence[Path], headers: Sequence[_Header]) -> str:
    """Pictures with a palette are read as indices if they are labels, and else as they look."""
    if len({header.mode for header in headers}) > 1:
        return "L"  # an optimiser has stored each grey slice in its own way
    if headers[0].mode != "P" or "names" in headers[0].note:
        return headers[0].mode
    longest = max((header.palette for header in headers), key=len)
    share_a_palette = all(longest.startswith(header.palette) for header in headers)
    with _opened(files[len(files) // 2]) as image:
        rows = range(0, image.height, image.height // _SAMPLED_ROWS + 1)
        indices = np.vstack([np.asarray(image.crop((0, y, image.width, y + 1))) for y in rows])
        colours = np.reshape(image.getpalette() or [], (-1, len(RGB)))
    if share_a_palette and _look_like_labels(indices):
        return "P"
    return "L" if (colours == colours[:, :1]).all() else "RGB"


def _look_like_labels(rows: np.ndarray) -> bool:
    """Whether pixels take few values or, background aside, mostly equal their neighbours."""
    if len(np.unique(rows)) <= _FEW_VALUES:
        return True
    inside = (rows[:, 1:] != 0) & (rows[:, 1:] != np.bincount(rows.ravel()).argmax())
    return (rows[:, 1:] == rows[:, :-1])[inside].sum() > _FLAT_SHARE * inside.sum()


def _pixels(image: Image.Image, mode: str) -> np.ndarray:
    values = np.asarray(image if image.mode == mode else image.convert(mode))
    return np.atleast_3d(values)


def _decode_deep(path: Path, mode: str) -> np.ndarray:
    with reading(path, "a picture"):
        values = import_extra("imagecodecs", "tiff", path).png_decode(path.read_bytes())
    return values[..., : len(_CHANNELS[mode])]  # a transparent colour adds an alpha channel


def _decode_plane(paths: Sequence[Path], mode: str, is_deep: bool, z: int) -> np.ndarray:
    if is_deep:
        return _decode_deep(paths[z], mode)
    with _opened(paths[z]) as image:
        return _pixels(image, mode)


def _decode_into(path: Path, mode: str, is_deep: bool, scratch: Scratch) -> None:
    """Rows are copied a window at a time, as converting a whole picture would triple it."""
    whole = Box.whole(scratch.shape)
    if is_deep:
        scratch.view(whole)[...] = _decode_deep(path, mode)
        return
    with _opened(path) as image:
        for window in windows(whole, scratch.shape, scratch.dtype):
            rows = image.crop((0, window.start[0], image.width, window.stop[0]))
            scratch.view(window)[...] = _pixels(rows, mode)


def storable_as_png(volume: Volume, path: Path) -> Volume:
    """The picture in 8 bits or, if it is grey and needs them, in 16."""
    if volume.layout.dtype == np.uint8:
        return volume
    if volume.layout.dtype == np.uint16 and not volume.layout.stack:
        return volume
    values = volume.read(volume.box)
    for dtype in [np.uint8] if volume.layout.stack else [np.uint8, np.uint16]:
        with np.errstate(invalid="ignore"):
            if np.array_equal(values, values.astype(dtype)):
                return converted(volume, dtype)
    raise InputError(
        f"{path} cannot hold these {values.dtype} values: a picture has whole numbers from 0 to "
        "255, or to 65535 in a grey PNG. End its name in .tif."
    )


def write_png(volume: Volume, path: Path, stamp: str) -> None:
    """Classes get a palette of their colours, whose indices are the labels."""
    layout = volume.layout
    image = _as_image(volume)
    if layout.names and image.mode == "L":
        colours = [(0, 0, 0), *map(layout.colour_of, range(1, 256))]
        image.putpalette(np.ravel(colours).tolist())
    text = PngInfo()
    text.add_text(_NOTE_KEY, _note_text(volume, stamp))
    image.save(path, "PNG", pnginfo=text, compress_level=1)


class _ThroughJpeg:
    """A `read` that gives the pixels of the `original` as they come back from a JPEG file."""

    def __init__(self, original: Volume) -> None:
        self.original = original

    def save(self, file: Path | IO[bytes], comment: str = "") -> None:
        _as_image(self.original).save(file, "JPEG", quality=95, subsampling=0, comment=comment)

    @cached_property
    def _decoded(self) -> np.ndarray:
        file = io.BytesIO()
        self.save(file)
        file.seek(0)
        return np.moveaxis(np.atleast_3d(np.asarray(JpegImageFile(file))), -1, 0)[:, None]

    def __call__(self, box: Box) -> np.ndarray:
        return self._decoded[(..., *box.slices)].reshape(*self.original.layout.leading, *box.shape)


def storable_as_jpeg(volume: Volume, path: Path) -> Volume:
    """The picture with JPEG's losses, which labels would not survive."""
    volume = storable_as_png(volume, path)
    layout = volume.layout
    if layout.dtype != np.uint8 or max(layout.grid.shape) > _MAX_JPEG_SIDE:
        raise InputError(
            f"{path} cannot hold over 8 bits a value or {_MAX_JPEG_SIDE:,} pixels a side. "
            "End its name in .png or .tif."
        )
    _, height, width = layout.grid.shape
    rows = volume.read(volume.box)[..., :: height // _SAMPLED_ROWS + 1, :]
    if _look_like_labels(rows.reshape(-1, width)):
        raise InputError(
            f"{volume.name} looks like labels, whose values JPEG would change. "
            f"End the name of {path} in .png or .tif."
        )
    return replace(volume, read=_ThroughJpeg(volume))


def write_jpeg(volume: Volume, path: Path, stamp: str) -> None:
    through = volume.read if isinstance(volume.read, _ThroughJpeg) else _ThroughJpeg(volume)
    through.save(path, _note_text(volume, stamp))


def _as_image(volume: Volume) -> Image.Image:
    values = volume.read(volume.box)
    return Image.fromarray(np.moveaxis(values[:, 0], 0, -1) if volume.layout.stack else values[0])


def _note_text(volume: Volume, stamp: str) -> str:
    return notes.as_text(notes.whole_note(volume.layout, stamp))
