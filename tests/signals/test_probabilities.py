"""The probabilities and the AUC of `dwsc predict`, for signals and for tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score


@pytest.mark.parametrize(
    "training",
    [
        "signals train",
        "signals train --method thesis --wavelet db2",
        "select --method l2-l1",
    ],
)
def test_probabilities_come_true_on_new_records(training, run, tmp_path):
    rng = np.random.default_rng(0)
    for name, count in [("old", 300), ("new", 1500)]:
        y = np.arange(count) % 2
        X = rng.normal(size=(count, 16)) + 0.3 * y[:, None] * (-1) ** np.arange(16)
        pd.DataFrame(X).add_prefix("t").assign(label=y).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    model, output = tmp_path / "m.dwsc", tmp_path / "p.csv"
    run(*training.split(), tmp_path / "old.csv", "--folds", 3, "-o", model)
    result = run("predict", model, tmp_path / "new.csv", "-o", output).result

    table = pd.read_csv(output)
    probabilities = table[["probability_0", "probability_1"]].to_numpy()
    assert (probabilities.argmax(axis=1) == table["prediction"]).all()
    assert probabilities.max(axis=1).mean() == pytest.approx(1 - result["error"], abs=0.06)
    assert result["auc"] == pytest.approx(roc_auc_score(y, probabilities[:, 1]), abs=1e-3)
