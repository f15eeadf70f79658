"""The ridge solver, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from dwsc.signals.histograms.ridge import solve_ridge


@pytest.mark.parametrize("size", [1, 255, 256, 257, 600])
def test_panels_of_a_lower_triangle_give_the_ridge_weights(size):
    rng = np.random.default_rng(size)
    X, targets = rng.normal(size=(300, size)) / 20, rng.normal(size=(300, 3))
    expected = Ridge(0.1, fit_intercept=False).fit(X, targets).coef_.T
    np.testing.assert_allclose(
        solve_ridge(np.tril(X.T @ X), X.T @ targets, 0.1), expected, atol=1e-9
    )
