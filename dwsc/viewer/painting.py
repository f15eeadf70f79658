"""All that the panel does, on napari's `ViewerModel` and free of Qt."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.engine.settings import EngineSettings
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.opening import open_labels
from dwsc.io.volumes.volume import Colour
from dwsc.segmentation.live.planes import Plane
from dwsc.segmentation.live.segmenter import LiveSegmenter, TooFewClasses
from dwsc.viewer.background import Worker
from dwsc.viewer.canvas import Canvas
from dwsc.viewer.layers import BACKGROUND, background_of
from dwsc.viewer.whole_scan import Order, WholeScan

_BACKGROUND_COLOUR = (90, 130, 255)
_FIRST_STEP = "Paint a stroke in the background, and one in another class."
_NEXT_STEP = "Paint where the preview is wrong."
_NOT_SAVED = "The latest strokes are not saved yet"
_PLACES = 10  # that are visited in turn, until the next stroke


class _Wanted(NamedTuple):
    """A preview of a `box` across an `axis`, from this `version` of the strokes."""

    version: int
    box: Box
    axis: int


class Painting:
    """Painting in a `viewer` on the scan of `live`. Call `poll` often, from the viewer's thread.

    Attributes
    ----------
    message, has_failed
        What to tell the user, and whether it is an error.
    engine
        Where the work on the whole scan runs.
    job
        The worker of that work, with its progress.
    """

    def __init__(
        self, viewer: ViewerModel, live: LiveSegmenter, engine: EngineSettings | None = None
    ) -> None:
        self.live = live
        self.engine = engine or EngineSettings()
        self.message, self.has_failed = _FIRST_STEP, False
        self.canvas = Canvas(viewer, live)
        self.job = Worker(self.fail)
        self._previews = Worker(self.fail)
        self._suggestions = Worker(self.fail)
        self._whole_scan = WholeScan(live.settings, self.job.advance)
        self._unfinished: tuple[Callable, Order] | None = None
        self._seen: _Wanted | None = None  # at the last poll
        self._asked: _Wanted | None = None
        self._shown: tuple[_Wanted, Plane] | None = None
        self._places: tuple[int, list[Shape]] = -1, []
        self._name_first_classes()
        # A brush makes many assignments for each move of the mouse, so `poll` saves them together.
        live.labels.autosave = False
        self.canvas.strokes.events.paint.connect(self._after_stroke)

    # Classes

    @property
    def classes(self) -> dict[int, str]:
        return self.live.labels.layout.names

    def add_class(self, name: str | None = None) -> int:
        """Add a class, and paint with it."""
        value = next(value for value in itertools.count(1) if value not in self.classes)
        self.name_class(value, name or self._free_name(value))
        self.select_class(value)
        return value

    def name_class(self, value: int, name: str, colour: Colour | None = None) -> None:
        self.live.labels.name_class(value, name, colour)
        self.canvas.show_classes()

    def select_class(self, value: int) -> None:
        self.canvas.strokes.selected_label = value
        self.canvas.take_brush()

    @property
    def _background(self) -> int:
        return background_of(self.live.labels.layout)

    def _free_name(self, value: int) -> str:
        taken = {name.casefold() for name in self.classes.values()}
        return next(name for n in itertools.count(value) if (name := f"class {n}") not in taken)

    def _name_first_classes(self) -> None:
        for value in self.live.labels.values():
            if value not in self.classes:
                self.name_class(value, self._free_name(value))
        if not self._background:
            self.name_class(self.add_class(BACKGROUND), BACKGROUND, _BACKGROUND_COLOUR)
        if len(self.classes) < 2:
            self.add_class()
        self.canvas.show_classes()
        self.select_class(next(value for value in self.classes if value != self._background))

    def _after_stroke(self) -> None:
        value = self.canvas.strokes.selected_label
        if value and value not in self.classes:  # it was chosen in napari's own controls
            self.name_class(value, self._free_name(value))
        self.canvas.marker.data = []
        if self._shown and not self.job.is_busy:
            self.say(_NEXT_STEP)
        self._save_strokes()

    def _save_strokes(self) -> None:
        try:
            self.live.labels.save()
        except OSError as error:
            self.fail(f"{_NOT_SAVED}: {error}")
        else:
            if self.message.startswith(_NOT_SAVED):
                self.say("All strokes are saved now.")

    # The preview

    @property
    def is_busy(self) -> bool:
        """Whether a later `poll` has something to do."""
        workers = self.job, self._previews, self._suggestions
        return any(worker.is_busy for worker in workers) or self._wanted() != self._asked

    def poll(self) -> None:
        """Save the strokes, show what has been computed, and ask for any preview that is due."""
        self._save_strokes()
        for worker in (self._previews, self._suggestions, self.job):
            worker.poll()
        wanted = self._wanted()
        has_settled = wanted == self._seen  # no longer being painted, or scrolled through
        self._seen = wanted
        if has_settled and wanted != self._asked and not self._previews.is_busy:
            self._asked = wanted
            if wanted:
                self._previews.start(partial(self._preview, wanted), partial(self._show, wanted))

    def _wanted(self) -> _Wanted | None:
        canvas = self.canvas
        is_asked_for = canvas.is_open and (canvas.preview.visible or canvas.uncertainty.visible)
        view = canvas.in_view() if is_asked_for else None
        return _Wanted(self.live.labels.version, *view) if view else None

    def _preview(self, wanted: _Wanted) -> Plane | None:
        """None if a newer stroke has cancelled it, or if there is nothing to learn yet."""
        with suppress(TooFewClasses):
            if self.live.update():
                return self.live.preview(wanted.box, wanted.axis)
        return None

    def _show(self, wanted: _Wanted, plane: Plane | None) -> None:
        if plane:
            self._shown = wanted, plane
            self.canvas.show(plane)
            if self.message == _FIRST_STEP:
                self.say(_NEXT_STEP)
        elif self._shown and wanted.version == self.live.labels.version:  # a class was erased
            self._shown = None
            self.canvas.show(None)
            self.say(_FIRST_STEP)

    def accept_plane(self) -> None:
        """Turn the preview into strokes wherever nothing is drawn, as one step to undo."""
        if not self._shown or self._shown[0] != self._wanted():
            raise InputError("Wait until the preview of this plane is shown, and then accept it.")
        plane = self._shown[1]
        is_unknown = self.live.labels.read(plane.box) == 0
        if is_unknown.any():
            points = np.argwhere(is_unknown) + plane.box.start
            self.canvas.strokes.data_setitem(tuple(points.T), plane.labels[is_unknown])
        self.say(f"Accepted {is_unknown.sum():,} voxels. Undo takes them back.")

    def go_to_unsure_place(self) -> None:
        version, places = self._places
        if version == self.live.labels.version and places:
            self._visit(version, places)
        elif not self._suggestions.is_busy:
            self.say("Looking for an unsure place…")
            then = partial(self._visit, self.live.labels.version)
            self._suggestions.start(partial(self.live.suggest, _PLACES), then)

    def _visit(self, version: int, places: list[Shape]) -> None:
        self._places = version, places[1:]
        if places:
            self.canvas.go_to(places[0])
        self.say("Paint inside the ring." if places else "All that was sampled is painted.")

    # The whole scan

    def save_model(self, path: Path, overwrite: bool = False) -> None:
        self._begin(self._whole_scan.save_model, Order(*self.live.pair(), path, overwrite))

    def segment(self, path: Path, overwrite: bool = False) -> None:
        self._begin(self._whole_scan.segment, Order(*self.live.pair(), path, overwrite))

    def fill(self, path: Path, overwrite: bool = False) -> None:
        self._begin(self._whole_scan.fill, Order(*self.live.pair(), path, overwrite))

    @property
    def can_resume(self) -> bool:
        return self._unfinished is not None and not self.job.is_busy

    def resume(self) -> None:
        """Take up work that was stopped or that failed, with the strokes that it began with."""
        if self._unfinished:
            self._begin(*self._unfinished)

    def _begin(self, work: Callable, order: Order) -> None:
        self.job.start(partial(work, order, self.engine), partial(self._finish, work, order))
        self._unfinished = work, order
        self.say(f"Working on {order.path.name}…")

    def _finish(self, work: Callable, order: Order, warnings: list[str]) -> None:
        self._unfinished = None
        self.say(" ".join([f"Wrote {order.path}.", *warnings]))
        if work != self._whole_scan.save_model and self.canvas.is_open:
            self.canvas.show_result(aligned(open_labels(order.path, order.scan), order.scan))

    # The rest

    def say(self, message: str) -> None:
        self.message, self.has_failed = message, False

    def fail(self, message: str) -> None:
        self.message, self.has_failed = message, True

    def close(self) -> None:
        for worker in (self.job, self._previews, self._suggestions):
            worker.close()
        self.live.labels.autosave = True
        self.live.labels.save()
