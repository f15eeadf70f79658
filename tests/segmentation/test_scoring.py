from pathlib import Path

import numpy as np
import pytest
import SimpleITK
import tifffile
from scipy import ndimage

import dwsc
from dwsc.base.summaries import summary_of

SPACING = (2.5, 0.8, 1.1)
ORGANS = {1: "liver", 2: "spleen"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blobs(seed, shape=(140, 30, 40)):
    """Two classes, which are alike for all seeds but not equal."""
    shared = np.random.default_rng(0).normal(size=shape)
    own = np.random.default_rng(seed).normal(size=shape)
    field = ndimage.gaussian_filter(shared + 0.7 * own, 3)
    return np.digitize(field / field.std(), [0.5, 1.3]).astype(np.uint8)


def ball(centre=(20, 20, 20), radius=8):
    offsets = np.indices((40, 40, 40)) - np.reshape(centre, (3, 1, 1, 1))
    return (np.linalg.norm(offsets, axis=0) < radius).astype(np.uint8)


def spaced(labels, names=None, spacing=SPACING):
    return dwsc.open_volume(labels, spacing).assign_attrs(names=names or {})


def by_name(records, key):
    return {record["name"]: record[key] for record in records}


def distances_by_simpleitk(source, target, spacing):
    """From each surface voxel of one mask to the nearest of the other, in 2-D or 3-D."""
    surfaces = []
    for mask in (source, target):
        image = SimpleITK.GetImageFromArray(np.pad(mask, 1).astype(np.uint8))
        image.SetSpacing(spacing[::-1])
        surfaces.append(SimpleITK.BinaryContour(image, fullyConnected=False))
    gaps = SimpleITK.SignedMaurerDistanceMap(
        surfaces[1], squaredDistance=False, useImageSpacing=True
    )
    on_source = SimpleITK.GetArrayFromImage(surfaces[0]) > 0
    return SimpleITK.GetArrayFromImage(gaps)[on_source].clip(min=0)


@pytest.mark.parametrize("shape", [(140, 30, 40), (60, 2100)])
def test_scores_equal_simpleitk_s(shape):
    ours, theirs = blobs(1, shape), blobs(2, shape)
    spacing = SPACING[-len(shape) :]
    result = dwsc.score(spaced(ours), spaced(theirs), tolerance=1.5)
    overlap = SimpleITK.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*map(SimpleITK.GetImageFromArray, (ours, theirs)))
    assert [row["value"] for row in result["classes"]] == [1, 2]
    for row in result["classes"]:
        masks = ours == row["value"], theirs == row["value"]
        gaps = [distances_by_simpleitk(*pair, spacing) for pair in (masks, masks[::-1])]
        hausdorff95 = max(np.percentile(gap, 95) for gap in gaps)
        assert row["dice"] == pytest.approx(overlap.GetDiceCoefficient(row["value"]))
        assert row["hausdorff95"] == pytest.approx(hausdorff95, abs=1e-4)
        assert row["surface_dice"] == pytest.approx(np.mean(np.concatenate(gaps) <= 1.5))
        size = masks[1].sum() * np.prod(spacing)
        if len(shape) == 3:
            assert row["true_volume"] == pytest.approx(size / 1000)
        else:
            assert (row["true_area"], row["true_volume"]) == (pytest.approx(size), None)


def test_a_missed_class_is_in_every_mean():
    truth = blobs(1)
    result = dwsc.score(truth * (truth == 1), truth)
    assert [(row["dice"], row["hausdorff95"]) for row in result["classes"]] == [(1, 0), (0, None)]
    assert result["mean_dice"] == result["mean_surface_dice"] == 0.5
    assert result["mean_hausdorff95"] == pytest.approx(np.linalg.norm([139, 29, 39]) / 2)
    assert "diagonal" in summary_of(result)


