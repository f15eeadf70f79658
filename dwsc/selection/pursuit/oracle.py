"""Soft-margin basis pursuit in cvxpy."""

import cvxpy as cp
import numpy as np

from dwsc.selection.common.groups import Groups
from dwsc.selection.common.oracle import Oracle


class PursuitOracle(Oracle):
    """One point of the path for the terms Phi and the labels t. Every l1 weight is lambda."""

    def __init__(self, Phi: np.ndarray, t: np.ndarray) -> None:
        super().__init__(Phi, 1, Groups.singletons(Phi.shape[1]), tol=1e-6)
        residuals = cp.pos(1 - cp.multiply(t, self.scores[0]))
        self.set_problem(cp.sum_squares(residuals) / 2)
