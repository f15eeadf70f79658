"""deploy/slurm.py, with an `sbatch` that runs each job here, on loopback."""

import os
import runpy
from pathlib import Path

import dask
import pytest
from distributed import Client

SCRIPT = Path(__file__).parents[1] / "deploy/slurm.py"
SBATCH = """#!/bin/sh
sed 's/--lifetime /--host 127.0.0.1 &/' "$1" > job.$$
bash job.$$ > log.$$ 2>&1 &
echo "Submitted batch job $!"
"""


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    # A worker ends with its scheduler, so there is nothing to cancel.
    for name, text in {"sbatch": SBATCH, "scancel": "#!/bin/sh\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "0.1s"}):
        yield runpy.run_path(SCRIPT)


def test_a_retired_worker_is_replaced(slurm, tmp_path):
    cluster = slurm["make_cluster"](tmp_path / "keys", host="127.0.0.1")
    with cluster, Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum_jobs=1, maximum_jobs=1)
        first = client.submit(os.getpid, pure=False).result(timeout=120)
        client.retire_workers(list(client.nthreads()))
        second = client.submit(os.getpid, pure=False).result(timeout=120)
        client.shutdown()
    assert first != second
