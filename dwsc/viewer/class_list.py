"""The list of classes: a click chooses the brush's class, and a double click renames it."""

from collections.abc import Callable

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem

from dwsc.io.volumes.volume import Layout
from dwsc.viewer.painting import Painting

_SWATCH_SIDE = 16


class ClassList(QListWidget):
    """`attempt` calls an action, and shows its error if it has one."""

    def __init__(self, painting: Painting, attempt: Callable[..., None]) -> None:
        super().__init__()
        self._painting = painting
        self._attempt = attempt
        self._listed: Layout | None = None
        self._selected = 0
        self.setToolTip("Click a class to paint with it. Double-click to rename it.")
        self.itemClicked.connect(lambda item: painting.select_class(self._value_of(item)))
        self.itemChanged.connect(self._rename)

    def follow(self) -> None:
        """Show the classes and the brush's one as they are now."""
        layout = self._painting.live.labels.layout
        with QSignalBlocker(self):
            if layout is not self._listed:
                self._listed = layout
                self.clear()
                for value, name in layout.names.items():
                    self.addItem(_item(name, QColor(*layout.colour_of(value))))
        values = list(layout.names)
        selected = self._painting.canvas.strokes.selected_label
        if selected != self._selected or self.currentRow() < 0:
            self._selected = selected
            self.setCurrentRow(values.index(selected) if selected in values else -1)

    def choose_colour(self) -> None:
        if not (item := self.currentItem()):
            return
        value = self._value_of(item)
        layout = self._painting.live.labels.layout
        colour = QColorDialog.getColor(QColor(*layout.colour_of(value)), self)
        if colour.isValid():
            self._painting.name_class(value, layout.names[value], colour.getRgb()[:3])

    def _rename(self, item: QListWidgetItem) -> None:
        self._attempt(self._painting.name_class, self._value_of(item), item.text())
        self._listed = None  # a name that was refused is taken back

    def _value_of(self, item: QListWidgetItem) -> int:
        return list(self._painting.classes)[self.row(item)]


def _item(name: str, colour: QColor) -> QListWidgetItem:
    swatch = QPixmap(_SWATCH_SIDE, _SWATCH_SIDE)
    swatch.fill(colour)
    icon = QIcon(swatch)
    icon.addPixmap(swatch, QIcon.Mode.Selected)  # or it would be tinted
    item = QListWidgetItem(icon, name)
    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
    return item
