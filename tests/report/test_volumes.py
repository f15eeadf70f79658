import re

import numpy as np
import pytest

import dwsc
from dwsc.io.volumes.opening import as_scan
from dwsc.report.volumes import batch_parts, outliers

MARKUP = "<script>alert(1)<&>"


def assert_self_contained(page):
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;&amp;&gt;" in page
    assert {source[:22] for source in re.findall(r'(?:src|href)="([^"]*)"', page)} == {
        "data:image/png;base64,"
    }


def test_a_training_report_escapes_names_and_spares_other_files(run, phantom, tmp_path):
    dwsc.write_volume(phantom[0], tmp_path / "scan.nii")
    dwsc.write_volume(
        phantom[1].assign_attrs(names={1: MARKUP, 2: "$x^$", 3: "c"}), tmp_path / "labels.nii"
    )
    report = tmp_path / "report.html"
    train = (
        "train",
        "--scan",
        tmp_path / "scan.nii",
        tmp_path / "labels.nii",
        "-o",
        tmp_path / "m.dwsc",
    )
    for _ in range(2):
        run(*train, "--preset", "quick", "--report", report)
    assert_self_contained(report.read_text())
    assert MARKUP not in dwsc.load_model(tmp_path / "m.dwsc")._repr_mimebundle_()["text/html"]
    report.write_text(report.read_text().replace("Training", "My notes on training"))
    assert (
        "--overwrite"
        in run(*train, "--preset", "quick", "--report", report, status=2).result["error"]
    )


def test_a_batch_report_puts_failures_and_outliers_first(run, model_file, phantom, tmp_path):
    for name in "abcde":
        dwsc.write_volume(phantom[0], tmp_path / f"inbox/{name}.nii")
    dwsc.write_volume(phantom[0][:14], tmp_path / "inbox/short.nii")
    (tmp_path / f"inbox/z{MARKUP}.nii").write_text("broken")
    options = (
        "-o",
        tmp_path / "results",
        "--settle",
        0,
        "--report",
        tmp_path / "report.html",
        "--probabilities",
    )
    run("segment", model_file, tmp_path / "inbox", *options, status=1)
    page = (tmp_path / "report.html").read_text()
    assert_self_contained(page)
    assert [name[0] for name in re.findall("<h3>(.*?)</h3>", page)] == list("zsabcde")
    assert page.count("<img") == 6
    assert (tmp_path / "results/a.probabilities.zarr").is_dir()


@pytest.mark.parametrize(("last", "odd"), [(11, []), (0, ["liver"]), (40, ["liver"])])
def test_outliers_are_far_from_the_median(last, odd):
    scans = [{"volumes": {"liver": ml, "absent": 0}} for ml in (9, 10, 10, 12, 11, last)]
    assert outliers([{"error": "unreadable"}, *scans]) == [[]] * 6 + [odd]


def test_a_batch_report_tells_every_warning_reason_size_and_channel():
    voxels = np.random.default_rng(0).normal(size=(5, 1, 20, 30))
    scans = [
        {"result": "a", "outcome": "done", "volumes": None, "voxels": {"cell": 1234}},
        {"result": "b", "outcome": "skipped", "volumes": {"cell": 2e-9}, "voxels": {"cell": 7}},
        {"result": "d", "outcome": "done", "volumes": None, "voxels": {"cell": 50}},
    ]
    scans[2]["areas"] = {"cell": 450e-6}
    scans[1]["warnings"] = ["Slices are missing.", MARKUP]
    manifest = {"model": "m.dwsc", "started": "today", "scans": scans}
    manifest["ignored"] = [{"path": "c", "reason": "It holds no scan."}]
    images = [voxels, voxels, as_scan(voxels[0], "3um")]
    page = "".join(batch_parts(manifest, as_scan, [(image, voxels[0] > 1) for image in images]))
    assert_self_contained(page)
    headings = re.findall("<h[23]>(.*?)</h", page)
    assert headings == ["Not done", "c", "Worth a look", "b", "Scans", "a", "d"]
    for text in ["Slices are missing.", "It holds no scan.", "1,234", "2,000.0", "um^2", "450.0"]:
        assert text in page
    assert page.count('alt="Each channel"') == 2
