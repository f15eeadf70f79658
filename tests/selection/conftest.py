import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Makes overlapping classes that differ only in their first three features."""

    def make(n_classes=2, n=60, d=10, seed=0, distance=1.5):
        generator = np.random.default_rng(seed)
        y = np.arange(n) % n_classes
        X = generator.normal(size=(n, d))
        X[:, :3] += distance * generator.normal(size=(n_classes, 3))[y]
        return X, y

    return make


@pytest.fixture
def objective():
    """Evaluates a fit from the definitions, with none of the package's code."""

    def evaluate(fit, X, y, C, D, penalty="l1", loss="hinge"):
        scores = X @ fit.coef.T + fit.intercept
        if loss == "hinge":
            classes = [1] if y.max() == 1 else np.arange(y.max() + 1)
            losses = np.maximum(0, 1 - np.where(y[:, None] == classes, scores, -scores))
        else:
            scores = np.c_[np.zeros(len(y)), scores] if y.max() == 1 else scores
            losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]
        v = np.abs(fit.coef).max(axis=0)
        sparsity = v.sum() if penalty == "l1" else (1 - np.exp(-5 * v)).sum()
        return C / len(y) * losses.sum() + (fit.coef**2).sum() / 2 + D * sparsity

    return evaluate


@pytest.fixture
def data_folder():
    if "DWSC_TEST_DATA" not in os.environ:
        pytest.skip("DWSC_TEST_DATA is not set")
    return Path(os.environ["DWSC_TEST_DATA"])