def test_every_class_is_scored_or_listed_with_its_reason():
    truth = ball((10, 10, 10)) + 2 * ball((30, 30, 30)) + 4 * ball((10, 30, 30))
    prediction = truth * (truth != 2)
    result = dwsc.score(
        spaced(prediction, {0: "air", 1: "liver", 3: "cyst"}), spaced(truth, ORGANS)
    )
    assert by_name(result["classes"], "surface_dice") == {"liver": 1, "4": 1}
    assert by_name(result["not_scored"], "reason") == {
        "spleen": "the prediction does not name it",
        "cyst": "neither volume holds it",
    }
    assert "spleen" in summary_of(result)


@pytest.mark.parametrize(
    ("spacing", "given", "tolerance", "shown"),
    [
        ((5, 0.7, 0.7), None, 2, "(mm): 2.000"),
        (3, None, 2, "(mm): 2.000"),
        ("5um", None, 0.01, "(um): 10.0"),
        ("45,4,4nm", None, 8e-6, "(nm): 8.000"),
        ("5um", "20um", 0.02, "(um): 20.0"),
        (1, "0.5", 0.5, "(mm): 0.500"),
        (None, None, 2, "(voxels): 2.000"),
    ],
)
def test_the_tolerance_suits_the_voxels_and_is_reported(spacing, given, tolerance, shown):
    result = dwsc.score(ball((20, 20, 24)), ball(), tolerance=given, voxel_size=spacing)
    assert result["tolerance"] == pytest.approx(tolerance)
    assert f"surface tolerance {shown}" in summary_of(result)


@pytest.mark.parametrize(("tolerance", "spacing"), [("10um", None), ("wide", 1), (-1, 1)])
def test_a_tolerance_without_meaning_is_refused(tolerance, spacing):
    with pytest.raises(dwsc.InputError, match="`tolerance`"):
        dwsc.score(ball(), ball(), tolerance=tolerance, voxel_size=spacing)


@pytest.mark.parametrize(
    ("labels", "spacing", "unit"),
    [
        (ball(), 1, "ml"),
        (ball(), "50um", "mm^3"),
        (ball(), "1um", "um^3"),
        (ball()[20], "1um", "um^2"),
        (ball(), None, "voxels"),
    ],
)
def test_sizes_are_shown_in_one_unit_that_suits_them(labels, spacing, unit):
    text = summary_of(dwsc.score(labels, labels, voxel_size=spacing))
    assert text.count("true (") == text.count(f"true ({unit})") == 1


def test_a_spacing_is_never_invented_but_may_come_from_the_truth():
    [bare] = dwsc.score(ball(), ball())["classes"]
    assert (bare["true_volume"], bare["true_voxels"]) == (None, ball().sum())
    [measured] = dwsc.score(ball(), spaced(ball(), spacing=10))["classes"]
    assert measured["predicted_volume"] == pytest.approx(ball().sum())


def test_truth_beyond_a_cropped_prediction_is_missed():
    truth = spaced(ball((10, 10, 10)) + ball((30, 30, 30)))
    [row] = dwsc.score(truth[20:, 20:, :19:-1], truth)["classes"]
    assert row["dice"] == pytest.approx(2 / 3)


def test_a_truth_that_cuts_an_object_is_scored_only_where_it_reaches():
    prediction = spaced(ball() + ball((35, 35, 35), radius=4))
    cut = dwsc.score(prediction, spaced(ball())[:20])
    assert cut["mean_dice"] == cut["mean_surface_dice"] == 1
    assert "only that part" in summary_of(cut)
    # A file that is cropped to its objects says that the rest is background.
    tight = dwsc.score(prediction, spaced(ball())[13:28, 13:28, 13:28])
    assert tight["mean_dice"] == dwsc.score(prediction, ball())["mean_dice"] < 1


def test_folders_are_matched_by_name(run):
    seeds = {"ours/a.nii": 1, "ours/b.zarr": 2, "true/a.nii.gz": 1, "true/b.nii.gz": 3}
    for name, seed in seeds.items():
        dwsc.write_volume(spaced(blobs(seed)), name)
    result = run("score", "ours", "true").result
    assert result["by_scan"]["a"]["mean_dice"] == 1
    second = dwsc.score(blobs(2), blobs(3))["mean_dice"]
    assert result["mean_dice"] == pytest.approx((1 + second) / 2)
    Path("true/b.nii.gz").unlink()
    assert "no volume named b" in run("score", "ours", "true", status=2).result["error"]


