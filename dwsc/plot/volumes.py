"""Labels drawn over a scan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dwsc.boxes import Box
from dwsc.io.alignment import aligned
from dwsc.io.formats import open_pair
from dwsc.io.volume import Volume
from dwsc.segmentation.intensities import summarise
from dwsc.segmentation.labels import survey
from dwsc.segmentation.working import standard_spacing

_SOFT_TISSUE_WINDOW = (-160.0, 240.0)
_PLANES = ("axial", "coronal", "sagittal")


def overlay(
    scan: Any,
    labels: Any,
    at: Sequence[int] | None = None,
    window: tuple[float, float] | None = None,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Axial, coronal and sagittal planes in true proportions, with the patient's left on the right.

    They pass through the voxel `at` (z, y, x as stored), or else through the slices with the most labels.
    `window` is the grey range: soft tissue for CT, and the scan's own range otherwise.
    """
    image, given = open_pair(scan, labels)
    classes, orientation = aligned(given, image), image.grid.orientation()
    if at is None:
        centre = [int(planes.argmax()) for planes in survey([classes])[0].planes]
    else:
        centre = list(orientation.standard_box(Box.of((index, index + 1) for index in at)).start)
    if window is None:
        summary = summarise(image)
        window = _SOFT_TISSUE_WINDOW if summary.looks_like_ct else (summary.low, summary.high)
    if axes is None:
        from matplotlib import pyplot

        axes = list(pyplot.subplots(1, 3, figsize=(12, 4.5), layout="constrained")[1])
    drawn = [_plane(classes, axis, index) for axis, index in enumerate(centre)]
    names = classes.layout.names
    shown = sorted({value for plane in drawn for value in np.unique(plane).tolist()} - {0})
    order = sorted((names.keys() | shown) - {0})
    colours = {value: colormaps["tab10"](order.index(value) % 10) for value in shown}
    for axis, (panel, plane) in enumerate(zip(axes, drawn, strict=True)):
        height, width = np.delete(standard_spacing(image), axis)
        placing: dict[str, Any] = {"aspect": height / width, "origin": "lower" if axis else "upper"}
        panel.imshow(_plane(image, axis, centre[axis]), cmap="gray", vmin=window[0], vmax=window[1], **placing)
        tint = np.zeros((*plane.shape, 4))
        for value, colour in colours.items():
            tint[plane == value] = (*colour[:3], 0.45)
        panel.imshow(tint, interpolation="nearest", **placing)
        panel.set(title=_PLANES[axis], xticks=[], yticks=[])
    if shown:
        patches = [Patch(color=colour) for colour in colours.values()]
        texts = [names.get(value, str(value)).replace("$", r"\$") for value in shown]
        axes[-1].legend(patches, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _plane(volume: Volume, axis: int, index: int) -> np.ndarray:
    orientation = volume.grid.orientation()
    box = Box.whole(orientation.shape).along(axis, index, index + 1)
    return orientation.standard(volume.read(orientation.stored_box(box))).squeeze(axis)
