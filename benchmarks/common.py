"""What the benchmarks share: the data, and running the real command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import dask.array
import numpy as np

import dwsc
from dwsc.base.text import format_table

DATA = Path(
    os.environ.get("DWSC_TEST_DATA") or sys.exit("Set DWSC_TEST_DATA to the folder of real data.")
)
VOLUMES = DATA / "volumes"


class Run(NamedTuple):
    result: dict
    seconds: float
    gigabytes: float


def dwsc_command(*arguments):
    """Run dwsc in a process of its own, and take its wall time and peak resident memory."""
    command = [sys.executable, "-m", "dwsc", *map(str, arguments), "--json"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    peak = 0
    while True:
        peak = max(peak, _high_water_mark(process.pid))
        try:
            output, _ = process.communicate(timeout=0.05)
            break
        except subprocess.TimeoutExpired:
            continue
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed: {output.decode()}")
    return Run(json.loads(output), time.perf_counter() - start, peak / 1e9)


def _high_water_mark(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def case(name):
    return VOLUMES / name / "image.nii.gz", VOLUMES / name / "labels.nii.gz"


def show(title, headers, rows):
    print(f"\n{title}\n{format_table(headers, rows)}", flush=True)


def repeated(path, repeats):
    """A volume, tiled along each axis."""
    volume = dwsc.open_volume(path)
    tiles = dask.array.tile(dask.array.from_array(volume.values), repeats)
    return dwsc.open_volume(tiles, [volume[axis].step for axis in "zyx"]).assign_attrs(volume.attrs)


def generated_signals(count, length):
    """Three tones in noise, and their classes."""
    y = np.arange(count) % 3
    noise = np.random.default_rng(0).normal(size=(count, length))
    return (noise + np.sin(np.outer(1 + y / 4, range(length)))).astype(np.float32), y
