"""The main job as users run it: the default preset, its clean-up, and its memory."""

import subprocess
import sys

import numpy as np
import pytest
import zarr
from scipy import ndimage
from sklearn.base import clone

import dwsc

#: Runs a command, and prints the most memory that it held.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "dwsc", *sys.argv[1:]], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024))
"""


def organ_and_decoys(seed):
    """A CT with one bright organ, and small bright decoys that are not labelled."""
    rng = np.random.default_rng(seed)
    shape = 32, 48, 56
    distance = np.linalg.norm(np.indices(shape).T - rng.uniform((12,) * 3, (20, 36, 44)), axis=-1).T
    decoys = ndimage.binary_dilation(rng.random(shape) < 4e-4, iterations=rng.integers(2, 5))
    organ = distance < 10
    scan = rng.normal(40 + 80 * (organ | (decoys & (distance > 15))), 20)
    scan[:, :4] -= 1040
    return [dwsc.open_volume(volume, 2) for volume in (scan.astype("i2"), organ.astype("u1"))]


@pytest.fixture(scope="module")
def model():
    return dwsc.Segmenter().fit([organ_and_decoys(seed) for seed in range(4)])


def test_it_labels_a_new_scan_as_well_as_it_says(model):
    facts = model.describe()
    pairs = [organ_and_decoys(seed) for seed in range(4, 8)]
    dice = np.mean([dwsc.score(model.predict(scan), truth)["mean_dice"] for scan, truth in pairs])
    assert dice > 0.95
    assert facts["held_out_by"] == "scan"
    assert facts["classes"][0]["held_out_dice"] == pytest.approx(dice, abs=0.05)
    assert facts["recipe"]["validation"]["folds"] == 4


def test_it_learns_to_clean_up_what_the_network_takes_for_the_organ(model):
    [rule] = model.model.rules
    assert rule.largest or 0 < rule.min_size < 0.3 * 4 / 3 * np.pi * 10**3
    for seed in range(4, 8):
        labels = model.predict(organ_and_decoys(seed)[0])
        assert ndimage.label(labels, np.ones((3, 3, 3)))[1] == 1


def test_a_clone_has_the_parameters_but_not_the_fit(model):
    twin = clone(model).set_params(levels=3)
    assert twin.get_params() == model.get_params() | {"levels": 3}
    with pytest.raises(dwsc.InputError, match="not fitted"):
        twin.describe()


def test_both_penalties_have_an_effect_under_quick():
    pairs = [organ_and_decoys(0)]
    banks = [
        dwsc.Segmenter(preset="quick", method=method).fit(pairs).model.scorer.features.bank
        for method in ("l2-l0", "l2-l1")
    ]
    assert banks[0] != banks[1]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no resource module")
def test_peak_memory_stays_under_the_limit(model, tmp_path):
    """The scan is larger than the limit, and its planes are too wide for one block."""
    dwsc.save_model(model, tmp_path / "model.dwsc")
    tile = np.tile(organ_and_decoys(4)[0].values, (4, 3, 3))[:, :128, :128]
    shape = 256, 1536, 1280
    scan = zarr.create_array(tmp_path / "scan.zarr", shape=shape, chunks=tile.shape, dtype="i2")
    scan[:128, :128, :128] = tile
    chunks = tmp_path / "scan.zarr" / "c"
    for z, y, x in list(np.ndindex(scan.cdata_shape))[1:]:
        (chunks / f"{z}/{y}").mkdir(parents=True, exist_ok=True)
        (chunks / f"{z}/{y}/{x}").hardlink_to(chunks / "0/0/0")
    words = "segment model.dwsc scan.zarr -o labels.zarr --voxel-size 2 --workers 2"
    model.segment(dwsc.open_volume(tile, 2), tmp_path / "compiled.zarr", block_shape=64)
    command = [sys.executable, "-c", PEAK, *words.split(), "--memory-limit", "900MB"]
    peak = int(subprocess.check_output(command, cwd=tmp_path, text=True).split()[-1])
    assert peak < 900e6 < scan.nbytes
