"""The selection methods against cvxpy and scikit-learn, in CPU seconds on one core.

Name parts to run only those: fit, grid, fsv, alignment, path. A peer that would take minutes is
timed on a few of its problems, whose objectives must equal ours, and scaled to all of them.
"""

import sys
import time
from functools import cache

import numpy as np
from common import case, show
from mnist import components
from scipy.ndimage import binary_dilation
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import dwsc
from dwsc.estimators.tuning import grid_rows
from dwsc.selection import FSV, L2L0SVC, AlignmentSelector, basis_pursuit_path
from dwsc.selection.common import dca
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.monomials import evaluate, monomials
from dwsc.selection.grid import DEFAULT_TOL, THESIS_C, THESIS_D
from dwsc.selection.hinge.active_set import ActiveSetSolver
from dwsc.selection.hinge.oracle import HingeOracle
from dwsc.selection.programs.solver import make_solver
from dwsc.selection.pursuit.oracle import PursuitOracle

BLADDER = 21
COLON = 20
SINGLES = Groups.singletons(650)


@cache
def ct_features():
    """The standardised 650 features of 500 voxels a class, and the classes.

    The separable classes are two organs. The overlapping ones are the sides of organs' surfaces.
    """
    image, volume = map(dwsc.open_volume, case("abdomen"))
    labels = volume.values
    inside = labels > 0
    masks = (
        labels == BLADDER,
        labels == COLON,
        inside & binary_dilation(~inside),
        ~inside & binary_dilation(inside),
    )
    rng = np.random.default_rng(0)
    voxels = [rng.choice(np.argwhere(mask), 500, replace=False) for mask in masks]
    z, y, x = np.concatenate(voxels).T
    rows = dwsc.texture_features(image).data.vindex[:, z, y, x].compute().astype(float)
    classes = np.arange(1000) // 500
    return {
        "separable": (scale(rows[:1000]), classes),
        "overlapping": (scale(rows[1000:]), classes),
    }


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def best_of_three(function, *arguments):
    return min((timed(function, *arguments) for _ in range(3)), key=lambda run: run[0])


def objective(solver, X, y, c, l1_weights, ridge):
    [w], [b], _ = solver.solution()
    loss = np.maximum(1 - (2 * y - 1) * (X @ w + b), 0).sum()
    return c * loss + ridge * w @ w / 2 + l1_weights @ np.abs(w)


def peer_step(peer, ours, X, y, c, price, ridge):
    """The time of the second DCA step. The first also compiles the problem."""
    v = np.ones(X.shape[1])
    seconds = []
    for _ in range(2):
        l1_weights = price * dca.count_slopes(v)
        seconds.append(timed(peer.minimise, l1_weights)[0])
        v = ours.minimise(l1_weights)
        values = [objective(solver, X, y, c, l1_weights, ridge) for solver in (ours, peer)]
        np.testing.assert_allclose(*values, rtol=1e-5, atol=1e-7)
    return seconds[-1]


def peer_qp_step(X, y, C, D):
    c = C / len(X)
    peer = HingeOracle(X, y, c, 1e-6, SINGLES)
    ours = ActiveSetSolver(X, y, c, DEFAULT_TOL, SINGLES)
    return peer_step(peer, ours, X, y, c, D, ridge=1)


def whole_grid(estimator, X, y):
    """The number of convex problems that it takes."""
    models = [
        model for row in grid_rows(estimator.grid(X)) for model in estimator.fit_row(X, y, row)
    ]
    assert all(model.converged_ for model in models)
    return sum(model.n_iter_ for model in models)


def fit():
    X, y = ct_features()["separable"]
    C, D = THESIS_C[5], THESIS_D[5]
    seconds, model = best_of_three(L2L0SVC(C, D).fit, X, y)
    yield "l2-l0 fit, separable", seconds, model.n_iter_ * peer_qp_step(X, y, C, D), "200"


def grid():
    for name, (X, y) in ct_features().items():
        L2L0SVC(1, 1).fit(X, y)
        seconds, n_steps = timed(whole_grid, L2L0SVC(), X, y)
        step = np.mean([peer_qp_step(X, y, THESIS_C[i], THESIS_D[j]) for i, j in ((2, 8), (8, 3))])
        yield f"l2-l0 grid, {name}", seconds, n_steps * step, "30" if name == "overlapping" else ""


def fsv():
    for name, (X, y) in ct_features().items():
        seconds, n_steps = timed(whole_grid, FSV(), X, y)
        signs = 2.0 * y[None] - 1
        costs = np.full(signs.shape, 1 / len(y))
        peer = make_solver("cvxpy", X, signs, costs, SINGLES)
        ours = make_solver("tuned", X, signs, costs, SINGLES)
        step = peer_step(peer, ours, X, y, 1 / len(y), 0.25, ridge=0)
        yield f"FSV grid, {name}", seconds, n_steps * step, "100"


def alignment():
    for name, (X, y) in ct_features().items():
        seconds, _ = best_of_three(AlignmentSelector().fit, X, y)
        kernel_seconds, _ = best_of_three(rbf_kernel, X)
        yield f"alignment / 60 rbf_kernel, {name}", seconds, 60 * kernel_seconds, "1"


def path():
    (X, digits), _ = components(20)
    seconds, found = best_of_three(lambda: basis_pursuit_path(X, digits == 3, degree=2))
    Phi = evaluate(monomials(X, 2), X)
    t = np.where(digits == 3, 1.0, -1.0)
    peer = PursuitOracle(Phi, t)
    times = []
    for knot in np.searchsorted(-found.lambdas, -found.lambdas[0] * np.array([1e-3, 1e-1, 1e-5])):
        lam = found.lambdas[knot]
        coef = found.coef[knot]
        times.append(timed(peer.minimise, np.full(len(coef), lam))[0])
        residuals = np.maximum(1 - t * (Phi @ coef + found.intercept[knot]), 0)
        np.testing.assert_allclose(
            residuals @ residuals / 2 + lam * np.abs(coef).sum(), peer.problem.value, 1e-5
        )
    yield "MNIST path / 20 lambdas", seconds, 20 * np.mean(times[1:]), "10"


def main(names):
    parts = [
        part for part in (fit, grid, fsv, alignment, path) if part.__name__ in names or not names
    ]
    with threadpool_limits(1):
        rows = [
            [name, f"{ours:.3f}", f"{peer:.1f}", f"{peer / ours:,.1f}", target]
            for part in parts
            for name, ours, peer, target in part()
        ]
    show("CPU seconds on one core", ["task", "dwsc", "peer", "ratio", "target"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
