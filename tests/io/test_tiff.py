"""ImageJ's and OME's metadata, and reading large pages in pieces."""

import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes.formats.tiff import pages
from dwsc.io.volumes.opening import as_scan, as_volume


def as_fiji(path, voxels, *lines):
    count = len(voxels)
    about = "\n".join(["ImageJ=1.54f", f"images={count}", f"slices={count}", *lines, ""])
    tifffile.imwrite(path, voxels, description=about, metadata=None, resolution=(4, 2))


@pytest.mark.parametrize(
    ("calibration", "shown", "dtype"),
    [
        ("cf=0 c0=-32768.0 c1=1.0", lambda x: x - 32768, "int16"),
        ("cf=0 c0=0.0 c1=1.0", lambda x: x, "uint16"),
        ("cf=0 c0=-1000.0 c1=0.25", lambda x: x / 4 - 1000, "float32"),
        ("cf=1 c0=1.0 c1=2.0 c2=0.5", lambda x: 1 + 2 * x + x * x / 2, "float32"),
        ("cf=5 c0=2.0 c1=0.5", lambda x: 2 * np.sqrt(x), "float32"),
    ],
)
def test_grey_values_are_those_that_imagej_shows(tmp_path, voxels, calibration, shown, dtype):
    stored = (voxels + 1000).astype(np.uint16)
    as_fiji(tmp_path / "stack.tif", stored, *calibration.split())
    (tmp_path / "slices").mkdir()
    for z in range(len(stored)):
        as_fiji(tmp_path / f"slices/{z}.tif", stored[z : z + 1], *calibration.split())
    for name in ("stack.tif", "slices"):
        values = dwsc.open_volume(tmp_path / name).values
        assert values.dtype == dtype
        np.testing.assert_allclose(values, shown(stored.astype(float)), rtol=1e-6)


def test_an_unknown_calibration_is_refused(tmp_path, voxels):
    as_fiji(tmp_path / "a.tif", voxels.astype(np.uint8), "cf=8", "c0=1")
    with pytest.raises(dwsc.InputError, match="32-bit"):
        as_volume(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("lines", "spacing"),
    [
        ("unit=micron", (1e-3, 5e-4, 2.5e-4)),
        ("unit=\\u212B spacing=-3", (3e-7, 5e-8, 2.5e-8)),
        ("unit=nm zunit=um spacing=2", (2e-3, 5e-7, 2.5e-7)),
        ("unit=inch", None),
        ("unit=pixel spacing=2", None),
        ("unit=a.u. spacing=2", None),
    ],
)
def test_imagej_spacings(tmp_path, voxels, lines, spacing):
    as_fiji(tmp_path / "a.tif", voxels, *lines.split())
    np.testing.assert_allclose(as_volume(tmp_path / "a.tif", 7).grid.spacing, spacing or 7)


@pytest.mark.parametrize(
    ("unit", "millimetres"),
    [("Å", 1e-7), ("pm", 1e-9), ("Pm", 1e18), ("dam", 1e4), ("thou", 0.0254), ("pixel", None)],
)
def test_ome_units(tmp_path, voxels, unit, millimetres):
    sizes = {f"PhysicalSize{axis}": 1.0 for axis in "ZYX"}
    units = {f"PhysicalSize{axis}Unit": unit for axis in "ZYX"}
    tifffile.imwrite(tmp_path / "a.ome.tif", voxels, metadata={"axes": "ZYX", **sizes, **units})
    np.testing.assert_allclose(as_volume(tmp_path / "a.ome.tif", 7).grid.spacing, millimetres or 7)


def test_a_spacing_that_was_corrected_in_place_counts(tmp_path, labels):
    dwsc.write_volume(labels, path := tmp_path / "a.tif")
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace("spacing=2.5", "spacing=4.0"))
    grid = as_volume(path).grid
    np.testing.assert_allclose(grid.spacing, (4, 0.6, 0.8), rtol=1e-6)
    np.testing.assert_allclose(grid.directions, labels.grid.directions)


LAYOUTS = {
    "tiles": {"tile": (32, 48), "compression": "zlib"},
    "strips": {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
    "jpeg": {"tile": (32, 32), "compression": "jpeg"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_box_of_a_large_page_needs_only_its_own_segments(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(pages, "_BAND_BYTES", 9000)
    picture = np.random.default_rng(0).integers(0, 256, (200, 150, 3), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.tif", picture, **LAYOUTS[layout])
    expected = np.moveaxis(tifffile.imread(path), -1, 0)[:, None]
    np.testing.assert_array_equal(dwsc.open_volume(path), expected)
    with tifffile.TiffFile(path) as file:
        last_segment = file.pages.first.dataoffsets[-1]
    content = bytearray(path.read_bytes())
    content[last_segment : last_segment + 40] = b"\xff" * 40
    (damaged := tmp_path / "b.tif").write_bytes(content)
    volume = as_scan(damaged)
    box = Box((0, 20, 30), (1, 130, 150))
    np.testing.assert_array_equal(volume.read(box), expected[(..., *box.slices)])
    with pytest.raises(dwsc.InputError, match=r"b\.tif cannot be read"):
        volume.read(volume.box)


@pytest.mark.parametrize("compression", [None, "group4"])
def test_a_mask_of_one_bit_is_read(tmp_path, voxels, compression):
    Image.fromarray(voxels[0] > 0).save(tmp_path / "a.tif", compression=compression)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.tif"), voxels[:1] > 0)


@pytest.mark.parametrize("options", [{"compression": "lzw"}, {"bitspersample": 12}])
def test_a_missing_codec_names_its_extra(tmp_path, voxels, monkeypatch, options):
    tifffile.imwrite(tmp_path / "a.tif", voxels.astype(np.uint16) % 4096, **options)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(dwsc.InputError, match=r"dwsc\[tiff\]"):
        as_volume(tmp_path / "a.tif")


def test_the_largest_image_is_read_with_its_own_spacing(tmp_path, voxels, caplog):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for values, size in [(voxels[:2, :5, :6], 9.0), (voxels, 2.0)]:
            sizes = {f"PhysicalSize{axis}": size for axis in "ZYX"}
            file.write(values, metadata={"axes": "ZYX", **sizes})
    volume = as_volume(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(volume.read(volume.box), voxels)
    np.testing.assert_allclose(volume.grid.spacing, 2e-3)
    assert "left out: (2, 5, 6)" in caplog.text


@pytest.mark.parametrize(
    ("name", "count", "about", "depth"),
    [
        ("a.tif", 40, {}, 40),
        ("a.ome.tif", 40, {}, 40),
        ("a.tif", 6, {"spacing": 2, "unit": "um"}, 6),
        ("a.ome.tif", 6, {"PhysicalSizeZ": 2}, 6),
        ("a.tif", 6, {}, 1),
        ("a.tif", 2, {"spacing": 2}, 1),
        ("a.tif", 6, {"spacing": 2, "mode": "composite"}, 1),
        ("a.ome.tif", 6, {"PhysicalSizeZ": 2, "Channel": {"Name": list("abcdef")}}, 1),
    ],
)
def test_a_stack_that_tifffile_saved_without_axes_has_slices(tmp_path, name, count, about, depth):
    values = np.arange(count * 80, dtype=np.uint16).reshape(count, 8, 10)
    tifffile.imwrite(tmp_path / name, values, imagej=name == "a.tif", metadata=about)
    array = dwsc.open_volume(tmp_path / name)
    assert array.sizes["z"] == depth
    np.testing.assert_array_equal(array.squeeze(), values)
