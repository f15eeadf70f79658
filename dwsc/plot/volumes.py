"""Labels drawn over a scan, in true proportions and with the patient's left on the right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dwsc.base.boxes import Box
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.opening import open_labels, open_pair
from dwsc.io.volumes.volume import SPACE, Volume
from dwsc.plot.drawing import class_colour, literal, new_axes
from dwsc.segmentation.intensities import summarise
from dwsc.segmentation.labels import survey
from dwsc.segmentation.working import standard_spacing

_SOFT_TISSUE_WINDOW = (-160.0, 240.0)
#: Each plane, and the patient's sides at its left and right edges.
_PLANES = (("axial", "RL"), ("coronal", "RL"), ("sagittal", "AP"))
_MISTAKES = {
    1: ("missed", (0.2, 0.5, 1.0)),
    2: ("added", (1.0, 0.2, 0.2)),
    3: ("wrong class", (1.0, 0.85, 0.1)),
}
_MOST_IN_LEGEND, _LONGEST_NAME = 16, 24
_LEGEND_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_LEGEND_BELOW: dict[str, Any] = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, 0),
    "ncols": 2,
    "fontsize": 8,
}

Point = Sequence[int] | None
Window = tuple[float, float] | None


def overlay(
    scan: Any,
    labels: Any,
    at: Point = None,
    window: Window = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Axial, coronal and sagittal planes, or as many of them as there are `axes`.

    They pass through the voxel `at` (z, y, x as stored), or else through the slices with the most labels, which takes
    a pass over all of them. `window` is the grey range: soft tissue for CT, and the scan's own range otherwise.
    """
    image, given = open_pair(scan, labels)
    classes, axes = aligned(given, image), axes or new_axes(3)
    at, layout = at or centre_of(classes), classes.layout
    planes = _planes(classes, at, len(axes))
    shown = sorted({value for plane in planes for value in np.unique(plane).tolist()} - {0})
    filling = max([0, *shown], key=lambda value: np.count_nonzero(planes[0] == value))
    if layout.names.get(int(filling), "").casefold() == "background":  # as a model of scribbles has
        shown = [value for value in shown if value != filling]
    order = sorted((layout.names.keys() | shown) - {0})
    colours = {value: np.divide(colour, 255) for value, colour in layout.colours.items()}
    key = {
        v: (layout.names.get(v, str(v)), colours.get(v, class_colour(order.index(v))))
        for v in shown
    }
    return _draw(image, at, window, planes, key, axes)


def errors(
    scan: Any,
    prediction: Any,
    truth: Any,
    at: Point = None,
    window: Window = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """As `overlay`, for the voxels where the prediction differs from the truth, in the classes that it names."""
    image, given = open_pair(scan, truth)
    true, predicted, axes = (
        aligned(given, image),
        aligned(open_labels(prediction, image), image),
        axes or new_axes(3),
    )
    at, planes = at or centre_of(true), []
    for ours, theirs in zip(
        _planes(predicted, at, len(axes)), _planes(true, at, len(axes)), strict=True
    ):
        theirs = (
            theirs * np.isin(theirs, list(predicted.layout.names))
            if predicted.layout.names
            else theirs
        )
        planes.append(np.select([ours == theirs, ours == 0, theirs == 0], [0, 1, 2], 3))
    return _draw(image, at, window, planes, _MISTAKES, axes)


def centre_of(labels: Volume) -> Sequence[int]:
    """The stored voxel where the slices with the most labels meet, or the middle one."""
    fullest = [
        int(planes.argmax()) if planes.any() else len(planes) // 2
        for planes in survey([labels])[0].planes
    ]
    return (
        labels.grid.orientation().stored_box(Box.of((index, index + 1) for index in fullest)).start
    )


def _planes(volume: Volume, at: Sequence[int], count: int) -> list[np.ndarray]:
    orientation = volume.grid.orientation()
    cuts = [volume.box.along(axis, at[axis], at[axis] + 1) for axis in orientation.axes[:count]]
    return [orientation.standard(volume.read(cut)).squeeze(axis) for axis, cut in enumerate(cuts)]


def _draw(
    image: Volume, at: Sequence[int], window: Window, planes: list, key: dict, axes: Sequence[Axes]
) -> Sequence[Axes]:
    """`key` gives a name and a colour for the values in `planes`."""
    if window is None:
        summary = summarise(image)
        window = _SOFT_TISSUE_WINDOW if summary.looks_like_ct else (summary.low, summary.high)
    for axis, (panel, grey, plane) in enumerate(
        zip(axes, _planes(image, at, len(axes)), planes, strict=True)
    ):
        height, width = np.delete(standard_spacing(image), axis)
        placing: dict[str, Any] = {"aspect": height / width, "origin": "lower" if axis else "upper"}
        panel.imshow(grey, cmap="gray", vmin=window[0], vmax=window[1], **placing)
        tint = np.zeros((*plane.shape, 4))
        for value, (_, colour) in key.items():
            tint[plane == value] = (*colour, 0.55)
        panel.imshow(tint, interpolation="nearest", **placing)
        panel.set(xticks=[], yticks=[], anchor="N")
        if len(axes) > 1:
            _caption(panel, image, axis, at)
    if 0 < len(key) <= _MOST_IN_LEGEND:
        patches = [Patch(color=tuple(colour)) for _, colour in key.values()]
        names = [literal(name[:_LONGEST_NAME]) for name, _ in key.values()]
        axes[-1].legend(
            patches, names, frameon=False, **(_LEGEND_BESIDE if len(axes) > 1 else _LEGEND_BELOW)
        )
    return axes


def _caption(panel: Axes, image: Volume, axis: int, at: Sequence[int]) -> None:
    """The plane and its stored index, and the patient's sides if the scan says where it lies."""
    (name, sides), stored = _PLANES[axis], image.grid.orientation().axes[axis]
    panel.set_title(f"{name}, {SPACE[stored]} = {at[stored]}")
    for place, letter in zip(
        (0.03, 0.97), sides if image.placed and image.grid.measured else "", strict=False
    ):
        panel.text(
            place, 0.5, letter, color="gold", ha="center", va="center", transform=panel.transAxes
        )
