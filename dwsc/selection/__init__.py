"""Embedded feature selection: classifiers whose training switches features off.

The estimators load on first use, so that `dwsc.selection.grid` does not pay for importing scikit-learn.
"""

from dwsc.base.lazy import on_first_use

_HOMES = {
    "AlignmentSelector": "kernel_selectors",
    "BasisPursuitClassifier": "pursuit",
    "FSV": "lp_selectors",
    "L1SVC": "lp_selectors",
    "L2L0SVC": "doubly_regularised",
    "L2L1SVC": "doubly_regularised",
    "QuadraticFSV": "lp_selectors",
    "RLP": "lp_selectors",
    "RankingSelector": "kernel_selectors",
    "basis_pursuit_path": "path",
}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
