"""A layout from OME-Zarr's attributes, and those attributes from a layout.

OME-Zarr holds no rotation or shear, so the affine goes in an attribute of dwsc's own. Without that
attribute the axes are taken to be in the standard orientation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.io.volumes.formats.common import notes
from dwsc.io.volumes.formats.common.axes import Axes, directions_of
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.units import UNITS, in_unit, length_unit
from dwsc.io.volumes.volume import CHANNEL_AXIS, RGB, SPACE, Layout

Attributes = dict[str, Any]

#: The version of dwsc's own attribute.
FORMAT_VERSION = 1
_TYPES = {**dict.fromkeys(SPACE, "space"), "c": "channel", "t": "time"}
#: Those of OME-XML's units that OME-Zarr lacks.
_UNLISTED_UNITS = {"dam", "thou", "pt", "li", "ua", "ly"}
_DISPLAY_COLOURS = dict(zip(RGB, ("FF0000", "00FF00", "0000FF"), strict=True))


def image_axes(source: object, ome: Attributes, shape: Shape) -> Axes:
    axes = _listed_axes(ome, len(shape))
    roles = [axis.get("type") or _TYPES.get(axis["name"].lower(), "") for axis in axes]
    return Axes.of(source, shape, roles)


def _listed_axes(ome: Attributes, count: int) -> list[Attributes]:
    """Version 0.3 has only their names, and earlier ones always have these five."""
    axes = ome["multiscales"][0].get("axes") or list("tczyx"[-count:])
    return [{"name": axis} if isinstance(axis, str) else axis for axis in axes]


def read_layout(
    source: object, ome: Attributes, ours: Attributes, axes: Axes, dtype: np.dtype
) -> Layout:
    """From the OME attributes and dwsc's own, either of which may be empty."""
    channels = ome.get("omero", {}).get("channels", [])
    channel_names = [channel.get("label") for channel in channels]
    grid = _grid(ome, ours, axes)
    layout = notes.noted_layout(source, ours, grid, dtype, axes.channel_count, channel_names)
    about = ome.get("image-label", {})
    names = {
        int(label["label-value"]): str(label["name"])
        for label in about.get("properties") or []
        if "name" in label
    }
    colours = {
        int(label["label-value"]): tuple(label["rgba"][:3])
        for label in about.get("colors") or []
        if label.get("rgba")
    }
    return replace(layout, names=names, colours=colours)


def _grid(ome: Attributes, ours: Attributes, axes: Axes) -> Grid:
    """dwsc's own affine, unless another program has since corrected the scale or translation."""
    if "affine" not in ours:
        return _stated_grid(ome, axes)
    own = Grid(axes.shape, np.array(ours["affine"]), ours["measured"]).with_conventions(ours)
    stated = _stated_grid(ome, axes, own.directions)
    is_current = np.allclose(stated.affine, own.affine, atol=1e-6 * own.spacing.min())
    return stated if stated.measured and not (own.measured and is_current) else own


def _stated_grid(ome: Attributes, axes: Axes, directions: np.ndarray | None = None) -> Grid:
    if "multiscales" not in ome:
        return Grid.bare(axes.shape)
    listed = _listed_axes(ome, len(axes.sizes))
    spatial = [listed[axis] for axis in axes.space]
    if directions is None:
        directions = directions_of([axis["name"] for axis in spatial])
    scale, translation = _transform(ome["multiscales"][0], len(listed))
    lengths = [None, *scale[list(axes.space)]][-3:]
    units = ["", *(axis.get("unit") or "" for axis in spatial)][-3:]
    grid = Grid.spaced(axes.shape, lengths, units, directions)
    if not grid.measured:
        return grid
    millimetres = [UNITS[length_unit(unit) or grid.unit].millimetres for unit in units]
    start = np.r_[0, translation[list(axes.space)]][-3:] * millimetres
    return replace(
        Grid.from_axes(axes.shape, grid.affine[:3, :3], directions @ start), unit=grid.unit
    )


def _transform(multiscale: Attributes, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The scale and translation of each axis at the finest level."""
    scale = np.ones(count)
    translation = np.zeros(count)
    for holder in (multiscale["datasets"][0], multiscale):
        for step in holder.get("coordinateTransformations") or []:
            if step["type"] == "scale":
                scale *= step["scale"]
                translation *= step["scale"]
            elif step["type"] == "translation":
                translation += step["translation"]
    return scale, translation


def own_attribute(layout: Layout) -> Attributes:
    grid = layout.grid
    ours = {"format": FORMAT_VERSION, "affine": grid.affine.tolist(), "measured": grid.measured}
    return ours | grid.conventions | ({"stack": layout.stack} if layout.stack else {})


def ome_attribute(layout: Layout, levels: int) -> Attributes:
    """Each of the `levels` has every second voxel of the one before."""
    ome: Attributes = {"version": "0.5", "multiscales": [_multiscale(layout, levels)]}
    # OME's channels need a range to display, which only unsigned types imply.
    if CHANNEL_AXIS in layout.stack and layout.dtype.kind == "u":
        top = int(np.iinfo(layout.dtype).max)
        window = {"min": 0, "max": top, "start": 0, "end": top}
        channels = [
            {"label": name, "color": _DISPLAY_COLOURS.get(name, "FFFFFF"), "window": window}
            for name in layout.channels
        ]
        ome["omero"] = {"channels": channels}
    if layout.names:
        ome["image-label"] = {
            "properties": [
                {"label-value": value, "name": name} for value, name in layout.names.items()
            ],
            "colors": [
                {"label-value": value, "rgba": [*layout.colour_of(value), 255]}
                for value in layout.names
            ],
        }
    return ome


def _multiscale(layout: Layout, levels: int) -> Attributes:
    grid = layout.grid
    leading = len(layout.leading)
    unit = "mm" if grid.unit in _UNLISTED_UNITS else grid.unit
    about_unit = {"unit": UNITS[unit].name} if grid.measured else {}
    axes = [{"name": name, "type": "channel"} for name in layout.dimensions[:leading]]
    axes += [{"name": name, "type": "space", **about_unit} for name in SPACE]
    start = np.linalg.solve(grid.directions, grid.affine[:3, 3])
    translation = [0.0] * leading + [in_unit(length, unit) for length in start]
    datasets = []
    for level in range(levels):
        scale = [1.0] * leading + [in_unit(length, unit) * 2**level for length in grid.spacing]
        steps = [
            {"type": "scale", "scale": scale},
            {"type": "translation", "translation": translation},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": steps})
    return {"axes": axes, "datasets": datasets}
