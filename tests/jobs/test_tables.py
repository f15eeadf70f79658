import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, load_wine

import dwsc
from dwsc.validation.methods import METHODS

QUICK = "--method", "fsv", "--folds", 3


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Three classes, with names and IDs that a spreadsheet would take for formulas."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    table = X.iloc[:, [0, 2, 6, 9, 10]].assign(
        label=np.array(["=red", "rosé", "white"])[y], id=[f"@{n}" for n in y.index]
    )
    table.to_csv(path := tmp_path_factory.mktemp("wine") / "wine.csv", index=False)
    return path


@pytest.mark.parametrize("method", METHODS)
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
    assert report.count("<img") == 2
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
    bars = dwsc.plot.selection_frequency(result, axes=Figure().add_subplot())
    shown = {
        name.get_text(): bar.get_width()
        for name, bar in zip(bars.get_yticklabels(), bars.patches, strict=True)
    }
    assert shown == {
        name: share for name, share in result.selection_frequency.to_series().items() if share
    }
