import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from PIL import Image
from studies import write_series

import dwsc
from dwsc.io.volumes.collections import list_scans, name_in


def volumes_in(folder):
    return [name_in(folder, scan) for scan in list_scans(folder).scans]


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


@pytest.fixture
def batch(run, model_file, tmp_path):
    """Segments the folder inbox into results, and gives the command's result."""

    def segment(*options, status=0, model=model_file):
        folders = tmp_path / "inbox", "-o", tmp_path / "results"
        return run("segment", model, *folders, "--settle", 0, *options, status=status).result

    return segment


@pytest.fixture
def voxels(phantom):
    return phantom[0].values[14:26].clip(-1024)


def manifest_in(folder):
    return json.loads((folder / "results/manifest.json").read_text())


def ignored(result, inbox):
    return {Path(entry["path"]).relative_to(inbox).as_posix() for entry in result["ignored"]}


def test_a_series_that_has_grown_is_done_again_but_a_replaced_scan_is_not(
    batch, inbox, phantom, voxels, expected, tmp_path
):
    write_series(inbox / "ct", voxels[:8], steps=np.eye(3) * 2)
    batch()
    shutil.rmtree(inbox / "ct")
    write_series(inbox / "ct", voxels, steps=np.eye(3) * 2)
    dwsc.write_volume(phantom[0][::-1], inbox / "a.nii.gz", overwrite=True)
    result = batch(status=1)
    assert outcomes(result) == {"a.nii.gz": "failed", "b.nii.gz": "skipped", "ct.nii.gz": "done"}
    assert len(dwsc.open_volume(tmp_path / "results/ct.nii.gz")) == len(voxels)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "results/a.nii.gz"), expected)
    assert "pass --overwrite" in manifest_in(tmp_path)["scans"][0]["error"]


def test_everything_in_a_folder_is_done_or_listed(batch, inbox, voxels, tmp_path):
    write_series(inbox, voxels[:1])
    [stray] = {path.name for path in inbox.iterdir()} - {"a.nii.gz", "b.zarr"}
    write_series(inbox / "ct", voxels, steps=np.eye(3) * 2)
    (inbox / "site/7").mkdir(parents=True)
    for name in ("site/7/image.nii.gz", "ct/mask.nii.gz", "twin.nii.gz", "twin.nii"):
        shutil.copy(inbox / "a.nii.gz", inbox / name)
    for name in ("a.json", "site/scan.vtk", ".hidden.nii"):
        (inbox / name).write_text("{}")
    Image.new("RGB", (4, 4)).save(inbox / "preview.png")
    (inbox / "gone.nii").symlink_to("nowhere")
    (inbox / "site/back").symlink_to(inbox)
    result = batch(status=1)
    done = [name for name, outcome in outcomes(result).items() if outcome == "done"]
    assert done == ["a.nii.gz", "b.nii.gz", "ct.nii.gz", "site/7/image.nii.gz"]
    failed = [Path(failure["image"]).name for failure in result["failures"]]
    assert failed == ["gone.nii", "twin.nii", "twin.nii.gz"]
    left_out = {stray, "ct/mask.nii.gz", "preview.png", "site/back", "site/scan.vtk"}
    assert ignored(result, inbox) == ignored(manifest_in(tmp_path), inbox) == left_out
    assert volumes_in(tmp_path / "results") == ["a", "b", "ct", "site/7/image"]


def test_a_slice_of_another_study_does_not_rename_a_series(batch, voxels, tmp_path):
    write_series(tmp_path / "inbox/ct", voxels, steps=np.eye(3) * 2)
    write_series(tmp_path / "inbox", voxels[:1], StudyInstanceUID="1.2.3")
    result = batch()
    assert outcomes(result) == {"ct.nii.gz": "done"}
    assert len(result["ignored"]) == 1


