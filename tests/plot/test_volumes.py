import numpy as np
import pytest
from matplotlib.figure import Figure

import dwsc
from dwsc import plot
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, Volume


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


def test_a_2d_image_gets_one_panel_and_a_scale_bar_in_its_own_unit():
    image = np.random.default_rng(0).normal(size=(60, 100))
    given = three()
    [panel] = plot.overlay(dwsc.open_volume(image, "2um"), image > 1, axes=given)
    np.testing.assert_allclose(panel.images[0].get_array(), image, rtol=1e-6)
    assert [axes.axison for axes in given] == [True, False, False]
    [bar] = panel.artists
    assert bar.txt_label.get_text() == "50 um"
    assert bar.size_bar.get_children()[0].get_width() == pytest.approx(25)
    assert not plot.overlay(image, image > 1, axes=three())[0].artists


def test_a_huge_image_is_read_in_tiles_and_thinned():
    def stripes(box):
        assert box.size < 2**23
        columns = np.arange(box.start[2], box.stop[2]) // 1000
        return np.broadcast_to(columns.astype(np.uint8), box.shape)

    layout = Layout(Grid.bare((1, 20_000, 20_000)), np.dtype(np.uint8))
    image = Volume(layout, stripes, "stripes", "stripes")
    [panel] = plot.overlay(image, image, axes=three())
    drawn = panel.images[0].get_array()
    np.testing.assert_array_equal(drawn[-1], np.arange(0, 20_000, 14) // 1000)
    assert panel.get_xlim() == (-0.5, 19_999.5)


def test_rgb_is_drawn_in_colour_and_other_channels_are_chosen():
    voxels = np.random.default_rng(0).integers(0, 256, (3, 4, 10, 12), np.uint8)
    stains = dwsc.open_volume(voxels).assign_coords(c=["DAPI", "GFP", "$actin"])

    def drawn(scan, **choice):
        axes = plot.overlay(scan, voxels[0] > 200, at=(2, 0, 0), axes=three(), **choice)
        return axes[0].images[0].get_array(), axes[0].get_ylabel()

    colours, _ = drawn(stains.assign_coords(c=["red", "green", "blue"]))
    np.testing.assert_allclose(colours, np.moveaxis(voxels[:, 2], 0, -1) / 255, atol=1e-6)
    for choice, number, label in [({}, 0, "DAPI"), ({"channels": "gfp"}, 1, "GFP")]:
        pixels, shown = drawn(stains, **choice)
        np.testing.assert_array_equal(pixels, voxels[number, 2])
        assert shown == label
    panels = plot.each_channel(stains, axes=three())
    assert [panel.get_title() for panel in panels] == ["DAPI", "GFP", r"\$actin"]
    np.testing.assert_array_equal([panel.images[0].get_array() for panel in panels], voxels[:, 2])


def test_errors_match_classes_by_name():
    labels = np.random.default_rng(0).integers(0, 3, (4, 10, 12), np.uint8)
    truth = dwsc.open_volume(labels).assign_attrs(names={1: "liver", 2: "spleen"})
    swapped = dwsc.open_volume((3 - labels) % 3).assign_attrs(names={2: "liver", 1: "spleen"})
    for panel in plot.errors(labels, swapped, truth, axes=three()):
        assert not panel.images[1].get_array().any()


def test_errors_are_drawn_on_grey_so_that_a_red_stain_cannot_hide_them():
    picture = np.zeros((3, 1, 20, 30), np.uint8)
    picture[0, :, :10] = 255
    labels = picture[0] > 0
    [panel] = dwsc.plot.errors(picture, labels, ~labels)
    background = panel.images[0].get_array()
    np.testing.assert_array_equal(background, picture.mean(axis=0)[0])
