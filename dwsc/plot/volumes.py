"""Scans and their labels, in true proportions and with the patient's left on the right."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dwsc.base.errors import InputError
from dwsc.io.labels.alignment import aligned
from dwsc.io.labels.classes import matched
from dwsc.io.labels.settings import Matching
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.channels import Channels, channel_numbers, choose_channels
from dwsc.io.volumes.opening import Source, as_scan, open_labels, open_pair
from dwsc.io.volumes.volume import RGB, Layout, Volume
from dwsc.plot.drawing import class_colour, literal, new_panels
from dwsc.plot.scans import (
    Window,
    draw_caption,
    draw_grey,
    draw_pixels,
    draw_scan,
    in_grey,
    is_colour,
    window_for,
)
from dwsc.plot.sections import Section, centre_of, sections_of


class _Entry(NamedTuple):
    """A line of a legend. The colour's parts are from 0 to 1."""

    name: str
    colour: tuple[float, float, float]


_MISSED, _ADDED, _WRONG_CLASS = 1, 2, 3
_MISTAKES = {
    _MISSED: _Entry("missed", (0.2, 0.5, 1.0)),
    _ADDED: _Entry("added", (1.0, 0.2, 0.2)),
    _WRONG_CLASS: _Entry("wrong class", (1.0, 0.85, 0.1)),
}
_OPACITY = 0.5
_MOST_IN_LEGEND = 16
_LONGEST_NAME = 24
_CHANNELS_A_ROW = 4
_LEGEND_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_LEGEND_BELOW: dict[str, Any] = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, 0),
    "ncols": 2,
    "fontsize": 8,
}


def overlay(
    scan: Source,
    labels: Source,
    at: Sequence[int] | None = None,
    window: Window | None = None,
    axes: Sequence[Axes] | None = None,
    *,
    channels: Channels = None,
) -> Sequence[Axes]:
    """Labels over a scan: on axial, coronal and sagittal planes, or on the one of a 2-D image.

    Parameters
    ----------
    scan, labels : path or array
        As for `dwsc.open_volume`. The labels may lie on another grid.
    at : three ints, optional
        The voxel (z, y, x, as stored) in which the planes meet. By default they are the slices
        with the most labels, which takes a pass over all of them.
    window : two floats, optional
        The values to draw black and white. By default soft tissue for CT, and otherwise each
        channel's own range.
    axes : list of matplotlib Axes, optional
        Where to draw. With fewer than three, the later planes are left out.
    channels : int, str or list, optional
        The channel to draw in grey, by name or number. Two are drawn in magenta and green, and
        three in red, green and blue. By default RGB is in colour, and otherwise the first is shown.

    Returns
    -------
    list of matplotlib Axes
        One for each plane that was drawn.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> scan = np.random.default_rng(0).normal(size=(8, 32, 32))
    >>> axes = overlay(scan, scan > 1, at=(4, 16, 16), axes=Figure().subplots(1, 3))
    >>> axes[0].get_title()
    'axial, z = 4'
    """
    image, given = open_pair(scan, labels)
    classes = aligned(given, image)
    sections, panels = _lay_out(classes, at, axes)
    planes = [_label_plane(section, classes) for section in sections]
    _draw_background(image, sections, panels, window, channels)
    _draw_tints(sections, planes, panels, _legend_for(classes.layout, planes))
    return panels


def errors(
    scan: Source,
    prediction: Source,
    truth: Source,
    at: Sequence[int] | None = None,
    window: Window | None = None,
    axes: Sequence[Axes] | None = None,
    *,
    channels: Channels = None,
) -> Sequence[Axes]:
    """The voxels that a prediction missed, added or gave the wrong class, over the scan.

    Parameters
    ----------
    scan, prediction, truth : path or array
        As for `dwsc.open_volume`. Classes are matched by name, and if the prediction names any,
        the truth's others count as background.
    at : three ints, optional
        The voxel (z, y, x, as stored) in which the planes meet. By default they are the slices
        with the most true labels.
    window : two floats, optional
        The values to draw black and white, as for `overlay`.
    axes : list of matplotlib Axes, optional
        Where to draw. With fewer than three, the later planes are left out.
    channels : int, str or list, optional
        The channels to draw, as for `overlay`. By default a colour picture is drawn in grey.

    Returns
    -------
    list of matplotlib Axes
        One for each plane that was drawn.
    """
    image, given = open_pair(scan, truth)
    pair = [open_labels(prediction, image), given]
    named = [name for value, name in pair[0].layout.names.items() if value]
    classes = matched(pair, named or None, Matching())
    predicted, true = (aligned(labels, image) for labels in classes.volumes)
    sections, panels = _lay_out(true, at, axes)
    planes = []
    for section in sections:
        ours = _label_plane(section, predicted)
        theirs = _label_plane(section, true)
        if classes.chosen:
            theirs = theirs * np.isin(theirs, classes.chosen)
        cases = [ours == theirs, ours == 0, theirs == 0]
        planes.append(np.select(cases, [0, _MISSED, _ADDED], _WRONG_CLASS))
    if channels is None and is_colour(image):
        image = in_grey(image)  # the tints would be lost among its own colours
    _draw_background(image, sections, panels, window, channels)
    _draw_tints(sections, planes, panels, _MISTAKES)
    return panels


