"""Basis pursuit: optimality along the path, duality, and the paper's ovals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures

from dwsc.base.errors import InputError
from dwsc.selection import BasisPursuitClassifier, basis_pursuit_path

SPOILERS = {
    "plain": lambda X: X,
    "repeated rows": lambda X: X[np.arange(len(X)) % 14],
    "repeated columns": lambda X: np.hstack([X, X, -X]),
    "dependent columns": lambda X: np.hstack([X, (X[:, 1:] + X[:, :-1]) / 2]),
    "constant columns": lambda X: np.hstack([X, np.full((len(X), 2), 0.1)]),
    "binary": lambda X: (X > 0).astype(float),
    "few binary": lambda X: (X[:, :3] > 0).astype(float),
    "wide": lambda X: np.sin(X @ np.random.default_rng(0).normal(size=(X.shape[1], 150))),
    "wide binary": lambda X: (
        X @ np.random.default_rng(0).normal(size=(X.shape[1], 150)) > 0
    ).astype(float),
    "badly scaled": lambda X: X * np.logspace(-2, 2, X.shape[1]) + 100,
}


def ovals(seed):
    rng, y = np.random.default_rng(seed), np.arange(1000) % 2
    radii, angles = 1 + y + 0.1 * rng.normal(size=1000), rng.uniform(0, 2 * np.pi, 1000)
    plane = radii * (2 * np.cos(angles) + 1j * np.sin(angles)) * np.exp(0.5j)
    return np.column_stack([plane.real + 3, plane.imag + 4, rng.normal(size=1000) + 5]), y


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_every_knot_and_midpoint_is_optimal(blobs, spoiler):
    for seed in range(25):
        X, y = blobs(n=40, d=8, seed=seed, distance=0.7)
        X, t = SPOILERS[spoiler](X), 2 * y - 1
        path = basis_pursuit_path(X, y)
        knots = np.column_stack([path.lambdas, path.intercept, path.coef])
        points = np.vstack([knots, (knots[1:] + knots[:-1]) / 2])
        lam, intercept, coef = points[:, :1], points[:, 1:2], points[:, 2:]
        duals = t * np.maximum(1 - t * (coef @ X.T + intercept), 0)
        pulls, rounding = duals @ X, 1e-9 * path.lambdas[0]
        assert path.complete
        assert np.all(np.diff(path.lambdas) <= 0)
        assert np.abs(duals.sum(axis=1)).max() < rounding
        assert np.all(np.abs(pulls) <= lam + rounding)
        assert np.abs(pulls - lam * np.sign(coef))[coef != 0].max(initial=0) < rounding


@pytest.mark.parametrize("sparsity", [0.1, 3, 1000, None])
def test_soft_solutions_are_cvxpys(blobs, sparsity):
    X, y = blobs(3, d=4)
    ours, oracle = (
        BasisPursuitClassifier(sparsity, degree=2, solver=name).fit(X, y)
        for name in ("tuned", "cvxpy")
    )
    assert_allclose(ours.coef_, oracle.coef_, atol=1e-4)
    assert_allclose(ours.dual_coef_, oracle.dual_coef_, atol=1e-4)
    assert ours.gap_ < 1e-10


@pytest.mark.parametrize("solver", ["tuned", "cvxpy"])
def test_the_hard_margin_ends_the_path_and_has_its_dual(blobs, solver):
    X, y = blobs(n=30, d=40)
    model, t = BasisPursuitClassifier(margin="hard", solver=solver).fit(X, y), 2 * y - 1
    assert_allclose(model.coef_[0], basis_pursuit_path(X, y).coef[-1], atol=1e-3)
    assert (t * model.decision_function(X)).min() == pytest.approx(1)
    assert model.dual_coef_.sum() == pytest.approx(np.abs(model.coef_).sum())
    assert np.abs((t * model.dual_coef_) @ X).max() == pytest.approx(1)
    with pytest.raises(InputError, match="soft margin"):
        model.fit([[0.0], [1.0], [2.0]], [0, 1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_the_ovals_are_separated_without_the_noise_feature(seed):
    X, y = ovals(seed)
    model = BasisPursuitClassifier(degree=2).fit(X, y)
    sizes = np.abs(model.coef_[0]) * PolynomialFeatures(include_bias=False).fit_transform(X).std(
        axis=0
    )
    assert model.score(*ovals(100 + seed)) > 0.99
    assert sizes[["x2" in name for name in model.term_names_]].max() < 0.15 * sizes.max()


def test_the_evidence_is_laplaces_formula(blobs):
    X, y = blobs(distance=0.7)
    path, t, expected = basis_pursuit_path(X, y), 2 * y - 1, {}
    for knot, (lam, coef, intercept) in enumerate(
        zip(path.lambdas, path.coef, path.intercept, strict=True)
    ):
        r = 1 - t * (X @ coef + intercept)
        if np.abs(r).min() > 1e-9:  # a sample on its margin may count or not
            F = (X[r > 0] - X[r > 0].mean(axis=0)) * np.sqrt(np.abs(coef) / lam)
            volume = np.linalg.det(np.eye(10) + F.T @ F) * len(F)
            expected[knot] = (
                -(np.sum(r[r > 0] ** 2) + lam * np.abs(coef).sum() + np.log(volume)) / 2
            )
    assert len(expected) > 5
    assert np.ptp(path.evidence[list(expected)] - list(expected.values())) < 1e-8
    assert np.all(basis_pursuit_path(X, y, precision=None).evidence >= path.evidence - 1e-9)


def test_terms_take_the_names_of_columns():
    table = pd.DataFrame({"age": [1.0, 2, 3], "dose": [2.0, 0, 1]})
    assert basis_pursuit_path(table, [0, 1, 0], degree=3).names[[0, 3, 6]].tolist() == [
        "age",
        "age*dose",
        "age^2*dose",
    ]
    with pytest.raises(InputError, match="two classes"):
        basis_pursuit_path(table, [0, 1, 2])
