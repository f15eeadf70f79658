"""Labels that an image editor saved as a colour picture."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import dwsc
from dwsc.io.volumes.opening import as_volume

Y, X = np.indices((40, 50))
DISC = (Y - 15) ** 2 + (X - 18) ** 2 < 100
BAR = (Y > 30) & (X > 5)


def painted(*layers):
    return sum(mask[..., None] * np.array(colour, np.uint8) for mask, colour in layers)


def labels_in(path):
    volume = as_volume(path)
    return volume.read(volume.box)[0]


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "RGB"), ("a.png", "RGBA"), ("a.png", "LA"), ("a.tif", "LA")]
)
def test_grey_in_several_channels_is_read_as_grey(tmp_path, name, mode):
    grey = (255 * DISC + 7 * BAR).astype(np.uint8)
    Image.fromarray(grey).convert(mode).save(tmp_path / name)
    np.testing.assert_array_equal(labels_in(tmp_path / name), grey)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (200, 30, 30)])
def test_paint_on_a_transparent_layer_is_a_mask(tmp_path, colour):
    layer = painted((DISC, (*colour, 128)), (~DISC, (255, 255, 255, 0)))
    Image.fromarray(layer).save(tmp_path / "a.png")
    np.testing.assert_array_equal(labels_in(tmp_path / "a.png") > 0, DISC)


def test_an_opaque_black_picture_has_no_labels(tmp_path):
    Image.new("RGBA", (9, 9), "black").save(tmp_path / "a.png")
    assert not labels_in(tmp_path / "a.png").any()


def test_a_colour_is_the_same_class_in_every_picture(tmp_path):
    both = painted((DISC, (200, 0, 0)), (BAR, (255, 0, 0)))
    Image.fromarray(both).save(tmp_path / "both.png")
    tifffile.imwrite(tmp_path / "bar.tif", painted((BAR, (255, 0, 0))).astype(np.uint16) * 257)
    result = dwsc.score(tmp_path / "both.png", tmp_path / "bar.tif")
    assert {row["name"]: row["dice"] for row in result["classes"]} == {"#c80000": 0, "#ff0000": 1}
    bar = dwsc.open_volume(tmp_path / "both.png", classes="bar", alias=["bar=#ff0000"])
    np.testing.assert_array_equal(bar[0] > 0, BAR)


@pytest.mark.parametrize("blur", [0.3, 3])
def test_smoothed_paint_is_refused(tmp_path, blur):
    smooth = gaussian_filter(painted((DISC, (255, 0, 0)), (BAR, (0, 255, 0))), (blur, blur, 0))
    Image.fromarray(smooth).resize((75, 60)).save(tmp_path / "a.png")
    with pytest.raises(dwsc.InputError, match="without smoothed edges"):
        as_volume(tmp_path / "a.png")


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_jpeg_mask_loses_its_ripples(tmp_path, mode):
    Image.fromarray(DISC).convert(mode).save(tmp_path / "a.jpg", quality=60)
    np.testing.assert_array_equal(labels_in(tmp_path / "a.jpg"), 255 * DISC)


@pytest.mark.parametrize("colours", [(1, 2), (128, 255), ((255, 0, 0), 255)])
def test_other_labels_in_a_jpeg_file_are_refused(tmp_path, colours):
    layers = zip((DISC, BAR), (np.broadcast_to(colour, 3) for colour in colours), strict=True)
    Image.fromarray(painted(*layers)).save(tmp_path / "a.jpg")
    with pytest.raises(dwsc.InputError, match="PNG or TIFF"):
        as_volume(tmp_path / "a.jpg")
