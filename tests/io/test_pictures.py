"""PNG, JPEG and BMP files, alone and in folders of slices."""

import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image
from studies import write_series

import dwsc
from dwsc.io.volumes.access import decoding
from dwsc.io.volumes.folders import kind_at, named_files
from dwsc.io.volumes.opening import as_scan, as_volume
from dwsc.io.volumes.volume import RGB, volume_in_memory


@pytest.fixture
def photo():
    """(y, x, RGBA)"""
    return np.random.default_rng(0).integers(0, 256, (30, 40, 4), np.uint8)


@pytest.fixture
def stack():
    return np.random.default_rng(1).integers(0, 256, (5, 12, 16), np.uint8)


def as_channels(pixels):
    return np.moveaxis(pixels, -1, 0)[:, None] if pixels.ndim == 3 else pixels[None]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.png", mode) for mode in ("1", "L", "LA", "RGB", "RGBA")],
        *[("a.bmp", mode) for mode in ("1", "L", "RGB")],
        *[("a.JPG", mode) for mode in ("L", "RGB")],
    ],
)
def test_a_picture_is_a_volume_of_one_plane(tmp_path, photo, monkeypatch, name, mode):
    monkeypatch.setattr(decoding, "_WINDOW_BYTES", 500)
    Image.fromarray(photo).convert(mode).save(path := tmp_path / name, dpi=(96, 96))
    with Image.open(path) as image:
        expected = as_channels(np.asarray(image)).astype(np.uint8)
    volume = as_scan(path)
    np.testing.assert_array_equal(volume.read(volume.box), expected, strict=True)
    assert not volume.grid.measured
    assert (volume.layout.channels[:3] == RGB) == mode.startswith("RGB")


@pytest.mark.parametrize("samples", [0, slice(2), slice(3), slice(4)])
def test_a_png_keeps_its_16_bits(tmp_path, photo, samples):
    pixels = photo[..., samples].astype(np.uint16) * 251
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    values = dwsc.open_volume(tmp_path / "a.png").values
    np.testing.assert_array_equal(values, as_channels(pixels), strict=True)


def test_a_palette_gives_the_indices_of_labels_and_the_colours_of_a_photo(tmp_path, photo):
    for name, indices in [("mask.png", photo[..., 0] % 4), ("photo.png", photo[..., 0])]:
        image = Image.fromarray(indices)
        image.putpalette(photo.ravel()[:768].tolist())
        image.save(tmp_path / name)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "mask.png")[0], photo[..., 0] % 4)
    colours = as_channels(np.asarray(image.convert("RGB")))
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "photo.png"), colours)


def test_pillows_limit_does_not_apply_but_dwscs_does(tmp_path, photo, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 200)
    monkeypatch.setattr(decoding, "_WINDOW_BYTES", 200)
    Image.fromarray(photo[..., 0]).save(path := tmp_path / "a.png")
    np.testing.assert_array_equal(dwsc.open_volume(path)[0], photo[..., 0])
    content = bytearray(path.read_bytes())
    for side, cause in [(30_000, "promises"), (50_000, r"2\^31")]:
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
        with pytest.raises(dwsc.InputError, match=cause):
            as_volume(path)


@pytest.mark.parametrize("ending", ["png", "jpg", "bmp"])
def test_a_picture_that_is_cut_short_is_refused(tmp_path, photo, ending):
    Image.fromarray(photo[..., :3]).save(path := tmp_path / f"a.{ending}")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(dwsc.InputError, match=f"a.{ending} cannot be read"):
        dwsc.open_volume(path).load()


@pytest.mark.parametrize(("dtype", "top"), [("uint8", 7), ("int64", 7), ("uint32", 700)])
def test_labels_in_a_png_read_back_and_are_known_again(tmp_path, labels, dtype, top):
    values = labels.read(labels.box)[:1].astype(dtype)
    values[values == 7] = top
    plane = volume_in_memory(values, replace(labels.grid, shape=values.shape), {2: "ä", top: "b"})
    dwsc.write_volume(plane, path := tmp_path / "a.png")
    with Image.open(path) as image:
        np.testing.assert_array_equal(image, values[0])
    back = as_volume(path)
    np.testing.assert_array_equal(back.read(back.box), values)
    np.testing.assert_allclose(back.grid.affine, plane.grid.affine)
    assert back.layout.names == plane.layout.names
    assert dwsc.write_volume(plane, path).blocks_computed == 0


@pytest.mark.parametrize(
    ("ending", "samples", "error"),
    [("png", slice(2), 0), ("png", slice(4), 0), ("jpg", 0, 4), ("jpeg", slice(3), 4)],
)
def test_a_photo_is_written_and_known_again(tmp_path, photo, ending, samples, error):
    values = as_channels(photo[..., samples])
    dwsc.write_volume(values, path := tmp_path / f"a.{ending}")
    with Image.open(path) as image:
        assert np.abs(np.asarray(image, int) - photo[..., samples]).mean() <= error
    assert dwsc.write_volume(values, path).blocks_computed == 0


