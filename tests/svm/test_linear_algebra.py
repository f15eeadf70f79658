import numpy as np
import pytest
from numpy.testing import assert_allclose

from dwsc.estimators.linear_algebra import (
    add_outer,
    append_row,
    delete_row,
    solve_lower,
    solve_upper,
)


@pytest.fixture
def gram():
    rows = np.random.default_rng(0).normal(size=(6, 9))
    return rows @ rows.T


@pytest.fixture
def factor(gram):
    buffer = np.zeros((8, 8))
    for m in range(6):
        append_row(buffer, gram[m, : m + 1].copy())
    return buffer


def assert_factors(factor, gram):
    assert_allclose(
        np.triu(factor)[: len(gram), : len(gram)], np.linalg.cholesky(gram).T, atol=1e-12
    )


def test_solving(gram, factor):
    x = np.arange(6.0)
    solve_lower(factor, x)
    solve_upper(factor, x)
    assert_allclose(gram @ x, np.arange(6.0), atol=1e-12)


def test_adding_and_subtracting_an_outer_product(gram, factor):
    x = np.arange(6.0)
    assert add_outer(factor, x.copy(), 1.0)
    assert_factors(factor, gram + np.outer(x, x))
    assert add_outer(factor, x.copy(), -1.0)
    assert_factors(factor, gram)
    assert not add_outer(factor, 100 * x, -1.0)


@pytest.mark.parametrize("index", [0, 3, 5])
def test_deleting_a_row(gram, factor, index):
    delete_row(factor, 6, index)
    assert_factors(factor, np.delete(np.delete(gram, index, axis=0), index, axis=1))
