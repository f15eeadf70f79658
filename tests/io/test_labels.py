"""Voxels read as labels or masks, and labels that cover only part of a scan."""

import nibabel
import numpy as np
import pytest
import SimpleITK

import dwsc
from dwsc.io.labels.alignment import aligned, coverage, cuts_an_object
from dwsc.io.labels.classes import only
from dwsc.io.labels.settings import Matching
from dwsc.io.labels.values import read_labels, read_mask
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.opening import as_volume, open_labels
from dwsc.io.volumes.volume import volume_in_memory

GRID = Grid.spaced((30, 40, 50), (2, 1, 1))
SCAN = volume_in_memory(np.zeros(GRID.shape), GRID)
Z, Y, X = np.indices(GRID.shape)
BALL = (((Z - 14) / 9.5) ** 2 + ((Y - 20) / 12.5) ** 2 + ((X - 22) / 14.5) ** 2 < 1).astype("u1")


def quantised(path, values, dtype):
    """A NIfTI file for which nibabel chose a slope and an intercept."""
    image = nibabel.Nifti1Image(np.asarray(values, float).T, np.eye(4))
    image.set_data_dtype(dtype)
    nibabel.save(image, path)
    return as_volume(path)


def cropped(values, part):
    """Part of some voxels on GRID, in its true place."""
    start = [cut.indices(size)[0] for cut, size in zip(part, GRID.shape, strict=True)]
    origin = GRID.affine[:3] @ (*start, 1)
    grid = Grid.from_axes(values[part].shape, GRID.affine[:3, :3], origin)
    return volume_in_memory(values[part], grid)


@pytest.mark.parametrize(("dtype", "highest"), [("u1", 12), ("i1", 117), ("i2", 2035)])
def test_labels_that_a_slope_moved_are_whole(tmp_path, dtype, highest):
    labels = np.resize(np.arange(highest + 1), (8, 16, 16))
    volume = quantised(tmp_path / "a.nii.gz", labels, dtype)
    np.testing.assert_array_equal(read_labels(volume, volume.box), labels)
    np.testing.assert_array_equal(read_mask(volume, volume.box), labels > 0)
    chosen = dwsc.open_volume(tmp_path / "a.nii.gz", classes=1)
    np.testing.assert_array_equal(chosen, labels == 1)


@pytest.mark.parametrize("highest", [1, 100, 200, 1000])
def test_probabilities_and_scans_are_not_rounded_to_labels(tmp_path, highest):
    volume = quantised(tmp_path / "a.nii", np.linspace(0, highest, 512).reshape(8, 8, 8), "u1")
    with pytest.raises(dwsc.InputError, match="whole numbers"):
        read_labels(volume, volume.box)


@pytest.mark.parametrize("value", [0.98, -1, np.nan, np.inf])
def test_floats_that_no_slope_explains_are_refused(value):
    volume = volume_in_memory(np.where(X == 22, value, 1.0 * BALL), GRID)
    with pytest.raises(dwsc.InputError, match="whole numbers"):
        read_labels(volume, volume.box)


def test_nan_is_outside_a_mask(tmp_path):
    mask = volume_in_memory(np.where(BALL, 1, np.nan), GRID)
    np.testing.assert_array_equal(read_mask(mask, mask.box), BALL)
    dwsc.write_volume(mask, tmp_path / "ball.nii")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), BALL)


def test_coverage_is_where_the_labels_grid_reaches(orientations):
    part = np.s_[3:20, :, 10:]
    expected = np.zeros(GRID.shape)
    expected[part] = 1
    crop = cropped(BALL, part)
    for store in orientations[::11]:
        labels = volume_in_memory(*store(BALL[part], crop.grid))
        np.testing.assert_array_equal(coverage(labels, SCAN).read(SCAN.box), expected)
        assert coverage(volume_in_memory(*store(BALL, GRID)), SCAN) is None
    assert coverage(SCAN, crop) is None


@pytest.mark.parametrize(
    ("part", "is_cut"),
    [
        (np.s_[:, :, :], False),
        (np.s_[2:28, 3:38, 2:45], False),
        (np.s_[5:24, 8:33, 8:37], False),  # the ball's bounding box
        (np.s_[5:24, :, :], False),
        (np.s_[:14, :, :], True),
        (np.s_[:, :, 15:], True),
        (np.s_[5:24, 8:28, 8:37], True),
        (np.s_[14:15, :, :], True),
    ],
)
def test_a_cut_through_an_object_is_told_from_a_tight_crop(part, is_cut):
    assert cuts_an_object(cropped(BALL, part), SCAN) == is_cut


