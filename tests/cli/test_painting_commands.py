"""What `dwsc label` checks before it opens a window, and training from an earlier model."""

import sys

import numpy as np

import dwsc


def test_label_says_what_it_lacks_and_leaves_no_store(run, scan_store, monkeypatch):
    assert "does not exist" in run("label", "missing.nii.gz", status=2).log
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert "needs a display" in run("label", scan_store, status=2).log
    monkeypatch.setitem(sys.modules, "napari", None)
    assert "pip install 'dwsc[napari]'" in run("label", scan_store, status=2).log
    assert not list(scan_store.parent.glob("*.strokes.zarr"))


def test_training_continues_as_refit_does(run, model_file, scan_store, phantom, tmp_path):
    labels, output = tmp_path / "labels.nii.gz", tmp_path / "next.dwsc"
    dwsc.write_volume(phantom[1], labels)
    command = "train", "--scan", scan_store, labels, "--continue-from", model_file

    assert "--bins differs" in run(*command, "--bins", 5, "-o", output, status=2).log
    assert "overlaps the input" in run(*command, "-o", model_file, "--overwrite", status=2).log
    assert run(*command, "-o", output).result["held_out_by"] is None
    assert "already trained" in run(*command, "-o", output).log
    refitted = dwsc.load_model(model_file).refit([(scan_store, labels)])
    continued = dwsc.load_model(output)
    np.testing.assert_array_equal(continued.predict(scan_store), refitted.predict(scan_store))
