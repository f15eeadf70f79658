import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
import zarr

import dwsc
from dwsc.jobs import JOBS
from dwsc.jobs.files import read_job

ROOT = Path(__file__).parents[2]


def test_the_example_jobs_run_from_any_folder(run, tmp_path):
    jobs = shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    run("demo", tmp_path / "dwsc-demo")
    for name in ("train", "ingest"):
        run("run", jobs / f"{name}.toml")
    plan = run("run", jobs / "segment.toml", "--dry-run").result
    assert (plan["blocks"], plan["output_megabytes"]) == (1, 64 * 96 * 128 / 1e6)
    assert plan["worker_megabytes"] > 0
    assert not (tmp_path / "dwsc-demo/results").exists()
    assert run("run", jobs / "segment.toml").result["done"] == 1
    assert run("run", jobs / "score.toml").result["mean_dice"] > 0.9


def test_blocks_shrink_with_the_memory_limit(run, model_file, tmp_path):
    zarr.create_array(
        tmp_path / "big.zarr", shape=(2048,) * 3, chunks=(128,) * 3, dtype="i2", fill_value=-1000
    )
    job = f"""
        command = "segment"
        model = '{model_file}'
        images = ["b*.zarr"]
        output = "out.zarr"
        voxel-size = "2"
    """
    (tmp_path / "job.toml").write_text(job + 'workers = 2\nmemory_limit = "8GB"')
    roomy = run("run", tmp_path / "job.toml", "--dry-run").result
    tight = run("run", tmp_path / "job.toml", "--dry-run", "--memory-limit", "1GB").result
    assert tight["blocks"] > roomy["blocks"]
    assert 2 * tight["worker_megabytes"] < 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('command = "segmnet"', "Did you mean 'segment'"),
        (
            'command = "ingest"\nsource = "a.nii"\nstore = "a.zarr"\noverwite = true',
            "Did you mean 'overwrite'",
        ),
        ('command = "ingest"\nsource = "a.nii"', "store is missing"),
        (
            'command = "ingest"\nsource = "a.nii"\nstore = "a.zarr"\nworkers = "many"',
            "workers is of the wrong kind",
        ),
        ('command = "train"\noutput = "m.dwsc"\nlabel_mode = "sparse"', "choose from dense"),
        ("command = segment", "line 1"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(run, tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    assert message in run("run", tmp_path / "job.toml", status=2).result["error"]
    assert len(list(tmp_path.iterdir())) == 1


def test_no_deployment_exposes_its_scheduler():
    compose = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
    assert compose["networks"] == {"private": {"internal": True}}
    assert all(
        "ports" not in service and service["networks"] == ["private"]
        for service in compose["services"].values()
    )
    objects = {
        item["kind"]: item["spec"]
        for item in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    }
    assert objects["DaskCluster"]["scheduler"]["service"]["type"] == "ClusterIP"
    assert all(rule["from"] for rule in objects["NetworkPolicy"]["ingress"])


def test_slurm_workers_use_tls_and_retire_in_time(tmp_path):
    make_cluster = runpy.run_path(ROOT / "deploy/slurm.py")["make_cluster"]
    with make_cluster(tmp_path / "keys", host="127.0.0.1") as cluster:
        assert cluster.scheduler_address.startswith("tls://127.0.0.1")
        assert all(
            flag in cluster.job_script()
            for flag in ("--tls-ca-file", "--tls-key", "--lifetime 52m")
        )


@pytest.fixture
def scan_folder(tmp_path):
    """A folder whose name would be a pattern, with two small volumes."""
    folder = tmp_path / "study[1]"
    for name in ("a.nii", "b.nii"):
        dwsc.write_volume(np.ones((3, 4, 5), "u1"), folder / name)
    return folder


def test_patterns_count_from_a_folder_of_any_name(scan_folder):
    job = 'command = "segment"\nmodel = "m.dwsc"\nimages = ["*.nii"]\noutput = "out"'
    (scan_folder / "job.toml").write_text(job)
    read, _ = read_job(scan_folder / "job.toml", JOBS)
    assert read.images == [scan_folder / "a.nii", scan_folder / "b.nii"]


def test_messages_name_the_keys_of_the_file(run, scan_folder):
    (scan_folder / "job.toml").write_text('command = "ingest"\nsource = "a.nii"\nstore = "b.nii"')
    error = run("run", scan_folder / "job.toml", status=2).result["error"]
    assert "`overwrite = true`" in error


@pytest.mark.parametrize("key", ["output", "report"])
def test_a_job_does_not_write_over_its_file(run, tmp_path, key):
    (tmp_path / "table.csv").write_text("x,label\n1,a\n2,b\n")
    job = f'command = "select"\ntable = "table.csv"\noverwrite = true\n{key} = "./job.toml"'
    (tmp_path / "job.toml").write_text(job)
    assert "overlaps the input" in run("run", tmp_path / "job.toml", status=2).result["error"]
    assert (tmp_path / "job.toml").read_text() == job