def test_the_scans_own_edge_and_the_crop_of_a_cuboid_cut_nothing():
    half = cropped(BALL, np.s_[:14, :, :])
    assert not cuts_an_object(cropped(BALL, np.s_[2:14, :, :]), half)
    assert not cuts_an_object(cropped(np.ones_like(BALL), np.s_[3:9, 4:12, 5:15]), SCAN)


def test_a_folder_of_cut_masks_is_known_to_be_cut(tmp_path):
    dwsc.write_volume(cropped(BALL, np.s_[:14, :, :]), tmp_path / "ball.nii")
    assert cuts_an_object(open_labels(tmp_path, SCAN), SCAN)


def test_a_crop_is_judged_by_all_its_structures_not_the_chosen_ones(tmp_path):
    cord = np.zeros_like(BALL)
    cord[1:14, 19:22, 21:24] = 1
    for name, mask in {"ball": BALL, "cord": cord}.items():
        dwsc.write_volume(cropped(mask, np.s_[1:24, 8:33, 8:37]), tmp_path / f"{name}.nii")
    assert not cuts_an_object(only(open_labels(tmp_path, SCAN), "cord", Matching()), SCAN)


def test_labels_align_with_a_scan_that_has_channels():
    scan = dwsc.open_volume(SCAN).expand_dims(c=["T1", "T2"])
    labels = dwsc.open_volume(cropped(BALL, np.s_[5:24, 8:33, 8:37]), reference=scan)
    np.testing.assert_array_equal(labels, BALL, strict=True)


def test_thick_labels_fill_thin_slices():
    thick = volume_in_memory(BALL[::3], Grid.spaced((10, 40, 50), (6, 1, 1)))
    filled = aligned(thick, SCAN).read(SCAN.box)
    np.testing.assert_array_equal(filled[2:29], np.repeat(BALL[3::3], 3, axis=0))


def test_a_small_flat_end_in_a_tight_crop_is_no_cut_but_a_sample_of_grains_is():
    with_cord = BALL.copy()
    with_cord[1:14, 19:22, 21:24] = 2
    assert not cuts_an_object(cropped(with_cord, np.s_[1:24, 8:33, 8:37]), SCAN)
    grains = (np.random.default_rng(0).random(GRID.shape) < 0.1).astype("u1")
    assert cuts_an_object(cropped(grains, np.s_[5:24, 8:33, 8:37]), SCAN)


@pytest.mark.parametrize("ending", ["tif", "zarr", "nii"])
def test_a_result_matches_labels_that_another_program_put_at_the_origin(tmp_path, ending, caplog):
    dwsc.write_volume(dwsc.open_volume(BALL, "5um"), result := tmp_path / f"result.{ending}")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(BALL), tmp_path / "itk.nrrd")
    nibabel.save(nibabel.Nifti1Image(BALL.T, np.eye(4)), tmp_path / "nibabel.nii")
    for truth in ("itk.nrrd", "nibabel.nii"):
        [row] = dwsc.score(result, tmp_path / truth)["classes"]
        assert row["dice"] == 1
        assert row["true_volume"] == pytest.approx(BALL.sum() * 5e-4**3)
    assert "voxel for voxel" in caplog.text


def test_a_value_that_was_painted_into_a_slicer_file_is_kept(tmp_path):
    dwsc.write_volume(volume_in_memory(BALL, GRID, {1: "ball"}), path := tmp_path / "a.seg.nrrd")
    image = SimpleITK.ReadImage(path)
    image[0, 0, 0] = 3
    SimpleITK.WriteImage(image, path)
    labels = dwsc.open_volume(path)
    np.testing.assert_array_equal(labels, SimpleITK.GetArrayFromImage(image))
    assert labels.attrs["names"] == {1: "ball", 3: "3"}


def test_an_empty_segmentation_of_one_voxel_lies_on_any_scan():
    far_away = Grid.from_axes((1, 1, 1), np.eye(3), (900, 900, 900))
    empty = volume_in_memory(np.zeros((1, 1, 1), np.uint8), far_away)
    [row] = dwsc.score(volume_in_memory(BALL, GRID), empty)["classes"]
    assert (row["dice"], row["predicted_voxels"]) == (0, BALL.sum())
