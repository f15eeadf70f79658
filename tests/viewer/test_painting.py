"""The panel's logic, on napari's model of a viewer, with no display."""

import time

import numpy as np
import pytest
from napari.components import ViewerModel

import dwsc
from dwsc.engine.settings import EngineSettings
from dwsc.io.volumes.opening import as_scan
from dwsc.segmentation.live.opening import open_saved_strokes
from dwsc.viewer.painting import Painting

Z = 4
y, x = np.indices((64, 80))
DISC = (y - 30) ** 2 + (x - 28) ** 2 < 16**2


@pytest.fixture
def image(tmp_path):
    """A bright rod, stored from the front to the back as NIfTI files often are."""
    voxels = np.random.default_rng(0).normal(6 * DISC, size=(9, 64, 80)).astype(np.float32)
    scan = dwsc.open_volume(voxels[:, ::-1], (2, 1, 1)).isel(y=slice(None, None, -1))
    dwsc.write_volume(scan, tmp_path / "rod.nii.gz")
    return tmp_path / "rod.nii.gz"


def open_painting(image, labels=None):
    scan = as_scan(image)
    live = dwsc.LiveSegmenter(scan, open_saved_strokes(scan, image, labels), preset="quick")
    return Painting(ViewerModel(), live, EngineSettings(workers=1))


def settle(painting):
    deadline = time.monotonic() + 300
    while painting.is_busy:
        assert time.monotonic() < deadline
        painting.poll()
        time.sleep(0.005)


def stroke(painting, value, start, stop):
    painting.select_class(value)
    layer = painting.canvas.strokes
    with layer.block_history():
        for point in np.linspace(start, stop, 30):
            layer.paint((Z, *point), layer.selected_label)


def with_strokes(painting):
    stroke(painting, 2, (30, 15), (30, 41))
    stroke(painting, 1, (4, 48), (60, 48))
    stroke(painting, 1, (52, 4), (52, 76))
    settle(painting)
    return painting


@pytest.fixture
def painting(image):
    painting = with_strokes(open_painting(image))
    yield painting
    painting.close()


def test_it_opens_ready_to_paint(image):
    painting = open_painting(image)
    settle(painting)
    viewer, strokes = painting.canvas.viewer, painting.canvas.strokes
    assert painting.classes == {1: "background", 2: "class 2"}
    assert (viewer.layers.selection.active, strokes.mode) == (strokes, "paint")
    assert all(layer.scale.tolist() == [2, -1, 1] for layer in viewer.layers)
    assert painting.canvas.in_view()[0].start == (Z, 0, 0)
    assert "background" in painting.message and not painting.has_failed


def test_the_preview_follows_the_strokes_and_the_view(painting):
    canvas = painting.canvas
    assert ((canvas.preview.data[Z] == 2) == DISC).mean() > 0.93
    assert not canvas.preview.data[Z + 1].any()
    assert canvas.uncertainty.data[Z].max() > 0.8

    canvas.viewer.dims.order = (1, 0, 2)
    canvas.viewer.dims.set_point(1, canvas.strokes.data_to_world((0, 30, 0))[1])
    settle(painting)
    assert canvas.viewer.scene.camera.orientation2d[0] == "up"  # towards the head
    assert ((canvas.preview.data[:, 30] == 2) == DISC[30]).mean() > 0.85

    for _ in range(2):
        canvas.strokes.undo()
    settle(painting)
    assert not np.any(canvas.preview.data) and not painting.has_failed


def test_strokes_classes_and_undoing_come_back(painting, image):
    painting.name_class(painting.add_class(), "<b>crack</b>", (9, 8, 7))
    stroke(painting, 3, (2, 2), (2, 20))
    stroke(painting, 7, (6, 2), (6, 20))  # as napari's own controls allow
    assert open_painting(image).live.labels.values() == [1, 2, 3, 7]
    painting.canvas.strokes.undo()
    painting.poll()

    reopened = open_painting(image)
    np.testing.assert_array_equal(reopened.live.labels, painting.live.labels)
    assert reopened.classes == {1: "background", 2: "class 2", 3: "<b>crack</b>", 7: "class 7"}
    np.testing.assert_allclose(reopened.canvas.strokes.get_color(3) * 255, (9, 8, 7, 255), 1e-5)
    with pytest.raises(dwsc.InputError, match="no other class"):
        painting.name_class(2, "Background")


