import json
import shutil

import numpy as np
import pytest

import dwsc


@pytest.fixture
def inbox(phantom, tmp_path):
    for name in ("a.nii.gz", "b.zarr"):
        dwsc.write_volume(phantom[0], tmp_path / "inbox" / name)
    return tmp_path / "inbox"


def outcomes(result):
    return {scan["result"]: scan["outcome"] for scan in result["by_scan"]}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_bad_scan_is_listed_and_the_rest_go_on(
    run, request, model_file, inbox, expected, tmp_path, on_cluster
):
    (inbox / "bad.nii.gz").write_bytes((inbox / "a.nii.gz").read_bytes()[:5000])
    where = ("--scheduler", request.getfixturevalue("cluster").address) if on_cluster else ()
    batch = "segment", model_file, inbox, "-o", tmp_path / "results", "--settle", 0, *where
    result = run(*batch, status=1).result
    assert outcomes(result) == {"a.nii.gz": "done", "b.nii.gz": "done", "bad.nii.gz": "failed"}
    assert "bad.nii.gz cannot be read" in result["failures"][0]["error"]
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "results/b.nii.gz"), expected)
    progress = run("status", tmp_path / "results").result
    assert (progress["done"], progress["total"], progress["complete"]) == (2, 3, False)
    shutil.copy(inbox / "a.nii.gz", inbox / "bad.nii.gz")
    assert outcomes(run(*batch).result) == {
        "a.nii.gz": "skipped",
        "b.nii.gz": "skipped",
        "bad.nii.gz": "done",
    }
    assert run("status", tmp_path / "results").result["complete"]
    manifest = json.loads((tmp_path / "results/manifest.json").read_text())
    assert manifest["versions"]["dwsc"] == dwsc.__version__
    for scan in manifest["scans"]:
        assert scan["volumes"]["mottled"] == pytest.approx((expected == 2).sum() * 8 / 1000)
        assert {"seconds", "input_fingerprint", "output_fingerprint"} <= scan.keys()


def test_equal_names_in_different_folders_do_not_collide(run, model_file, inbox, tmp_path):
    other = shutil.copytree(inbox, tmp_path / "other")
    result = run(
        "segment",
        model_file,
        inbox / "a.nii.gz",
        other / "a.nii.gz",
        other / "b.zarr",
        "-o",
        tmp_path / "out",
    )
    assert outcomes(result.result) == dict.fromkeys(
        ["inbox/a.nii.gz", "other/a.nii.gz", "b.nii.gz"], "done"
    )


def test_a_scan_that_is_still_arriving_is_left_for_later(run, model_file, inbox, tmp_path):
    result = run("segment", model_file, inbox, "-o", tmp_path / "results", "--settle", 3600).result
    assert set(outcomes(result).values()) == {"unsettled"}
    assert not list((tmp_path / "results").glob("*.nii.gz"))


def test_an_empty_folder_is_nothing_to_do(run, model_file, tmp_path):
    (tmp_path / "inbox").mkdir()
    assert (
        run("segment", model_file, tmp_path / "inbox", "-o", tmp_path / "results").result["done"]
        == 0
    )
