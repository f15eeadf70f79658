import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

import dwsc
from dwsc.objects.splitting import tiles
from dwsc.objects.splitting.distances import distances_of


def balls(shape, centres, radius, spacing=(1, 1, 1)):
    points = np.indices(shape).T * spacing
    distances = np.min([np.linalg.norm(points - centre, axis=-1) for centre in centres], axis=0)
    return (radius >= distances.T).astype(np.uint8)


def split(labels, path, **options):
    table = dwsc.measure(labels, by="object", split=True, objects=path, **options)
    return table, dwsc.open_volume(path).values


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 1, 1.25)])
def test_distances_equal_scipys(spacing):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(20, 30, 40)), 4)
    labels = np.digitize(noise, np.quantile(noise, [0.2, 0.7])).astype(np.uint8)
    expected = sum(ndimage.distance_transform_edt(labels == value, spacing) for value in (1, 2))
    found = distances_of(labels, np.array(spacing, float), limit=5)
    np.testing.assert_allclose(found, np.minimum(expected, 5), rtol=1e-6)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1)])
def test_touching_balls_are_cut_at_their_necks(spacing, tmp_path):
    centres = np.array([(12, 12, 12), (12, 14, 28), (28, 14, 30)])
    labels = balls((42 // spacing[0], 28, 44), centres, 9.5, spacing)
    assert len(dwsc.measure(labels, by="object")) == 1
    table, numbers = split(labels, tmp_path / "objects.nrrd", voxel_size=spacing)
    np.testing.assert_array_equal(numbers > 0, labels)
    found = table[["centre_z_mm", "centre_y_mm", "centre_x_mm"]]
    np.testing.assert_allclose(found, centres, atol=0.5)
    as_instances = dwsc.measure(numbers, by="object", instances=True, voxel_size=spacing)
    assert table.equals(as_instances)

    by_class = dwsc.measure(labels, split=True, voxel_size=spacing)
    unsplit = dwsc.measure(labels, voxel_size=spacing)
    assert by_class.equals(unsplit.assign(objects=3))


def test_a_fibre_and_an_ellipsoid_stay_whole():
    z, y, x = np.indices((30, 40, 60))
    fibre = (z - 8 - 0.13 * x) ** 2 + (y - 6 - 0.07 * x) ** 2 < 4.3**2
    ellipsoid = ((z - 15) / 6) ** 2 + ((y - 28 - 0.2 * (x - 30)) / 6) ** 2 + (
        (x - 30) / 22
    ) ** 2 < 1
    assert dwsc.measure(fibre | ellipsoid, split=True)["objects"].tolist() == [2]


@pytest.mark.parametrize("shape", [(30, 50, 60), (1, 150, 170)])
def test_tiles_do_not_show_in_small_objects_of_one_great_clump(shape, tmp_path, monkeypatch):
    centres = np.mgrid[tuple(slice(0, side, 9) for side in shape)].reshape(3, -1).T
    jitter = np.random.default_rng(0).uniform(-1, 1, centres.shape) * np.greater(shape, 1)
    labels = balls(shape, centres + jitter, 5)
    assert measure.label(labels).max() < 0.1 * len(centres)
    table, numbers = split(labels, tmp_path / "whole.nrrd")
    assert len(table) > 0.8 * len(centres)
    monkeypatch.setattr(tiles, "TILE_SIDES", {2: 37, 3: 23})
    tiled, tiled_numbers = split(labels, tmp_path / "tiled.nrrd", split_size=20)
    np.testing.assert_array_equal(tiled_numbers, numbers)
    assert tiled.equals(table)


def test_objects_beyond_the_size_lose_no_voxel_and_are_warned_of(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tiles, "TILE_SIDES", {3: 12})
    labels = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 36, 40)), 3) > -0.01
    table, numbers = split(labels, tmp_path / "objects.nrrd", split_size=4)
    np.testing.assert_array_equal(numbers > 0, labels)
    np.testing.assert_array_equal(np.bincount(numbers.ravel())[1:], table["voxels"])
    assert "split_size" in caplog.text
