"""Labels teach what their author meant, and no more."""

import numpy as np
import pytest
from scipy import ndimage

import dwsc
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.gathering import gather_examples
from dwsc.segmentation.training.validating.folds import folds_of


def gathered(*pairs, **settings):
    return gather_examples(pairs, TrainingSettings(**settings))


def unknown_planes(scan, labels, **settings):
    unknown = gathered((scan, labels), **settings).classes(0) == UNKNOWN
    assert (unknown.any(axis=(1, 2)) == unknown.all(axis=(1, 2))).all()
    return np.flatnonzero(unknown.any(axis=(1, 2))).tolist()


@pytest.fixture(scope="module")
def ball():
    """A bright ball in the planes 9 to 31, and its label."""
    inside = np.linalg.norm(np.indices((40, 40, 44)) - 20, axis=0) < 12
    scan = np.random.default_rng(0).normal(100 + 60 * inside, 15)
    return dwsc.open_volume(scan, 1), dwsc.open_volume(inside.astype("u1"), 1)


@pytest.mark.parametrize("mode", [None, "dense"])
def test_labels_whose_grid_cuts_an_object_leave_the_rest_unknown(ball, mode, caplog):
    scan, labels = ball
    assert unknown_planes(scan, labels[:22], label_mode=mode) == [*range(22, 40)]
    assert "middle of an object" in caplog.text
    assert unknown_planes(scan, labels[9:32, 9:32, 9:32], label_mode=mode) == []


def test_drawn_slices_that_are_cropped_to_their_labels_are_whole_slices(ball):
    scan, labels = ball
    slices = (labels * np.isin(np.arange(40), [14, 20, 26])[:, None, None])[14:27, 9:32, 9:32]
    unknown = unknown_planes(scan, slices, label_mode="slices")
    assert set(range(40)) - set(unknown) == {14, 20, 26}


def test_labels_that_stop_in_the_middle_of_an_object_do_too(ball):
    scan, labels = ball
    half = labels * (np.arange(40) >= 18)[:, None, None]
    assert unknown_planes(scan, half) == [*range(18)]
    assert unknown_planes(scan, half, label_mode="dense") == []


def test_an_object_that_really_ends_flat_is_whole(ball):
    inside = ball[1].values * (np.arange(40) >= 18)[:, None, None]
    assert unknown_planes(np.random.default_rng(0).normal(60 * inside, 15), inside) == []


def test_half_a_labelled_organ_teaches_the_whole_organ(ball):
    scan, labels = ball
    model = dwsc.Segmenter(preset="quick").fit([(scan, labels[:21])])
    assert dwsc.score(model.predict(scan), labels)["mean_dice"] > 0.9


def cells(brightness):
    """36 numbered discs, each as bright as `brightness(number)`."""
    numbers = np.zeros((96, 96), "u2")
    numbers[8::16, 8::16] = np.arange(1, 37).reshape(6, 6)
    numbers = ndimage.grey_dilation(numbers, footprint=np.hypot(*np.indices((11, 11)) - 5) < 5)
    return np.random.default_rng(0).normal((numbers > 0) * brightness(numbers), 10), numbers


def test_an_instance_mask_is_recognised_and_can_be_learned_as_one_class():
    scan, numbers = cells(lambda number: 100 + number % 7)
    with pytest.raises(dwsc.InputError, match=r"instance mask.*instances=True"):
        gathered((scan, numbers))
    assert gathered((scan, numbers), instances=True).values == (0, 1)
    assert len(gathered((scan, numbers), classes=range(1, 37)).values) == 37


def test_many_classes_that_look_different_are_classes():
    assert len(gathered(cells(lambda number: 30 * number)).values) == 37


def test_real_instances_are_told_from_real_organs(data):
    def pair(folder, labels):
        return data / "volumes" / folder / "image.nii.gz", data / "volumes" / folder / labels

    with pytest.raises(dwsc.InputError, match="instance mask"):
        gathered(pair("nuclei/dsb2018", "instances.nii.gz"))
    for folder in ("abdomen", "liver-slab"):
        scan, labels = map(dwsc.open_volume, pair(folder, "labels.nii.gz"))
        _, renumbered = np.unique(labels, return_inverse=True)
        assert len(gathered((scan, renumbered), label_mode="dense").values) > 30


def test_copies_of_a_scan_are_held_out_together(ball, tmp_path):
    scan, labels = ball
    dwsc.write_volume(2 * scan.isel(y=slice(None, None, -1)) + 1024, tmp_path / "flipped.nrrd")
    second_opinion = labels.copy(data=ndimage.binary_erosion(labels).astype("u1"))
    twice = [(scan, labels), (tmp_path / "flipped.nrrd", second_opinion)]
    folds = folds_of(gathered(*twice), 4)
    assert folds.unit == "slab"
    np.testing.assert_array_equal(*folds.of_planes)
    folds = folds_of(gathered(*twice, (scan.copy(data=scan.values[::-1]), labels)), 4)
    assert (folds.unit, [planes[0] for planes in folds.of_planes]) == ("scan", [0, 0, 1])


def test_held_out_dice_on_scribbles_says_what_it_covers(ball):
    scan, labels = ball
    strokes = np.zeros(scan.shape, "u1")
    strokes[14:28:3, ::4] = labels.values[14:28:3, ::4] + 1
    facts = dwsc.Segmenter(preset="quick", label_mode="scribbles").fit([(scan, strokes)]).describe()
    assert "strokes alone" in facts["held_out_on"]
