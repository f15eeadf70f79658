from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import dwsc
from dwsc.io.volumes.opening import as_volume
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.phantom import make_phantom
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.gathering import gather_examples
from dwsc.segmentation.training.validating.folds import folds_of


def quick(pairs, **settings):
    return dwsc.Segmenter(preset="quick", **settings).fit(pairs)


def known(scan, labels, **settings):
    """The label of each voxel as training sees it, or -1."""
    examples = gather_examples([(scan, labels)], TrainingSettings(**settings))
    classes = examples.classes(0)
    return np.where(classes == UNKNOWN, -1, np.take(examples.values, classes, mode="clip"))


def only_planes(labels, *planes):
    kept = np.zeros(labels.shape, bool)
    for axis, cut in planes:
        kept.swapaxes(0, axis)[cut] = True
    return labels * kept, kept


def beads(seed, radii):
    """A micro-CT of many small balls, and their labels."""
    rng, labels = np.random.default_rng(seed), np.zeros((40, 64, 64), np.uint8)
    for radius in radii:
        labels[
            radius
            > np.linalg.norm(np.indices(labels.shape).T - rng.uniform(0, labels.shape), axis=-1).T
        ] = 1
    return ndimage.gaussian_filter(20_000.0 + 9000 * (labels > 0), 0.7) + rng.normal(
        0, 2500, labels.shape
    ), labels


@pytest.mark.parametrize(
    "planes",
    [
        [(0, slice(12, 36, 6))],
        [(2, slice(12, 80, 9))],
        [(1, [30])],
        [(0, slice(20, 24))],
        [(0, [23]), (1, [30])],
    ],
)
def test_slices_mode_knows_just_the_labelled_slices(phantom, planes):
    labels, kept = only_planes(phantom[1].values, *planes)
    for axis, cut in planes:  # a slice without any label is not known to have been looked at
        for index in np.arange(labels.shape[axis])[cut]:
            kept.swapaxes(0, axis)[index] &= labels.take(index, axis).any()
    np.testing.assert_array_equal(
        known(phantom[0], labels, label_mode="slices"), np.where(kept, labels.astype(int), -1)
    )


def test_other_labels_are_background_in_slices_and_unknown_in_scribbles(phantom):
    scan, truth = phantom[0], phantom[1].values.astype(int)
    np.testing.assert_array_equal(known(scan, truth, classes="2"), 2 * (truth == 2))
    expected = np.where(np.isin(truth, (1, 3)), truth, -1)
    np.testing.assert_array_equal(
        known(scan, phantom[1], classes=["GRAINY", 3], label_mode="scribbles"), expected
    )


def test_labels_that_look_sparse_are_refused_by_default(phantom):
    truth = phantom[1].values
    dots = truth * (np.random.default_rng(0).random(truth.shape) < 0.02)
    for labels in (
        dots,
        only_planes(truth, (0, slice(0, None, 8)))[0],
        only_planes(truth, (0, [23]), (1, [30]))[0],
    ):
        with pytest.raises(dwsc.InputError, match="label_mode"):
            quick([(phantom[0], labels)])


def test_cropped_and_flipped_labels_and_storage_give_the_same_model(phantom, tmp_path):
    scan, truth = phantom
    dwsc.write_volume(
        scan.transpose("z", "y", "x").isel(z=slice(None, None, -1)), tmp_path / "flipped.nii"
    )
    cropped = truth.isel(z=slice(3, None), y=slice(60, 2, -1))
    assert cropped.sum() == truth.sum()
    with dwsc.Engine(workers=1):
        plain = quick([(scan, truth)])
    assert quick([(tmp_path / "flipped.nii", cropped)]).model.identity == plain.model.identity


def test_a_class_scribbled_in_one_scan_of_three_is_learned(phantom):
    pairs = []
    for seed in (2, 3, 4):
        scan, truth = map(dwsc.open_volume, make_phantom(seed, phantom[0].shape))
        labels = np.where(truth == 0, 9, truth) * ((truth.values != 3) | (seed == 3))
        pairs.append(
            (scan, only_planes(labels, (0, slice(3, None, 10)), (2, slice(5, None, 20)))[0])
        )
    model = quick(pairs, label_mode="scribbles")
    assert model.classes_.tolist() == [1, 2, 3, 9]
    assert (
        min(
            row["dice"]
            for row in dwsc.score(model.predict(phantom[0]), phantom[1], [1, 2, 3])["classes"]
        )
        > 0.8
    )


def test_scribbles_on_a_micro_ct_carry_over_to_a_scan_with_another_gain():
    scan, truth = beads(0, [3, 4, 6] * 12)
    scribbles, _ = only_planes(truth + 1, (0, [10, 30]))
    scribbles[:, ::2] = 0
    model = quick(
        [(dwsc.open_volume(scan.astype(np.uint16), "5um"), scribbles)], label_mode="scribbles"
    )
    other, truth = beads(1, [3, 4, 6] * 12)
    labels = model.predict(dwsc.open_volume(0.2 * other + 500, "5um")).values
    assert model.describe()["spacing"] == [0.005] * 3
    assert dwsc.score(labels, truth + 1, [2])["mean_dice"] > 0.88


def test_many_small_objects_survive_beside_a_large_one():
    radii = [14] + [2] * 40
    model = quick([beads(0, radii)])
    scan, truth = beads(1, radii)
    objects, count = ndimage.label(truth)
    assert len(np.unique(objects[model.predict(scan).values == 1])) > 0.9 * count


