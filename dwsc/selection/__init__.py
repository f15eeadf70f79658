"""Embedded feature selection: linear classifiers whose penalty switches features off.

The estimators load on first use, so that `dwsc.selection.grid` does not pay for importing scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dwsc.selection.estimators import L2L0SVC, L2L1SVC

__all__ = ["L2L0SVC", "L2L1SVC"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("dwsc.selection.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
