"""One fit of each method on tables of awkward shapes: CPU seconds on one core, and peak GB."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from common import DATA, show
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import dwsc
from dwsc.selection import FSV, L2L0SVC, AlignmentSelector, BasisPursuitClassifier, RankingSelector
from dwsc.svm import KernelSVC

METHODS = {
    "l2-l0": L2L0SVC(100, 1),
    "l2-l0, logistic": L2L0SVC(100, 1, loss="logistic"),
    "fsv": FSV(0.1),
    "basis-pursuit": BasisPursuitClassifier(),
    "alignment": AlignmentSelector(C=1),
    "ranking": RankingSelector(20, kernel="gaussian"),
    "gaussian-svm": KernelSVC(1),
}
TABLES = [(70, 20_000), "arcene", "madelon", (50_000, 650)]


def table_of(name):
    """The standardised rows and the labels of a real table, or of a generated one of a shape."""
    if isinstance(name, str):
        [path] = (DATA / "tabular").glob(f"{name}.csv*")
        table = pd.read_csv(path)
        return scale(table.drop(columns="label").to_numpy(float)), table["label"].to_numpy()
    X = np.random.default_rng(0).normal(size=name)
    y = np.arange(len(X)) % 2
    X[:, :20] += y[:, None] - 0.5
    return X, y


def measure(method, name):
    X, y = table_of(name)
    estimator = METHODS[method]
    some = np.r_[:10, -10:0]
    with threadpool_limits(1):
        for width in (200, 20):  # loads the kernels for wide and for narrow tables
            estimator.fit(X[some, :width], y[some])
        start = time.process_time()
        try:
            estimator.fit(X, y)
        except dwsc.InputError:
            return "refused"
    seconds = time.process_time() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{seconds:.2f} / {gigabytes:.1f}"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = [[method, *pool.map(measure, [method] * len(TABLES), TABLES)] for method in METHODS]
    show("Seconds / peak GB", ["", *map(str, TABLES)], rows)