def test_a_single_image_can_be_learned_and_labelled():
    scan, truth = (volume[20] for volume in beads(0, [6] * 20))
    assert (
        dwsc.score(quick([(scan, truth)], levels=2, bins=6, window=5).predict(scan).values, truth)[
            "mean_dice"
        ]
        > 0.9
    )


def test_folds_hold_out_whole_scans_or_else_slabs(phantom):
    others = [make_phantom(seed, phantom[0].shape) for seed in range(5)]
    for pairs, unit in [([phantom], "slab"), ([phantom] * 5, "slab"), (others, "scan")]:
        examples = gather_examples(pairs, TrainingSettings())
        folds = folds_of(examples, 4)
        assert folds.unit == unit
        held_out = [folds.split(examples, fold)[1].counts.sum(axis=0) for fold in range(4)]
        assert np.min(held_out) > 0
        np.testing.assert_array_equal(np.sum(held_out, axis=0), examples.counts.sum(axis=0))


def test_held_out_dice_is_low_for_labels_that_nothing_predicts():
    rng = np.random.default_rng(0)
    pairs = [
        (
            rng.normal(size=(24, 32, 32)),
            ndimage.gaussian_filter(rng.normal(size=(24, 32, 32)), 1.5) > 0.08,
        )
        for _ in "abcd"
    ]
    assert quick(pairs, label_mode="dense").describe()["classes"][0]["held_out_dice"] < 0.3


def test_training_reads_only_around_the_scribbles(phantom):
    scan, truth = np.tile(phantom[0].values, (40, 1, 1)), np.zeros((40 * 47, 70, 93), np.uint8)
    truth[20:28:4] = phantom[1].values[20:28:4] + 1
    volume, touched = as_volume(scan, voxel_size=2), np.zeros(len(scan), bool)

    def read(box):
        touched[box.slices[0]] = True
        return volume.read(box)

    dwsc.Segmenter(preset="thesis", classes=[2, 3]).fit([(replace(volume, read=read), truth)])
    assert touched.mean() < 0.25


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda truth: truth * 0, {}, "labels no voxel"),
        (lambda truth: truth == 1, {"label_mode": "scribbles"}, "single class"),
        (lambda truth: truth * 0 + 1, {}, "single class"),
        (lambda truth: truth / 3, {}, "whole numbers"),
        (lambda truth: truth.assign_coords(x=truth.x + 5000), {}, "lies outside"),
        (lambda truth: truth.values[1:], {}, "shape"),
        (lambda truth: truth, {"classes": [1, 8]}, r"asks for \[8\]"),
        (lambda truth: truth, {"classes": "liver"}, "grainy"),
        (lambda truth: truth, {"window": 4}, "try 5"),
        (lambda truth: truth, {"spacing": "0"}, "positive length"),
    ],
)
def test_bad_labels_and_settings_are_named(phantom, change, settings, message):
    with pytest.raises(dwsc.InputError, match=message):
        quick([(phantom[0], change(phantom[1]))], **settings)


def test_the_thesis_preset_separates_liver_from_spleen(data):
    scan, truth = (
        dwsc.open_volume(data / "volumes/abdomen" / name)
        for name in ("image.nii.gz", "labels.nii.gz")
    )
    model, inside = (
        dwsc.Segmenter(preset="thesis", classes=["spleen", "liver"]).fit([(scan, truth)]),
        truth.isin([1, 5]).values,
    )
    assert np.mean(model.predict(scan).values[inside] != truth.values[inside]) <= 0.02
    assert model.describe()["selected_features"] <= 66


def test_every_eighth_slice_teaches_five_organs_with_calibrated_probabilities(data):
    scan, truth = (
        dwsc.open_volume(data / "volumes/abdomen" / name)
        for name in ("image.nii.gz", "labels.nii.gz")
    )
    organs, others = [1, 2, 3, 5, 21], np.arange(112) % 8 != 0
    model = dwsc.Segmenter(label_mode="slices", classes=organs).fit(
        [(scan, truth * ~others[:, None, None])]
    )
    truth = truth.values[others]
    assert dwsc.score(model.predict(scan).values[others], truth, organs)["mean_dice"] >= 0.94
    probabilities = model.predict_proba(scan).values[:, others]
    confidence, right = (
        probabilities.max(axis=0),
        model.classes_[probabilities.argmax(axis=0)] == truth * np.isin(truth, organs),
    )
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 0.97)]:
        chosen = (low < confidence) & (confidence <= high)
        assert right[chosen].mean() == pytest.approx(confidence[chosen].mean(), abs=0.08)


def test_refitting_keeps_the_choices_and_learns_a_correction(phantom):
    scan, truth = phantom[0], phantom[1].values
    first, _ = only_planes(np.where(np.isin(truth, (0, 3)), 9, truth), (0, [17, 23, 29]))
    model = quick([(scan, first)], label_mode="scribbles")
    bank = model.model.scorer.features.bank
    model.refit([(scan, np.where((first == 9) & (truth == 3), 3, first))])
    assert model.model.scorer.features.bank == bank
    assert model.describe()["classes"][0]["held_out_dice"] is None
    assert dwsc.score(model.predict(scan), phantom[1], [3])["mean_dice"] > 0.85


def test_a_much_finer_working_grid_is_learned_in_parts(phantom):
    examples = gather_examples([phantom], TrainingSettings(spacing=0.25))
    assert max(map(examples.work_in, examples.sites)) < 30e6
    np.testing.assert_array_equal(
        examples.counts.sum(axis=0), np.bincount(phantom[1].values.ravel())
    )
