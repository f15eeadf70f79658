"""The clean-up that a user sets, and what `segment` says of its results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import dwsc
from dwsc.io.volumes.opening import as_volume
from dwsc.segmentation.inference.own_clean_up import voxels_in


@pytest.fixture(scope="module")
def noisy(phantom):
    """A scan whose labels have specks and holes."""
    spikes = np.random.default_rng(0).random(phantom[0].shape) < 0.03
    shuffled = np.random.default_rng(1).permutation(phantom[0].values.ravel())
    return phantom[0].copy(data=np.where(spikes, shuffled.reshape(spikes.shape), phantom[0].values))


def without_strays(labels, least, largest=False):
    result = labels.copy()
    for value in np.unique(labels[labels > 0]):
        numbers, _ = ndimage.label(labels == value, np.ones((3, 3, 3)))
        sizes = np.bincount(numbers.ravel())
        threshold = max(least, sizes[1:].max() if largest else 0)
        result[(numbers > 0) & (sizes[numbers] < threshold)] = 0
    return result


def test_strays_go_and_then_holes_are_filled(segmenter, noisy, tmp_path):
    draft = segmenter.predict(noisy, clean=False, any_intensity=True).values
    options = {"any_intensity": True, "largest": True}
    largest = segmenter.predict(noisy, **options).values
    np.testing.assert_array_equal(largest, without_strays(draft, 0, largest=True))
    assert not segmenter.predict(noisy, min_size=10**6, any_intensity=True).values.any()

    expected = largest.copy()
    holes, _ = ndimage.label(ndimage.binary_fill_holes(largest) & (largest == 0))
    for number, box in enumerate(ndimage.find_objects(holes), 1):
        around = tuple(slice(part.start - 1, part.stop + 1) for part in box)
        hole = holes[around] == number
        walls = np.unique(largest[around][ndimage.binary_dilation(hole) & ~hole])
        expected[around][hole] = walls[0] if len(walls) == 1 else 0
    path = tmp_path / "labels.zarr"
    segmenter.segment(noisy, path, fill_holes=True, block_shape=(24, 36, 48), **options)
    np.testing.assert_array_equal(dwsc.open_volume(path), expected)
    assert (largest != draft).any() and not (path / "records" / "shelf").exists()
    with pytest.raises(dwsc.InputError, match="another input, model or settings"):
        segmenter.segment(noisy, path, **options)


def test_a_hole_in_the_mask_stays(segmenter, phantom, expected):
    mask = np.ones(expected.shape, bool)
    deepest = ndimage.distance_transform_edt(expected == 1).argmax()
    mask.flat[deepest] = False
    assert segmenter.predict(phantom[0], mask=mask, fill_holes=True).values.flat[deepest] == 0


def test_without_a_background_strays_become_the_commonest_class(segmenter, noisy):
    strokes = dwsc.Segmenter()
    model = segmenter.model
    strokes.model_ = replace(model, values=(9, *model.values[1:]), names=("air", *model.names[1:]))
    options = {"min_size": 200, "any_intensity": True}
    expected = segmenter.predict(noisy, **options).values
    np.testing.assert_array_equal(
        strokes.predict(noisy, **options), np.where(expected, expected, 9)
    )


@pytest.mark.parametrize(
    ("size", "shape", "voxels"),
    [
        (50, (4, 4, 4), 50),
        ("0.5ml", (4, 4, 4), 4000),
        ("2 mm^3", (4, 4, 4), 16),
        ("1e6um2", (4, 4), 4),
    ],
)
def test_sizes_have_units(size, shape, voxels):
    assert voxels_in(size, as_volume(np.zeros(shape), 0.5)) == pytest.approx(voxels, rel=1e-5)


@pytest.mark.parametrize(("size", "spacing"), [("2mm", 1), ("2mm2", 1), (-3, 1), ("2mm3", None)])
def test_sizes_that_mean_nothing_are_refused(size, spacing):
    with pytest.raises(dwsc.InputError, match="min_size"):
        voxels_in(size, as_volume(np.zeros((4, 4, 4)), spacing))


def test_one_scan_has_a_report(run, model_file, scan_store, tmp_path):
    report = tmp_path / "report.html"
    run(
        "segment",
        model_file,
        scan_store,
        "-o",
        tmp_path / "a.nrrd",
        "--largest",
        "--report",
        report,
    )
    assert "<img" in report.read_text()
    assert (dwsc.measure(tmp_path / "a.nrrd")["objects"] == 1).all()


def test_a_batch_has_a_table_of_volumes(run, model_file, scan_store, tmp_path):
    arguments = "segment", model_file, scan_store, "-o", tmp_path / "results"
    path = tmp_path / "results" / "volumes.csv"
    assert run(*arguments).result["table"] == str(path)
    table = pd.read_csv(path)
    measured = dwsc.measure(tmp_path / "results")
    pd.testing.assert_frame_equal(table, measured.iloc[:, :4], check_dtype=False)
    path.write_text("my notes")
    assert "is not written" in run(*arguments).log and path.read_text() == "my notes"
