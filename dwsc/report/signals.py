"""What the report of a signal model shows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from dwsc import plot
from dwsc.base.summaries import html_of
from dwsc.plot.drawing import rendered
from dwsc.report.page import heading, picture


def signal_parts(model: Any) -> Iterator[str]:
    yield html_of(model.describe())
    if hasattr(model, "band_importances"):
        yield heading("Bands that carry the scores")
        yield picture(
            rendered(partial(plot.bands, model), (9, 3.6)),
            "Each band's share of the scores' variance",
        )
    else:
        yield heading("The wavelet")
        yield picture(
            rendered(partial(plot.wavelet, model.wavelet_), (10, 3.4), 2),
            "The wavelet and its frequency response",
        )
