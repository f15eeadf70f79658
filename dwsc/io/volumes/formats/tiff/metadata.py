"""What ImageJ and OME say of a TIFF file: its spacing, channels and calibration of grey values."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tifffile
from numpy.polynomial.polynomial import polyval
from tifffile import PHOTOMETRIC

from dwsc.base.boxes import Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import MAX_CHANNELS, RGB

#: The private tag for dwsc's note. An editor that saves the file again drops it.
NOTE_TAG = 65123
_MAX_USUAL_CHANNELS = 4

#: ImageJ's calibration functions by number, of a stored value x and the coefficients c.
_CALIBRATIONS: dict[int, Callable[[np.ndarray, list[float]], np.ndarray]] = {
    **dict.fromkeys(range(4), polyval),
    4: lambda x, c: c[0] * np.exp(c[1] * x),
    5: lambda x, c: c[0] * x ** c[1],
    7: lambda x, c: c[3] + (c[0] - c[3]) / (1 + (x / c[2]) ** c[1]),  # Rodbard
    21: lambda x, c: np.log10(255 / np.maximum(x, 0.5)),  # uncalibrated optical density
}


def stated_grid(file: tifffile.TiffFile, shape: Shape) -> Grid:
    """Resolution tags alone are no spacing: they say nothing of z, and are mostly a placeholder."""
    if file.is_ome:
        pixels = _ome_pixels(file, shape)
        lengths = [pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"]
    else:
        lengths, units = _imagej_lengths(file)
    return Grid.spaced(shape, [length and abs(float(length)) for length in lengths], units)


def _imagej_lengths(file: tifffile.TiffFile) -> tuple[list[float | None], list[str]]:
    about = file.imagej_metadata or {}
    unit = about.get("unit", "")
    if unit == "inch" and "spacing" not in about:
        unit = ""  # ImageJ has taken over a picture's dots per inch
    units = [_unescaped(str(about.get(f"{axis}unit", unit))) for axis in "zyx"]
    # ImageJ leaves out a spacing of 1. A lone slice does not tell that of its stack.
    depth = about.get("spacing", 1.0 if about.get("slices", 1) > 1 else None)
    width, height = (1 / dots if dots else None for dots in file.pages.first.resolution)
    return [depth, height, width], units


def _unescaped(text: str) -> str:
    """ImageJ writes a letter beyond ASCII as Java does."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), text)


def _ome_pixels(file: tifffile.TiffFile, shape: Shape) -> dict[str, Any]:
    """The description of the image with planes of this shape. Others may be its previews."""
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"].get("Image", [])
    for image in _as_list(images):
        pixels = image.get("Pixels", {})
        if (pixels.get("SizeY"), pixels.get("SizeX")) == shape[1:]:
            return pixels
    return {}


def _as_list(elements: dict | list[dict]) -> list[dict]:
    return elements if isinstance(elements, list) else [elements]


def channel_names(file: tifffile.TiffFile, shape: Shape, count: int) -> list[str]:
    """As many names as the file gives the `count` channels of its volume of this `shape`."""
    page = file.pages.first
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    if page.samplesperpixel == count >= len(RGB) and is_colour:
        return [*RGB, "alpha"][:count]
    if page.samplesperpixel == count == 2 and any(page.extrasamples):  # 0 is an unspecified one
        return ["grey", "alpha"]
    if not file.is_ome:
        return []
    channels = _as_list(_ome_pixels(file, shape).get("Channel", []))
    return [str(channel.get("Name", "")) for channel in channels] if len(channels) == count else []


def has_slices_as_channels(file: tifffile.TiffFile, count: int) -> bool:
    """Whether the `count` channels of a file without a z axis are really the slices of a stack.

    tifffile calls the first axis of three "channels" unless it is told otherwise. Such a file has
    a spacing between its slices, or too many channels, and says nothing else about them.
    """
    page = file.pages.first
    if not page.software.startswith("tifffile") or NOTE_TAG in page.tags:
        return False
    shape = (1, page.imagelength, page.imagewidth)
    about = file.imagej_metadata or {}
    if any(channel_names(file, shape, count)) or about.get("mode", "grayscale") != "grayscale":
        return False
    has_depth = "PhysicalSizeZ" in _ome_pixels(file, shape) if file.is_ome else "spacing" in about
    return count > MAX_CHANNELS or (has_depth and count > _MAX_USUAL_CHANNELS)


def calibration_table(file: tifffile.TiffFile, stored: np.dtype) -> np.ndarray | None:
    """The value that ImageJ shows for each stored one, or None if they are the same.

    This is also how ImageJ stores signed 16-bit data: unsigned, less 32768.
    """
    about = file.imagej_metadata or {}
    if "cf" not in about or stored.kind != "u" or stored.itemsize > 2:
        return None
    if about["cf"] not in _CALIBRATIONS:
        raise InputError(
            f"{file.filehandle.path} has a calibration of grey values that dwsc does not know "
            f"(ImageJ's function {about['cf']}). Save it from ImageJ as 32-bit."
        )
    coefficients = [float(about.get(f"c{power}", 0)) for power in range(5)]
    levels = np.arange(np.iinfo(stored).max + 1, dtype=float)
    with np.errstate(all="ignore"):
        table = _CALIBRATIONS[about["cf"]](levels, coefficients)
        signed = table.astype(np.int16)
        if np.array_equal(table, levels):
            return None
        return signed if np.array_equal(table, signed) else table.astype(np.float32)
