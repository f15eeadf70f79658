"""The preview learns from strokes, and computes no more than it must."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes.opening import as_scan
from dwsc.segmentation.live import planes

BACKGROUND = 9
Z = 23


def strokes_in(truth, rows=slice(3, None, 6)):
    """Some rows of a plane, clear of the borders between classes."""
    plane = np.where(truth, truth, BACKGROUND)
    is_inside = ndimage.maximum_filter(plane, 3) == ndimage.minimum_filter(plane, 3)
    strokes = np.zeros_like(plane)
    strokes[rows] = (plane * is_inside)[rows]
    return strokes


def painted(scan, truth, labels=None, **options):
    live = dwsc.LiveSegmenter(scan, labels, **options)
    live.labels[Z] = strokes_in(truth.values[Z])
    return live


def counting(scan):
    """The scan as a volume, and a list that gains each box that is read of it."""
    volume, boxes = as_scan(scan), []
    return replace(volume, read=lambda box: boxes.append(box) or volume.read(box)), boxes


def test_the_preview_finds_the_organs_in_planes_across_any_axis(phantom):
    live = painted(*phantom)
    truth = np.where(phantom[1], phantom[1], BACKGROUND)
    assert live.update()
    assert (live.predict(z=Z + 3) == truth[Z + 3]).mean() > 0.88
    assert (live.predict(y=30) == truth[:, 30]).mean() > 0.75
    assert (live.predict(x=-40) == truth[:, :, -40]).mean() > 0.75
    is_wrong = live.predict(z=Z + 3) != truth[Z + 3]
    uncertainty = live.uncertainty(z=Z + 3)
    assert uncertainty[is_wrong].mean() > 3 * uncertainty[~is_wrong].mean()


def test_tiles_do_not_show_and_the_scores_are_the_networks_own(phantom, monkeypatch):
    live = painted(*phantom, smoothing=0)
    whole = live.predict(z=Z)
    scores = live._learner.network(phantom[0].values[None])
    np.testing.assert_array_equal(whole, live._learner.values[scores.argmax(axis=0)[Z]])

    expected = painted(*phantom).uncertainty(z=Z)
    monkeypatch.setattr(planes, "TILE_SIDE", 24)
    tiled = painted(*phantom)
    np.testing.assert_array_equal(tiled.uncertainty(Z, slice(9, 50)), expected[9:50])


def test_the_order_of_storage_does_not_matter(phantom):
    def turned(array):
        order = {"z": "y", "y": "x", "x": "z"}
        return array.isel(z=slice(None, None, -1)).rename(order).transpose("z", "y", "x")

    scan, truth = phantom
    strokes = truth.copy(data=np.asarray(painted(scan, truth).labels))
    live = dwsc.LiveSegmenter(turned(scan), turned(strokes))
    assert live.axis == 1
    predicted = live.predict(y=len(scan) - 1 - Z).T
    assert (predicted == painted(scan, truth).predict(z=Z)).mean() > 0.95
    assert (live.labels[tuple(np.transpose(live.suggest(3)))] == 0).all()


def test_a_correction_reads_nothing_again_and_is_learned(phantom):
    volume, boxes = counting(phantom[0])
    live = painted(volume, phantom[1])
    assert not boxes
    spine = np.s_[Z, 54:58, 44:49]
    assert (live.predict(z=Z)[spine[1:]] == BACKGROUND).all()
    boxes.clear()
    live.labels[Z, 50:62, 40:53] = 0
    for value in (4, BACKGROUND):
        live.labels[spine] = value
        live.update()
        assert (live.predict(z=Z)[spine[1:]] == value).mean() > 0.7
    live.predict(z=Z + 1)
    assert not boxes


def test_a_short_correction_shows_among_many_labels():
    image = np.random.default_rng(0).normal(size=(512, 512))
    image[100:110, 100:130] += 1
    live = dwsc.LiveSegmenter(image + 3 * (np.arange(512) >= 256))
    live.labels[:, :256], live.labels[:, 256:] = 1, 2
    live.labels[90:120, 90:140] = 0
    assert (live.predict()[103:107, 103:127] == 2).mean() < 0.2
    live.labels[103:107, 103:127] = 2
    live.update()
    assert (live.predict()[103:107, 103:127] == 2).mean() > 0.8


@pytest.mark.parametrize("shape", [(5, 5, 5), (2, 40, 40), (30, 1, 40), (1, 1, 50)])
def test_tiny_and_flat_scans(shape):
    is_bright = np.broadcast_to(np.arange(shape[2]) > shape[2] / 2, shape)
    live = dwsc.LiveSegmenter(is_bright * np.uint8(200))
    live.labels[0, 0, :] = 1 + is_bright[0, 0]
    assert (live.predict(z=-1) == 1 + is_bright[-1]).mean() >= 0.8
    assert not any(live.labels[place] for place in live.suggest(2))


def test_only_the_surroundings_of_what_is_looked_at_are_read():
    scan = as_scan(np.zeros((2, 2, 2), np.float32))
    huge = replace(scan.layout, grid=replace(scan.grid, shape=(4000, 4000, 4000)))
    boxes = []

    def read(box):
        boxes.append(box)
        stripes = np.arange(box.start[2], box.stop[2]) // 16 % 2
        return np.broadcast_to(stripes.astype(np.uint8), box.shape)

    live = dwsc.LiveSegmenter(replace(scan, layout=huge, read=read))
    live.labels[10, 10:20, 4:12] = 1
    live.labels[3900, 3900:3910, 3892:3900] = 2
    stripes = live.predict(z=2000, y=slice(0, 9), x=slice(8, 200, 16))
    assert (stripes == 1 + np.arange(12) % 2).all()
    assert sum(box.size for box in boxes) < 0.002 * Box.whole(huge.grid.shape).size


def test_a_newer_stroke_cancels_an_update(phantom):
    volume = as_scan(phantom[0])

    def read_and_draw(box):
        live.labels[0, 0, 0] = BACKGROUND
        return volume.read(box)

    live = painted(replace(volume, read=read_and_draw), phantom[1])
    assert not live.update()
    assert live.update()


def test_suggestions_lie_apart_where_the_preview_is_often_wrong(phantom):
    live = painted(*phantom)
    truth = np.where(phantom[1], phantom[1], BACKGROUND)
    places = live.suggest(8)
    assert places == live.suggest(8)
    is_wrong = np.array([live.predict(z=z) for z in range(len(truth))]) != truth
    nearby = ndimage.uniform_filter(is_wrong.astype(float), (1, 7, 7))
    assert np.mean([nearby[place] for place in places]) > 2 * is_wrong.mean()
    assert not any(live.labels[place] for place in places)
    distances = np.linalg.norm(np.array(places)[:, None] - places, axis=2)
    assert distances[np.triu_indices(8, 1)].min() >= 16


def test_finish_is_training_on_the_store_and_looks_like_the_preview(
    phantom, scan_store, tmp_path, run
):
    store = tmp_path / "strokes.zarr"
    live = painted(scan_store, phantom[1], store, preset="quick")
    live.labels.name_class(BACKGROUND, "background")
    labels = live.finish().predict(scan_store).values
    assert (labels[Z + 2] == live.predict(z=Z + 2)).mean() > 0.9

    options = "--label-mode", "scribbles", "--preset", "quick"
    run("train", "--scan", scan_store, store, *options, "-o", tmp_path / "model.dwsc")
    trained = dwsc.load_model(tmp_path / "model.dwsc")
    assert trained.model.names[-1] == "background"
    np.testing.assert_array_equal(trained.predict(scan_store), labels)


def test_colours_and_missing_values_in_an_image():
    image = np.random.default_rng(0).normal(size=(3, 1, 40, 60))
    image[2, ..., 30:] += 5
    image[0, 0, 20, 20] = np.nan
    live = dwsc.LiveSegmenter(image)
    live.labels[5:35, [5, 20]] = 1
    live.labels[5:35, [40, 55]] = 2
    assert (live.predict() == 1 + (np.arange(60) >= 30)).mean() > 0.93


def test_mistakes_are_explained(phantom):
    live = dwsc.LiveSegmenter(phantom[0])
    for _ in range(2):
        with pytest.raises(dwsc.InputError, match="two classes"):
            live.predict(z=0)
        live.labels[0, 0] = 1
    with pytest.raises(dwsc.InputError, match="one plane"):
        live.predict(z=1, y=2)
    with pytest.raises(dwsc.InputError, match="no plane 47"):
        live.predict(z=47)
