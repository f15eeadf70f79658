"""The real window: open, paint with the mouse, preview, kill, reopen, save and segment."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dwsc
from dwsc.segmentation.phantom import make_phantom

pytestmark = pytest.mark.window


def test_a_painting_from_the_first_stroke_to_the_labels(tmp_path):
    scan, truth = tmp_path / "scan.nii.gz", tmp_path / "truth.nii.gz"
    for volume, path in zip(make_phantom(0, (24, 70, 93)), (scan, truth), strict=True):
        dwsc.write_volume(volume, path)

    def use(script):
        command = [sys.executable, Path(__file__).with_name("window_user.py"), script]
        settings = {"NAPARI_CONFIG": str(tmp_path / "napari.yaml")}
        return subprocess.run(
            [*command, scan, truth, tmp_path],
            capture_output=True,
            text=True,
            timeout=600,
            env=os.environ | settings,
        )

    killed = use("first")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    drawn, preview = np.load(tmp_path / "drawn.npy"), np.load(tmp_path / "preview.npy")
    organ = dwsc.open_volume(truth).values == 1
    assert (drawn == 2).sum() > 30 and organ[drawn == 2].all()
    assert (preview == drawn)[drawn > 0].mean() > 0.95
    red, green, blue = np.asarray(Image.open(tmp_path / "preview.png").convert("RGB"), int).T
    assert ((green > red + 40) & (green > blue + 30)).mean() > 0.01  # the organ's colour shows

    closed = use("again")
    assert closed.returncode == 0 and "Traceback" not in closed.stderr, closed.stderr
    assert json.loads(closed.stdout)["strokes"] == str(tmp_path / "scan.strokes.zarr")
    np.testing.assert_array_equal(np.load(tmp_path / "reopened.npy"), drawn)
    segmented = dwsc.open_volume(tmp_path / "segmented.nii.gz").values
    np.testing.assert_array_equal(dwsc.load_model(tmp_path / "model.dwsc").predict(scan), segmented)
    assert (segmented == drawn)[drawn > 0].mean() > 0.9
