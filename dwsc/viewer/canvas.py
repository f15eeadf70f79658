"""The layers of a painting, and the part of the scan that the viewer shows."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap

from dwsc.base.boxes import Box, Shape
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.live.planes import TILE_SIDE, Plane
from dwsc.segmentation.live.segmenter import LiveSegmenter
from dwsc.viewer.arrays import Patch
from dwsc.viewer.layers import VOLUME, colormap_of, labels_layer, names_of, placement, scan_layers

#: A plane is previewed whole up to this side. Beyond it, what is in view, up to twice that.
_WHOLE_SIDE = 1024
_BRUSHES_A_SIDE = 100
_MIN_BRUSH = 3
_MARKER_BRUSHES = 6
_UNSURE_COLOURS = [(1, 1, 0, 0), (1, 1, 0, 0.9)]


class Canvas:
    """Adds to a `viewer` the scan of `live`, and above it the `preview`, `uncertainty`, `marker`
    and `strokes` layers. The last is selected, with its brush."""

    def __init__(self, viewer: ViewerModel, live: LiveSegmenter) -> None:
        self.viewer = viewer
        scan = live.scan
        self._whole = scan.box
        self._axial = live.axis
        if not any(layer.metadata.get(VOLUME) is scan for layer in viewer.layers):
            for layer in scan_layers(scan):
                viewer.add_layer(Layer.create(*layer))
        shape = scan.grid.shape
        common = placement(scan.grid)
        self.preview = viewer.add_labels(
            Patch(shape, live.labels.dtype), name="preview", opacity=0.35, **common
        )
        self.uncertainty = viewer.add_image(
            Patch(shape, np.float32),
            name="uncertainty",
            rgb=False,
            contrast_limits=(0, 1),
            colormap=Colormap(_UNSURE_COLOURS, name="unsure"),
            visible=False,
            **common,
        )
        self.marker = viewer.add_points(ndim=3, name="unsure place", **common)
        self.strokes = viewer.add_labels(
            live.labels, name="strokes", opacity=0.9, metadata={VOLUME: scan}, **common
        )
        self._look_along(live.axis, scan)
        if scan.placed and scan.grid.measured and 1 not in shape:
            viewer.dims.events.order.connect(self._keep_head_up)
        self.strokes.brush_size = max(min(max(shape), _WHOLE_SIDE) // _BRUSHES_A_SIDE, _MIN_BRUSH)
        self.take_brush()

    @property
    def is_open(self) -> bool:
        return self.strokes in self.viewer.layers

    def take_brush(self) -> None:
        self.viewer.layers.selection.active = self.strokes
        self.strokes.mode = "paint"

    def in_view(self) -> tuple[Box, int] | None:
        """The part of a plane to preview, and the axis across it. None in 3-D, or off the scan."""
        dims = self.viewer.dims
        shown = [axis - (dims.ndim - 3) for axis in dims.displayed]
        if len(shown) != 2 or min(shown) < 0:
            return None
        [across] = {0, 1, 2} - set(shown)
        index = int(np.round(self.strokes.world_to_data(dims.point)[across]))
        box = self._whole.along(across, index, index + 1)
        for axis in shown:
            if box.shape[axis] > _WHOLE_SIDE:
                first, last = self.strokes.corner_pixels[:, axis].tolist()
                box = box.along(axis, *_tiles_between(first, last))
        box = box.clip(self._whole)
        return (box, across) if box.size else None

    def show(self, plane: Plane | None) -> None:
        for layer, field in [(self.preview, "labels"), (self.uncertainty, "uncertainty")]:
            if plane:
                layer.data.show(plane.box, getattr(plane, field))
            else:
                layer.data.clear()
            layer.refresh()

    def show_classes(self) -> None:
        """The preview leaves the background clear."""
        layout = self.strokes.data.layout
        for layer in (self.strokes, self.preview):
            layer.colormap = colormap_of(layout, with_background=layer is self.strokes)
            layer.features = names_of(layout)

    def show_result(self, labels: Volume) -> None:
        """In place of the preview, and of any earlier layer of the same file."""
        for layer in list(self.viewer.layers):
            if (shown := layer.metadata.get(VOLUME)) and shown.paths == labels.paths:
                self.viewer.layers.remove(layer)
        layer = Layer.create(*labels_layer(labels))
        self.viewer.layers.insert(self.viewer.layers.index(self.strokes), layer)
        self.preview.visible = False
        self.take_brush()

    def go_to(self, place: Shape) -> None:
        """Show the plane of a voxel, and draw a ring around it."""
        dims, camera = self.viewer.dims, self.viewer.scene.camera
        world = self.strokes.data_to_world(place)
        dims.set_point(range(dims.ndim - 3, dims.ndim), world)
        if dims.ndisplay == 2 and not self._is_on_screen(place):
            camera.center = (0, *(dims.point[axis] for axis in dims.displayed))
        self.marker.data = [place]
        ring: dict[str, Any] = {"face_color": "transparent", "border_color": "yellow"}
        for name, value in (ring | {"size": _MARKER_BRUSHES * self.strokes.brush_size}).items():
            setattr(self.marker, name, value)
        self.marker.selected_data = set()

    def _is_on_screen(self, place: Shape) -> bool:
        dims = self.viewer.dims
        first, last = self.strokes.corner_pixels
        shown = [axis - (dims.ndim - 3) for axis in dims.displayed]
        return all(first[axis] <= place[axis] <= last[axis] for axis in shown)

    def _keep_head_up(self) -> None:
        dims = self.viewer.dims
        is_along_body = dims.displayed[-2] == dims.ndim - 3 + self._axial
        self.viewer.scene.camera.orientation2d = ("up" if is_along_body else "down", "right")

    def _look_along(self, across: int, scan: Volume) -> None:
        """Show the planes across an axis upright, and of them the middle one of those painted."""
        dims = self.viewer.dims
        extra = dims.ndim - 3
        others = [axis for axis in scan.grid.orientation().axes if axis != across]
        dims.order = (*range(extra), *(extra + axis for axis in [across, *others]))
        place = self.strokes.data.some_voxel() or np.array(scan.grid.shape) // 2
        dims.set_point(extra + across, self.strokes.data_to_world(place)[across])
        self.viewer.reset_view()


def _tiles_between(first: int, last: int) -> tuple[int, int]:
    """The whole tiles that hold the voxels from `first` to `last`, or the middle ones of many."""
    start, stop = first // TILE_SIDE, last // TILE_SIDE + 1
    excess = max(stop - start - 2 * _WHOLE_SIDE // TILE_SIDE, 0)
    return (start + excess // 2) * TILE_SIDE, (stop - (excess + 1) // 2) * TILE_SIDE
