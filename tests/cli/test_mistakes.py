"""What a newcomer gets wrong, and whether the answer leads to the fix."""

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_wine

import dwsc
from dwsc.cli import main


@pytest.fixture
def folder(phantom, tmp_path, monkeypatch):
    scan, labels = phantom
    monkeypatch.chdir(tmp_path)
    dwsc.write_volume((scan.clip(-50, 150) + 50).astype(np.uint8), "patients/1/image.nii.gz")
    dwsc.write_volume(labels, "labels.nii.gz")
    dwsc.write_volume(labels[2:], "cropped.nii.gz")
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.assign(label=y.map(dict(enumerate(["Barolo", "Grignolino", "Barbera"])))).to_csv(
        "wine.csv", index=False
    )
    np.savetxt("beats.tsv", np.column_stack([y, X]), delimiter="\t")


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        (
            "train --scan labels.nii.gz patients/1/image.nii.gz -o m.dwsc",
            "the image comes before its labels",
        ),
        ("train --scan patients/1/image.nii.gz -o m.dwsc", "a path is missing before -o"),
        ("train patients/1/image.nii.gz labels.nii.gz -o m.dwsc", "Give it as --scan IMAGE LABELS"),
        ("segment labels.nii.gz MODEL -o out.nii.gz", "the model comes first"),
        ("predict wine.csv MODEL -o out.csv", "the model comes first"),
        ("segment MODEL patients -o out.nii.gz", "patients/*/image.nii.gz"),
        ("select beats.tsv", "has no header"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(folder, model_file, command, remedy):
    done = CliRunner().invoke(
        main, [str(model_file) if word == "MODEL" else word for word in command.split()]
    )
    assert done.exit_code in (1, 2)
    assert remedy in done.stderr


def test_labels_of_another_shape_are_pointed_out(folder, run):
    assert "(45, 70, 93)" in run("score", "labels.nii.gz", "cropped.nii.gz").log
    assert "shape" not in run("score", "labels.nii.gz", "labels.nii.gz").log


def test_info_tells_a_table_from_signals(folder, run):
    table = run("info", "wine.csv").result
    assert (table["kind"], table["rows"]) == ("table", 178)
    assert table["classes"] == {"Barbera": 48, "Barolo": 59, "Grignolino": 71}
    assert run("info", "beats.tsv").result["kind"] == "signals"


def test_a_weight_names_its_class(folder, run):
    fixed = "--method", "l2-l0", "--C", 100, "--D", 1
    result = run("select", "wine.csv", "--folds", 0, *fixed).result
    [proline] = [row for row in result["leading_features"] if row["feature"] == "proline"]
    assert (proline["weight"] > 0) == (proline["for_class"] == "Barolo")


def test_swapped_arguments_of_save_model_are_named(segmenter):
    with pytest.raises(dwsc.InputError, match="the model first"):
        dwsc.save_model("model.dwsc", segmenter)
