"""Classifying signals and texture patches by their wavelet bands, and adapting the wavelet.

X is (records, samples), (records, channels, samples) or (records, height, width), or what
`dwsc.open_signals` gives.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
