"""The ridge solver, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from dwsc.signals.histograms.ridge import leave_one_out_residuals, solve_ridge


@pytest.mark.parametrize("size", [1, 255, 256, 257, 600])
def test_panels_of_a_lower_triangle_give_the_ridge_weights(size):
    rng = np.random.default_rng(size)
    X, targets = rng.normal(size=(300, size)) / 20, rng.normal(size=(300, 3))
    expected = Ridge(0.1, fit_intercept=False).fit(X, targets).coef_.T
    np.testing.assert_allclose(
        solve_ridge(np.tril(X.T @ X), X.T @ targets, 0.1), expected, atol=1e-9
    )


def test_leave_one_out_residuals_equal_those_of_leaving_each_out():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(12, 20)), rng.normal(size=(12, 2))
    predicted = cross_val_predict(Ridge(0.3, fit_intercept=False), X, targets, cv=LeaveOneOut())
    np.testing.assert_allclose(leave_one_out_residuals(X @ X.T, targets, 0.3), targets - predicted)
