"""A result is reused only while its inputs hold what they held."""

import gzip
import os
import shutil
from functools import partial

import dask.array
import numpy as np
import pytest
import zarr

import dwsc
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.engine import evidence
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import resuming
from dwsc.engine.tasks import run_tasks
from dwsc.jobs.shared import fit_once
from dwsc.svm import KernelSVC

SHAPE = (130, 40, 50)  # more than a fingerprint samples, and more than one block


@pytest.fixture
def scan(tmp_path):
    dwsc.write_volume(np.zeros(SHAPE, "i2"), tmp_path / "scan.nii")
    return tmp_path / "scan.nii"


@pytest.fixture(params=["change times", "none, as on Windows"])
def system(request, monkeypatch):
    monkeypatch.setattr(evidence, "_HAS_CHANGE_TIMES", request.param == "change times")


def replace_secretly(path, content):
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def edit_secretly(path):
    """Make the last voxel 7."""
    replace_secretly(path, path.read_bytes()[:-2] + b"\7\0")


def last_voxel(path):
    return dwsc.open_volume(path).values[-1, -1, -1]


def interrupted(work):
    def stop(step, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dwsc.Engine(workers=1, progress=stop):
        work()


@pytest.mark.parametrize("name", ["copy.nii.gz", "copy.zarr"])
def test_an_edit_that_keeps_size_and_time_is_noticed(scan, system, name):
    write = partial(dwsc.write_volume, scan, scan.with_name(name))
    write()
    assert write().blocks_computed == write(overwrite=True).blocks_computed == 0
    edit_secretly(scan)
    with pytest.raises(dwsc.InputError, match="input that has changed"):
        write()
    assert write(overwrite=True).blocks_reused == 0
    assert last_voxel(scan.with_name(name)) == 7


def test_voxels_that_were_unpacked_before_an_edit_are_not_used(scan, tmp_path):
    packed = tmp_path / "packed.nii.gz"
    packed.write_bytes(gzip.compress(scan.read_bytes(), 0, mtime=0))
    assert dwsc.open_volume(packed).compute(scheduler="sync").max() == 0
    edit_secretly(scan)
    replace_secretly(packed, gzip.compress(scan.read_bytes(), 0, mtime=0))
    assert dwsc.open_volume(packed).compute(scheduler="sync").max() == 7


def test_a_copied_folder_is_still_done(scan, system, tmp_path_factory):
    dwsc.write_volume(scan, scan.with_name("copy.zarr"))
    moved = shutil.copytree(scan.parent, tmp_path_factory.mktemp("moved") / "all")
    assert dwsc.write_volume(moved / scan.name, moved / "copy.zarr").blocks_computed == 0


def test_an_unchanged_input_is_not_read_again(scan, monkeypatch):
    dwsc.write_volume(scan, scan.with_name("copy.zarr"))
    monkeypatch.delattr(evidence, "file_checksum")
    assert dwsc.write_volume(scan, scan.with_name("copy.zarr")).blocks_computed == 0


def test_a_large_input_is_judged_without_a_checksum(scan, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_BYTES_CHECKSUMMED", 10)
    monkeypatch.delattr(evidence, "file_checksum")
    write = partial(dwsc.write_volume, scan, scan.with_name("copy.zarr"), overwrite=True)
    write()
    assert write().blocks_computed == 0
    edit_secretly(scan)
    assert write().blocks_reused == 0


@pytest.mark.parametrize("name", ["copy.nii.gz", "copy.zarr"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_interrupted_run_resumes_only_on_the_same_voxels(scan, name, is_edited):
    write = partial(dwsc.write_volume, scan, scan.with_name(name), overwrite=True)
    interrupted(write)
    if is_edited:
        edit_secretly(scan)
    assert write() == ((2, 0) if is_edited else (1, 1))


def test_a_dask_array_is_known_by_its_voxels(tmp_path):
    store = zarr.create_array(tmp_path / "in.zarr", shape=SHAPE, dtype="i2")
    write = partial(dwsc.write_volume, dask.array.from_zarr(store) + 1, tmp_path / "out.zarr")
    interrupted(write)
    assert write() == (1, 1)
    assert write(overwrite=True) == (0, 2)
    store[-1] = 6
    with pytest.raises(dwsc.InputError, match="has changed"):
        write()
    write(overwrite=True)
    assert last_voxel(tmp_path / "out.zarr") == 7


def test_a_mark_without_evidence_is_done_but_not_proven(scan):
    identity = fingerprint_files(scan)
    assert Evidence(identity).vouches_for(str(identity))
    assert not Evidence(identity, strict=True).vouches_for(str(identity))


def test_a_model_is_fitted_again_after_a_secret_edit(scan, tmp_path):
    fits = []

    def fit():
        fits.append(KernelSVC().fit(np.arange(8)[:, None], np.arange(8) > 3))
        return fits[-1]

    train = partial(fit_once, fit, tmp_path / "m.dwsc", fingerprint(fingerprint_files(scan)))
    train(False)
    train(True)
    assert len(fits) == 1
    edit_secretly(scan)
    with pytest.raises(dwsc.InputError, match="other inputs"):
        train(False)
    train(True)
    assert len(fits) == 2


def byte_at(path, place):
    return path.read_bytes()[place]


def test_a_journal_is_dropped_after_a_secret_edit(scan, tmp_path):
    def work():
        with resuming(tmp_path / "model", Evidence(fingerprint_files(scan))):
            return run_tasks("Reading", partial(byte_at, scan), [-2])

    interrupted(work)
    edit_secretly(scan)
    assert work() == [7]
