import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

import dwsc

SPACING = (2.5, 0.8, 1.1)


def blobs(seed, shape=(140, 30, 40)):
    rng = np.random.default_rng
    field = ndimage.gaussian_filter(
        rng(0).normal(size=shape) + 0.7 * rng(seed).normal(size=shape), 3
    )
    return np.digitize(field / field.std(), [0.5, 1.3]).astype(np.uint8)


def distances_by_simpleitk(source, target):
    """From each surface voxel of one mask to the nearest of the other."""
    surfaces = []
    for mask in (source, target):
        image = SimpleITK.GetImageFromArray(np.pad(mask, 1).astype(np.uint8))
        image.SetSpacing(SPACING[::-1])
        surfaces.append(SimpleITK.BinaryContour(image, fullyConnected=False))
    gaps = SimpleITK.SignedMaurerDistanceMap(
        surfaces[1], squaredDistance=False, useImageSpacing=True
    )
    return np.maximum(
        SimpleITK.GetArrayFromImage(gaps)[SimpleITK.GetArrayFromImage(surfaces[0]) > 0], 0
    )


def test_scores_equal_simpleitk_s():
    ours, theirs = blobs(1), blobs(2)
    result = dwsc.score(
        dwsc.open_volume(ours, SPACING), dwsc.open_volume(theirs, SPACING), tolerance=1.5
    )
    overlap = SimpleITK.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*map(SimpleITK.GetImageFromArray, (ours, theirs)))
    assert [row["value"] for row in result["classes"]] == [1, 2]
    for row in result["classes"]:
        masks = ours == row["value"], theirs == row["value"]
        gaps = [distances_by_simpleitk(*masks), distances_by_simpleitk(*masks[::-1])]
        assert row["dice"] == pytest.approx(overlap.GetDiceCoefficient(row["value"]))
        assert row["hausdorff95"] == pytest.approx(
            max(np.percentile(gap, 95) for gap in gaps), abs=1e-4
        )
        assert row["surface_dice"] == pytest.approx(np.mean(np.concatenate(gaps) <= 1.5))
        assert row["true_volume"] == pytest.approx(masks[1].sum() * np.prod(SPACING) / 1000)


def test_a_missed_class_has_no_distance_and_counts_as_zero():
    truth = blobs(1)
    result = dwsc.score(truth * (truth == 1), truth)
    assert [(row["dice"], row["hausdorff95"]) for row in result["classes"]] == [(1, 0), (0, None)]
    assert result["mean_dice"] == 0.5


def test_folders_are_matched_by_name(run, tmp_path):
    for name, seed in [
        ("ours/a.nii", 1),
        ("ours/b.zarr", 2),
        ("true/a.nii.gz", 1),
        ("true/b.nii.gz", 3),
    ]:
        dwsc.write_volume(dwsc.open_volume(blobs(seed), SPACING), tmp_path / name)
    result = run("score", tmp_path / "ours", tmp_path / "true").result
    assert result["by_scan"]["a"]["mean_dice"] == 1
    assert result["mean_dice"] == pytest.approx(
        (1 + dwsc.score(blobs(2), blobs(3))["mean_dice"]) / 2
    )
    (tmp_path / "true/b.nii.gz").unlink()
    assert (
        "no volume named b"
        in run("score", tmp_path / "ours", tmp_path / "true", status=2).result["error"]
    )
