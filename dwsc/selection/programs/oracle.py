"""The linear program in cvxpy."""

import cvxpy as cp
import numpy as np

from dwsc.selection.common.groups import Groups
from dwsc.selection.common.oracle import Oracle


class ProgramOracle(Oracle):
    """Takes the arguments of `ProgramSolver`."""

    def __init__(self, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups) -> None:
        super().__init__(X, len(signs), groups, tol=1e-6)
        residuals = 1 - cp.multiply(signs, self.scores)
        if np.isinf(costs).any():
            self.set_problem(cp.Constant(0), residuals <= 0)
        else:
            self.set_problem(cp.sum(cp.multiply(costs, cp.pos(residuals))))

    @property
    def duals(self) -> np.ndarray:
        """The multipliers of the hard margins, (n_scores, n)."""
        return self.problem.constraints[0].dual_value
