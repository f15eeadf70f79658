"""The widgets of a painting. What they do is in `painting`."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from dwsc.io.volumes.endings import stem_of
from dwsc.viewer.background import message_of
from dwsc.viewer.class_list import ClassList
from dwsc.viewer.painting import Painting

_POLL_MILLISECONDS = 25
_LARGE_SCAN = 2**30  # voxels, from which a store suits the result better than a file
_MODELS = "Models (*.dwsc)"
_LABELS = "Labels (*.nii.gz *.nii *.nrrd *.tif *.mha *.dcm *.zarr)"


class Panel(QWidget):
    def __init__(self, painting: Painting) -> None:
        super().__init__()
        self.painting = painting
        self.classes = ClassList(painting, self._attempt)
        self.scheduler = QLineEdit(painting.engine.scheduler or "")
        self.scheduler.setPlaceholderText("Dask scheduler, or empty for threads")
        self.progress = QProgressBar()
        self.stop = self._button("Stop", "Stop after the blocks under way.", painting.job.stop)
        self.resume = self._button("Resume", "Take up the work that has ended early.", self._resume)
        self.message = message_label()
        self._starters = self._whole_scan_buttons()

        column = QVBoxLayout(self)
        for row in [
            [QLabel("<b>Classes</b>")],
            [self.classes],
            self._class_buttons(),
            [QLabel("<b>This plane</b>")],
            [
                _switch("Preview", painting.canvas.preview),
                _switch("Uncertainty", painting.canvas.uncertainty),
            ],
            self._plane_buttons(),
            [QLabel("<b>The whole scan</b>")],
            self._starters,
            [self.scheduler],
            [self.progress, self.stop, self.resume],
            [self.message],
        ]:
            line = QHBoxLayout()
            for widget in row:
                line.addWidget(widget)
            column.addLayout(line)
        column.addStretch()

        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._timer.start(_POLL_MILLISECONDS)
        self.destroyed.connect(lambda: painting.close())
        QApplication.instance().aboutToQuit.connect(lambda: painting.close())

    def _class_buttons(self) -> list[QWidget]:
        return [
            self._button("Add class", "Add a class, and paint with it.", self.painting.add_class),
            self._button("Colour…", "Change this class's colour.", self.classes.choose_colour),
        ]

    def _plane_buttons(self) -> list[QWidget]:
        painting = self.painting
        return [
            self._button(
                "Next unsure place",
                "Go where a stroke would help most.",
                painting.go_to_unsure_place,
            ),
            self._button("Accept plane", "Turn the preview into labels.", painting.accept_plane),
        ]

    def _whole_scan_buttons(self) -> list[QWidget]:
        painting = self.painting
        ending = ".zarr" if painting.live.scan.box.size >= _LARGE_SCAN else ".nii.gz"
        return [
            self._button(
                "Save model…",
                "Train the full model, which labels other scans too.",
                partial(self._write, painting.save_model, "", ".dwsc", _MODELS),
            ),
            self._button(
                "Segment…",
                "Label every voxel with the full model.",
                partial(self._write, painting.segment, "-segmented", ending, _LABELS),
            ),
            self._button(
                "Fill…",
                "Complete this scan, and keep every voxel that you have drawn.",
                partial(self._write, painting.fill, "-filled", ending, _LABELS),
            ),
        ]

    def _button(self, text: str, tip: str, action: Callable[[], Any]) -> QPushButton:
        button = QPushButton(text)
        button.setToolTip(tip)
        button.clicked.connect(lambda: self._attempt(action))
        return button

    def _attempt(self, action: Callable[..., Any], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception as error:
            self.painting.fail(message_of(error))

    def _write(
        self, start: Callable[[Path, bool], None], role: str, ending: str, kinds: str
    ) -> None:
        """Ask for a path, and start the work that writes it."""
        store = self.painting.live.labels.store
        near = store.path if store else Path("scan").absolute()
        stem = stem_of(near).removesuffix(".strokes") + role
        names = (f"{stem}-{number}" if number > 1 else stem for number in itertools.count(1))
        offered = next(
            path for name in names if not (path := near.with_name(name + ending)).exists()
        )
        chosen, _ = QFileDialog.getSaveFileName(self, "Save as", str(offered), kinds)
        if not chosen:
            return
        self._take_scheduler()
        path = Path(chosen)
        if path.suffix:
            start(path, path.is_file())  # the dialog has asked whether to replace it
        else:
            start(path.with_name(path.name + ending), False)

    def _resume(self) -> None:
        self._take_scheduler()
        self.painting.resume()

    def _take_scheduler(self) -> None:
        scheduler = self.scheduler.text().strip() or None
        self.painting.engine = replace(self.painting.engine, scheduler=scheduler)

    def _poll(self) -> None:
        painting = self.painting
        painting.poll()
        self.classes.follow()
        for button in self._starters:
            button.setEnabled(not painting.job.is_busy)
        for widget in (self.progress, self.stop):
            widget.setVisible(painting.job.is_busy)
        self.resume.setVisible(painting.can_resume)
        step, done, total = painting.job.progress or ("", 0, 0)
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        self.progress.setFormat(f"{step} %v/%m")
        show_message(self.message, painting.message, painting.has_failed)


def message_label() -> QLabel:
    label = QLabel()
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, label.sizePolicy().verticalPolicy())
    return label


def show_message(label: QLabel, message: str, is_error: bool) -> None:
    if message != label.text():
        label.setText(message)
        label.setStyleSheet("color: #ff6b6b" if is_error else "")


def _switch(text: str, layer: Layer) -> QCheckBox:
    """A box that is ticked while the layer is visible."""
    box = QCheckBox(text)
    box.setChecked(layer.visible)
    box.toggled.connect(partial(setattr, layer, "visible"))
    layer.events.visible.connect(lambda: box.setChecked(layer.visible))
    return box
