"""Real scheduler, worker and driver processes, disturbed in mid-run."""

import json
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Security
from processes import Cluster, start_dwsc, wait_until

import dwsc

BLOCKS = 3 * 5 * 6


class Job:
    def __init__(self, model_file, scan_store, expected, output):
        self.arguments = "segment", model_file, scan_store, "-o", output, "--block-shape", 16
        self.output, self.expected = output, expected

    def records(self):
        """When each block was recorded as scored."""
        return {
            path: path.stat().st_mtime_ns
            for path in self.output.glob("records/draft/records/blocks/c/*/*/[0-9]")
        }

    def start(self, *options, until=0, **popen):
        driver = start_dwsc(*self.arguments, *options, **popen)
        wait_until(lambda: len(self.records()) >= until or driver.poll() is not None)
        return driver

    def finish(self, driver):
        output, log = driver.communicate(timeout=240)
        assert driver.returncode == 0, log
        np.testing.assert_array_equal(dwsc.open_volume(self.output), self.expected)
        return json.loads(output)

    def rerun(self, *options):
        before = self.records()
        result = self.finish(self.start(*options))
        assert before.items() <= self.records().items(), "a finished block was computed again"
        return result


@pytest.fixture
def job(model_file, scan_store, expected, tmp_path):
    return Job(model_file, scan_store, expected, tmp_path / "labels.zarr")


def test_a_killed_worker_and_then_all_workers_are_replaced(job):
    with Cluster(workers=2) as cluster:
        driver = job.start("--scheduler", cluster.address, until=10)
        cluster.kill_worker()
        wait_until(lambda: len(job.records()) >= 30)
        cluster.kill_worker()
        assert len(job.records()) < BLOCKS
        time.sleep(1.5)
        cluster.add_worker()
        assert job.finish(driver)["blocks_computed"] == BLOCKS


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_driver_killed_at_random_moments_loses_nothing(job, cluster, on_cluster):
    options, rng = ("--scheduler", cluster.address) * on_cluster, np.random.default_rng(on_cluster)
    for blocks in np.sort(rng.integers(1, BLOCKS - 20, 3)):
        driver = job.start(*options, until=blocks)
        time.sleep(rng.uniform(0, 0.02))
        driver.kill()
        driver.wait()
        with pytest.raises(dwsc.InputError, match="partial"):
            dwsc.open_volume(job.output)
    time.sleep(1)  # workers end the tasks that they hold
    assert job.rerun(*options)["blocks_reused"] >= blocks


def test_ctrl_c_stops_without_a_traceback_and_a_chunk_truncated_since_is_redone(job, cluster):
    reset = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    driver = job.start("--scheduler", cluster.address, until=15, **reset)
    driver.send_signal(signal.SIGINT)
    assert "Traceback" not in driver.communicate(timeout=60)[1]
    assert driver.returncode == 1
    time.sleep(1)
    finished = job.records()
    damaged = Path(str(min(finished)).replace("records/blocks/c", "0/c"))
    damaged.write_bytes(damaged.read_bytes()[:-5])
    assert (
        job.finish(job.start("--scheduler", cluster.address))["blocks_reused"] == len(finished) - 1
    )


def test_a_disk_that_fills_fails_clearly_and_the_next_run_continues(job):
    with Cluster(workers=1) as cluster:
        driver = job.start("--scheduler", cluster.address, until=10)
        # A limit on file size fails writes half-way, as a full disk does, and needs no privileges.
        resource.prlimit(
            cluster.workers[0].pid, resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY)
        )
        log = driver.communicate(timeout=120)[1]
        assert driver.returncode == 1
        assert "File too large" in log
        assert "Traceback" not in log
    assert job.rerun()["blocks_reused"] >= 10


def test_a_scheduler_that_dies_ends_the_run(job):
    with Cluster(workers=1) as cluster:
        driver = job.start("--scheduler", cluster.address, until=5)
        cluster.scheduler.kill()
        assert "scheduler has gone" in driver.communicate(timeout=120)[1]
        assert driver.returncode == 1


def test_a_scheduler_that_does_not_answer_is_named(run, job):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound.getsockname()[1]}"
        assert address in run(*job.arguments, "--scheduler", address, status=2).result["error"]
    assert not job.output.exists()


def test_workers_are_waited_for_visibly_and_must_run_this_version(run, job, tmp_path):
    other = shutil.copytree(Path(dwsc.__file__).parent, tmp_path / "other" / "dwsc")
    with (other / "__init__.py").open("a") as file:
        file.write('__version__ = "0.0.1"\n')
    with Cluster(environment={"PYTHONPATH": str(other.parent)}) as cluster:
        assert (
            "0.0.1 on the scheduler"
            in run(*job.arguments, "--scheduler", cluster.address, status=2).log
        )
    with Cluster() as cluster:
        log = run(
            *job.arguments, "--scheduler", cluster.address, "--wait-for-workers", 1, status=1
        ).log
        assert "Waiting for a Dask worker" in log
        assert "--wait-for-workers" in log
        cluster.add_worker(env={"PYTHONPATH": str(other.parent)})
        assert (
            "0.0.1 on a worker" in run(*job.arguments, "--scheduler", cluster.address, status=2).log
        )


@pytest.mark.parametrize("hidden", ["input", "output"])
def test_workers_that_cannot_see_a_store_say_so(
    run, cluster, model_file, scan_store, tmp_path, monkeypatch, hidden
):
    monkeypatch.chdir(tmp_path)
    private = Path("/proc/self/cwd")  # another folder in each process
    shutil.copytree(scan_store, "scan.zarr")
    scan, output = (
        (private / "scan.zarr", "labels.zarr")
        if hidden == "input"
        else ("scan.zarr", private / "labels.zarr")
    )
    outcome = run(
        "segment", model_file, scan, "-o", output, "--scheduler", cluster.address, status=2
    )
    assert "worker cannot see" in outcome.result["error"]


def test_tls_admits_only_a_driver_with_the_certificate(run, job, tmp_path):
    keys = Security.temporary()
    (tmp_path / "cert.pem").write_text(keys.tls_ca_file)
    (tmp_path / "key.pem").write_text(keys.tls_client_key)
    prefix = "DASK_DISTRIBUTED__COMM__"
    settings = {
        f"{prefix}REQUIRE_ENCRYPTION": "True",
        f"{prefix}TLS__CA_FILE": str(tmp_path / "cert.pem"),
    }
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {
            f"{prefix}TLS__{role}__{part.upper()}": str(tmp_path / f"{part}.pem")
            for part in ("cert", "key")
        }
    with Cluster(workers=1, environment=settings, flags=["--protocol", "tls"]) as cluster:
        assert cluster.address.startswith("tls://")
        assert (
            "certificates"
            in run(*job.arguments, "--scheduler", cluster.address, status=2).result["error"]
        )
        job.finish(job.start("--scheduler", cluster.address, env=cluster.environment))
