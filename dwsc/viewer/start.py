"""The widget in napari's Plugins menu: it asks what to paint on, and then shows the panel."""

from pathlib import Path

from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QComboBox, QFileDialog, QFormLayout, QPushButton, QStackedWidget, QWidget

from dwsc.base.errors import InputError
from dwsc.base.locations import locate
from dwsc.segmentation.live.opening import open_saved_strokes
from dwsc.segmentation.live.segmenter import LiveSegmenter
from dwsc.segmentation.live.strokes import Strokes
from dwsc.viewer.arrays import Patch
from dwsc.viewer.background import message_of
from dwsc.viewer.layers import VOLUME, volume_of
from dwsc.viewer.painting import Painting
from dwsc.viewer.panel import Panel, message_label, show_message


class Start(QStackedWidget):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.scans, self.labels = QComboBox(), QComboBox()
        self.message = message_label()
        button = QPushButton("Start painting")
        button.clicked.connect(self._start)
        form = QWidget()
        rows = QFormLayout(form)
        rows.addRow("Scan", self.scans)
        rows.addRow("Start from", self.labels)
        rows.addRow(button)
        rows.addRow(self.message)
        self.addWidget(form)
        events = napari_viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._list_layers)
        self._list_layers()

    def _list_layers(self) -> None:
        layers = [
            each for each in self._viewer.layers if not isinstance(each.data, Patch | Strokes)
        ]
        self.scans.clear()
        self.scans.addItems([layer.name for layer in layers if isinstance(layer, Image)])
        self.labels.clear()
        self.labels.addItem("earlier strokes, if any")
        self.labels.addItems([layer.name for layer in layers if isinstance(layer, Labels)])

    def _start(self) -> None:
        try:
            panel = Panel(self._painting())
        except Exception as error:
            show_message(self.message, message_of(error), is_error=True)
        else:
            self.setCurrentIndex(self.addWidget(panel))

    def _painting(self) -> Painting:
        if not self.scans.count():
            raise InputError("Open a scan first.")
        image = self._viewer.layers[self.scans.currentText()]
        scan = image.metadata.get(VOLUME) or volume_of(*image.as_layer_data_tuple()[:2])
        labels = None
        if self.labels.currentIndex():
            labels = self._viewer.layers[self.labels.currentText()]
            if not _path_of(labels):
                raise InputError(f"Save {labels.name} with dwsc's writer, and open that file.")
        source = _path_of(labels) if labels else None
        if not (source or _path_of(image)):
            source = self._ask_for_store()
        strokes = open_saved_strokes(scan, _path_of(image), source)
        # The painting has layers of its own for these.
        for layer in filter(None, [labels, None if VOLUME in image.metadata else image]):
            layer.visible = False
        return Painting(self._viewer, LiveSegmenter(scan, strokes))

    def _ask_for_store(self) -> Path:
        chosen, _ = QFileDialog.getSaveFileName(self, "Save the strokes in", "strokes.zarr")
        if not chosen:
            raise InputError("This scan has no file, so its strokes need a store of their own.")
        return Path(chosen).with_suffix(".zarr")


def _path_of(layer: Layer) -> Path | None:
    volume = layer.metadata.get(VOLUME)
    path = layer.source.path or (volume.name if volume and volume.paths else None)
    return locate(path) if path else None
