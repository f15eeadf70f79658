"""dwsc learns to label large CT volumes, signals and tables from few examples."""

from importlib import import_module
from typing import Any

from dwsc.base.lazy import on_first_use

__version__ = "0.1.0"

# Each name is imported on first use, so that `import dwsc` is instant.
_HOMES = {
    "Engine": "engine.tasks",
    "InputError": "base.errors",
    "WorkError": "base.errors",
    "Segmenter": "segmentation.segmenter",
    "load_model": "models.file",
    "open_signals": "io.signals.opening",
    "open_volume": "io.volumes.arrays",
    "save_model": "models.file",
    "score": "segmentation.scoring",
    "texture_features": "segmentation.features",
    "write_signals": "signals.storing",
    "write_volume": "engine.copying",
}
_PACKAGES = ["plot", "selection", "signals", "svm", "validation", "wavelets"]
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return (
        import_module(f"dwsc.{name}") if name in _PACKAGES else on_first_use(__name__, _HOMES)(name)
    )


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES, "__version__"]
