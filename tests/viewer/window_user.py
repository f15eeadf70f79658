"""Runs `dwsc label` in this process, and works its real window as a user does.

python window_user.py first|again IMAGE TRUTH FOLDER
"""

import os
import signal
import sys
import time
import traceback
from pathlib import Path

import napari
import numpy as np
from napari.qt import get_qapp
from qtpy.QtCore import QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QCheckBox, QLineEdit, QOpenGLWidget, QPushButton

import dwsc
from dwsc.cli import main
from dwsc.viewer.panel import Panel

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 300  # seconds, since the kernels may have to be compiled


class User:
    """Its steps are generators, which give the window time whenever they yield."""

    def __init__(self, folder):
        self.folder = folder
        self.viewer = napari.current_viewer()
        [self.panel] = [each for each in QApplication.allWidgets() if isinstance(each, Panel)]
        self.window = self.panel.window()
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.painting = self.panel.painting
        self.strokes = self.painting.canvas.strokes

    def wait(self):
        yield
        deadline = time.monotonic() + PATIENCE
        while self.painting.is_busy:
            assert time.monotonic() < deadline
            yield
        assert not self.painting.has_failed, self.painting.message

    def click(self, text):
        buttons = self.panel.findChildren(QPushButton) + self.panel.findChildren(QCheckBox)
        [button] = [each for each in buttons if each.text() == text]
        # A dialog would hold up this generator, so the click comes from outside it.
        place = QPoint(8, button.height() // 2)
        QTimer.singleShot(0, lambda: QTest.mouseClick(button, LEFT, NO_KEYS, place))
        yield

    def choose_class(self, row):
        classes = self.panel.classes
        centre = classes.visualItemRect(classes.item(row)).center()
        QTest.mouseClick(classes.viewport(), LEFT, NO_KEYS, centre)
        yield

    def drag(self, start, stop):
        places = [self.on_screen(voxel) for voxel in np.linspace(start, stop, 6)]
        QTest.mousePress(self.canvas, LEFT, NO_KEYS, places[0])
        for place in places[1:]:
            QTest.mouseMove(self.canvas, place)
            yield
        QTest.mouseRelease(self.canvas, LEFT, NO_KEYS, places[-1])
        yield

    def on_screen(self, voxel):
        camera = self.viewer.scene.camera
        world = np.take(self.strokes.data_to_world(voxel), self.viewer.dims.displayed)
        down, right = (world - camera.center[1:]) * camera.zoom
        return QPoint(
            round(self.canvas.width() / 2 + right), round(self.canvas.height() / 2 + down)
        )

    def save(self, button, name):
        yield from self.click(button)
        while not (dialog := QApplication.activeModalWidget()):
            yield
        field = dialog.findChild(QLineEdit)
        field.setText(str(self.folder / name))
        QTest.keyClick(field, Qt.Key.Key_Return)
        yield
        yield from self.wait()

    def screenshot(self, name):
        yield
        self.window.screen().grabWindow(self.window.winId()).save(str(self.folder / name))

    def plane(self):
        return self.painting.canvas.in_view()[0].start[0]


def first(user, truth):
    """Paint the background and an organ, see the preview, and be killed."""
    z = user.plane()
    y, x = np.argwhere(truth[z] == 1).mean(axis=0)
    yield from user.drag((z, y - 6, x), (z, y + 6, x))
    yield from user.choose_class(0)
    yield from user.drag((z, 2, 2), (z, truth.shape[1] - 3, 2))
    yield from user.drag(
        (z, truth.shape[1] * 0.8, 4), (z, truth.shape[1] * 0.8, truth.shape[2] - 5)
    )
    yield from user.wait()
    np.save(user.folder / "drawn.npy", user.strokes.data)
    np.save(user.folder / "preview.npy", user.painting.canvas.preview.data)
    yield from user.screenshot("preview.png")
    os.kill(os.getpid(), signal.SIGKILL)


def again(user, truth):
    """Find the strokes again, visit an unsure place, save the model, and segment."""
    yield from user.wait()
    np.save(user.folder / "reopened.npy", user.strokes.data)
    yield from user.click("Uncertainty")
    yield from user.click("Next unsure place")
    yield from user.wait()
    assert len(user.painting.canvas.marker.data) == 1
    yield from user.screenshot("unsure.png")
    yield from user.click("Uncertainty")
    yield from user.save("Save model…", "model.dwsc")
    yield from user.save("Segment…", "segmented.nii.gz")
    yield from user.screenshot("segmented.png")
    user.viewer.close()


def run(script, image, truth, folder):
    def steps():
        while not any(isinstance(each, Panel) for each in QApplication.allWidgets()):
            yield
        user = User(Path(folder))
        user.window.resize(1280, 800)
        yield
        user.viewer.reset_view()
        yield
        yield from script(user, dwsc.open_volume(truth).values)

    def advance():
        try:
            next(running)
        except StopIteration:
            return
        except Exception:
            traceback.print_exc()
            os._exit(1)
        QTimer.singleShot(40, advance)

    running = steps()
    get_qapp()
    QTimer.singleShot(0, advance)
    main(["label", image, "--json"])


if __name__ == "__main__":
    run({"first": first, "again": again}[sys.argv[1]], *sys.argv[2:])
