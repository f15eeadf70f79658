"""Mask folders, and classes matched by name in training and scoring."""

import numpy as np
import pytest

import dwsc
from dwsc.io.labels.classes import matched
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import volume_in_memory
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.gathering import gather_examples

GRID = Grid.spaced((12, 14, 16), (2, 1, 1))
SCAN = volume_in_memory(np.random.default_rng(0).normal(size=GRID.shape), GRID)
LIVER, SPLEEN, BODY = np.zeros((3, *GRID.shape), np.uint8)
LIVER[2:9, 2:8, 1:7] = SPLEEN[3:10, 5:11, 9:15] = BODY[1:11] = 1


def named(values, names=None):
    return volume_in_memory(values, GRID, names)


def mask_folder(folder, **masks):
    for name, mask in masks.items():
        dwsc.write_volume(named(255 * mask), folder / f"{name}.nii.gz")
    return folder


def classes_of(*labels, **settings):
    examples = gather_examples([(SCAN, given) for given in labels], TrainingSettings(**settings))
    return examples, [examples.classes(site) for site in range(len(examples.sites))]


def test_names_match_whatever_their_values_case_or_alias(tmp_path):
    first = named(5 * LIVER + SPLEEN, {5: "Liver", 1: "Spleen"})
    second = named(LIVER + 5 * SPLEEN, {1: "LIVER", 5: "Milz"})
    examples, classes = classes_of(
        first, second, mask_folder(tmp_path, liver=LIVER, spleen=SPLEEN), alias=["Spleen=milz"]
    )
    assert (examples.values, examples.names) == ((0, 1, 5), ("background", "Spleen", "Liver"))
    np.testing.assert_array_equal(classes, [2 * LIVER + SPLEEN] * 3)


def test_a_value_that_names_disagree_on_needs_a_name():
    volumes = [named(LIVER, {1: "liver"}), named(SPLEEN, {1: "spleen"})]
    assert matched(volumes, "SPLEEN", Matching()).names == {1: "liver", 2: "spleen"}
    with pytest.raises(dwsc.InputError, match="different classes"):
        matched(volumes, "1", Matching())
    with pytest.raises(dwsc.InputError, match="no name for label 1"):
        classes_of(*volumes, named(LIVER))


def values_after_matching(*volumes, classes=None):
    results = matched(volumes, classes, Matching()).volumes
    return [np.unique(volume.read(volume.box)).tolist()[1:] for volume in results]


def test_masks_of_1_and_of_white_are_one_class():
    one = named(LIVER)
    white = named(255 * SPLEEN)
    empty = named(0 * LIVER)
    assert values_after_matching(one, white, empty) == [[1], [1], []]
    assert values_after_matching(white, one) == [[255], [255]]
    assert values_after_matching(one, named(np.uint16(65535) * SPLEEN)) == [[1], [1]]
    assert values_after_matching(white, named(5 * LIVER, {5: "liver"})) == [[5], [5]]
    assert classes_of(one, white, classes="255")[0].values == (0, 1)
    for prediction in (named(SPLEEN), named(SPLEEN, {1: "1"}), named(SPLEEN, {1: "spleen"})):
        assert [row["dice"] for row in dwsc.score(prediction, white)["classes"]] == [1]


def test_255_is_a_class_of_its_own_beside_other_values_or_names():
    one = named(LIVER)
    white = named(255 * SPLEEN)
    assert values_after_matching(one, named(LIVER + 255 * SPLEEN)) == [[1], [1, 255]]
    assert values_after_matching(named(LIVER + 2 * SPLEEN), white) == [[1, 2], [255]]
    assert values_after_matching(one, white, classes=[1, 255]) == [[1], [255]]
    organs = named(LIVER, {1: "liver"}), named(255 * SPLEEN, {255: "spleen"})
    assert values_after_matching(*organs) == [[1], [255]]


def test_a_structure_that_a_scan_lacks_is_unknown_there(tmp_path):
    both = mask_folder(tmp_path / "both", liver=LIVER, spleen=SPLEEN)
    lacks = mask_folder(tmp_path / "lacks", liver=LIVER)
    empty = mask_folder(tmp_path / "empty", liver=LIVER, spleen=0 * SPLEEN)
    _, classes = classes_of(both, lacks, empty)
    np.testing.assert_array_equal(classes, [LIVER + 2 * SPLEEN, np.where(LIVER, 1, UNKNOWN), LIVER])
    assert len(classes_of(both, lacks, classes="spleen")[0].scans) == 1
    with pytest.raises(dwsc.InputError, match=r"No scan has every structure.*alias"):
        classes_of(lacks, mask_folder(tmp_path / "other", spleen=SPLEEN))


def test_only_chosen_structures_must_be_apart(tmp_path):
    mask_folder(tmp_path, body=BODY, liver=LIVER, spleen=SPLEEN)
    with pytest.raises(dwsc.InputError, match=r"'body' and 'liver' overlap.*`classes`"):
        classes_of(tmp_path)
    np.testing.assert_array_equal(
        classes_of(tmp_path, classes="liver,spleen")[1], [LIVER + 2 * SPLEEN]
    )
    np.testing.assert_array_equal(
        classes_of(tmp_path, classes="liver,body", overlaps="first")[1], [BODY + LIVER]
    )
    chosen = dwsc.open_volume(tmp_path, classes=["body", "liver"], overlaps="last")
    np.testing.assert_array_equal(classes_of(chosen)[1], [BODY + LIVER])
    joined = dwsc.open_volume(tmp_path, classes="organs", alias=["organs=liver,spleen"])
    np.testing.assert_array_equal(joined, 2 * (LIVER + SPLEEN))


def test_a_folder_of_scans_is_not_taken_for_masks(tmp_path):
    dwsc.write_volume(SCAN, tmp_path / "ct.nii")
    with pytest.raises(dwsc.InputError, match="not the mask"):
        dwsc.open_volume(tmp_path)
    mask_folder(tmp_path, liver=LIVER)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path, reference=tmp_path / "ct.nii"), LIVER)


def test_scores_follow_names_and_skip_what_the_truth_lacks(tmp_path):
    prediction = named(7 * LIVER + SPLEEN, {7: "liver", 1: "spleen"})
    mask_folder(tmp_path, body=BODY, Leber=LIVER)
    rows = dwsc.score(prediction, tmp_path, alias=["liver=leber"])["classes"]
    assert [(row["name"], row["value"], row["dice"]) for row in rows] == [("liver", 7, 1)]
    with pytest.raises(dwsc.InputError, match="`alias`"):
        dwsc.score(prediction, tmp_path)