def test_a_folder_s_means_lose_no_scan_and_no_class(run):
    truth = ball((10, 10, 10)) + 2 * ball((30, 30, 30))
    for name in "abc":
        dwsc.write_volume(spaced(truth, ORGANS), f"true/{name}.nii")
    dwsc.write_volume(spaced(truth, ORGANS), "ours/a.nii")
    dwsc.write_volume(spaced(truth // 2, {1: "Spleen"}), "ours/b.nii")
    result = run("score", "ours", "true").result
    assert by_name(result["classes"], "dice") == pytest.approx({"liver": 1 / 3, "spleen": 2 / 3})
    assert result["unpredicted"] == ["c"]
    assert "count as missed: c" in summary_of(result)
    result = run("score", "ours", "true", "--only-predicted").result
    assert by_name(result["classes"], "dice") == {"liver": 0.5, "spleen": 1}


def test_a_folder_of_images_is_scored_image_by_image(run):
    ours, theirs = ball((20, 20, 23))[15:26], ball()[15:26]
    for folder, labels in (("ours", ours), ("true", theirs)):
        Path(folder).mkdir()
        for number, plane in enumerate(labels):
            tifffile.imwrite(f"{folder}/{number}.tif", plane)
    result = run("score", "ours", "true").result
    alone = [dwsc.score(*planes)["mean_dice"] for planes in zip(ours, theirs, strict=True)]
    assert result["mean_dice"] == pytest.approx(np.mean(alone))
    whole = dwsc.score(ours, theirs)
    assert run("score", "ours", "true", "--stack").result == whole
    assert result["classes"][0]["pooled_dice"] == pytest.approx(whole["mean_dice"])
    for path in list(Path("true").iterdir()):
        path.rename(path.with_stem(f"slice{path.stem}"))
    assert dwsc.score("ours", "true") == whole


def test_results_in_subfolders_are_scored_against_truths_of_any_format():
    Path("ours/.dwsc").mkdir(parents=True)
    for name, shift in [("a", 0), ("day2/a", 3), ("day2/b", 60)]:
        dwsc.write_volume(ball((20, 20, 20 - shift))[20], f"ours/{name}.tif")
        dwsc.write_volume(255 * ball()[20], f"true/{name}.png")
    dwsc.write_volume(ball()[20], "ours/a.probabilities.zarr")
    result = dwsc.score("ours", "true")
    dice = {name: scan["mean_dice"] for name, scan in result["by_scan"].items()}
    assert dice == {"a": 1, "day2/a": pytest.approx(0.76, abs=0.02), "day2/b": 0}
    assert [row["scans"] for row in result["classes"]] == [3]


@pytest.mark.parametrize("option", ["stack", "only_predicted"])
def test_options_for_folders_are_refused_for_two_volumes(option):
    with pytest.raises(dwsc.InputError, match=f"`{option}`"):
        dwsc.score(ball(), ball(), **{option: True})


def test_each_truth_of_a_folder_may_be_a_folder_of_masks(tmp_path):
    labels = np.zeros((6, 8, 10), np.uint8)
    labels[1:3, 2:6, 2:6] = 1
    labels[4, 2:6, 2:6] = 2
    named = dwsc.open_volume(labels, 1).assign_attrs(names={1: "spleen", 2: "liver"})
    dwsc.write_volume(named, tmp_path / "results/a.nii")
    for scan in "ab":
        for value, name in named.attrs["names"].items():
            mask = dwsc.open_volume(labels == value, 1)
            dwsc.write_volume(mask, tmp_path / f"truths/{scan}/{name}.nii")
    result = dwsc.score(tmp_path / "results", tmp_path / "truths")
    assert result["by_scan"]["a"]["mean_dice"] == 1
    assert (result["unpredicted"], result["mean_dice"]) == (["b"], 0.5)
