import numpy as np
import pytest
from matplotlib.figure import Figure

import dwsc
from dwsc import plot


def three():
    return list(Figure().subplots(1, 3))


def test_an_overlay_looks_the_same_however_the_scan_is_stored(phantom):
    scan, labels = (dwsc.open_volume(volume.values, (3, 1, 2)) for volume in phantom)
    plain = plot.overlay(scan, labels, axes=three())
    turned = plot.overlay(
        scan.isel(x=slice(None, None, -1), z=slice(None, None, -1)), labels, axes=three()
    )
    for ours, theirs, aspect in zip(plain, turned, (1 / 2, 3 / 2, 3), strict=True):
        assert ours.get_aspect() == pytest.approx(aspect)
        assert ours.images[0].get_clim() == (-160, 240)
        for first, second in zip(ours.images, theirs.images, strict=True):
            np.testing.assert_array_equal(first.get_array(), second.get_array())


def test_errors_are_tinted_by_kind_and_nothing_else_is(phantom):
    scan, truth = phantom
    prediction = np.select([truth == 1, truth == 2], [0, 3], truth.values.astype(int)).astype(
        np.uint8
    )
    tint = (
        plot.errors(scan, prediction, truth, at=(23, 30, 40), axes=three())[0].images[1].get_array()
    )
    np.testing.assert_array_equal(tint[..., 3] > 0, truth.isin([1, 2])[23])
    assert len(np.unique(tint.reshape(-1, 4), axis=0)) == 3


def test_selected_features_add_up(segmenter):
    axes = plot.selected_features(segmenter, Figure().subplots())
    assert (
        sum(int(text.get_text()) for text in axes.texts)
        == segmenter.describe()["selected_features"]
    )


def test_kernel_pca_parts_two_clouds():
    y = np.repeat(["$a", "_b"], 50)
    X = np.random.default_rng(0).normal(size=(100, 4)) + 6 * (y == "$a")[:, None]
    axes = plot.kernel_pca(X, y, axes=Figure().subplots())
    first, second = (dots.get_offsets()[:, 0] for dots in axes.collections)
    assert (np.sign(first) == -np.sign(second[0])).all()
    assert len(axes.get_legend().texts) == 2


def test_an_overlay_names_its_slices_and_the_patients_sides(phantom):
    scan, labels = phantom
    axes = plot.overlay(scan, labels, at=(20, 30, 40), axes=three())
    assert [panel.get_title() for panel in axes] == [
        "axial, z = 20",
        "coronal, y = 30",
        "sagittal, x = 40",
    ]
    assert ["".join(text.get_text() for text in panel.texts) for panel in axes] == [
        "RL",
        "RL",
        "AP",
    ]
    assert not plot.overlay(scan.values, labels.values, axes=three())[0].texts
