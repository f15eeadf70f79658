"""Embedded feature selection: classifiers whose training switches features off.

The estimators load on first use, so that the solvers alone do not import scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