def test_accepting_keeps_what_is_drawn_and_can_be_undone(painting):
    labels = painting.live.labels
    labels[Z, 0, 0] = 2
    with pytest.raises(dwsc.InputError, match="Wait"):
        painting.accept_plane()
    settle(painting)
    before = labels[...]
    expected = np.where(before, before, painting.canvas.preview.data)
    painting.accept_plane()
    np.testing.assert_array_equal(labels, expected)
    assert labels[Z].all()
    painting.canvas.strokes.undo()
    np.testing.assert_array_equal(labels, before)


def test_unsure_places_are_visited_in_turn(painting):
    for place in painting.live.suggest(2):
        painting.go_to_unsure_place()
        settle(painting)
        assert painting.canvas.marker.data.tolist() == [list(place)]
        assert painting.canvas.in_view()[0].start[0] == place[0]


def test_the_model_is_saved_and_the_scan_segmented_and_filled(painting, image, tmp_path):
    for start, name in [
        (painting.save_model, "rod.dwsc"),
        (painting.segment, "segmented.zarr"),
        (painting.fill, "filled.nii.gz"),
    ]:
        start(tmp_path / name)
        settle(painting)
        assert not painting.has_failed, painting.message
    layers = painting.canvas.viewer.layers
    expected = dwsc.load_model(tmp_path / "rod.dwsc").predict(image).values
    np.testing.assert_array_equal(layers["segmented"].data[0], expected)
    assert [layers["segmented"].get_color(value)[3] for value in (1, 2)] == [0, 1]
    assert ((expected == 2) == DISC).mean() > 0.9
    drawn = painting.live.labels[...]
    np.testing.assert_array_equal(layers["filled"].data[...][drawn > 0], drawn[drawn > 0])


def test_work_leaves_the_interface_free_and_can_be_stopped_and_resumed(painting, tmp_path):
    stroke(painting, painting.add_class("early"), (2, 2), (2, 20))
    painting.segment(tmp_path / "labels.zarr")
    painting.job.stop()
    with pytest.raises(dwsc.InputError, match="still running"):
        painting.save_model(tmp_path / "rod.dwsc")
    stroke(painting, painting.add_class("late"), (62, 2), (62, 20))
    settle(painting)
    assert painting.message == "Stopped." and painting.can_resume
    assert not (tmp_path / "labels.zarr").exists()

    painting.resume()
    settle(painting)
    names = dwsc.open_volume(tmp_path / "labels.zarr").attrs["names"]
    assert list(names.values()) == ["background", "class 2", "early"]
    assert not painting.can_resume


def test_errors_are_messages_and_no_input_is_replaced(image, tmp_path):
    labels = tmp_path / "labels.nii.gz"
    dwsc.write_volume(np.uint8(dwsc.open_volume(image).values > 4), labels)
    painting = open_painting(image, labels)
    assert painting.classes == {1: "class 1", 2: "background"}
    for start, path, cause in [
        (painting.segment, image, "overlaps the input"),
        (painting.save_model, labels, "overlaps the input"),
        (painting.fill, tmp_path / "labels.strokes.zarr", "overlaps the input"),
        (painting.segment, tmp_path / "labels.doc", "not a kind of volume"),
        (painting.save_model, tmp_path / "rod.dwsc", "single class"),
    ]:
        start(path, overwrite=True)
        settle(painting)
        assert painting.has_failed and cause in painting.message


def test_a_failed_write_is_reported_and_the_strokes_are_saved_later(painting, image):
    folder = painting.live.labels.store.path / "0/c/0/0"
    (folder / ".unfinished.0").symlink_to(folder / "missing/folder")
    stroke(painting, 2, (25, 20), (25, 35))
    assert painting.has_failed and "not saved yet" in painting.message
    painting.poll()
    assert not painting.has_failed
    np.testing.assert_array_equal(open_painting(image).live.labels, painting.live.labels)


def test_a_large_plane_is_previewed_where_it_is_looked_at():
    scan = as_scan(np.broadcast_to(np.uint8(0), (1, 3000, 5000)))
    canvas = Painting(ViewerModel(), dwsc.LiveSegmenter(scan)).canvas
    canvas.strokes.corner_pixels = np.array([[0, 2600, 0], [0, 2999, 4999]])
    assert canvas.in_view() == (((0, 2560, 1536), (1, 3000, 3584)), 0)
