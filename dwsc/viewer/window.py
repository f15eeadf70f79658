"""napari's window, ready to paint in."""

import napari

from dwsc.engine.settings import EngineSettings
from dwsc.segmentation.live.segmenter import LiveSegmenter
from dwsc.viewer.painting import Painting
from dwsc.viewer.panel import Panel


def paint(live: LiveSegmenter, engine: EngineSettings) -> None:
    """Show the window until the user closes it."""
    viewer = napari.Viewer(title=f"dwsc: {live.scan.name}")
    painting = Painting(viewer, live, engine)
    viewer.window.add_dock_widget(Panel(painting), name="dwsc", area="right")
    try:
        napari.run()
    finally:
        painting.close()
