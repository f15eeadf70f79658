"""Honest held-out errors for any classifier: nested folds and grids, run on the engine."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
