"""Training finds out what kind of task it has."""

import numpy as np
from scipy import ndimage

import dwsc


def quick(pairs, **settings):
    return dwsc.Segmenter(preset="quick", **settings).fit(pairs)


def twins(seed):
    """Two discs that look alike, and whose classes are left and right."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((64, 96))
    labels = sum(
        value * (np.hypot(y - rng.uniform(20, 44), x - centre) < 10)
        for value, centre in [(1, 36), (2, 60)]
    )
    return rng.normal(3 * (labels > 0) + 6 * (abs(x - 48) < 2)), labels


def stripes(axis):
    """A patch of stripes along one `axis` of a noisy image, and its mask."""
    y, x = np.indices((96, 96))
    inside = np.hypot(y - 48, x - 48) < 30
    pattern = np.sin((y, x)[axis] * 1.2) * inside
    return np.random.default_rng(axis).normal(pattern, 0.5), inside


def strokes_of(labels, rows):
    strokes = np.zeros(labels.shape, "u1")
    strokes[rows] = labels[rows] + 1
    return strokes


def dice(model, scan, truth, value=1):
    return dwsc.score(model.predict(scan).values == value, truth)["mean_dice"]


def test_left_and_right_are_not_mirrored():
    model = quick([twins(0), twins(1)])
    scan, truth = twins(2)
    assert model.describe()["symmetry"].startswith("no (Dice")
    assert dice(model, scan, truth == 1) > 0.85


def test_strokes_on_one_orientation_teach_the_others():
    scan, inside = stripes(0)
    pairs = [(scan, strokes_of(inside, np.s_[:, 4::8]))]
    # The context network would tell any stripes from noise.
    model = quick(pairs, label_mode="scribbles", levels=2)
    upright = quick(pairs, label_mode="scribbles", levels=2, symmetry="no")
    assert dice(model, *stripes(1), value=2) > 0.9 > dice(upright, *stripes(1), value=2)
    assert dice(model.refit(pairs), *stripes(1), value=2) > 0.9


def test_neither_thin_lines_nor_noisy_blobs_are_lost():
    rng = np.random.default_rng(0)
    lines = np.zeros((96, 96), bool)
    lines[:, np.cumsum(rng.integers(5, 10, 9))] = True
    blobs = ndimage.gaussian_filter(rng.normal(size=lines.shape), 6) > 0
    for truth, contrast in [(lines, 4), (blobs, 1.5)]:
        scan = rng.normal(contrast * truth)
        model = quick([(scan, strokes_of(truth, np.s_[2::6]))], label_mode="scribbles")
        assert dice(model, scan, truth, value=2) > 0.9


def test_the_gate_keeps_specks_far_smaller_than_its_cells():
    def specks(seed):
        rng = np.random.default_rng(seed)
        truth = rng.random((24, 48, 48)) < 0.002
        return rng.normal(8 * truth), truth

    scan, truth = specks(1)
    model = quick([specks(0)], label_mode="dense", context=0)
    assert model.predict(scan).values[truth].mean() > 0.95


def test_a_class_that_is_one_object_loses_its_strays_and_one_of_many_keeps_them():
    y, x = np.indices((96, 160))
    large = np.hypot(y - 48, x - 40) < 25
    small = (np.hypot(y - 30, x - 120) < 7) | (np.hypot(y - 70, x - 120) < 7)
    scan = np.random.default_rng(0).normal(5 * (large | small))
    strokes = strokes_of(large | small, np.s_[6::8])
    for drawn, kept in [(strokes * ~small, large), (strokes, large | small)]:
        model = quick([(scan, drawn)], label_mode="scribbles")
        assert dice(model, scan, kept, value=2) > 0.96


def test_the_shares_of_the_classes_come_from_the_scan_and_not_from_the_strokes():
    """The classes overlap in grey, and have equal strokes, but one fills a tenth of the scan."""
    rng = np.random.default_rng(0)
    truth = rng.random((160, 160)) < 0.1
    drawn = rng.random(truth.shape) < np.where(truth, 0.9, 0.1)
    scan = rng.normal(2 * truth)
    model = quick([(scan, (truth + 1) * drawn)], label_mode="scribbles", smoothing=0, levels=1)
    # With equal shares, even the best classifier would give the rare class 23%.
    assert 0.05 < np.mean(model.predict(scan, clean=False).values == 2) < 0.18


def test_the_choices_can_be_set_for_a_method_too(tmp_path):
    scan, inside = stripes(0)
    settings = {"symmetry": "yes", "smoothing": 1, "label_mode": "dense", "levels": 2}
    model = dwsc.Segmenter(preset="thesis", method="svm", **settings).fit([(scan, inside)])
    dwsc.save_model(model, tmp_path / "model.dwsc")
    loaded = dwsc.load_model(tmp_path / "model.dwsc")
    assert loaded.describe()["smoothing"] == "1 pass"
    assert dice(loaded, *stripes(1)) > 0.85
