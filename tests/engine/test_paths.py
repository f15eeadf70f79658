"""No output takes the place of an input or of another output, however the paths are spelled."""

import os
from pathlib import Path

import numpy as np
import pytest

import dwsc
from dwsc.engine.destinations import check_paths


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("raw/1.nii", "raw/2.dcm", "series/1.dcm"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    Path("link.nii").symlink_to("raw/1.nii")
    Path("linked").symlink_to("raw")
    Path("series/2.dcm").symlink_to("../raw/2.dcm")
    Path("series/up").symlink_to("..")
    Path("hard.nii").hardlink_to("raw/1.nii")


@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        ("raw/1.nii", "link.nii"),
        ("link.nii", "raw/1.nii"),
        ("link.nii", "raw"),
        ("raw/1.nii", "hard.nii"),
        ("raw/1.nii", "series/../linked/1.nii"),
        ("raw", "linked/new/labels.nii"),
        ("series", "raw/2.dcm"),
        ("", "raw/new.nii linked/new.nii"),
        ("", "out/a.nii OUT/A.nii"),
        ("", "caf\N{LATIN SMALL LETTER E WITH ACUTE}.nii cafe\N{COMBINING ACUTE ACCENT}.nii"),
        ("", "out.zarr out.zarr/report.html"),
        ("", "out/a.nii out"),
    ],
)
def test_paths_that_overlap_are_refused(reads, writes):
    with pytest.raises(dwsc.InputError, match="overlaps"):
        check_paths(map(Path, reads.split()), map(Path, writes.split()))


@pytest.mark.parametrize("write", ["raw/1.nii.gz", "raw/3.nii", "series2/a.nii", "series/../a.nii"])
def test_neighbours_do_not_overlap(write):
    assert check_paths([Path("link.nii"), Path("series")], [Path(write)]) is None


def test_the_file_system_is_asked_a_few_times_a_path(monkeypatch):
    calls = []
    real = os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: calls.append(path) or real(path))
    scans = [Path(f"raw/scan{number}.nii") for number in range(1000)]
    check_paths(scans, [Path("out", scan.name) for scan in scans])
    assert len(calls) < 5 * len(scans)


@pytest.mark.parametrize(
    "options",
    [
        "a.nii b.nii -o out --report a.json",
        "a.nii c.mhd -o out --report c.raw",
        "a.nii b.nii -o out --report model.dwsc",
        "a.nii b.nii -o out --report out/manifest.json",
        "a.nii b.nii -o out --report out/.dwsc/scans/a.json",
        "a.nii b.nii -o out --probabilities p --report p/b.probabilities.zarr/0",
        "a.nii b.nii -o masks --format nii --mask masks/b.nii",
        "a.nii+b.nii --channels 0 -o b.nii",
        "a.nii+masks/b.nii b.nii -o masks --format nii",
        "a.nii -o labels.zarr --probabilities LABELS.zarr",
    ],
)
def test_segment_checks_every_path_before_any_work(run, model_file, tmp_path, options):
    for name in ("a.nii", "b.nii", "masks/b.nii"):
        dwsc.write_volume(np.ones((2, 3, 4), "u1"), name)
    Path("a.json").write_text("{}")
    Path("c.raw").write_bytes(bytes(24))
    header = "NDims = 3\nDimSize = 4 3 2\nElementType = MET_UCHAR\nElementDataFile = c.raw\n"
    Path("c.mhd").write_text("ObjectType = Image\n" + header)
    Path("model.dwsc").write_bytes(model_file.read_bytes())
    before = sorted(os.walk(tmp_path))
    outcome = run("segment", "model.dwsc", *options.split(), "--overwrite", status=2)
    assert "overlaps" in outcome.result["error"]
    assert sorted(os.walk(tmp_path)) == before
