"""The nonlinear selectors, on problems whose relevant features are known."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from dwsc.selection import FSV, AlignmentSelector, QuadraticFSV, RankingSelector
from dwsc.selection.kernel.centre_distance import CentreDistance

RULES = {
    "circle": lambda a, b: a**2 + b**2 > 1,
    "xor": lambda a, b: a * b < 0,
    "chessboard": lambda a, b: (a // 2 + b // 2) % 2 == 1,
}


def toy(rule, seed, n=64):
    X = np.random.default_rng(seed).normal(size=(n, 4)) * np.sqrt([1, 1, 1, 2])
    return X, RULES[rule](X[:, 0], X[:, 1]).astype(int)


def successes(estimator, rule):
    return sum(
        estimator.fit(*toy(rule, seed)).get_support(indices=True).tolist() == [0, 1]
        for seed in range(20)
    )


@pytest.mark.parametrize(("rule", "least"), [("circle", 18), ("xor", 18), ("chessboard", 16)])
def test_alignment_finds_the_two_features(rule, least):
    assert successes(AlignmentSelector(0.1, 1, sigma=1), rule) >= least


@pytest.mark.parametrize("rule", ["circle", "xor"])
def test_quadratic_fsv_finds_them_and_linear_fsv_does_not(rule):
    assert successes(QuadraticFSV(0.1), rule) >= 18
    assert successes(FSV(0.1), rule) <= 4


@pytest.mark.parametrize("kernel", ["gaussian", "chi2"])
@pytest.mark.parametrize("kind", [AlignmentSelector, RankingSelector])
def test_both_kernels_keep_what_matters_and_drop_constants(kernel, kind):
    X, y = toy("xor", 0, n=400)
    X = np.column_stack([X + 6, np.ones(len(X))])
    model = kind(kernel=kernel).fit(X[:300], y[:300])
    assert model.get_support(indices=True).tolist() == [0, 1]
    assert model.score(X[300:], y[300:]) > 0.9


def test_the_square_has_its_closed_form():
    square = CentreDistance(
        "gaussian", np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 0, 1, 1]), np.ones(2)
    )
    assert -2 * square.unpenalised(np.array([0.3, 0.8]))[0] == pytest.approx(
        (1 - np.exp(-0.3)) * (1 + np.exp(-0.8))
    )
    assert_allclose(square.minimise(0).point, [1, 0])


@pytest.mark.parametrize("kernel", ["gaussian", "chi2"])
def test_the_gradient_is_right_and_dca_never_climbs(blobs, kernel):
    X, y = blobs(3, n=50, d=6)
    alignment, thetas = CentreDistance(kernel, X - X.min(), y, np.full(6, 0.3)), [np.full(6, 0.5)]
    differences = approx_fprime(thetas[0], lambda theta: alignment.unpenalised(theta)[0])
    assert_allclose(alignment.unpenalised(thetas[0])[1], differences, atol=1e-6)
    for _ in range(6):
        thetas.append(alignment.dca_step(thetas[-1], 0.2))
    values = [
        0.8 * alignment.unpenalised(theta)[0] + 0.2 * np.mean(1 - np.exp(-5 * theta))
        for theta in thetas
    ]
    assert all(later <= earlier + 1e-12 for earlier, later in pairwise(values))
    assert values[-1] < values[0]


@pytest.mark.parametrize(
    ("name", "published"), [("ionosphere", 8.9), ("pima", 2.0), ("bcw", 3.0), ("liver", 4.0)]
)
def test_alignment_keeps_as_many_features_as_in_the_thesis(data, name, published):
    table = pd.read_csv(data / "tabular" / f"{name}.csv")
    X, y = table.drop(columns="label"), table["label"]
    X = ((X - X.mean()) / X.std(ddof=0)).fillna(0)
    model = AlignmentSelector(C=1, sigma=np.sqrt(X.shape[1]) / 2).fit(X, y)
    assert abs(model.get_support().sum() - published) <= 1
