"""Pictures of labels, models and searches. Each function returns the matplotlib `axes`: those given, or new ones."""

from dwsc.plot.features import kernel_pca, selected_features
from dwsc.plot.landscapes import landscape
from dwsc.plot.validation import selection_frequency, validation_grid
from dwsc.plot.volumes import errors, overlay

__all__ = [
    "errors",
    "kernel_pca",
    "landscape",
    "overlay",
    "selected_features",
    "selection_frequency",
    "validation_grid",
]
