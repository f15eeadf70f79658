"""Which solver state each step of DCA starts from, when one run follows another along a grid.

The l1 weights change a hundredfold over the first steps of a run, but little between the same steps
of neighbouring runs. So the early steps resume from the run before.
"""

import numpy as np

from dwsc.selection.common.subproblem import ForkableSolver, Solution, Solver

EARLY_STEPS = 2


class CheckpointedSolver:
    """Keeps a copy of the solver after each early step, for the same step of the next run."""

    def __init__(self, solver: ForkableSolver) -> None:
        self.solver = solver
        self.tol = solver.tol
        self.checkpoints: dict[int, ForkableSolver] = {}
        self.step = 0

    def start_run(self) -> None:
        """Make the next `minimise` the first step of a run."""
        self.step = 0

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.solver = self.checkpoints.get(self.step, self.solver)
        magnitudes = self.solver.minimise(l1_weights)
        if self.step < EARLY_STEPS:
            self.checkpoints[self.step] = self.solver.fork()
        self.step += 1
        return magnitudes

    def solution(self) -> Solution:
        return self.solver.solution()


class TwoStageSolver:
    """One run on solvers that cannot be copied: `first` takes its first step and `later` the rest.

    The first step uses far more features than the later ones, whose solver so stays small.
    """

    def __init__(self, first: Solver, later: Solver) -> None:
        self.first = first
        self.later = later
        self.tol = later.tol
        self.n_steps = 0

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.n_steps += 1
        return self._current().minimise(l1_weights)

    def solution(self) -> Solution:
        return self._current().solution()

    def _current(self) -> Solver:
        return self.first if self.n_steps == 1 else self.later
