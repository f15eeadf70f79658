import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, load_wine

import dwsc
from dwsc.validation.methods import TABLE_METHODS

QUICK = "--method", "fsv", "--folds", 3
SVM = "--method", "svm", "--C", 1


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Three classes, with names and IDs that a spreadsheet would take for formulas."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    table = X.iloc[:, [0, 2, 6, 9, 10]].assign(
        label=np.array(["=red", "rosé", "white"])[y], id=[f"@{n}" for n in y.index]
    )
    table.to_csv(path := tmp_path_factory.mktemp("wine") / "wine.csv", index=False)
    return path


@pytest.mark.parametrize("method", TABLE_METHODS)
def test_every_method_selects_saves_and_predicts(run, wine, tmp_path, method):
    fixed = ["--C", 100] * method.startswith("l2")
    result = run(
        "select", wine, "--method", method, "--folds", 2, *fixed, "-o", tmp_path / "m.dwsc"
    ).result
    assert result["error"] < 0.2 < result["majority_error"]
    assert 1 <= result["n_selected"] <= 5
    table = pd.read_csv(wine)
    table[[*result["selected"][::-1], "id"]].assign(note="new").to_csv(
        tmp_path / "new.csv", index=False
    )
    run("predict", tmp_path / "m.dwsc", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["id"].tolist() == ("'" + table["id"]).tolist()
    predicted = dwsc.load_model(tmp_path / "m.dwsc").predict(table)
    assert written["prediction"].tolist() == [
        "'=red" if name == "=red" else name for name in predicted
    ]
    assert np.mean(predicted != table["label"]) < 0.15


def test_a_model_is_reused_and_nothing_else_is_replaced(run, wine, tmp_path):
    model, out = tmp_path / "m.dwsc", tmp_path / "out.csv"
    first, again = (run("select", wine, *QUICK, "-o", model) for _ in range(2))
    assert first.result == again.result
    assert "already trained" in again.log
    assert (
        "--overwrite"
        in run("select", wine, *QUICK, "--seed", 1, "-o", model, status=2).result["error"]
    )
    assert (
        "overlaps the input"
        in run("select", wine, "-o", wine, "--overwrite", status=2).result["error"]
    )
    assert (
        "overlaps the input"
        in run("predict", model, wine, "-o", wine, "--overwrite", status=2).result["error"]
    )
    out.write_text("notes")
    assert "--overwrite" in run("predict", model, wine, "-o", out, status=2).result["error"]
    assert out.read_text() == "notes"
    assert run("predict", model, wine, "-o", out, "--overwrite").result["error"] < 0.15
    assert run("info", model).result["selected"] == first.result["selected"]


def test_mistakes_are_named(run, wine, model_file, tmp_path):
    model, out = tmp_path / "m.dwsc", tmp_path / "out.csv"
    assert "--D does not apply" in run("select", wine, *QUICK, "--D", 1, status=2).result["error"]
    result = run("select", wine, "--method", "fsv", "--folds", 0, "-o", model).result
    assert result["error"] is None
    pd.read_csv(wine).drop(columns=result["selected"][0]).to_csv(tmp_path / "less.csv")
    assert (
        result["selected"][0]
        in run("predict", model, tmp_path / "less.csv", "-o", out, status=2).result["error"]
    )
    assert "dwsc segment" in run("predict", model_file, wine, "-o", out, status=2).result["error"]


def test_signals_are_predicted_by_the_same_command(run, tmp_path):
    rng, labels = np.random.default_rng(0), np.array(["slow", "fast"] * 10)
    waves = np.sin(
        np.outer(np.where(labels == "slow", 0.4, 2), np.arange(32)) + rng.uniform(0, 6, (20, 1))
    )
    pd.DataFrame(waves, labels).to_csv(tmp_path / "train.tsv", sep="\t", header=False)
    np.savetxt(tmp_path / "new.csv", -waves, delimiter=",")
    run("signals", "train", tmp_path / "train.tsv", "--folds", 0, "-o", tmp_path / "m.dwsc")
    run("predict", tmp_path / "m.dwsc", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == labels.tolist()


def test_the_example_job_writes_a_model_and_a_report(run, tmp_path):
    jobs = shutil.copytree(Path(__file__).parents[2] / "jobs", tmp_path / "jobs")
    load_breast_cancer(as_frame=True).frame.rename(columns={"target": "diagnosis"}).to_csv(
        tmp_path / "tumours.csv"
    )
    result = run("run", jobs / "select.toml").result
    assert result["error"] < 0.08
    report = (tmp_path / "tumours-fsv.html").read_text()
    assert report.count("<img") == 4
    assert all(name in report for name in result["selected"])


def test_the_pictures_show_the_result(wine):
    table = pd.read_csv(wine, index_col="id")
    result = dwsc.validation.cross_validate(
        dwsc.selection.L2L1SVC(), table.iloc[:, :-1], table["label"], folds=2
    )
    grid = dwsc.plot.validation_grid(result, Figure().add_subplot())
    errors = result.inner_error.mean("fold").sortby(["C", "D"])
    np.testing.assert_allclose(grid.images[0].get_array(), 100 * errors)
    column, row = grid.collections[0].get_offsets()[0].astype(int)
    assert (errors.C[row], errors.D[column]) == (result.chosen_C[0], result.chosen_D[0])
    curves = dwsc.plot.roc_curves(result, Figure().add_subplot()).lines[1:]
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in curves]
    assert np.mean(areas) == pytest.approx(result.auc.item(), abs=0.01)
    bars = dwsc.plot.selection_frequency(result, axes=Figure().add_subplot())
    shown = {
        name.get_text(): bar.get_width()
        for name, bar in zip(bars.get_yticklabels(), bars.patches, strict=True)
    }
    assert shown == {
        name: share for name, share in result.selection_frequency.to_series().items() if share
    }


@pytest.fixture
def doses(run, tmp_path):
    """A table whose two columns differ only in case, with its model saved as m.dwsc."""
    labels = np.array(["high", "low"] * 10)
    values = np.random.default_rng(0).normal(size=(20, 2)) + np.outer(labels == "low", [9, -9])
    table = pd.DataFrame(values, columns=["T", "t"]).assign(label=labels)
    table.to_csv(tmp_path / "t.csv", index=False)
    run("select", tmp_path / "t.csv", *SVM, "--folds", 0, "-o", tmp_path / "m.dwsc")
    return table


def predict(run, folder, table, *options, status=0):
    table.to_csv(folder / "new.csv", index=False)
    files = folder / "m.dwsc", folder / "new.csv", "-o", folder / "out.csv", "--overwrite"
    return run("predict", *files, *options, status=status).result


def test_case_is_ignored_only_where_it_tells_nothing_apart(run, doses, tmp_path):
    assert predict(run, tmp_path, doses.rename(columns={"label": "LABEL"}))["error"] == 0
    assert "uses: t." in predict(run, tmp_path, doses.drop(columns="t"), status=2)["error"]
    assert "--rate does not apply" in predict(run, tmp_path, doses, "--rate", 5, status=2)["error"]


def test_the_error_is_on_the_labels_that_the_model_knows(run, doses, tmp_path):
    result = predict(run, tmp_path, doses.assign(label=["HIGH", "Low.", "low", ""] * 5))
    assert (result["error"], result["labelled_rows"]) == (pytest.approx(1 / 3), 15)
    result = predict(run, tmp_path, doses.assign(label=[1, 0] * 10))
    assert (result.get("error"), result["unknown_labels"]) == (None, [0, 1])


def test_empty_rows_keep_their_place_among_the_predictions(run, doses, tmp_path):
    doses.iloc[[0, 7, 19]] = np.nan
    assert predict(run, tmp_path, doses)["empty_rows"] == [1, 8, 20]
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["prediction"].fillna("").tolist() == doses["label"].fillna("").tolist()


@pytest.mark.parametrize(
    ("column", "names", "options"),
    [
        ("sample", [f"S{n}" for n in range(30)], []),
        ("mouse", [f"m{n}" for n in range(30)], []),
        ("cage", range(500, 530), ["--exclude", "cage"]),
    ],
)
def test_subjects_are_found_in_columns_that_are_no_features(run, tmp_path, column, names, options):
    rng, subject = np.random.default_rng(0), np.arange(120) // 4
    table = pd.DataFrame(rng.normal(size=(30, 80))[subject] + rng.normal(size=(120, 80)))
    table = table.add_prefix("g").assign(label=subject % 2, **{column: np.array(names)[subject]})
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "t.csv", index=False)
    result = run("select", tmp_path / "t.csv", *SVM, "--folds", 3, *options).result
    assert result["held_out_by"] == f"3 folds, by {column}"
    assert result["error"] > 0.3
    assert [entry["column"] for entry in result["left_out"]] == [column]
