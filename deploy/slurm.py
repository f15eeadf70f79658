#!/usr/bin/env python3
# fmt: off
#SBATCH --job-name=dwsc
#SBATCH --time=24:00:00
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
# fmt: on
"""Run a job file on SLURM workers: sbatch deploy/slurm.py JOB.toml

Needs dask-jobqueue and cryptography, and a home folder that the nodes share. A Dask scheduler runs
any code that it is sent, so every connection uses TLS with keys that are made for this run alone.
"""

import sys
from pathlib import Path
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Client

from dwsc.cli import main

MOST_JOBS = 16


def make_cluster(keys: Path, **scheduler_options: Any) -> SLURMCluster:
    keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    private_dashboard = "127.0.0.1:0"
    return SLURMCluster(
        cores=4,
        processes=1,  # Dask replaces a job that has ended only if it held a single worker
        memory="8GB",
        walltime="01:00:00",
        worker_extra_args=[
            "--lifetime 52m",  # workers retire before SLURM would kill them
            "--lifetime-stagger 4m",
            f"--dashboard-address {private_dashboard}",
        ],
        security=True,
        shared_temp_directory=str(keys),
        scheduler_options={
            "dashboard": False,
            "dashboard_address": private_dashboard,
            **scheduler_options,
        },
    )


if __name__ == "__main__":
    with make_cluster(Path.home() / ".dwsc-keys") as cluster, Client(cluster):
        cluster.adapt(minimum_jobs=1, maximum_jobs=MOST_JOBS)
        main(["run", *sys.argv[1:], "--wait-for-workers", "43200"])
