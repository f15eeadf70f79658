"""Pictures of labels, models and searches. Each function returns the matplotlib `axes`: those given, or new ones."""

from dwsc.plot.features import kernel_pca, selected_features
from dwsc.plot.landscapes import landscape
from dwsc.plot.paths import pursuit_path
from dwsc.plot.validation import selection_frequency, validation_grid
from dwsc.plot.volumes import errors, overlay
from dwsc.plot.wavelets import bands, wavelet

__all__ = [
    "bands",
    "errors",
    "kernel_pca",
    "landscape",
    "overlay",
    "pursuit_path",
    "selected_features",
    "selection_frequency",
    "validation_grid",
    "wavelet",
]