def test_results_inside_the_folder_are_not_taken_for_scans(run, model_file, inbox):
    batch = "segment", model_file, inbox, "-o", inbox / "results", "--probabilities", "--settle", 0
    run(*batch)
    again = run(*batch).result
    assert (again["skipped"], again["done"], again["ignored"]) == (2, 0, [])
    assert volumes_in(inbox / "results") == volumes_in(inbox) == ["a", "b"]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_warnings_stay_with_their_scan(batch, request, inbox, phantom, tmp_path, on_cluster):
    dwsc.write_volume(phantom[0].astype("f4") * 50 + 90_000, inbox / "odd.nii")
    where = ("--scheduler", request.getfixturevalue("cluster").address) if on_cluster else ()
    for outcome in ("done", "skipped"):
        result = batch("--any-intensity", *where)
        *usual, odd = manifest_in(tmp_path)["scans"]
        assert [scan["warnings"] for scan in usual] == [[], []]
        assert odd["outcome"] == outcome
        assert "odd.nii" in odd["warnings"][0]
        assert result["warnings"] == odd["warnings"]


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[1]", b'{"job": 1}', b'{"fingerprints": []}'])
def test_damaged_records_cost_nothing(batch, inbox, tmp_path, damage):
    first = batch()
    (tmp_path / "results/.dwsc/scans/a.json").write_bytes(damage)
    (tmp_path / "results/manifest.json").write_text('{"versions": {"dw')
    again = batch()
    assert again["skipped"] == 2
    assert again["by_scan"][0]["voxels"] == first["by_scan"][0]["voxels"]


def test_an_unexpected_error_fails_one_scan(batch, inbox, monkeypatch):
    real = dwsc.Segmenter.apply

    def apply(segmenter, scan, **options):
        return 1 / 0 if scan.name.endswith("a.nii.gz") else real(segmenter, scan, **options)

    monkeypatch.setattr(dwsc.Segmenter, "apply", apply)
    result = batch(status=1)
    assert outcomes(result) == {"a.nii.gz": "failed", "b.nii.gz": "done"}
    assert "a.nii.gz: ZeroDivisionError" in result["failures"][0]["error"]


def disc(seed):
    """A noisy 2-D image with a bright disc, and the disc."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((48, 56)) - rng.integers(16, 32, (2, 1, 1))
    inside = (y**2 + x**2 < 100).astype("u1")
    return (rng.normal(70, 8, inside.shape) + 90 * inside).astype("u1"), inside


@pytest.fixture(scope="module")
def planar_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("planar") / "discs.dwsc"
    dwsc.save_model(dwsc.Segmenter(preset="quick").fit([disc(0), disc(1)]), path)
    return path


def test_a_model_of_images_labels_each_in_a_format_of_its_kind(batch, planar_model, tmp_path):
    (tmp_path / "inbox/more").mkdir(parents=True)
    results = {"1.png": "1.png", "2.jpg": "2.png", "more/3.tif": "more/3.tif"}
    for seed, name in enumerate(results, 2):
        Image.fromarray(disc(seed)[0]).save(tmp_path / "inbox" / name)
    scans = batch(model=planar_model)["by_scan"]
    assert [scan["result"] for scan in scans] == list(results.values())
    for seed, scan in enumerate(scans, 2):
        labels = np.asarray(Image.open(tmp_path / "results" / scan["result"]))
        assert np.mean(labels == disc(seed)[1]) > 0.97
        assert (scan["voxels"], scan["volumes"]) == ({"1": labels.sum()}, None)
    assert batch(model=planar_model)["skipped"] == 3


def test_images_are_one_stack_if_the_output_is_one_volume(run, planar_model, tmp_path):
    (tmp_path / "stack").mkdir()
    for seed in range(3):
        Image.fromarray(disc(seed)[0]).save(tmp_path / f"stack/{seed}.png")
    run("segment", planar_model, tmp_path / "stack", "-o", tmp_path / "stack.tif")
    assert dwsc.open_volume(tmp_path / "stack.tif").shape == (3, 48, 56)


def test_joined_scans_are_named_after_their_parts(
    run, model_file, inbox, expected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(inbox, "other")
    scans = [f"{folder}/a.nii.gz+{folder}/b.zarr" for folder in ("inbox", "other")]
    result = run("segment", model_file, *scans, "--channels", 1, "-o", "out").result
    assert outcomes(result) == {"inbox/a+b.nii.gz": "done", "other/a+b.nii.gz": "done"}
    np.testing.assert_array_equal(dwsc.open_volume("out/other/a+b.nii.gz"), expected)


def test_detached_voxels_are_not_listed_as_left_out(tmp_path, monkeypatch, voxels):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mhd", "b.nhdr"):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels), name)
    listing = list_scans(Path())
    assert (listing.scans, listing.ignored) == ([Path("a.mhd"), Path("b.nhdr")], {})
