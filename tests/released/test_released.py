"""What earlier releases wrote still opens, and gives the answers that they gave."""

import os
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

import dwsc
from dwsc.io.volumes.opening import as_volume

TINY = Path(__file__).parent
RELEASES = [path.parent for path in sorted(TINY.glob("*/image.nii.gz"))]
if larger := os.environ.get("DWSC_TEST_RELEASED"):
    RELEASES += [path for path in sorted(Path(larger).iterdir()) if path.is_dir()]

MOVED_BY_ROUNDING = 1e-4  # the share of voxels that another CPU may label otherwise


def each(*patterns):
    paths = [path for folder in RELEASES for name in patterns for path in sorted(folder.glob(name))]
    names = [
        f"{'tiny' if TINY in path.parents else 'larger'}/{path.parent.name}/{path.name}"
        for path in paths
    ]
    return pytest.mark.parametrize("path", paths, ids=names)


def voxels_of(path):
    return np.asarray(nibabel.load(path).dataobj).T


@each("segmenter-*.dwsc", "planes.dwsc")
def test_a_segmenter_labels_the_same_voxels(path, run, tmp_path):
    scan = path.with_name("plane.nii.gz" if path.stem == "planes" else "image.nii.gz")
    run("segment", path, scan, "-o", tmp_path / "labels.nii.gz")
    expected = voxels_of(path.with_suffix(".nii.gz"))
    assert len(np.unique(expected)) > 1
    moved = np.count_nonzero(voxels_of(tmp_path / "labels.nii.gz") != expected)
    assert moved <= max(MOVED_BY_ROUNDING * expected.size, 2)


@each("table-*.dwsc", "signals-*.dwsc")
def test_a_classifier_gives_the_same_labels_and_scores(path, run, tmp_path):
    source = path.with_name("table.csv" if path.name.startswith("table") else "signals.npz")
    run("predict", path, source, "-o", tmp_path / "predicted.csv")
    expected = pd.read_csv(path.with_suffix(".csv"))
    found = pd.read_csv(tmp_path / "predicted.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-4, atol=1e-4)


@each("*.dwsc")
def test_a_model_describes_itself_and_can_be_saved_again(path, run, tmp_path):
    model = dwsc.load_model(path)
    dwsc.save_model(model, tmp_path / "again.dwsc")
    described = dwsc.load_model(tmp_path / "again.dwsc").describe()
    np.testing.assert_equal(described, model.describe())
    assert run("info", path).result


@each("image.zarr", "segmenter-*.zarr")
def test_a_store_holds_the_same_volume(path):
    original = path.with_suffix(".nii.gz")
    np.testing.assert_array_equal(dwsc.open_volume(path), voxels_of(original))
    affine = as_volume(path).grid.affine[:, [2, 1, 0, 3]]
    np.testing.assert_allclose(affine, nibabel.load(original).affine, atol=1e-4)


@each("signals.zarr")
def test_a_store_holds_the_same_signals(path):
    stored = dwsc.open_signals(path)
    values, _ = stored.read(np.arange(len(stored)))
    with np.load(path.with_suffix(".npz")) as original:
        np.testing.assert_allclose(values[:, 0], original["X"], rtol=1e-6)
        np.testing.assert_array_equal(stored.labels, original["y"])
