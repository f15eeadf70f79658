"""Filling from end to end."""

import numpy as np
import pytest

import dwsc
from dwsc.segmentation.phantom import make_phantom

SHAPE = (33, 40, 56)
QUICK = "--preset", "quick", "--label-mode", "slices"


def dice(found, true):
    return 2 * np.sum(found & true) / (found.sum() + true.sum())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A phantom that is stored upside down, with every 4th slice drawn."""
    folder = tmp_path_factory.mktemp("fill")
    scan, truth = (dwsc.open_volume(volume).compute() for volume in make_phantom(2, SHAPE))
    drawn = truth.copy(data=np.zeros(SHAPE, np.uint8))
    drawn[::4] = truth[::4]
    for name, volume in [("scan", scan), ("drawn", drawn), ("truth", truth)]:
        dwsc.write_volume(volume.isel(z=slice(None, None, -1)), folder / f"{name}.nii.gz")
    return folder / "scan.nii.gz", folder / "drawn.nii.gz", folder / "truth.nii.gz"


@pytest.fixture(scope="module")
def filled(run, files):
    output = files[0].with_name("filled.zarr")
    return output, run("fill", *files[:2], "-o", output, *QUICK).result


def test_it_keeps_the_drawn_slices_and_finds_the_rest(files, filled):
    output, result = filled
    labels, truth = dwsc.open_volume(output), dwsc.open_volume(files[2])
    np.testing.assert_allclose(labels.z, truth.z)
    is_drawn = dwsc.open_volume(files[1]).values.any(axis=(1, 2))
    np.testing.assert_array_equal(labels[is_drawn], truth[is_drawn])
    assert result["drawn_slices"] == {"z": is_drawn.sum()}
    for row in result["classes"]:
        found, true = (each.values[~is_drawn] == row["value"] for each in (labels, truth))
        assert dice(found, true) > 0.85
        assert 0.5 < row["held_out_dice"] < dice(found, true) + 0.02


def test_running_again_does_nothing_and_other_settings_are_refused(run, files, filled):
    command = "fill", *files[:2], "-o", filled[0], *QUICK
    assert run(*command).result["blocks_computed"] == 0
    assert "--overwrite" in run(*command, "--diffusion", 0, status=2).result["error"]
    run("fill", *files[:2], "-o", files[1], "--overwrite", status=2)


def test_an_interrupted_run_resumes_in_small_blocks_without_training_again(files, filled, tmp_path):
    steps = []

    def fill(progress):
        with dwsc.Engine(workers=1, progress=progress):
            options = {"preset": "quick", "label_mode": "slices", "block_shape": 24}
            return dwsc.fill(*files[:2], tmp_path / "labels.zarr", **options)

    def interrupt(step, done, total):
        steps.append(step)
        if (step, done) == ("Filling", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill(interrupt)
    before = set(steps)
    steps.clear()
    labels = fill(lambda step, done, total: steps.append(step))
    assert "Trying diffusion" in before - set(steps)
    assert labels.filling["blocks_reused"] >= 3
    np.testing.assert_array_equal(labels, dwsc.open_volume(filled[0]))


def test_strokes_on_an_image_are_filled_from_a_job_file_on_a_cluster(run, cluster, tmp_path):
    y, x = np.indices((64, 80))
    disc = (y - 32) ** 2 + (x - 30) ** 2 < 20**2
    image = np.random.default_rng(0).normal(3 * disc).astype(np.float32)
    strokes = np.zeros(disc.shape, np.uint16)
    strokes[[24, 32, 40], 18:42] = 300
    strokes[[4, 60], 5:75] = 2
    strokes[10:55, 65] = 2
    dwsc.write_volume(image, tmp_path / "image.tif")
    dwsc.write_volume(strokes, tmp_path / "strokes.tif")
    (tmp_path / "fill.toml").write_text(
        'command = "fill"\nimage = "image.tif"\nlabels = "strokes.tif"\noutput = "filled.tif"\n'
        f'preset = "quick"\nscheduler = "{cluster.address}"\n'
    )
    run("run", tmp_path / "fill.toml")
    labels = dwsc.open_volume(tmp_path / "filled.tif").values.squeeze()
    np.testing.assert_array_equal(labels[strokes > 0], strokes[strokes > 0])
    assert dice(labels == 300, disc) > 0.9
    np.testing.assert_array_equal(dwsc.fill(image, strokes, preset="quick").squeeze(), labels)


def test_a_single_slice_gives_labels_but_no_held_out_figure(files):
    scan, truth = dwsc.open_volume(files[0]), dwsc.open_volume(files[2]).values
    labels = np.zeros_like(truth)
    labels[:, 18] = truth[:, 18]
    filled = dwsc.fill(scan, labels, classes=[1], preset="quick")
    assert filled.filling["drawn_slices"] == {"y": 1}
    assert [row["held_out_dice"] for row in filled.filling["classes"]] == [None]
    np.testing.assert_array_equal(filled[:, 18], truth[:, 18] == 1)
    assert dice(filled.values == 1, truth == 1) > 0.5


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.zeros(SHAPE, np.uint8), {}, "labels no voxel"),
        (np.ones(SHAPE, np.uint8), {"label_mode": "dense"}, "slices"),
        (np.ones(SHAPE, np.uint8), {"position_weight": -1}, "position_weight"),
    ],
)
def test_bad_input_is_refused(files, labels, options, message):
    with pytest.raises(dwsc.InputError, match=message):
        dwsc.fill(files[0], labels, **options)
