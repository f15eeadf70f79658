"""Kernel machines: a support vector classifier, and the smallest ball around the data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
