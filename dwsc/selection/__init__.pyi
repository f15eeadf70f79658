from .automatic import AutoSelector
from .basis_pursuit import BasisPursuitClassifier, basis_pursuit_path
from .doubly_regularised import L2L0SVC, L2L1SVC
from .kernel_selectors import AlignmentSelector, RankingSelector
from .lp_selectors import FSV, L1SVC, RLP, QuadraticFSV

__all__ = [
    "FSV",
    "L1SVC",
    "L2L0SVC",
    "L2L1SVC",
    "RLP",
    "AlignmentSelector",
    "AutoSelector",
    "BasisPursuitClassifier",
    "QuadraticFSV",
    "RankingSelector",
    "basis_pursuit_path",
]
