"""`dwsc select` with its defaults. Arguments name the parts: noise, others, classes, rows.

noise    whether the interval on the error covers chance, on 20 tables that hold no signal
others   the error on further tables, beside the earlier default and a random forest
classes  the whole command on ten classes of 1,797 rows, and on ten of 1,800 rows each
rows     the whole command on 50,000 x 650, from Parquet and from CSV
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, dwsc_command, show
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_classification
from sklearn.ensemble import RandomForestClassifier

import dwsc
from dwsc.selection import L2L0SVC, AutoSelector
from dwsc.validation import TableClassifier, cross_validate

NOISE_SHAPES = [(40, 500), (60, 20), (100, 100), (200, 30), (300, 10)]
OTHERS = ["bcw", "cleveland", "ionosphere", "liver", "pima", "wpbc24", "wpbc60"]


def noise():
    rows = []
    for seed in range(20):
        n_rows, n_columns = NOISE_SHAPES[seed % len(NOISE_SHAPES)]
        X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
        found = TableClassifier().fit(X, np.arange(n_rows) % 2).describe()
        low, high = found["error_interval"]
        figures = [found["error"], low, high, found["auc"], found["selected_features"]]
        rows.append([f"{n_rows} x {n_columns}", *figures, low <= 0.5 <= high])
    title = f"Noise: the interval covers chance {sum(row[-1] for row in rows)} times of 20"
    show(title, ["", "error", "from", "to", "AUC", "features", "covers"], rows)


def others():
    tables = {"wdbc": load_breast_cancer(return_X_y=True), "wine": load_wine(return_X_y=True)}
    for name in OTHERS:
        table = pd.read_csv(DATA / "tabular" / f"{name}.csv")
        tables[name] = table.drop(columns="label"), table["label"]
    methods = {
        "auto": AutoSelector(),
        "l2-l0": L2L0SVC(),
        "forest": RandomForestClassifier(random_state=0),
    }
    with dwsc.Engine(workers=1):
        figures = np.array([[_validated(m, *t) for m in methods.values()] for t in tables.values()])
    rows = [
        [name, *("{:.1f} / {:.1f} / {:.1f}".format(*cell) for cell in cells)]
        for name, cells in zip([*tables, "mean"], [*figures, figures.mean(axis=0)], strict=True)
    ]
    show("Error % / features / CPU seconds, in five folds", ["", *methods], rows)


def _validated(estimator, X, y):
    start = time.process_time()
    result = cross_validate(estimator, X, y, folds=5)
    return 100 * result.error.mean(), result.n_selected.mean(), time.process_time() - start


def classes():
    made = make_classification(18_000, 64, n_informative=12, n_classes=10, random_state=0)
    _commands({"digits.csv": load_digits(return_X_y=True), "classes.csv": made})


def rows():
    X, y = make_classification(50_000, 650, n_informative=20, random_state=0)
    _commands({"rows.parquet": (X, y), "rows.csv": (X.round(4), y)})


def _commands(tables):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (X, y) in tables.items():
            path = Path(folder, name)
            table = pd.DataFrame(X).add_prefix("x").assign(label=y)
            write = table.to_csv if path.suffix == ".csv" else table.to_parquet
            write(path, index=False)
            found, seconds, gigabytes = dwsc_command("select", path)
            chosen = [found["chosen_method"], found["selected_features"], 100 * found["error"]]
            rows.append([name, "{:,} x {}".format(*X.shape), *chosen, seconds, gigabytes])
    show("dwsc select", ["", "shape", "chose", "features", "error %", "seconds", "GB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, others, classes, rows)}
    for name in sys.argv[1:] or parts:
        parts[name]()
