"""The active-set method for a box, against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dwsc.estimators.box_qp import BoxQP, solve_box_qp

C = 0.5
SIGNS = np.resize([1.0, -1.0], 24)


def hessian_of_rank(rank):
    rows = np.random.default_rng(rank).normal(size=(len(SIGNS), rank))
    return rows @ rows.T


@pytest.mark.parametrize("rank", [3, 40])
@pytest.mark.parametrize("n_intercepts", [0, 1, 3])
def test_the_minimum_is_cvxpys(rank, n_intercepts):
    hessian = hessian_of_rank(rank)
    problem = BoxQP(hessian, SIGNS, C, 1e-10, n_intercepts, 1e-4 if n_intercepts else 0.0)
    found = solve_box_qp(problem, np.zeros(len(SIGNS)), -SIGNS, 200)

    duals = cp.Variable(len(SIGNS))
    constraints = [cp.multiply(SIGNS, duals) >= 0, cp.multiply(SIGNS, duals) <= C]
    if n_intercepts:
        constraints.append(cp.sum(cp.reshape(duals, (n_intercepts, -1), "C"), axis=1) == 0)
    objective = cp.quad_form(duals, cp.psd_wrap(hessian)) / 2 - SIGNS @ duals
    least = cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)

    duals.value = found
    assert objective.value == pytest.approx(least, abs=1e-6)
    assert all(constraint.value(1e-10) for constraint in constraints)


def test_without_releases_only_the_duals_inside_the_box_move():
    hessian = hessian_of_rank(40)
    start = SIGNS * np.resize([0, C / 2, C], len(SIGNS))
    problem = BoxQP(hessian, SIGNS, C, 0.0, 0, 0.0)
    found = solve_box_qp(problem, start, hessian @ start - SIGNS, 0)

    at_bound = np.abs(start) != C / 2
    assert_array_equal(found[at_bound], start[at_bound])
    inside = (found != 0) & (np.abs(found) != C)
    assert inside.any()
    assert_allclose((hessian @ found - SIGNS)[inside], 0, atol=1e-10)
