"""The long work behind the panel's buttons. Each kind returns the warnings that it gave."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dwsc.base.options import values_of
from dwsc.engine.destinations import check_paths, claim
from dwsc.engine.settings import EngineSettings
from dwsc.engine.tasks import Engine
from dwsc.engine.warnings import collecting_warnings
from dwsc.io.volumes.collections import with_companions
from dwsc.io.volumes.volume import Volume
from dwsc.io.volumes.writing import output_suffix
from dwsc.models.file import save_model
from dwsc.segmentation.filling.workflow import fill
from dwsc.segmentation.segmenter import Segmenter
from dwsc.segmentation.settings import TrainingSettings


class Order(NamedTuple):
    """Write `path` from a `scan` and its `strokes`, as they were when the user asked."""

    scan: Volume
    strokes: Volume
    path: Path
    overwrite: bool


class WholeScan:
    """Trains with these `settings`, and tells `progress` of each task that ends."""

    def __init__(
        self, settings: TrainingSettings, progress: Callable[[str, int, int], None]
    ) -> None:
        self._options = values_of(TrainingSettings, settings)
        self._progress = progress
        self._trained: tuple[str, Segmenter] | None = None

    def save_model(self, order: Order, engine: EngineSettings) -> list[str]:
        with self._working(order, engine) as warnings:
            if order.path.exists():
                claim(order.path, "may hold another model", order.overwrite)
            save_model(self._model(order), order.path, overwrite=order.overwrite)
        return warnings

    def segment(self, order: Order, engine: EngineSettings) -> list[str]:
        with self._working(order, engine) as warnings:
            output_suffix(order.path)  # so that a wrong one is refused before the training
            self._model(order).segment(order.scan, order.path, overwrite=order.overwrite)
        return warnings

    def fill(self, order: Order, engine: EngineSettings) -> list[str]:
        with self._working(order, engine) as warnings:
            fill(order.scan, order.strokes, order.path, overwrite=order.overwrite, **self._options)
        return warnings

    @contextmanager
    def _working(self, order: Order, engine: EngineSettings) -> Iterator[list[str]]:
        check_paths(with_companions(order.scan.paths + order.strokes.paths), [order.path])
        settings = values_of(EngineSettings, engine)
        with Engine(**settings, progress=self._progress), collecting_warnings() as warnings:
            yield warnings

    def _model(self, order: Order) -> Segmenter:
        """The full model, which is trained again only if the strokes have changed."""
        if not self._trained or self._trained[0] != order.strokes.identity:
            model = Segmenter(**self._options).fit([(order.scan, order.strokes)])
            self._trained = order.strokes.identity, model
        return self._trained[1]
