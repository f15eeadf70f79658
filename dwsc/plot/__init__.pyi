from .features import kernel_pca, selected_features
from .landscapes import landscape
from .paths import pursuit_path
from .validation import reliability, roc_curves, selection_frequency, validation_grid
from .volumes import each_channel, errors, overlay
from .wavelets import bands, wavelet

__all__ = [
    "bands",
    "each_channel",
    "errors",
    "kernel_pca",
    "landscape",
    "overlay",
    "pursuit_path",
    "reliability",
    "roc_curves",
    "selected_features",
    "selection_frequency",
    "validation_grid",
    "wavelet",
]
