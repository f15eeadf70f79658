"""Applying a model: blocks, storage order and the place of the work do not show."""

import itertools

import dask.array
import nibabel
import numpy as np
import pytest
from scipy import ndimage

import dwsc


def test_an_unseen_phantom_with_its_organs_elsewhere_is_segmented(expected, phantom):
    assert dwsc.score(expected, phantom[1].values)["mean_dice"] > 0.9


@pytest.mark.parametrize(("block_shape", "workers"), [(16, 2), (24, 1), ("40,33,93", 3), (None, 2)])
def test_labels_are_identical_for_any_blocks(
    segmenter, scan_store, expected, tmp_path, block_shape, workers
):
    with dwsc.Engine(workers=workers):
        segmenter.segment(scan_store, tmp_path / "labels.zarr", block_shape=block_shape)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "labels.zarr"), expected)


def test_resampled_labels_are_identical_for_any_blocks(segmenter, phantom, tmp_path):
    scan = dwsc.open_volume(phantom[0].values, voxel_size=(3.1, 1.2, 1.7))
    segmenter.segment(scan, tmp_path / "labels.nii.gz", block_shape=(20, 32, 41))
    np.testing.assert_array_equal(
        dwsc.open_volume(tmp_path / "labels.nii.gz"), segmenter.predict(scan)
    )


def test_a_cluster_gives_the_same_model_and_labels(
    run, cluster, phantom, model_file, scan_store, expected, tmp_path
):
    on_cluster = "--scheduler", cluster.address
    run(
        "segment",
        model_file,
        scan_store,
        "-o",
        tmp_path / "labels.zarr",
        "--block-shape",
        32,
        *on_cluster,
    )
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "labels.zarr"), expected)
    dwsc.write_volume(phantom[1], tmp_path / "truth.nii")
    train = "train", "--scan", scan_store, tmp_path / "truth.nii", "--preset", "quick", "-o"
    run(*train, tmp_path / "here.dwsc")
    run(*train, tmp_path / "there.dwsc", *on_cluster)
    assert (tmp_path / "here.dwsc").read_bytes() == (tmp_path / "there.dwsc").read_bytes()


@pytest.mark.parametrize("spacing", [(2, 2, 2), (2.7, 1.3, 1.9)])
def test_every_storage_order_gives_the_same_labels_in_the_patient(
    segmenter, phantom, spacing, tmp_path
):
    dwsc.write_volume(
        dwsc.open_volume(phantom[0].values[5:40, 9:, 3:60], voxel_size=spacing),
        tmp_path / "scan.nii",
    )
    image, results = nibabel.load(tmp_path / "scan.nii"), []
    orders = list(
        itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
    )
    for number, (axes, flips) in enumerate(orders[::5]):
        stored = image.as_reoriented(np.column_stack([axes, flips]))
        nibabel.save(stored, tmp_path / f"{number}.nii")
        segmenter.segment(
            tmp_path / f"{number}.nii", tmp_path / f"labels{number}.nii", block_shape=40
        )
        labels = nibabel.load(tmp_path / f"labels{number}.nii")
        np.testing.assert_allclose(labels.affine, stored.affine, atol=1e-4)
        results.append(np.asarray(nibabel.as_closest_canonical(labels).dataobj))
    assert results[0].any()
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


def test_a_transposed_and_flipped_array_keeps_its_own_order(segmenter, phantom, expected):
    scan = phantom[0].transpose("x", "z", "y").isel(y=slice(None, None, -1))
    labels = segmenter.predict(scan)
    assert labels.dims == scan.dims
    np.testing.assert_array_equal(labels.y, scan.y)
    np.testing.assert_array_equal(labels, expected[:, ::-1].transpose(2, 0, 1))


