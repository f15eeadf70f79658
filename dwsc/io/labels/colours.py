"""Labels that an image editor saved: as grey in three channels, a colour a class, or JPEG."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.structures import distinct_values
from dwsc.io.labels.values import blocks_to_read
from dwsc.io.volumes.endings import JPEG_ENDINGS, ending_of
from dwsc.io.volumes.volume import RGB, Colour, Layout, Volume

_PICTURE_CHANNELS = (RGB, (*RGB, "alpha"), ("grey", "alpha"))
_MAX_COLOURS = 64
#: Smoothed edges have many colours that fill no square of 2 x 2 pixels. Thin strokes have a few.
_MAX_THIN_COLOURS = 4
_WHITE = 255
_RIPPLE = 80  # how far JPEG may move black or white
_MAX_DOUBTFUL_SHARE = 0.1  # of a mask's area, for pixels on its edge that are neither

Read = Callable[[Box], np.ndarray]


def is_colour_picture(volume: Volume) -> bool:
    """Whether its channels are a picture's colours, in 8 or 16 bits."""
    layout = volume.layout
    return layout.channels in _PICTURE_CHANNELS and layout.dtype in (np.uint8, np.uint16)


def labels_of_picture(picture: Volume) -> Volume:
    """One label a pixel. Black and transparent pixels are 0. The picture is read once to tell how.

    A grey picture gives its grey values. In any other, each colour is a class that is called as in
    HTML, so that it is the same class in every picture.
    """
    blocks = blocks_to_read(picture, picture.box)
    layout = Layout(picture.grid, picture.layout.dtype)
    is_black = True
    for block in blocks:
        colours = _visible_colours(picture.read(block))
        if (colours != colours[0]).any():
            layout, read = _by_colour(picture, blocks)
            break
        is_black &= not colours.any()
    else:
        is_stencil = is_black and _is_partly_transparent(picture, blocks)
        read = partial(_read_stencil if is_stencil else _read_grey, picture.read)
    return replace(picture, layout=layout, read=read, identity=fingerprint(picture, "labels"))


def is_jpeg(volume: Volume) -> bool:
    """Whether it comes from JPEG files, whose compression has changed its values."""
    return bool(volume.paths) and all(ending_of(path) in JPEG_ENDINGS for path in volume.paths)


def mask_of_jpeg(picture: Volume) -> Volume:
    """A white mask on black, without the ripples that JPEG leaves. Other labels are refused."""
    white = doubtful = brightest = 0
    for block in blocks_to_read(picture, picture.box):
        pixels = picture.read(block).reshape(-1, *block.shape)
        is_white = pixels.min(axis=0) >= _WHITE - _RIPPLE
        white += int(is_white.sum())
        doubtful += int((~is_white & (pixels.max(axis=0) > _RIPPLE)).sum())
        brightest = max(brightest, int(pixels.max()))
    if doubtful > _MAX_DOUBTFUL_SHARE * white or (brightest and not white):
        raise InputError(
            f"{picture.name} is not a white mask on black, and JPEG keeps no other labels. Check "
            "that the image comes before its labels, and save those as PNG or TIFF."
        )
    layout = Layout(picture.grid, np.dtype(np.uint8))
    read = partial(_read_thresholded, picture.read)
    return replace(picture, layout=layout, read=read, identity=fingerprint(picture, "mask"))


def _read_thresholded(read: Read, box: Box) -> np.ndarray:
    grey = read(box).reshape(-1, *box.shape).min(axis=0)
    return (grey > _WHITE // 2) * np.uint8(_WHITE)


def _visible_colours(pixels: np.ndarray) -> np.ndarray:
    """The channels other than alpha, which are black where the picture is transparent."""
    return pixels if len(pixels) == len(RGB) else pixels[:-1] * (pixels[-1] > 0)


def _is_partly_transparent(picture: Volume, blocks: list[Box]) -> bool:
    has_alpha = picture.layout.channels != RGB
    return has_alpha and not all(picture.read(block)[-1].all() for block in blocks)


def _read_grey(read: Read, box: Box) -> np.ndarray:
    return _visible_colours(read(box))[0]


def _read_stencil(read: Read, box: Box) -> np.ndarray:
    """Black paint on a transparent layer, as a white mask."""
    alpha = read(box)[-1]
    return (alpha > 0) * alpha.dtype.type(_WHITE)


def _by_colour(picture: Volume, blocks: list[Box]) -> tuple[Layout, Read]:
    codes = _class_codes(picture, blocks)
    colours = [tuple(code.to_bytes(len(RGB))) for code in codes]
    values = distinct_values(list(map(_usual_value, colours)))
    layout = Layout(
        picture.grid,
        np.min_scalar_type(max(values)),
        names={value: f"#{code:06x}" for value, code in zip(values, codes, strict=True)},
        colours=dict(zip(values, colours, strict=True)),
    )
    table = np.array([0, *values], layout.dtype)
    return layout, partial(_read_by_colour, picture.read, [0, *codes], table)


def _usual_value(colour: Colour) -> int:
    """A grey has the value that it has in a grey picture. Red is 1, green 2, yellow 3, blue 4..."""
    if min(colour) == max(colour):
        return colour[0]
    return sum(2**place for place, part in enumerate(colour) if part > max(colour) / 2)


def _colour_codes(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's colour as one number, 0xRRGGBB."""
    surplus_bits = 8 * (pixels.itemsize - 1)
    red, green, blue = (_visible_colours(pixels) >> surplus_bits).astype(np.uint32)
    return red << 16 | green << 8 | blue


def _class_codes(picture: Volume, blocks: list[Box]) -> list[int]:
    """The colours other than black, in order. A photograph, or smoothed paint, is refused."""
    found: set[int] = set()
    solid: set[int] = set()
    for block in blocks:
        codes = _colour_codes(picture.read(block))
        found.update(np.unique(codes[codes > 0]).tolist())
        if len(found) > _MAX_COLOURS:
            break
        corner = codes[:, 1:, 1:]
        others = codes[:, :-1, 1:], codes[:, 1:, :-1], codes[:, :-1, :-1]
        is_solid = np.logical_and.reduce([corner == other for other in others])
        solid.update(np.unique(corner[is_solid & (corner > 0)]).tolist())
    if not 0 < len(found) <= _MAX_COLOURS or len(found - solid) > _MAX_THIN_COLOURS:
        raise InputError(
            f"{picture.name} has too many colours for labels. Check that the image comes before "
            "its labels. Paint each class in one colour, without smoothed edges, and save as PNG "
            "or TIFF."
        )
    return sorted(found)


def _read_by_colour(read: Read, codes: list[int], values: np.ndarray, box: Box) -> np.ndarray:
    return values[np.searchsorted(codes, _colour_codes(read(box)))]