def test_what_a_picture_would_spoil_is_refused(tmp_path, photo):
    plane = photo[None, ..., 0]
    instances = plane.repeat(8, axis=1).repeat(8, axis=2)
    for values, name, cause in [
        (dwsc.open_volume(plane).assign_attrs(names={1: "cell"}), "a.jpg", "cannot hold labels"),
        (plane > 99, "a.jpg", "looks like labels"),
        (instances, "a.jpg", "looks like labels"),
        (plane * np.uint16(9), "a.jpg", "8 bits"),
        (plane / 255, "a.png", "whole numbers"),
        (plane - np.int16(9), "a.png", "whole numbers"),
        (np.stack([plane] * 5), "a.png", "5 numbers"),
    ]:
        with pytest.raises(dwsc.InputError, match=cause):
            dwsc.write_volume(values, tmp_path / name)
        assert not (tmp_path / name).exists()


def write_slices(folder, stack, names):
    for plane, name in zip(stack, names, strict=False):
        Image.fromarray(plane).save(folder / name)


@pytest.mark.parametrize(
    "names",
    [
        [f"s{z}.png" for z in range(8, 13)],
        [f"scan2_{z:04}.BMP" for z in range(0, 50, 10)],
        [f"z_{z}.png" for z in (-1.5, -0.75, 0.0, 0.75, 1.5)],
        [f"at-{z}.tif" for z in (0.33, 0.67, 1.0, 1.33, 1.67)],
        [f"{time}_{z}.png" for z, time in enumerate((2358, 2359, 0, 4, 5))],
        [f"{letter}.tif" for letter in "abcde"],
    ],
)
def test_slices_are_stacked_by_their_numbers(tmp_path, stack, names):
    write_slices(tmp_path, stack, names)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), stack)


@pytest.mark.parametrize("ending", ["bmp", "png", "tif"])
def test_previews_logs_and_projections_are_left_out(tmp_path, stack, caplog, ending):
    write_slices(tmp_path, stack, [f"bone_rec{z:04}.{ending}" for z in range(5)])
    write_slices(tmp_path, stack, [f"bone_rec_spr.{ending}", "a preview.jpg"])
    (tmp_path / "bone_rec.log").write_text("[Reconstruction]")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), stack)
    assert "a preview.jpg" in caplog.text
    write_slices(tmp_path, np.tile(stack, (2, 1, 2)), [f"bone{z:04}.tif" for z in range(10)])
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), stack)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["s1.png", "s2.png", "s4.png", "s5.png"], "missing slices between s2.png and s4.png"),
        (["s8.tif", "s10.tif", "s11.tif"], "missing slices between s8.tif and s10.tif"),
        (["z1c1.png", "z1c2.png", "z2c1.png", "z2c2.png"], "one sequence"),
        (["image1.png", "image2.png", "mask1.png", "mask2.png"], "several series"),
    ],
)
def test_slices_that_are_no_whole_stack_are_refused(tmp_path, stack, names, cause):
    write_slices(tmp_path, stack, names)
    with pytest.raises(dwsc.InputError, match=cause):
        as_volume(tmp_path)


@pytest.mark.parametrize("ending", ["png", "tif"])
@pytest.mark.parametrize("z", [0, 4])
def test_an_empty_or_odd_slice_is_named(tmp_path, stack, ending, z):
    write_slices(tmp_path, stack, [f"{z}.{ending}" for z in range(5)])
    (tmp_path / f"{z}.{ending}").write_bytes(b"")
    with pytest.raises(dwsc.InputError, match=f"empty.*{z}.{ending}"):
        as_volume(tmp_path)
    write_slices(tmp_path, stack[:, 1:], [f"{z}.{ending}"])
    with pytest.raises(dwsc.InputError, match=f"{z}.{ending}.* size"):
        as_volume(tmp_path)


def test_masks_that_an_optimiser_stored_in_several_ways_are_one_stack(tmp_path, stack):
    masks = (stack > 99) * np.uint8(255)
    for z, mode in enumerate(["1", "L", "P", "1", "L"]):
        Image.fromarray(masks[z]).convert(mode).save(tmp_path / f"{z}.png")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), masks)


def test_a_preview_hides_no_volume(tmp_path, stack, voxels):
    write_series(tmp_path / "study/series", voxels)
    (tmp_path / "batch").mkdir()
    np.save(tmp_path / "batch/a.npy", voxels)
    for folder in ("study", "batch"):
        write_slices(tmp_path / folder, stack, ["preview.jpg"])
    assert kind_at(tmp_path / "study") == "dicom"
    assert named_files(tmp_path / "batch") == [tmp_path / "batch/a.npy"]


def test_a_photograph_that_viewers_turn_gets_a_warning(tmp_path, caplog):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("L", (9, 5)).save(tmp_path / "a.jpg", exif=exif)
    assert dwsc.open_volume(tmp_path / "a.jpg").shape == (1, 5, 9)
    assert "Viewers turn" in caplog.text


def test_a_resized_picture_does_not_keep_its_spacing(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 24), np.uint8)
    dwsc.write_volume(dwsc.open_volume(noise, "5um"), tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        image.resize((12, 10)).save(tmp_path / "b.jpg")
    assert [as_scan(tmp_path / name).grid.measured for name in ("a.jpg", "b.jpg")] == [True, False]
