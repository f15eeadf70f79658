"""Stores on an S3 server that runs on loopback."""

import fsspec
import numpy as np
import pytest
from moto.server import ThreadedMotoServer
from zarr.storage import FsspecStore

import dwsc
from dwsc.base.locations import locate
from dwsc.engine.status import status
from dwsc.io import stores

SECRET = "a-secret-that-must-not-show"


@pytest.fixture(scope="module")
def bucket(scan_store):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "tester")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        fsspec.filesystem("s3").mkdir("scans")
        dwsc.write_volume(scan_store, "s3://scans/inbox/scan.zarr")
        yield "s3://scans"
    server.stop()


def test_segmenting_resumes_repairs_and_replaces_on_s3(run, bucket, segmenter, expected):
    dwsc.save_model(segmenter, f"{bucket}/model.dwsc")
    output = f"{bucket}/labels.zarr"
    segment = (
        "segment",
        f"{bucket}/model.dwsc",
        f"{bucket}/inbox/scan.zarr",
        "-o",
        output,
        "--block-shape",
        48,
    )
    assert run(*segment).result["blocks_computed"] == 4
    assert run(*segment).result["blocks_reused"] == 4
    fsspec.filesystem("s3").pipe(f"{output}/0/c/0/1/0", b"torn")
    assert status(locate(output), verify=True)["done"] == 3
    assert run(*segment).result["blocks_computed"] == 1
    np.testing.assert_array_equal(dwsc.open_volume(output), expected)
    run(*segment, "--no-clean", status=2)
    assert run(*segment, "--no-clean", "--overwrite").result["blocks_computed"] == 4
    assert (dwsc.open_volume(output).values != expected).any()


def test_a_batch_runs_on_s3_and_records_no_credentials(run, bucket, model_file):
    outcome = run(
        "segment",
        model_file,
        f"{bucket}/inbox",
        "-o",
        f"{bucket}/results",
        "--format",
        "zarr",
        "--settle",
        0,
    )
    assert outcome.result["done"] == 1
    assert run("status", f"{bucket}/results").result["complete"]
    written = (
        fsspec.filesystem("s3").cat(f"{bucket}/results", recursive=True, on_error="omit").values()
    )
    assert SECRET.encode() not in b"".join(written) + outcome.log.encode()
    with pytest.raises(dwsc.InputError, match="credentials") as refusal:
        dwsc.open_volume(f"s3://tester:{SECRET}@scans/inbox/scan.zarr")
    assert SECRET not in str(refusal.value)


def test_requests_that_fail_are_tried_again_and_never_read_as_empty(bucket, phantom, monkeypatch):
    scan, real, failures = dwsc.open_volume(f"{bucket}/inbox/scan.zarr"), FsspecStore.get, [2]

    async def flaky(*arguments):
        failures[0] -= 1
        if failures[0] >= 0:
            raise ConnectionResetError
        return await real(*arguments)

    monkeypatch.setattr(stores, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(FsspecStore, "get", flaky)
    np.testing.assert_array_equal(scan, phantom[0])
    failures[0] = 99
    with pytest.raises(dwsc.WorkError, match="cannot be reached"):
        scan.compute()


@pytest.fixture
def labels():
    values = np.random.default_rng(0).integers(0, 3, (5, 6, 7), dtype="u1")
    return dwsc.open_volume(values).assign_attrs(names={1: "a", 2: "b"})


@pytest.mark.parametrize("name", ["ct[12].zarr", "ct*.zarr", "ct1.zarr#2.zarr"])
def test_a_name_that_looks_like_a_pattern_spares_its_neighbours(bucket, labels, name):
    folder = f"{bucket}/{len(name)}"
    dwsc.write_volume(labels, f"{folder}/ct1.zarr")
    before = fsspec.filesystem("s3").find(f"{folder}/ct1.zarr")
    dwsc.write_volume(labels, f"{folder}/{name}")
    dwsc.write_volume(labels[::-1], f"{folder}/{name}", overwrite=True)
    np.testing.assert_array_equal(dwsc.open_volume(f"{folder}/{name}"), labels[::-1])
    assert fsspec.filesystem("s3", use_listings_cache=False).find(f"{folder}/ct1.zarr") == before


def test_a_store_is_complete_after_a_copy_to_or_from_s3(run, bucket, labels, tmp_path):
    files = fsspec.filesystem("s3", use_listings_cache=False)
    dwsc.write_volume(labels, f"{bucket}/down.zarr")
    files.get(f"{bucket}/down.zarr", str(tmp_path / "down.zarr"), recursive=True)
    assert dwsc.write_volume(labels, tmp_path / "down.zarr") == (0, 1)
    dwsc.write_volume(labels, tmp_path / "up.zarr")
    files.put(str(tmp_path / "up.zarr"), f"{bucket}/up.zarr", recursive=True)
    assert run("status", f"{bucket}/up.zarr").result["complete"]


def test_etags_prove_that_an_input_is_unchanged(bucket, tmp_path):
    scan = f"{bucket}/inbox/scan.zarr"
    dwsc.write_volume(scan, tmp_path / "scan.nii")
    assert dwsc.write_volume(scan, tmp_path / "scan.nii", overwrite=True).blocks_computed == 0


def test_measurements_go_from_a_bucket_to_a_bucket(run, bucket, expected):
    dwsc.write_volume(expected, f"{bucket}/measured.zarr")
    arguments = "--by", "object", "--block-shape", 48, "--objects", f"{bucket}/objects.zarr"
    measure = "measure", f"{bucket}/measured.zarr", *arguments, "-o", f"{bucket}/table.csv"
    rows = run(*measure).result["rows"]
    assert dwsc.open_volume(f"{bucket}/objects.zarr").values.max() == rows
    assert fsspec.filesystem("s3").cat(f"{bucket}/table.csv").count(b"\n") == rows + 1
    assert run(*measure).result["reused"]
