"""Folds and grids on the engine."""

from dwsc.base.lazy import on_first_use

_HOMES = {"TableClassifier": "classifier", "cross_validate": "nested"}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
