from .histograms.classifier import WaveletHistogramClassifier
from .thesis.adaptation import adapt_wavelet, criterion_landscape, select_wavelets
from .thesis.estimators import AdaptiveWaveletSVC, WaveletFeatures

__all__ = [
    "AdaptiveWaveletSVC",
    "WaveletFeatures",
    "WaveletHistogramClassifier",
    "adapt_wavelet",
    "criterion_landscape",
    "select_wavelets",
]
