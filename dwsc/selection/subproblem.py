"""The convex problem that every fit repeats, and what its solvers have in common.

    minimise over W, b:    c loss(X W' + b)  +  |W|^2 / 2  +  sum_j p_j v_j,      v_j = max_k |W_kj|

W is (n_scores, d), the loss is a sum over the samples, and p holds the `l1_weights`, (d,).
Since the scores share v_j, they take up and give up a feature together.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from dwsc.base.compiled import kernel


class Solution(NamedTuple):
    coef: np.ndarray
    intercept: np.ndarray
    gap: float  # duality gap, as a fraction of the objective


class Minimiser(Protocol):
    """Holds a convex problem but for its l1 weights, and starts each solve where the one before ended."""

    tol: float  # the largest gap that counts as solved

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        """Solve, and return the magnitudes v."""

    def solution(self) -> Solution:
        """The result of the last `minimise`."""


class Solver(Minimiser, Protocol):
    def fork(self) -> Self:
        """A solver that goes on from the same state without disturbing this one."""


class Trail:
    """Warm starts for one DCA run after another, on neighbouring points of a grid.

    The l1 weights change a hundredfold over the first steps of a run, but little between runs. So those
    steps resume from the same step of the run before, and later ones from the step before.
    """

    STEPS_KEPT = 2

    def __init__(self, solver: Solver) -> None:
        self.solver, self.tol = solver, solver.tol
        self.kept: dict[int, Solver] = {}
        self.step = 0

    def rewind(self) -> None:
        """Begin the next run."""
        self.step = 0

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        """Take the run's next step, and return the magnitudes v."""
        self.solver = self.kept.get(self.step, self.solver)
        result = self.solver.minimise(l1_weights)
        if self.step < self.STEPS_KEPT:
            self.kept[self.step] = self.solver.fork()
        self.step += 1
        return result

    def solution(self) -> Solution:
        return self.solver.solution()


class Relay:
    """One solver for the first step of a DCA run and another for the rest, for solvers that cannot fork.

    The first step uses far more features than the later ones, whose solver so stays small.
    """

    def __init__(self, first: Minimiser, later: Minimiser) -> None:
        self.solver, self.next, self.later, self.tol = first, first, later, later.tol

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.solver, self.next = self.next, self.later
        return self.solver.minimise(l1_weights)

    def solution(self) -> Solution:
        return self.solver.solution()


def magnitudes(coef: np.ndarray) -> np.ndarray:
    """v_j = max_k |W_kj|."""
    return np.abs(coef).max(axis=0)


def penalty(coef: np.ndarray, l1_weights: np.ndarray) -> float:
    """|W|^2 / 2 + p'v."""
    return float(np.sum(coef**2) / 2 + l1_weights @ magnitudes(coef))


def penalty_conjugate(pull: np.ndarray, l1_weights: np.ndarray) -> float:
    """The maximum over W of <U, W> - penalty(W), where U is the `pull` of the samples on the weights.

    The maximiser is U with each column clipped, at the level where the parts cut off add up to p_j.
    """
    largest_first = -np.sort(-np.abs(pull), axis=0)
    n_clipped = np.arange(1, len(pull) + 1)[:, None]
    level = np.max((largest_first.cumsum(axis=0) - l1_weights) / n_clipped, axis=0, initial=0)
    return float(np.sum(np.minimum(largest_first, level) ** 2) / 2)


@kernel
def clipping_level(targets: np.ndarray, stiffness: Any, l1_weight: float) -> float:
    """The v >= 0 at which clipping `targets` minimises sum_k stiffness_k (w_k - target_k)^2 / 2 + p v."""
    level = 0.0
    for _ in range(len(stiffness)):
        force, total = -l1_weight, 0.0
        for k in range(len(stiffness)):
            if abs(targets[k]) > level:
                force += stiffness[k] * abs(targets[k])
                total += stiffness[k]
        if total == 0 or force <= level * total:
            break
        level = force / total
    return level


def relative_gap(primal: float, dual: float) -> float:
    """The duality gap as a fraction of the objective, or of 0.001 if that is less: it may be 0."""
    return float(abs(primal - dual) / max(primal, 1e-3))
