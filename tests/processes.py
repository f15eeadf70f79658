"""Real `dask scheduler`, `dask worker` and `dwsc` processes, all on loopback."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def start_dwsc(*arguments, **options):
    command = [sys.executable, "-m", "dwsc", *map(str, arguments), "--json"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


class Cluster:
    """`environment` is added to that of its processes, and `flags` to their commands."""

    def __init__(self, workers=0, environment=None, flags=()):
        self.folder, self.workers, self._flags = Path(tempfile.mkdtemp()), [], list(flags)
        self.environment = os.environ | (environment or {})
        contact = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]
        for _ in range(workers):
            self.add_worker()

    def add_worker(self, **options):
        self.workers.append(
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", **options)
        )

    def kill_worker(self):
        worker = self.workers.pop(0)
        worker.kill()
        worker.wait()

    def _start(self, role, *arguments, env=None, **options):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *map(str, arguments), *private, *self._flags]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment | (env or {}), **QUIET, **options
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
