"""One scan through every format and orientation, and a study through every command."""

import zipfile

import numpy as np
import pytest
import SimpleITK
from studies import SECRETS, write_series

import dwsc
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.access import decoding
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory


def stored_as(ending, folder, voxels, grid, **attributes):
    path = folder / f"scan.{ending}"
    if ending == "dicom":
        write_series(
            path,
            voxels,
            (LPS @ grid.affine[:3, :3]).T[::-1],
            LPS @ grid.affine[:3, 3],
            **attributes,
        )
    elif ending == "mha":
        SimpleITK.WriteImage(SimpleITK.ReadImage(stored_as("nrrd", folder, voxels, grid)), path)
    else:
        dwsc.write_volume(volume_in_memory(voxels, grid), path)
    return path


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha", "dicom", "zarr", "tif"])
def test_every_format_and_orientation_gives_the_same_labels(
    tmp_path, segmenter, phantom, orientations, ending
):
    scan = as_volume(phantom[0][14:30, 20:39, 20:55])
    expected = segmenter.predict(scan).values
    assert len(np.unique(expected)) > 2
    for number, store in enumerate(orientations):
        stored = as_volume(
            stored_as(ending, tmp_path / str(number), *store(scan.read(scan.box), scan.grid))
        )
        np.testing.assert_array_equal(
            aligned(as_volume(segmenter.predict(stored)), scan).read(scan.box), expected
        )


def test_a_model_in_millimetres_needs_a_voxel_size(run, tmp_path, model_file, phantom, expected):
    np.save(tmp_path / "scan.npy", phantom[0])
    command = "segment", model_file, tmp_path / "scan.npy", "-o", tmp_path / "labels.tif"
    assert "--voxel-size" in run(*command, status=2).log
    run(*command, "--voxel-size", "2000um")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "labels.tif"), expected)


def test_studies_go_through_every_command_without_their_patient(run, tmp_path, phantom):
    scan, studies, out = as_volume(phantom[0]), tmp_path / "studies", tmp_path / "out"
    for number, name in enumerate("ab"):
        about = {"StudyInstanceUID": f"1.2.{number}"}
        series = stored_as(
            "dicom",
            studies / name,
            scan.read(scan.box),
            scan.grid,
            SeriesDescription="Venous",
            **about,
        )
        write_series(
            studies / name / "other",
            scan.read(scan.box)[:3],
            SeriesDescription="Odalys 20190823",
            **about,
        )
        dwsc.write_volume(
            dwsc.open_volume(phantom[1], reference=series), studies / name / "truth.rtstruct.dcm"
        )
    study, model, rule = studies / "a", out / "model.dwsc", ("--series", "venous")
    outcomes = [
        run(
            "train", "--scan", study, study, "--classes", "GRAINY", "--preset", "quick", "-o", model
        ),
        run("info", study, status=2),
        run("ingest", study, out / "scan.zarr", *rule),
        run("segment", model, study, "-o", out / "labels.zarr", *rule),
        run("segment", model, study, "-o", out / "labels.seg.nrrd", *rule),
        run(
            "segment",
            model,
            studies,
            "-o",
            out / "batch",
            "--format",
            "seg.dcm",
            "--settle",
            0,
            *rule,
        ),
        run(
            "segment",
            model,
            study,
            "-o",
            out / "masked.nrrd",
            "--mask",
            study / "truth.rtstruct.dcm",
            *rule,
        ),
        run("score", out / "batch/b.seg.dcm", studies / "b"),
    ]
    assert outcomes[-1].result["mean_dice"] > 0.9
    assert dwsc.score(out / "batch/a.seg.dcm", out / "labels.zarr")["mean_dice"] == 1
    assert not dwsc.open_volume(out / "masked.nrrd").values[phantom[1] == 0].any()
    files = [
        path.read_bytes() for path in out.rglob("*") if path.is_file() and path.suffix != ".dcm"
    ]
    with zipfile.ZipFile(model) as archive:
        everything = b"".join([repr(outcomes).encode(), archive.read("model.json"), *files])
    assert not [secret for secret in SECRETS if secret.encode() in everything]


def test_cluster_workers_read_what_this_process_has_unpacked(
    tmp_path, cluster, voxels, oblique, monkeypatch
):
    monkeypatch.setattr(decoding, "MEMORY_BYTES", 0)
    for ending in ("nii.gz", "dicom"):
        volume = as_volume(stored_as(ending, tmp_path, voxels, oblique))
        values = volume.read(volume.box)
        with dwsc.Engine(scheduler=cluster.address):
            dwsc.write_volume(volume, tmp_path / f"{ending}.zarr")
        np.testing.assert_array_equal(dwsc.open_volume(tmp_path / f"{ending}.zarr"), values)
