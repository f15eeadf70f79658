"""Classifying signals and texture patches by their wavelet bands, and adapting the wavelet to the classes.

X is (records, samples), (records, channels, samples) or (records, height, width), or what `dwsc.open_signals` gives.
"""

from dwsc.base.lazy import on_first_use

_HOMES = {
    "AdaptiveWaveletSVC": "thesis",
    "WaveletFeatures": "thesis",
    "WaveletHistogramClassifier": "classifier",
    "adapt_wavelet": "adaptation",
    "criterion_landscape": "adaptation",
    "select_wavelets": "adaptation",
}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
