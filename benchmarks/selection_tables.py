"""Tables 5.12, 5.13 and 5.15 of the thesis, by its protocol. Arguments name the columns to run.

Each cell is the mean of ten folds and of several shuffles. Parameters are chosen on one random half
of a fold's rows.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import DATA, show

from dwsc.validation import cross_validate
from dwsc.validation.methods import estimator_of

SETS = ("wpbc60", "wpbc24", "liver", "cleveland", "ionosphere", "pima", "bcw")


class Column(NamedTuple):
    """The published error (%) and feature count on each set, and how far off a result may be."""

    method: str
    shuffles: int
    errors: tuple
    features: tuple | None = None
    error_slack: tuple = (5, 3)  # on wpbc60, whose 110 rows are nearly noise, and on the others
    feature_slack: tuple = (2.5, 7)  # up to 13 columns, and above
    parameters: dict = {}  # noqa: RUF012


COLUMNS = {
    "rlp": Column("rlp", 5, (40.9, 27.7, 31.9, 16.2, 13.4, 22.5, 3.4)),
    "svm": Column("svm", 5, (33.6, 18.1, 32.5, 15.8, 13.4, 23.2, 2.9)),
    "fsv": Column(
        "fsv",
        5,
        (36.4, 18.1, 36.2, 23.2, 21.7, 28.9, 4.8),
        (0.4, 0.0, 2.1, 1.8, 2.3, 0.7, 2.4),
        (5, 5),
        (2.5, 2.5),
    ),
    "l2-l1": Column(
        "l2-l1",
        5,
        (35.5, 17.4, 35.1, 16.5, 13.4, 25.1, 3.2),
        (12.4, 12.6, 6.0, 9.9, 24.8, 6.6, 8.7),
    ),
    "l2-l0": Column(
        "l2-l0", 5, (37.3, 18.1, 34.2, 16.5, 15.7, 24.7, 3.1), (13.4, 2.9, 5.0, 8.2, 14.0, 6.1, 7.9)
    ),
    "gaussian-svm": Column(
        "gaussian-svm", 5, (32.7, 16.8, 33.3, 15.8, 7.1, 23.4, 2.9), error_slack=(3, 3)
    ),
    "quadratic-fsv": Column(
        "quadratic-fsv",
        1,
        (37.3, 18.1, 32.5, 32.3, 10.5, 29.9, 9.4),
        (3.2, 0.0, 3.2, 9.2, 32.9, 4.7, 5.9),
        (4, 4),
        (np.inf, np.inf),
    ),
    "alignment-tuned": Column(
        "alignment",
        1,
        (35.5, 18.1, 35.4, 23.6, 7.7, 27.0, 4.2),
        (4.4, 1.9, 2.5, 3.2, 6.6, 1.4, 2.8),
        (7, 4),
        (2, 2),
        {"sparsity": None},
    ),
    "alignment": Column(
        "alignment",
        5,
        (38.2, 17.4, 29.6, 19.9, 7.1, 25.9, 4.0),
        (9.0, 6.5, 4.0, 4.2, 8.9, 2.0, 3.0),
        (7, 4),
        (1, 1),
    ),
}


def measure(column, table):
    estimator = estimator_of(column.method, seed=0).set_params(**column.parameters)
    X, y = table.drop(columns="label"), table["label"]
    results = [
        cross_validate(estimator, X, y, tuning="thesis", seed=seed)
        for seed in range(column.shuffles)
    ]
    figures = [(100 * result.error.mean(), result.n_selected.mean()) for result in results]
    return np.mean(figures, axis=0).tolist()


def compare(column, name):
    table = pd.read_csv(DATA / "tabular" / f"{name}.csv")
    place = SETS.index(name)
    error, features = measure(column, table)
    published = column.features[place] if column.features else None
    excess = error - column.errors[place]
    # Quadratic FSV may do better than published by any amount.
    distance = excess if column.method == "quadratic-fsv" else abs(excess)
    close = distance <= column.error_slack[name != "wpbc60"]
    if published is not None:
        n_columns = table.shape[1] - 1
        close &= abs(features - published) <= column.feature_slack[n_columns > 13]
    return [name, published, features, column.errors[place], error, "yes" if close else "NO"]


if __name__ == "__main__":
    headers = ["set", "features: thesis", "dwsc", "error %: thesis", "dwsc", "within tolerance"]
    for title in sys.argv[1:] or COLUMNS:
        show(title, headers, [compare(COLUMNS[title], name) for name in SETS])
