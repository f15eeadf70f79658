"""The command that opens napari. It needs a person, so it is no kind of job."""

import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from dwsc.base.errors import InputError, import_extra
from dwsc.base.options import argument, values_of
from dwsc.engine.settings import EngineSettings
from dwsc.jobs.shared import Reads

log = logging.getLogger(__name__)

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


@dataclass
class Label(Reads):
    """Paint labels in napari, with a live preview.

    Strokes are saved as they are drawn, in a store beside IMAGE, or in LABELS if that is a new
    .zarr store or one of earlier strokes. Other LABELS are copied to a store beside them.
    """

    image: Path = argument("IMAGE")
    labels: Path | None = argument("[LABELS]", None)

    def run(self) -> dict:
        from dwsc.engine.tasks import current_engine
        from dwsc.io.volumes.opening import as_scan
        from dwsc.segmentation.live.opening import open_saved_strokes
        from dwsc.segmentation.live.segmenter import LiveSegmenter

        scan = as_scan(self.image, **values_of(Reads, self))
        _check_for_window()
        strokes = open_saved_strokes(scan, self.image, self.labels)
        log.info("Strokes are saved in %s.", strokes.paths[0])

        from dwsc.viewer.window import paint

        with current_engine() as engine:
            paint(LiveSegmenter(scan, strokes), EngineSettings(**values_of(EngineSettings, engine)))
        return {"strokes": str(strokes.paths[0]), "classes": strokes.layout.names}


def _check_for_window() -> None:
    import_extra("napari", "napari", "dwsc label")
    # Without a display, Qt would abort the process.
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise InputError(
            "dwsc label needs a display. Run it on a desktop, or use LiveSegmenter in a notebook."
        )
    try:
        import_extra("qtpy.QtWidgets", "napari", "dwsc label")
    except ImportError as error:
        raise InputError(
            f"dwsc label cannot load Qt: {error}. Install it with: pip install 'dwsc[napari]'"
        ) from None
