import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import dwsc
from dwsc.cli import main


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_demo_segments_well_draws_a_picture_and_can_run_again(run, tmp_path):
    result = run("demo", tmp_path).result
    assert result["mean_dice"] > 0.9
    assert np.ptp(imread(result["picture"])[..., :3], axis=-1).max() > 0.2
    before = snapshot(tmp_path)
    assert "mean Dice: 0.9" in CliRunner().invoke(main, ["demo", str(tmp_path)]).stdout
    assert snapshot(tmp_path) == before


def test_help_imports_nothing_heavy():
    code = "import sys, dwsc.cli; print({'numpy', 'dask', 'numba', 'zarr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_segmenting_imports_neither_scikit_learn_nor_pandas(model_file, scan_store, tmp_path):
    code = (
        "import sys, dwsc; dwsc.load_model(sys.argv[1]).segment(*sys.argv[2:]);"
        "print({'sklearn', 'pandas', 'distributed'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, model_file, scan_store, tmp_path / "labels.zarr"]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_ingest_train_and_info(run, phantom, tmp_path):
    for volume, name in zip(phantom, ("scan.nii.gz", "labels.nii.gz"), strict=True):
        dwsc.write_volume(volume, tmp_path / name)
    run("ingest", tmp_path / "scan.nii.gz", tmp_path / "scan.zarr")
    facts = run("info", tmp_path / "scan.zarr").result
    assert (facts["shape"], facts["spacing"], facts["orientation"]) == (
        [47, 70, 93],
        [2, 2, 2],
        "LPS",
    )
    (tmp_path / "scans.csv").write_text("image,labels\nscan.zarr,labels.nii.gz\n")
    train = (
        "train",
        "--scans",
        tmp_path / "scans.csv",
        "-o",
        tmp_path / "model.dwsc",
        "--preset",
        "quick",
    )
    first = run(*train, "--spacing", 3)
    assert "mottled" in first.log
    assert first.result["spacing"] == [3, 3, 3]
    assert first.result["selected_features"] == len(first.result["selected"]) > 0
    assert run("info", tmp_path / "model.dwsc").result["classes"] == first.result["classes"]
    assert "already trained" in run(*train, "--spacing", 3).log
    assert "--overwrite" in run(*train, status=2).result["error"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("segment MODEL absent.nii.gz -o out.zarr", "absent.nii.gz does not exist"),
        ("segment absent.dwsc scan.nii.gz -o out.zarr", "absent.dwsc does not exist"),
        ("segment scan.nii.gz scan.nii.gz -o out.zarr", "is not a dwsc model"),
        ("segment MODEL cut.nii.gz -o out.zarr", "cut.nii.gz cannot be read"),
        ("segment MODEL noise.nii -o out.nii", "noise.nii cannot be read"),
        ("ingest cut.nii.gz out.zarr", "cut.nii.gz cannot be read"),
        ("segment MODEL scan.nii.gz -o out.vtk", "ends in"),
        ("segment MODEL scan.nii.gz -o labels.nii.gz", "--overwrite"),
        ("segment MODEL scan.nii.gz -o noise.nii", "not written by dwsc"),
        ("segment MODEL scan.nii.gz -o notes.zarr --overwrite", "never replaces"),
        ("segment MODEL scan.nii.gz -o scan.nii.gz --overwrite", "overlaps the input"),
        ("segment MODEL cut.nii.gz -o labels.nii.gz --overwrite", "cannot be read"),
        ("segment MODEL scan.nii.gz -o noise.nii/out.zarr", "cannot be written"),
        ("segment MODEL scan.nii.gz -o out.zarr --memory-limit 310MB", "--memory-limit"),
        (
            "train --scan scan.nii.gz labels.nii.gz -o labels.nii.gz --overwrite",
            "overlaps the input",
        ),
        ("train --scan scan.nii.gz labels.nii.gz -o noise.nii", "not a dwsc model"),
        ("train --scan labels.nii.gz scan.nii.gz -o out.dwsc", "image comes before its labels"),
        (
            "train --scan scan.nii.gz labels.nii.gz --classes 1 --label-mode scribbles -o out.dwsc",
            "single class",
        ),
        ("train -o out.dwsc", "--scan"),
        ("status absent.zarr", "not an output"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(
    run, phantom, model_file, tmp_path, monkeypatch, command, message
):
    monkeypatch.chdir(tmp_path)
    for volume, name in zip(phantom, ("scan.nii.gz", "labels.nii.gz"), strict=True):
        dwsc.write_volume(volume, name)
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "scan.nii.gz").read_bytes()[:90_000])
    (tmp_path / "noise.nii").write_bytes(np.random.default_rng(0).bytes(1000))
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr/mine.txt").write_text("mine")
    before = snapshot(tmp_path)
    outcome = run(*(model_file if word == "MODEL" else word for word in command.split()), status=2)
    assert message in outcome.result["error"]
    assert outcome.log.count("Error:") == 1
    assert snapshot(tmp_path) == before
