"""The plugin's reader and writer, as napari calls them."""

from importlib.resources import files

import nibabel
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest
from PIL import Image

import dwsc
from dwsc.io.volumes.endings import KINDS
from dwsc.viewer.files import get_reader
from dwsc.viewer.layers import volume_of

MANIFEST = PluginManifest.from_file(files("dwsc.viewer") / "napari.yaml")


@pytest.fixture
def viewer():
    if "dwsc" not in PluginManager.instance():
        PluginManager.instance().register(MANIFEST)
    return ViewerModel()


def test_the_manifest_has_every_ending():
    [reader] = MANIFEST.contributions.readers
    patterns = tuple(pattern.removeprefix("*") for pattern in reader.filename_patterns)
    assert all(ending.endswith(patterns) for ending in KINDS)
    assert get_reader(__file__) is None


def test_channels_are_layers_with_true_proportions(viewer, tmp_path):
    voxels = np.random.default_rng(0).integers(999, size=(5, 2, 20, 30), dtype=np.uint16)
    about = {"axes": "ZCYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", voxels, imagej=True, resolution=(2, 2), metadata=about)
    layers = viewer.open(tmp_path / "a.tif", plugin="dwsc")
    for layer, channel in zip(layers, voxels.swapaxes(0, 1), strict=True):
        np.testing.assert_array_equal(layer.data[2], channel[2])
        np.testing.assert_array_equal(layer.data[:, 3:9, 4], channel[:, 3:9, 4])
        np.testing.assert_allclose(layer.scale, (3, 0.5, 0.5))
        assert str(layer.units[0]) == "micrometer"


def test_a_colour_picture_is_one_layer(viewer, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    [layer] = viewer.open(tmp_path / "a.png", plugin="dwsc")
    assert layer.rgb
    np.testing.assert_array_equal(layer.data[0], pixels)


def test_labels_have_their_colours_and_levels_and_are_read_only(viewer, phantom, tmp_path):
    dwsc.write_volume(phantom[1].assign_attrs(colours={2: (255, 0, 0)}), tmp_path / "a.zarr")
    [layer] = viewer.open(tmp_path / "a.zarr", plugin="dwsc")
    np.testing.assert_array_equal(layer.data[1], phantom[1][::2, ::2, ::2])
    assert layer.get_color(2).tolist() == [1, 0, 0, 1]
    with pytest.raises(dwsc.InputError, match="never changed"):
        layer.data[0][0] = 1


@pytest.mark.parametrize(
    "name", ["dicom/ct_shuffled_order", "omezarr", "nifti", "nrrd", "metaimage", "converted"]
)
def test_real_files_show_the_voxels_that_dwsc_reads(viewer, data, name):
    folder = data / "formats" / name
    paths = [folder] if name.startswith("dicom") else sorted(folder.iterdir())
    for path in [path for path in paths if get_reader(str(path))][:3]:
        try:
            expected = dwsc.open_volume(path)
            expected[..., 0, :, :].compute()
        except dwsc.InputError:
            continue
        layer = viewer.open(path, plugin="dwsc")[0]
        finest = layer.data[0] if layer.multiscale else layer.data
        first_channel = expected[0] if expected.ndim == 4 else expected
        np.testing.assert_array_equal(finest[0], first_channel[0])
    assert len(viewer.layers)


def test_labels_are_written_on_the_grid_of_their_scan(viewer, tmp_path, monkeypatch):
    affine = np.array([[0, 0, 2.0, 5], [-1, 0, 0, 6], [0, 1.5, 0, 7], [0, 0, 0, 1]])
    scan = tmp_path / "scan.nii.gz"
    nibabel.save(nibabel.Nifti1Image(np.arange(720, dtype="i2").reshape(8, 9, 10), affine), scan)
    viewer.open(scan, plugin="dwsc")
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    drawn = np.random.default_rng(0).integers(3, size=(10, 9, 8), dtype=np.uint8)
    layer = viewer.add_labels(drawn)

    layer.save(str(tmp_path / "labels.nii.gz"), plugin="dwsc")
    written = nibabel.load(tmp_path / "labels.nii.gz")
    np.testing.assert_allclose(written.affine, affine)
    np.testing.assert_array_equal(np.asarray(written.dataobj).T, drawn)
    with pytest.raises(OSError, match="overlaps the input"):
        layer.save(str(scan), plugin="dwsc")


def test_another_readers_layer_has_a_spacing_only_with_units(viewer):
    pixels = np.zeros((40, 50, 4), np.uint8)
    bare, measured = (
        volume_of(
            *viewer.add_image(pixels, rgb=True, scale=(2, 3), units=units).as_layer_data_tuple()[:2]
        )
        for units in (None, "um")
    )
    assert bare.layout.channels == ("red", "green", "blue") and not bare.grid.measured
    np.testing.assert_allclose(measured.grid.spacing[1:], (0.002, 0.003))
