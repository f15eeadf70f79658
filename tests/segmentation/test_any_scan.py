"""Channels, 2-D images and thick slices, in any blocks and any storage order."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import dwsc
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.opening import as_scan
from dwsc.io.volumes.volume import volume_in_memory


def blobs(seed, shape, smoothing=3):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothing)
    return field > 0.5 * field.std()


def three_channels(seed, shape=(24, 40, 48)):
    """The objects are where the first two channels are both bright. The third is noise."""
    first, second = blobs(seed, shape), ~blobs(seed + 100, shape)
    noise = np.random.default_rng(seed).normal(size=(3, *shape))
    scan = noise + 2 * np.stack([first, second, 0 * first])
    return scan * np.reshape([1, 3000, 0.01], (3, 1, 1, 1)), (first & second).astype("u1")


def plane(seed, shape=(96, 128)):
    """An RGB image with red objects, which are as bright as their green background."""
    inside = blobs(seed, shape)
    colours = np.where(inside, np.reshape([150, 90, 60], (3, 1, 1)), [[[90]], [[150]], [[60]]])
    return np.random.default_rng(seed).normal(colours, 30).clip(0, 255).astype("u1"), inside


def sections(seed, shape=(8, 64, 64)):
    """Sections that have nothing in common."""
    inside = blobs(seed, shape, (0, 3, 3))
    scan = np.random.default_rng(seed).normal(inside, 1)
    return [dwsc.open_volume(volume, (10, 1, 1)) for volume in (scan, inside.astype("u1"))]


def dice(predicted, truth):
    predicted, truth = np.asarray(predicted).squeeze() > 0, np.asarray(truth) > 0
    return 2 * np.sum(predicted & truth) / (predicted.sum() + truth.sum())


@pytest.fixture(scope="module")
def channel_model():
    pairs = [[dwsc.open_volume(part, 1) for part in three_channels(seed)] for seed in (0, 1)]
    return dwsc.Segmenter(preset="quick").fit(pairs)


@pytest.fixture(scope="module")
def plane_model():
    pairs = [(image[:, None], inside[None]) for image, inside in map(plane, (0, 1))]
    return dwsc.Segmenter(preset="quick").fit([[dwsc.open_volume(v, 1) for v in p] for p in pairs])


@pytest.fixture(scope="module")
def section_model():
    return dwsc.Segmenter(preset="quick").fit([sections(0), sections(1)])


def test_each_channel_has_its_own_scale_and_a_useless_one_is_dropped(channel_model):
    scan, truth = three_channels(2)
    scan *= np.reshape([50, 0.1, 1], (3, 1, 1, 1))
    assert dice(channel_model.predict(dwsc.open_volume(scan, 1)), truth) > 0.85
    assert [row["used"] for row in channel_model.describe()["channels"]] == [True, True, False]


def test_a_model_refuses_other_channels(channel_model, segmenter):
    scan = dwsc.open_volume(three_channels(2)[0], 1)
    for model, other in [(channel_model, scan[0]), (channel_model, scan[:2]), (segmenter, scan)]:
        with pytest.raises(dwsc.InputError, match="channel"):
            model.predict(other)


def test_named_channels_are_matched_by_name():
    scan, truth = (dwsc.open_volume(part, 1) for part in three_channels(0, (1, 96, 96)))
    named = scan.assign_coords(c=["DAPI", "GFP", "dark"])
    model = dwsc.Segmenter(preset="quick").fit([(named, truth), (named[::-1] * 2, truth)])
    shuffled = named.isel(c=[2, 0, 1]).assign_coords(c=["Dark", "dapi", "gfp"])
    np.testing.assert_array_equal(model.predict(shuffled), model.predict(named))
    assert dice(model.predict(shuffled), truth[0]) > 0.85
    with pytest.raises(dwsc.InputError, match=r"RFP.*GFP"):
        model.predict(named.assign_coords(c=["DAPI", "RFP", "dark"]))


def test_thirty_two_channels_are_learned():
    inside = blobs(0, (1, 64, 64))
    scan = np.random.default_rng(0).normal(size=(32, *inside.shape))
    scan[17] += 3 * inside
    model = dwsc.Segmenter(preset="quick", levels=3).fit([(scan, inside)])
    assert dice(model.predict(scan[..., ::-1]), inside[0, :, ::-1]) > 0.85


def test_features_of_channels_say_which_they_are_of(channel_model):
    scan = dwsc.open_volume(three_channels(2, (12, 16, 16))[0], 1)
    features = dwsc.texture_features(scan, levels=1)
    alone = dwsc.texture_features(scan[1], levels=1)
    np.testing.assert_array_equal(features[features.channel == "1"], alone)
    assert set(dwsc.texture_features(scan, channel_model).channel.values) == {"0", "1"}
    with pytest.raises(dwsc.InputError, match="`bank` has no effect"):
        dwsc.texture_features(scan, channel_model, bank="haar")


def test_a_folder_of_colour_pictures_is_a_batch(run, plane_model, tmp_path):
    dwsc.save_model(plane_model, tmp_path / "model.dwsc")
    (tmp_path / "in").mkdir()
    for seed, shape in [(2, (70, 90)), (3, (128, 64))]:
        Image.fromarray(np.moveaxis(plane(seed, shape)[0], 0, -1)).save(tmp_path / f"in/{seed}.png")
    options = "--voxel-size", 1, "--settle", 0, "--format", "png"
    run("segment", tmp_path / "model.dwsc", tmp_path / "in", "-o", tmp_path / "out", *options)
    for seed, shape in [(2, (70, 90)), (3, (128, 64))]:
        assert dice(Image.open(tmp_path / f"out/{seed}.png"), plane(seed, shape)[1]) > 0.93


def test_a_model_of_images_labels_each_plane_of_a_stack_by_itself(plane_model):
    stack = np.stack([plane(seed)[0] for seed in (2, 3, 4)], axis=1)
    changed = stack.copy()
    changed[:, 0] = np.roll(stack[:, 0], 20, axis=-1)
    first, second = (
        plane_model.predict_proba(dwsc.open_volume(each, (0.1, 1, 1))) for each in (stack, changed)
    )
    np.testing.assert_array_equal(first[:, 1:], second[:, 1:])
    assert plane_model.model.scorer.margin[0] == 0
    with pytest.raises(dwsc.InputError, match="coronal image"):
        plane_model.predict(dwsc.open_volume(stack.swapaxes(1, 2)[:, :, :1], 1))


def test_thick_sections_are_not_blurred_together(section_model):
    scan, truth = sections(2)
    assert section_model.model.scorer.scales.first_levels == (2, 0, 0)
    assert dice(section_model.predict(scan), truth) > 0.78


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    kind=st.sampled_from(["channels", "planes", "sections"]),
    shape=st.tuples(st.integers(1, 20), st.integers(2, 50), st.integers(2, 50)),
    stretch=st.tuples(*[st.sampled_from([1, 1, 0.6, 1.7])] * 3),
    axes=st.sampled_from(list(itertools.permutations("zyx"))),
    flips=st.tuples(*[st.sampled_from([1, -1])] * 3),
    block_shape=st.tuples(*[st.integers(9, 40)] * 3),
)
def test_blocks_and_storage_order_do_not_show(
    channel_model, plane_model, section_model, kind, shape, stretch, axes, flips, block_shape
):
    model = {"channels": channel_model, "planes": plane_model, "sections": section_model}[kind]
    voxels = three_channels(0, shape)[0][: len(model.model.channels)]
    scan = dwsc.open_volume(voxels, np.multiply(model.model.spacing, stretch))
    expected = model.predict(scan, any_intensity=True)
    flipped = {axis: slice(None, None, step) for axis, step in zip("zyx", flips, strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        stored = as_scan(scan.isel(flipped))
        stored = in_order(stored, axes)
        path = Path(folder, "labels.zarr")
        model.segment(stored, path, any_intensity=True, block_shape=block_shape)
        labels = dwsc.open_volume(path).values
    np.testing.assert_array_equal(labels, expected.isel(flipped).transpose(*axes))


def in_order(volume, axes):
    """The same scan in the patient, stored with its axes in another order."""
    order = ["zyx".index(axis) for axis in axes]
    voxels = volume.read(volume.box)
    voxels = np.moveaxis(voxels, np.subtract(order, 3), (-3, -2, -1))
    grid = Grid(voxels.shape[-3:], volume.grid.affine[:, [*order, 3]])
    layout = replace(volume.layout, grid=grid)
    return replace(volume_in_memory(voxels, grid), layout=layout)
