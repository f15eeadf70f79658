"""Ordinary files from other programs, against what reference readers report."""

import json
import os
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK

import dwsc
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_volume

LISTING = Path(os.environ.get("DWSC_TEST_DATA", ""), "formats", "expected.json")
EXPECTED = json.loads(LISTING.read_text()) if LISTING.exists() else {}
WITH_CHANNELS = ["nifti/functional.nii", "nifti/example_nifti2.nii.gz"]
REFUSED = {"nrrd/SegmentationOverlapping.seg.nrrd": "overlap.*classes"}


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {*REFUSED, *WITH_CHANNELS}))
def test_a_file_gives_its_voxels_and_geometry(formats, name):
    expected = EXPECTED[EXPECTED[name].get("same_as", name)]
    volume = as_volume(dwsc.open_volume(formats / name))
    values, grid = volume.read(volume.box), volume.grid
    if "series" in expected:
        expected = expected["series"][0]
        slices = [pydicom.dcmread(formats / name / file) for file in expected["files_along_normal"]]
        places = grid.indices(np.array([image.ImagePositionPatient for image in slices], float))
        np.testing.assert_allclose(places, np.rint(places) * (1, 0, 0), atol=1e-3)
        assert (np.diff(places[:, 0]) > 0).all()
        np.testing.assert_allclose(grid.spacing[1:], expected["pixel_spacing"], rtol=1e-6)
        np.testing.assert_allclose(
            (LPS @ grid.directions).T[:0:-1].ravel(), slices[0].ImageOrientationPatient, atol=1e-6
        )
        values = values[np.rint(places[:, 0]).astype(int)]
        np.testing.assert_array_equal(
            values[-1], pydicom.pixels.apply_rescale(slices[-1].pixel_array, slices[-1])
        )
    elif "affine_ras" in expected:
        assert list(grid.shape[::-1]) == expected["shape"]
        np.testing.assert_allclose(grid.affine[:, [2, 1, 0, 3]], expected["affine_ras"], atol=1e-3)
    elif "origin_lps" in expected:
        assert list(grid.shape[::-1]) == expected["size_xyz"]
        axes = np.reshape(expected["direction"], (3, 3)) * expected["spacing"]
        np.testing.assert_allclose(
            LPS @ grid.affine[:3, [2, 1, 0, 3]], np.c_[axes, expected["origin_lps"]], atol=1e-4
        )
        np.testing.assert_array_equal(
            values,
            SimpleITK.GetArrayFromImage(
                SimpleITK.ReadImage(formats / EXPECTED[name].get("same_as", name))
            ),
        )
    else:
        assert list(grid.shape) == expected["shape_zyx"]
    assert [values.min(), values.max(), values.sum(dtype=float)] == [
        expected[key] for key in ("min", "max", "sum")
    ]


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_an_ambiguous_file_is_refused(formats, name, cause):
    with pytest.raises(dwsc.InputError, match=cause):
        dwsc.open_volume(formats / name)


@pytest.mark.parametrize(
    "name", ["imagej.tif", "ct.ome.tif", "tiff_slices", "ct_v04.ome.zarr", "ct_v05.ome.zarr"]
)
def test_formats_without_orientation_keep_order_and_spacing(formats, name):
    answer = nibabel.load(formats / "converted/answer.nii.gz")
    volume = as_volume(formats / "converted" / name)
    np.testing.assert_array_equal(volume.read(volume.box).T, answer.dataobj)
    assert volume.grid.measured == (name != "tiff_slices")
    if volume.grid.measured:
        np.testing.assert_allclose(volume.grid.spacing[::-1], answer.header.get_zooms(), rtol=1e-6)


def test_units_become_millimetres_and_72_dpi_is_no_spacing(formats):
    np.testing.assert_allclose(as_volume(formats / "omezarr/v04_image-03.zarr").grid.spacing, 1e-3)
    assert not as_volume(formats / "tiff/multipage.tif").grid.measured
    np.testing.assert_allclose(as_volume(formats / "tiff/multipage.tif", "5um").grid.spacing, 5e-3)


@pytest.mark.parametrize("reference", [None, "ct", "answer_ct.nii.gz"])
def test_an_rtstruct_gives_its_publishers_mask(formats, reference):
    study = formats / "dicom/ct_rtstruct_sts002"
    mask = dwsc.open_volume(study / "RS.dcm", reference=reference and study / reference)
    assert mask.attrs["names"] == {1: "GTV_Mass_CT"}
    np.testing.assert_array_equal(mask.values.T, nibabel.load(study / "answer_mask.nii.gz").dataobj)


def test_overlapping_segments_can_be_chosen_or_ranked(formats):
    path = formats / "nrrd/SegmentationOverlapping.seg.nrrd"
    layers = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    *others, sphere = as_volume(path).layout.names.values()
    np.testing.assert_array_equal(dwsc.open_volume(path, classes=others), layers[..., 0])
    np.testing.assert_array_equal(dwsc.open_volume(path, classes=sphere) > 0, layers[..., 1] > 0)
    np.testing.assert_array_equal(
        dwsc.open_volume(path, overlaps="last"), np.where(layers[..., 1], 8, layers[..., 0])
    )


def test_a_mask_on_a_finer_grid_is_resampled_as_simpleitk_does(formats):
    scan, mask = (
        formats / f"metaimage/3DCT_lung_baseline_{part}.mha" for part in ("small", "mask")
    )
    theirs = SimpleITK.Resample(
        SimpleITK.ReadImage(mask),
        SimpleITK.ReadImage(scan),
        interpolator=SimpleITK.sitkNearestNeighbor,
    )
    np.testing.assert_array_equal(
        dwsc.open_volume(mask, reference=scan), SimpleITK.GetArrayFromImage(theirs)
    )


@pytest.mark.parametrize("ending", ["seg.dcm", "rtstruct.dcm"])
@pytest.mark.parametrize(
    "name",
    [
        "ct_enhanced_multiframe.dcm",
        "ct_gantry_tilt_no_tag",
        "ct_gantry_tilt_phantom",
        "ct_shuffled_order",
        "ct_two_series",
        "mr_compressed/rle",
    ],
)
def test_dicom_labels_for_a_real_series_read_back(formats, tmp_path, name, ending):
    scan = dwsc.open_volume(formats / "dicom" / name)
    mask = scan.copy(data=np.zeros(scan.shape, np.uint8))
    mask[0, 2:9, 3:12], mask[0, 4:6, 5:7], mask[-1, 8:13, 1:4] = 4, 0, 9
    dwsc.write_volume(mask, tmp_path / ending)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / ending, reference=scan), mask)


@pytest.mark.parametrize("name", WITH_CHANNELS)
def test_a_fourth_axis_holds_the_channels(formats, name):
    theirs = nibabel.load(formats / name).get_fdata()
    np.testing.assert_allclose(dwsc.open_volume(formats / name).values.T, theirs, rtol=1e-6)
