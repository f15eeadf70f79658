"""Volumes as napari's layers, and back. A layer's axes are those of its file."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray
from napari.utils.colormaps import DirectLabelColormap

from dwsc.base.errors import InputError
from dwsc.base.locations import locate
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.endings import module_of, stem_of
from dwsc.io.volumes.folders import is_store
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.opening import as_scan, open_any
from dwsc.io.volumes.units import UNITS, length_unit
from dwsc.io.volumes.volume import RGB, SPACE, Layout, Volume
from dwsc.segmentation.intensities import FEW_CUBES, Summary, summarise_channels
from dwsc.segmentation.live.stroke_store import holds_strokes
from dwsc.viewer.arrays import Channel, Colours, Slabs

#: The data, the settings and the type of a layer.
LayerData = tuple[Any, dict[str, Any], str]

#: The key of a layer's metadata that has the volume which it shows, or lies on.
VOLUME = "dwsc"
BACKGROUND = "background"
_CHANNEL_COLOURS = ("gray", "magenta", "green", "cyan", "yellow", "red", "blue")
_SOFT_TISSUE_WINDOW = (-160, 240)  # HU
#: Units that napari's scale bar knows. Others are shown as millimetres.
_SHOWN_UNITS = ("m", "cm", "mm", "um", "nm")


def placement(grid: Grid) -> dict[str, Any]:
    """The settings that give a layer true proportions, and show axial planes upright."""
    orientation = grid.orientation()
    signs = np.where(orientation.flips, -1, 1)[np.argsort(orientation.axes)]
    unit = grid.unit if grid.unit in _SHOWN_UNITS else "mm"
    factors = signs / UNITS[unit].millimetres
    start = np.linalg.solve(grid.directions, grid.affine[:3, 3])
    return {
        "scale": tuple(grid.spacing * factors),
        "translate": tuple(start * factors),
        "units": UNITS[unit].name if grid.measured else None,
        "axis_labels": SPACE,
    }


def scan_layers(scan: Volume) -> list[LayerData]:
    """A layer for each channel, or one for a colour picture."""
    levels = [Slabs(level) for level in _levels_of(scan)]
    name = _name_of(scan)
    common = placement(scan.grid) | {"multiscale": len(levels) > 1, "metadata": {VOLUME: scan}}
    summaries = summarise_channels(scan, FEW_CUBES)
    if scan.layout.channels == RGB:
        is_8_bit = scan.layout.dtype == np.uint8
        top = 255 if is_8_bit else max(_limits(summary)[1] for summary in summaries)
        settings = {"name": name, "rgb": True, "contrast_limits": (0, top)}
        return [(_pyramid([Colours(level) for level in levels]), common | settings, "image")]
    names = [str(each) for each in next(iter(scan.layout.stack.values()), [""])]
    layers: list[LayerData] = []
    for number, (channel, summary) in enumerate(zip(names, summaries, strict=True)):
        settings = {
            "name": f"{name} {channel}".strip(),
            "rgb": False,
            "contrast_limits": _limits(summary),
            "colormap": _CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)],
            "blending": "additive" if number else "translucent",
        }
        data = _pyramid([Channel(level, number) for level in levels])
        layers.append((data, common | settings, "image"))
    return layers


def labels_layer(labels: Volume) -> LayerData:
    """Labels that can be seen, but not changed."""
    dtype = labels.layout.dtype
    levels = []
    for level in _levels_of(labels):
        if dtype.kind == "f":
            level = replace(level, read=partial(read_labels, level))
        levels.append(Channel(Slabs(level), 0, np.uint32 if dtype.kind == "f" else dtype))
    settings = placement(labels.grid) | {
        "name": _name_of(labels),
        "multiscale": len(levels) > 1,
        "metadata": {VOLUME: labels},
        "opacity": 0.5,
    }
    if labels.layout.names:
        colormap = colormap_of(labels.layout, with_background=any(map(holds_strokes, labels.paths)))
        settings |= {"colormap": colormap, "features": names_of(labels.layout)}
    return _pyramid(levels), settings, "labels"


def background_of(layout: Layout) -> int:
    """The value of the class that is named as the background, or 0."""
    named = (value for value, name in layout.names.items() if name.casefold() == BACKGROUND)
    return next(named, 0)


def colormap_of(layout: Layout, with_background: bool = False) -> DirectLabelColormap:
    """Each named class in its colour."""
    hidden = 0 if with_background else background_of(layout)
    colours: dict[int | None, Any] = {
        value: (*np.divide(layout.colour_of(value), 255), 1) for value in layout.names
    }
    clear = (0, 0, 0, 0)
    colours |= {None: (1, 1, 1, 1), 0: clear, hidden: clear}
    return DirectLabelColormap(color_dict=defaultdict(None, colours))


def names_of(layout: Layout) -> dict[str, list]:
    """The table from which napari names the class under the pointer."""
    return {"index": list(layout.names), "class": list(layout.names.values())}


def volume_of(data: Any, settings: dict[str, Any]) -> Volume:
    """The voxels of a layer that dwsc has not made, with its spacing if it has units of length."""
    data = data[0] if settings["multiscale"] else data
    colour = ("c",) if settings.get("rgb") else ()
    ndim = data.ndim - len(colour)
    if ndim > len(SPACE):
        raise InputError(
            f"The layer {settings['name']} has {ndim} axes. Open its file with dwsc's reader."
        )
    array = xarray.DataArray(data, dims=(*SPACE[-ndim:], *colour))
    if colour:
        array = array.isel(c=slice(3)).assign_coords(c=list(RGB))
    units = [length_unit(str(unit)) for unit in settings["units"]]
    lengths = [
        abs(step) * UNITS[unit].millimetres
        for step, unit in zip(settings["scale"], units, strict=True)
        if unit
    ]
    return as_scan(array, [lengths[-1], *lengths][-3:] if len(lengths) == ndim else None)


def _levels_of(volume: Volume) -> list[Volume]:
    """The volume, and any coarser levels of its OME-Zarr store."""
    if len(volume.paths) != 1 or not is_store(volume.paths[0]):
        return [volume]
    levels = [volume]
    for path in module_of("omezarr.opening").level_paths(volume.paths[0])[1:]:
        channels = list(volume.layout.channels) if volume.layout.stack else None
        level = open_any(path, channels=channels)
        if level.layout.leading == volume.layout.leading:
            levels.append(level)
    return levels


def _pyramid(levels: list) -> Any:
    return levels if len(levels) > 1 else levels[0]


def _name_of(volume: Volume) -> str:
    return stem_of(locate(volume.name))


def _limits(summary: Summary) -> tuple[float, float]:
    """The grey values that are shown as black and as white."""
    if (offset := summary.hounsfield_offset) is not None:
        return _SOFT_TISSUE_WINDOW[0] + offset, _SOFT_TISSUE_WINDOW[1] + offset
    if not np.isfinite(summary.least):
        return 0, 1
    low = summary.low if summary.high > summary.low else summary.least
    return low, summary.high if summary.high > low else low + 1
