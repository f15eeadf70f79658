"""The long work behind the panel's buttons. Each step returns the warnings that it gave."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dwsc.base.options import values_of
from dwsc.engine.destinations import check_paths, claim
from dwsc.engine.settings import EngineSettings
from dwsc.engine.tasks import Engine
from dwsc.engine.warnings import collecting_warnings
from dwsc.io.volumes.collections import with_companions
from dwsc.io.volumes.writing import output_suffix
from dwsc.models.file import save_model
from dwsc.segmentation.filling.workflow import fill
from dwsc.segmentation.live.segmenter import LiveSegmenter
from dwsc.segmentation.segmenter import Segmenter
from dwsc.segmentation.settings import TrainingSettings


class WholeScan:
    """Works from the strokes of `live`, and tells `progress` of each task that ends."""

    def __init__(self, live: LiveSegmenter, progress: Callable[[str, int, int], None]) -> None:
        self._live = live
        self._progress = progress
        self._trained: tuple[str, Segmenter] | None = None

    def save_model(self, engine: EngineSettings, path: Path, overwrite: bool) -> list[str]:
        if path.exists():
            claim(path, "may hold another model", overwrite)
        with self._working(engine, path) as warnings:
            save_model(self._model(), path, overwrite=overwrite)
        return warnings

    def segment(self, engine: EngineSettings, path: Path, overwrite: bool) -> list[str]:
        with self._working(engine, path) as warnings:
            output_suffix(path)  # so that a wrong one is refused before the training
            self._model().segment(self._live.scan, path, overwrite=overwrite)
        return warnings

    def fill(self, engine: EngineSettings, path: Path, overwrite: bool) -> list[str]:
        with self._working(engine, path) as warnings:
            options = values_of(TrainingSettings, self._live.settings)
            fill(*self._live.pair(), path, overwrite=overwrite, **options)
        return warnings

    @contextmanager
    def _working(self, engine: EngineSettings, output: Path) -> Iterator[list[str]]:
        inputs = [*self._live.scan.paths, *self._live.labels.paths]
        check_paths(with_companions(inputs), [output])
        settings = values_of(EngineSettings, engine)
        with Engine(**settings, progress=self._progress), collecting_warnings() as warnings:
            yield warnings

    def _model(self) -> Segmenter:
        """The full model, which is trained again only if the strokes have changed."""
        identity = self._live.labels.snapshot().identity
        if not self._trained or self._trained[0] != identity:
            self._trained = identity, self._live.finish()
        return self._trained[1]
