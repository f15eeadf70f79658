from .adaptation import adapt_wavelet, criterion_landscape, select_wavelets
from .classifier import WaveletHistogramClassifier
from .thesis import AdaptiveWaveletSVC, WaveletFeatures

__all__ = [
    "AdaptiveWaveletSVC",
    "WaveletFeatures",
    "WaveletHistogramClassifier",
    "adapt_wavelet",
    "criterion_landscape",
    "select_wavelets",
]
