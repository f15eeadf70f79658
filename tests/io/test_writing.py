"""What dwsc writes, read by other libraries."""

from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from ome_zarr_models import open_ome_zarr
from ome_zarr_models.v05 import Image, ImageLabel

import dwsc
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory

ENDINGS = ["nii", "nii.gz", "nrrd", "seg.nrrd", "tif", "ome.tif", "zarr"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_read_back_whole_and_are_known_again(tmp_path, labels, ending):
    labels = replace(labels, layout=replace(labels.layout, colours={2: (10, 200, 30)}))
    dwsc.write_volume(labels, path := tmp_path / f"labels.{ending}")
    back = as_volume(path)
    np.testing.assert_array_equal(back.read(back.box), labels.read(labels.box), strict=True)
    np.testing.assert_allclose(back.grid.affine, labels.grid.affine, atol=1e-5)
    assert back.layout.names == labels.layout.names
    assert back.layout.colours.get(2) == (10, 200, 30)
    assert dwsc.write_volume(labels, path).blocks_computed == 0
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int16", "uint32", "int64", "float16", "float64"]
)
@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "seg.nrrd", "tif"])
def test_any_type_without_geometry_reads_back_so(tmp_path, labels, ending, dtype):
    values = labels.read(labels.box)[:3, :, :4].astype(dtype)
    dwsc.write_volume(values, path := tmp_path / f"a.{ending}")
    np.testing.assert_array_equal(dwsc.open_volume(path), values)
    assert not as_volume(path).grid.measured
    assert dwsc.write_volume(values, path).blocks_computed == 0


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "seg.nrrd"])
def test_simpleitk_finds_each_voxel_in_its_place(tmp_path, labels, ending):
    dwsc.write_volume(labels, path := tmp_path / f"labels.{ending}")
    image = SimpleITK.ReadImage(path)
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(image), labels.read(labels.box))
    for index in [(0, 0, 0), (5, 0, 0), (0, 9, 0), (1, 2, 13)]:
        point = LPS @ image.TransformIndexToPhysicalPoint(index[::-1])
        np.testing.assert_allclose(point, labels.grid.affine[:3] @ (*index, 1), atol=1e-4)
    if ending == "seg.nrrd":
        assert [image.GetMetaData(f"Segment1_{key}") for key in ("Name", "LabelValue")] == [
            "left kidney",
            "7",
        ]


def test_tiff_has_the_spacing_that_imagej_and_ome_read(tmp_path, labels):
    for name in ("a.tif", "a.ome.tif"):
        dwsc.write_volume(labels, tmp_path / name)
        np.testing.assert_array_equal(tifffile.imread(tmp_path / name), labels.read(labels.box))
    with (
        tifffile.TiffFile(tmp_path / "a.tif") as imagej,
        tifffile.TiffFile(tmp_path / "a.ome.tif") as ome,
    ):
        assert (imagej.imagej_metadata["spacing"], *imagej.pages.first.resolution) == pytest.approx(
            (2.5, 1 / 0.8, 1 / 0.6)
        )
        pixels = tifffile.xml2dict(ome.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == pytest.approx([2.5, 0.6, 0.8])


def test_stores_are_valid_and_labels_have_coarser_levels(tmp_path, labels, voxels):
    values = np.tile(labels.read(labels.box), (1, 3, 41))[:5]
    wide = volume_in_memory(values, replace(labels.grid, shape=values.shape), labels.layout.names)
    dwsc.write_volume(wide, tmp_path / "labels.zarr")
    dwsc.write_volume(voxels, tmp_path / "scan.zarr")
    Image.from_zarr(zarr.open_group(tmp_path / "scan.zarr"))
    root = zarr.open_group(tmp_path / "labels.zarr")
    assert open_ome_zarr(root)
    about = ImageLabel.from_zarr(root).ome_attributes
    assert [colour.label_value for colour in about.image_label.colors] == [2, 7]
    datasets = about.multiscales[0].datasets
    assert len(datasets) == 4
    for dataset, step in zip(datasets, (1, 2, 4, 8), strict=True):
        np.testing.assert_array_equal(root[dataset.path], values[::step, ::step, ::step])
        np.testing.assert_allclose(
            dataset.coordinateTransformations[0].scale, step * labels.grid.spacing
        )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.mha", "ends in"),
        ("a.seg.nrrd", "whole numbers"),
        ("a.seg.dcm", "--reference"),
        ("a.png", "one plane"),
    ],
)
def test_what_a_format_cannot_hold_leaves_no_file(tmp_path, voxels, name, cause):
    with pytest.raises(dwsc.InputError, match=cause):
        dwsc.write_volume(voxels, tmp_path / name)
    assert not list(tmp_path.iterdir())


def stated_spacing(path):
    """The width of a voxel and its unit, as the format's own library reads them."""
    if path.suffix == ".nii":
        header = nibabel.load(path).header
        return header.get_zooms()[0], header.get_xyzt_units()[0]
    if path.suffix == ".nrrd":
        header = nrrd.read_header(str(path))
        return header["space directions"][0, 0], header["space units"][0]
    if path.suffix == ".zarr":
        [image] = zarr.open_group(path).attrs["ome"]["multiscales"]
        scale = image["datasets"][0]["coordinateTransformations"][0]["scale"]
        return scale[-1], image["axes"][-1]["unit"]
    with tifffile.TiffFile(path) as file:
        if file.is_imagej:
            return 1 / file.pages.first.resolution[0], file.imagej_metadata["unit"]
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        return pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]


@pytest.mark.parametrize(
    ("ending", "voxel_size", "width", "unit"),
    [
        ("nii", "4.7um", 4.7, "micron"),
        ("nii", "40nm", 0.04, "micron"),
        ("nii", "2cm", 20, "mm"),
        ("nrrd", "40nm", 40, "nm"),
        ("tif", "4.7um", 4.7, "micron"),
        ("ome.tif", "4.7um", 4.7, "\N{MICRO SIGN}m"),
        ("ome.tif", "2pm", 2, "pm"),
        ("zarr", "13.5angstrom", 13.5, "angstrom"),
        ("zarr", "2thou", 0.0508, "millimeter"),
    ],
)
def test_a_unit_is_written_back(tmp_path, voxels, ending, voxel_size, width, unit):
    source = as_volume(voxels.astype(np.uint16), voxel_size)
    dwsc.write_volume(source, tmp_path / "first.zarr")
    dwsc.write_volume(tmp_path / "first.zarr", path := tmp_path / f"a.{ending}")
    assert stated_spacing(path) == (pytest.approx(width), unit)
    np.testing.assert_allclose(as_volume(path).grid.spacing, source.grid.spacing, rtol=1e-6)


@pytest.mark.parametrize("ending", ["nii", "nrrd", "tif", "zarr"])
def test_a_file_of_booleans_is_written_as_a_mask(tmp_path, voxels, ending):
    np.save(source := tmp_path / "mask.npy", voxels > 0)
    dwsc.write_volume(source, path := tmp_path / f"mask.{ending}")
    np.testing.assert_array_equal(dwsc.open_volume(path), voxels > 0)
    assert dwsc.write_volume(source, path).blocks_computed == 0


def test_integers_that_tiff_would_round_are_refused(tmp_path):
    with pytest.raises(dwsc.InputError, match=r"2\^53"):
        dwsc.write_volume(np.full((2, 5, 6), 2**60 + 1), tmp_path / "ids.tif")
    assert not (tmp_path / "ids.tif").exists()
