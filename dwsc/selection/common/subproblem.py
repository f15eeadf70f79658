"""The convex problem that every step of a linear fit solves, and what its solvers have in common.

    minimise over W, b:    c loss(X W' + b)  +  |W|^2 / 2  +  sum_j p_j v_j,      v_j = max_k |W_kj|

W is (n_scores, d), the loss is a sum over the samples, and p holds the `l1_weights`, (d,). Since
the scores share the magnitude v_j, they take up and give up a feature together. The linear programs
are the same without |W|^2 / 2.

The correlations U, of W's shape, are minus the loss term's gradient in W. For the hinge loss they
are a X, where the duals a carry their labels' signs. Feature j is unused while sum_k |U_kj| <= p_j.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np

from dwsc.base.compiled import kernel

NOT_SEPARABLE = (
    "No hard margin separates the classes with these terms. Use a soft margin or a higher `degree`."
)


class Solution(NamedTuple):
    """The weights that a solver found, and how near to optimal they are."""

    coef: np.ndarray  # (n_scores, d)
    intercept: np.ndarray  # (n_scores,)
    gap: float  # the duality gap, as a fraction of the objective


class Solver(Protocol):
    """Holds a problem but for its l1 weights, and starts each solve where the last one ended."""

    tol: float  # the largest gap that counts as solved

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        """Solve, and return the magnitudes v."""

    def solution(self) -> Solution:
        """The result of the last `minimise`."""


class ForkableSolver(Solver, Protocol):
    """A solver whose state can be kept, to warm-start a later solve."""

    def fork(self) -> Self:
        """A solver that goes on from the same state without disturbing this one."""


def magnitudes(coef: np.ndarray) -> np.ndarray:
    """v_j = max_k |W_kj|."""
    return np.abs(coef).max(axis=0)


def penalty(coef: np.ndarray, l1_weights: np.ndarray) -> float:
    """|W|^2 / 2 + p'v."""
    return float(np.sum(coef**2) / 2 + l1_weights @ magnitudes(coef))


def penalty_conjugate(correlations: np.ndarray, l1_weights: np.ndarray) -> float:
    """The maximum over W of <U, W> - penalty(W), for the correlations U.

    The maximiser is U with each column clipped, at the level where the parts cut off add up to p_j.
    """
    largest_first = -np.sort(-np.abs(correlations), axis=0)
    n_clipped = np.arange(1, len(correlations) + 1)[:, None]
    candidates = (largest_first.cumsum(axis=0) - l1_weights) / n_clipped
    level = np.max(candidates, axis=0, initial=0)
    return float(np.sum(np.minimum(largest_first, level) ** 2) / 2)


@kernel
def clipping_level(
    targets: np.ndarray, curvatures: np.ndarray | tuple[float, ...], l1_weight: float
) -> float:
    """The proximal step for one feature: its weights w are `targets` clipped to the returned +-v.

    They minimise  sum_k curvature_k (w_k - target_k)^2 / 2 + p max_k |w_k|.
    """
    level = 0.0
    for _ in range(len(curvatures)):
        # Each round solves for v as if just the targets above the last level were clipped.
        excess = -l1_weight
        total_curvature = 0.0
        for k in range(len(curvatures)):
            if abs(targets[k]) > level:
                excess += curvatures[k] * abs(targets[k])
                total_curvature += curvatures[k]
        if total_curvature == 0 or excess <= level * total_curvature:
            break
        level = excess / total_curvature
    return level


def relative_gap(primal: float, dual: float) -> float:
    """The duality gap as a fraction of the objective, which counts as at least 0.001."""
    return float(abs(primal - dual) / max(primal, 1e-3))
