"""Rows of the grid: DCA, warm starts, threads and bad input."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dwsc.base.errors import InputError
from dwsc.selection.grid import THESIS_C, THESIS_D, fit_row

both_losses = pytest.mark.parametrize("loss", ["hinge", "logistic"])
two_and_three_classes = pytest.mark.parametrize("n_classes", [2, 3])


@both_losses
@two_and_three_classes
@pytest.mark.parametrize("start", ["ones", "zeros"])
def test_the_dca_objective_never_rises(blobs, objective, loss, n_classes, start):
    X, y = blobs(n_classes, d=20, distance=1)
    fits = [fit_row(X, y, 100, [0.7], loss=loss, start=start, max_steps=n)[0] for n in range(1, 12)]
    values = np.array([objective(fit, X, y, 100, 0.7, "l0", loss) for fit in fits])
    assert np.all(np.diff(values) <= 1e-12 * values[0])
    assert values[-1] < values[0]
    assert (fits[1].n_iter, fits[1].converged) == (2, False)


@both_losses
@two_and_three_classes
@pytest.mark.parametrize("penalty", ["l1", "l0"])
@pytest.mark.parametrize("Ds", [[*THESIS_D, 0], [0, 0.1, 30, 1]])
def test_warm_equals_cold(blobs, loss, n_classes, penalty, Ds):
    X, y = blobs(n_classes)
    options = {"penalty": penalty, "loss": loss, "tol": 1e-13}
    for D, warm in zip(Ds, fit_row(X, y, 50, Ds, **options), strict=True):
        (cold,) = fit_row(X, y, 50, [D], **options)
        assert_array_equal(warm.support, cold.support)
        assert_allclose(warm.coef, cold.coef, atol=1e-4)
        assert_allclose(warm.intercept, cold.intercept, atol=1e-4)


@both_losses
def test_threads_give_the_serial_result(blobs, loss):
    X, y = blobs(3, n=150, d=20)

    def row(C):
        return [
            np.c_[fit.coef, fit.intercept] for fit in fit_row(X, y, C, THESIS_D[::2], loss=loss)
        ]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(row, THESIS_C[:8])), [row(C) for C in THESIS_C[:8]])


@both_losses
def test_read_only_and_strided_samples_give_the_same_fit(blobs, loss):
    X, y = blobs(3)
    (expected,) = fit_row(X, y, 50, [1], loss=loss)
    X.flags.writeable = False
    for variant in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert_array_equal(fit_row(variant, y, 50, [1], loss=loss)[0].coef, expected.coef)


@both_losses
@pytest.mark.parametrize(("n_classes", "n_scores"), [(2, 1), (3, 3)])
def test_shapes_and_the_reference_class(blobs, loss, n_classes, n_scores):
    X, y = blobs(n_classes, distance=5)
    (fit,) = fit_row(X, y, 100, [0.1], loss=loss)
    scores = fit.class_scores(X)
    assert (fit.coef.shape, fit.intercept.shape) == ((n_scores, 10), (n_scores,))
    assert scores.shape == (60, n_classes)
    assert np.mean(scores.argmax(axis=1) == y) > 0.95
    assert scores[:, 0].any() == (loss == "hinge" and n_classes > 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones(4)}, "table of numbers"),
        ({"X": np.full((4, 2), np.nan)}, "NaN or infinite"),
        ({"y": [0, 1]}, "each of the 4 rows"),
        ({"y": [0, 0, 0, 0]}, "only one class"),
        ({"y": [0, 2, 0, 2]}, "number its classes 0..1"),
        ({"C": 0}, "`C` is 0; it must be positive"),
        ({"Ds": [1, -1]}, "`D` is -1; it must be finite and at least 0"),
        ({"tol": np.nan}, "`tol` is nan; it must be positive"),
        ({"max_steps": 0}, "`max_steps` is 0; it must be at least 1"),
        ({"max_steps": 0.5}, "`max_steps` is 0.5; it must be at least 1"),
        ({"loss": "squared"}, "`loss` is 'squared'; choose from hinge, logistic"),
        ({"penalty": "l2"}, "`penalty` is 'l2'; choose"),
        ({"start": "middle"}, "`start` is 'middle'; choose"),
        ({"solver": "other"}, "`solver` is 'other'; choose"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        fit_row(**{"X": np.eye(4), "y": [0, 1, 0, 1], "C": 1, "Ds": [1]} | change)


def test_importing_the_grid_loads_no_heavy_library():
    code = "import sys, dwsc.selection.grid; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sklearn", "cvxpy", "pandas", "dask"} & set(loaded.split())
