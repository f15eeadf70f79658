"""What the report of a signal model shows."""

from collections.abc import Iterator
from functools import partial

from dwsc import plot
from dwsc.base.summaries import html_of
from dwsc.report.page import heading, picture
from dwsc.signals import AdaptiveWaveletSVC, WaveletHistogramClassifier


def signal_parts(model: WaveletHistogramClassifier | AdaptiveWaveletSVC) -> Iterator[str]:
    """The HTML of the report, piece by piece."""
    yield html_of(model.describe())
    if isinstance(model, WaveletHistogramClassifier):
        yield heading("Bands that carry the scores")
        draw_bands = partial(plot.bands, model)
        yield picture("Each band's share of the scores' variance", draw_bands, (9, 3.6))
    else:
        yield heading("The wavelet")
        draw_wavelet = partial(plot.wavelet, model.wavelet_)
        yield picture("The wavelet and its frequency response", draw_wavelet, (10, 3.4), columns=2)