def test_another_spacing_gives_nearly_the_same_organs(segmenter, phantom, expected):
    finer = ndimage.zoom(phantom[0].values, (1, 2, 2), order=3, mode="nearest", grid_mode=True)
    labels = segmenter.predict(dwsc.open_volume(finer, voxel_size=(2, 1, 1))).values
    assert dwsc.score(labels, expected.repeat(2, 1).repeat(2, 2))["mean_dice"] > 0.85


def test_predicting_is_lazy_and_a_slice_reads_only_its_surroundings(segmenter):
    read = []

    def air(block_info=None):
        read.append(block_info[None]["chunk-location"])
        return np.full((128, 64, 64), -1000, np.int16)

    scan = dwsc.open_volume(
        dask.array.map_blocks(air, chunks=((128,) * 40, 64, 64), meta=np.empty((0, 0, 0), "i2")), 2
    )
    labels = segmenter.predict(scan, clean=False)
    assert len(read) <= 6  # the samples of its grey values and of its look
    assert not labels.isel(z=2000).values.any()
    assert len(set(read)) <= 8


@pytest.mark.parametrize("shape", [(1, 64, 64), (2, 64, 64), (5, 5, 5), (40, 1, 3)])
def test_thin_volumes_get_labels_of_their_shape(segmenter, phantom, shape):
    voxels = phantom[0].values[tuple(slice(5, 5 + size) for size in shape)]
    for spacing in (2, 1.3):
        assert (
            segmenter.predict(
                dwsc.open_volume(voxels, voxel_size=spacing), any_intensity=True
            ).values.shape
            == shape
        )


def test_values_that_are_not_finite_count_as_the_darkest(segmenter, phantom):
    scan, darkened = phantom[0].astype(float), phantom[0].astype(float)
    scan[20, 30, 40:43], darkened[20, 30, 40:43] = (
        [np.nan, np.inf, -np.inf],
        segmenter.model.grey_scales[0].low,
    )
    np.testing.assert_array_equal(segmenter.predict_proba(scan), segmenter.predict_proba(darkened))


def test_probabilities_sum_to_one_and_agree_with_the_labels(
    run, segmenter, model_file, scan_store, tmp_path
):
    for name in ("p.zarr", "p.nii.gz"):
        run(
            "segment",
            model_file,
            scan_store,
            "-o",
            tmp_path / "l.zarr",
            "--no-clean",
            "--probabilities",
            tmp_path / name,
        )
        probabilities = dwsc.open_volume(tmp_path / name)
        assert probabilities["name"].values.tolist() == [
            "background",
            "grainy",
            "mottled",
            "fibrous",
        ]
        np.testing.assert_allclose(probabilities.sum("class"), 1, atol=1e-5)
        np.testing.assert_array_equal(
            probabilities.values.argmax(axis=0), dwsc.open_volume(tmp_path / "l.zarr")
        )
        np.testing.assert_array_equal(probabilities, segmenter.predict_proba(scan_store))


def test_a_mask_and_a_region_only_blank_what_lies_outside(segmenter, phantom):
    scan, truth = phantom
    whole, inside = segmenter.predict(scan, clean=False).values, np.zeros(scan.shape, bool)
    inside[10:30, :, 20:] = True
    np.testing.assert_array_equal(
        segmenter.predict(scan, clean=False, roi="10:30,:,20:"), whole * inside
    )
    masked = segmenter.predict(scan, clean=False, mask=(truth == 2).isel(x=slice(None, None, -1)))
    np.testing.assert_array_equal(masked, whole * (truth == 2).values)
    with pytest.raises(dwsc.InputError, match="holds no voxel"):
        segmenter.predict(scan, roi="500:600,:,:")


def test_a_scan_without_spacing_or_in_the_wrong_unit_is_refused(segmenter, phantom):
    with pytest.raises(dwsc.InputError, match="voxel_size"):
        segmenter.predict(phantom[0].values)
    with pytest.raises(dwsc.InputError, match="units"):
        segmenter.predict(dwsc.open_volume(phantom[0].values, voxel_size="2um"))
