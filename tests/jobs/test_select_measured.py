"""A table from `dwsc measure`, and a table as it was collected, go into `select` as they are."""

import numpy as np
import pandas as pd
import pytest

import dwsc

QUICK = "--folds", 3


@pytest.fixture
def measured(tmp_path):
    """Four objects in each of 16 scans. Their texture and their place differ by diagnosis."""
    rng = np.random.default_rng(0)
    scan = np.arange(64) // 4
    table = pd.DataFrame({"scan": [f"{n:03}" for n in scan], "class": "2"})
    table["object"] = np.arange(64) % 4 + 1
    table["voxels"] = rng.integers(100, 9000, 64)
    for name in ("volume_mm3", "centre_x_mm", "box_min_x_mm", "texture_a", "texture_b"):
        table[name] = rng.normal(size=64) + 9 * (scan % 2) * (name[-1] in "am")
    table.to_csv(tmp_path / "objects.csv", index=False)
    return table.assign(diagnosis=np.where(scan % 2, "ill", "well"))


def select(run, folder, labels, *options, status=0):
    labels.to_csv(folder / "labels.csv", index=False)
    files = folder / "objects.csv", "--labels", folder / "labels.csv"
    return run("select", *files, *QUICK, *options, status=status).result


def test_labels_by_scan(run, measured, tmp_path):
    cohort = measured[["scan", "diagnosis"]].drop_duplicates()[::-1]
    result = select(run, tmp_path, cohort, "-o", tmp_path / "m.dwsc")
    assert (result["selected"], result["held_out_by"]) == (["texture_a"], "3 folds, by scan")
    assert result["offered_features"] == 3
    run("predict", tmp_path / "m.dwsc", tmp_path / "objects.csv", "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["scan/object"][5] == "001/2"
    assert np.mean(written["prediction"] == measured["diagnosis"]) > 0.95
    assert select(run, tmp_path, cohort, "--keep", "centre_x_mm")["offered_features"] == 4


def test_in_python(measured):
    result = dwsc.validation.cross_validate(
        dwsc.svm.KernelSVC(1), measured.drop(columns="diagnosis"), measured["diagnosis"], folds=3
    )
    assert result.feature.values.tolist() == ["volume_mm3", "texture_a", "texture_b"]
    assert result.held_out_by == "3 folds, by scan"


def test_labels_for_some_objects(run, measured, tmp_path):
    result = select(run, tmp_path, measured[["scan", "object", "diagnosis"]][2:])
    assert result["left_out_rows"] == [
        {"row": name, "reason": "it has no label"} for name in ("000/1", "000/2")
    ]
    unplaced = measured[["object", "diagnosis"]][:4]
    assert "several scans" in select(run, tmp_path, unplaced, status=2)["error"]


def test_the_class_is_the_target_without_labels(run, measured, tmp_path):
    table = measured.assign(**{"class": measured.pop("diagnosis")}).drop(columns="object")
    table.loc[7, "voxels"] = 0
    table.to_csv(tmp_path / "classes.csv", index=False)
    result = run("select", tmp_path / "classes.csv", *QUICK).result
    assert (result["selected"], result["n_left_out_rows"]) == (["texture_a"], 1)


@pytest.mark.parametrize(
    ("target", "most", "unlabelled"), [("Sex", 0.11, 11), ("Species", 0.02, 0)]
)
def test_penguins_as_they_were_collected(run, data, tmp_path, target, most, unlabelled):
    table, model = data / "tabular/penguins.csv", tmp_path / "m.dwsc"
    result = run("select", table, "--target", target, *QUICK, "-o", model).result
    assert result["error"] < most
    assert result["held_out_by"] == "3 folds, by Individual ID"
    assert result.get("n_left_out_rows", 0) == unlabelled
    left_out = {record["column"] for record in result["left_out"]}
    assert left_out >= {"Sample Number", "Individual ID", "Date Egg", "Comments"}
    assert run("predict", model, table, "-o", tmp_path / "out.csv").result["rows"] == 344
