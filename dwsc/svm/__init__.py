"""Kernel machines, and what all of dwsc's classifiers share. `dwsc.svm.dual` needs no scikit-learn."""

from dwsc.base.lazy import on_first_use

_HOMES = {"EnclosingBall": "ball", "KernelSVC": "classifier"}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