def each_channel(
    scan: Source, at: Sequence[int] | None = None, axes: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """Every channel of a scan in a panel of its own, on one axial plane.

    Parameters
    ----------
    scan : path or array
        As for `dwsc.open_volume`.
    at : three ints, optional
        A voxel (z, y, x, as stored) of the plane. By default the middle one.
    axes : list of matplotlib Axes, optional
        Where to draw: one for each channel.

    Returns
    -------
    list of matplotlib Axes
        One for each channel.
    """
    image = as_scan(scan)
    names = image.layout.channels
    middle = [size // 2 for size in image.grid.shape]
    section = sections_of(image, middle if at is None else at)[0]
    panels = _first_panels(new_panels(*grid_for(len(names))) if axes is None else axes, len(names))
    for name, pixels, panel in zip(names, section.read(image), panels, strict=False):
        draw_grey(panel, section, pixels, window_for([pixels]))
        panel.set_title(_channel_title([name]), size=9)
    return panels


def grid_for(channel_count: int) -> tuple[int, int]:
    """The columns and rows of panels that `each_channel` fills."""
    return min(channel_count, _CHANNELS_A_ROW), math.ceil(channel_count / _CHANNELS_A_ROW)


def _lay_out(
    labels: Volume, at: Sequence[int] | None, axes: Sequence[Axes] | None
) -> tuple[list[Section], list[Axes]]:
    """The sections to draw, and a panel for each."""
    sections = sections_of(labels, centre_of(labels) if at is None else at)
    panels = _first_panels(new_panels(len(sections)) if axes is None else axes, len(sections))
    return sections[: len(panels)], panels


def _first_panels(axes: Axes | Sequence[Axes], count: int) -> list[Axes]:
    """At most `count` of the axes. The others are left blank."""
    panels = list(np.ravel(np.array(axes, object)))
    for spare in panels[count:]:
        spare.set_axis_off()
    return panels[:count]


def _label_plane(section: Section, labels: Volume) -> np.ndarray:
    layout = replace(labels.layout, dtype=np.dtype(np.uint32))
    return section.read(replace(labels, layout=layout, read=partial(read_labels, labels)))[0]


def _draw_background(
    image: Volume,
    sections: Sequence[Section],
    panels: Sequence[Axes],
    window: Window | None,
    channels: Channels,
) -> None:
    names = image.layout.channels
    if channels is None:
        channels = [0, 1, 2] if is_colour(image) or names[:3] == RGB else 0
    shown = choose_channels(image, channels)
    if len(shown.layout.channels) > 3:
        raise InputError("At most three `channels` can be drawn together. Choose fewer.")
    draw_scan(shown, sections, panels, window)
    if len(names) > 1 and not is_colour(shown):
        chosen = [names[number] for number in channel_numbers(image, channels)]
        panels[0].set_ylabel(_channel_title(chosen), size=9)
    if len(panels) > 1:
        for section, panel in zip(sections, panels, strict=True):
            draw_caption(panel, section, image)


def _channel_title(names: Sequence[str]) -> str:
    titles = [f"channel {name}" if name.isdecimal() else name[:_LONGEST_NAME] for name in names]
    return literal(", ".join(titles))


def _legend_for(layout: Layout, planes: Sequence[np.ndarray]) -> dict[int, _Entry]:
    """The classes to tint. A model of scribbles has a class for the background, which is not."""
    values = np.unique(np.concatenate([plane.ravel() for plane in planes])).tolist()
    shown = {value for value in values if layout.names.get(value, "").casefold() != "background"}
    legend = {}
    # Counting among all named classes gives a class the same colour in every picture.
    for number, value in enumerate(sorted((layout.names.keys() | shown) - {0})):
        if value in shown:
            colour = class_colour(number)
            if value in layout.colours:
                red, green, blue = layout.colours[value][:3]
                colour = (red / 255, green / 255, blue / 255)
            legend[value] = _Entry(layout.names.get(value, str(value)), colour)
    return legend


def _draw_tints(
    sections: Sequence[Section],
    planes: Sequence[np.ndarray],
    panels: Sequence[Axes],
    legend: Mapping[int, _Entry],
) -> None:
    for section, plane, panel in zip(sections, planes, panels, strict=True):
        values, places = np.unique(plane, return_inverse=True)
        palette = np.zeros((len(values), 4), np.float32)
        for place, value in enumerate(values.tolist()):
            if value in legend:
                palette[place] = (*legend[value].colour, _OPACITY)
        draw_pixels(panel, section, palette[places.reshape(plane.shape)], interpolation="nearest")
    if 0 < len(legend) <= _MOST_IN_LEGEND:
        patches = [Patch(color=entry.colour) for entry in legend.values()]
        names = [literal(entry.name[:_LONGEST_NAME]) for entry in legend.values()]
        placement = _LEGEND_BESIDE if len(panels) > 1 else _LEGEND_BELOW
        panels[-1].legend(patches, names, frameon=False, **placement)
