from . import plot, selection, signals, svm, validation, wavelets
from .base.errors import InputError, WorkError
from .engine.copying import write_volume
from .engine.tasks import Engine
from .io.signals.opening import open_signals
from .io.volumes.opening import open_volume
from .models.file import load_model, save_model
from .segmentation.features import texture_features
from .segmentation.filling.workflow import fill
from .segmentation.live.segmenter import LiveSegmenter
from .segmentation.measuring.workflow import measure
from .segmentation.scoring.workflow import score
from .segmentation.segmenter import Segmenter
from .signals.storing import write_signals

__all__ = [
    "Engine",
    "InputError",
    "LiveSegmenter",
    "Segmenter",
    "WorkError",
    "fill",
    "load_model",
    "measure",
    "open_signals",
    "open_volume",
    "plot",
    "save_model",
    "score",
    "selection",
    "signals",
    "svm",
    "texture_features",
    "validation",
    "wavelets",
    "write_signals",
    "write_volume",
]

__version__: str
