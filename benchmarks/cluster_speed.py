"""Large volumes, worker processes, batches, random kills and the scheduler's cost.

Arguments name the parts to run.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import DATA, case, dwsc_command, show
from tiling import tiled_store

import dwsc
from dwsc.engine.tasks import run_tasks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from processes import Cluster, start_dwsc, wait_until

TENTH = (2048, 512, 512)


def liver_model(folder):
    dwsc_command("train", "--scan", *case("abdomen"), "--classes", 5, "-o", folder / "liver.dwsc")
    return folder / "liver.dwsc"


def tenth(folder):
    path = folder / "tenth.zarr"
    return path if path.exists() else tiled_store("abdomen", TENTH, path)


def segment(folder, scan, *options, repeats=3):
    """The median of some runs."""
    model = liver_model(folder)
    runs = []
    for _ in range(repeats):
        runs.append(dwsc_command("segment", model, scan, "-o", folder / "labels.zarr", *options))
        shutil.rmtree(folder / "labels.zarr")
    return sorted(runs, key=lambda run: run.seconds)[repeats // 2]


def large(folder):
    rows = []
    for name, shape, repeats in [
        ("a tenth", (1280, 640, 640), 3),
        ("5 billion voxels", (3200, 1280, 1280), 1),
    ]:
        scan = tiled_store("abdomen", shape, folder / "large.zarr")
        run = segment(folder, scan, repeats=repeats)
        shutil.rmtree(scan)
        rows.append([name, float(np.prod(shape) / run.seconds / 1e6), run.gigabytes])
    show(
        "One volume",
        ["", "Mvoxels/s", "peak GB", "of the first"],
        [[*row, row[1] / rows[0][1]] for row in rows],
    )


def workers(folder):
    scan = tiled_store("abdomen", (8192, 512, 512), folder / "long.zarr")
    colon = "select", DATA / "tabular/colon.csv", "--method", "l2-l0"
    select = *colon, "--folds", 5
    warm_up = *colon, "--folds", 2, "--C", 1

    def seconds(*options):
        dwsc_command(*warm_up, *options)  # workers load their libraries once
        segment(folder, case("abdomen")[0], *options, repeats=1)
        segmenting = segment(folder, scan, *options, repeats=1)
        selecting = dwsc_command(*select, *options)
        return segmenting.seconds, selecting.seconds

    times = {"two embedded threads": seconds("--workers", 2)}
    for count, name in [(1, "one worker"), (2, "two workers")]:
        with Cluster(workers=count) as cluster:
            with dwsc.Engine(scheduler=cluster.address) as engine:
                wait_until(lambda count=count, engine=engine: engine.threads == count)
            times[name] = seconds("--scheduler", cluster.address)
    rows = [[name, *map(float, pair)] for name, pair in times.items()]
    for name, other in [
        ("two workers over one", "one worker"),
        ("two workers over threads", "two embedded threads"),
    ]:
        rows.append([f"speed of {name}", *np.divide(times[other], times["two workers"]).tolist()])
    show("Seconds, with one thread a worker", ["", "segmentation", "cross-validation"], rows)


def batch(folder):
    first = tiled_store("abdomen", (128, 128, 128), folder / "inbox/0.zarr")
    for number in range(1, 200):
        shutil.copytree(first, folder / f"inbox/{number}.zarr")
    speeds = {"one large scan": np.prod(TENTH) / segment(folder, tenth(folder)).seconds}
    for ending in ("nii.gz", "zarr"):
        output = folder / f"results-{ending.replace('.', '')}"
        options = "-o", output, "--format", ending, "--settle", 0
        run = dwsc_command("segment", liver_model(folder), folder / "inbox", *options)
        speeds[f"200 scans to {ending}"] = 200 * 128**3 / run.seconds
    rows = [
        [name, float(speed / 1e6), float(speed / speeds["one large scan"])]
        for name, speed in speeds.items()
    ]
    show("A batch of 128-cubes", ["", "Mvoxels/s", "of the first"], rows)


def kills(folder):
    scan = tiled_store("abdomen", (256, 384, 384), folder / "killed.zarr")
    output = folder / "killed-labels.zarr"
    command = "segment", liver_model(folder), scan, "-o", output, "--block-shape", 64
    rng = np.random.default_rng(0)
    seconds = dwsc_command(*command).seconds
    expected = dwsc.open_volume(output).values
    killed = checked = wrong = 0
    while killed < 50:
        shutil.rmtree(output)
        for _ in range(3):
            driver = start_dwsc(*command)
            wait_until(output.exists)
            time.sleep(rng.uniform(0, 0.45 * seconds))
            driver.kill()
            killed += driver.wait() < 0
        dwsc_command(*command)
        checked += 1
        wrong += int((dwsc.open_volume(output).values != expected).sum())
    show(
        "SIGKILL at random moments",
        ["", "kills", "outputs checked", "wrong voxels"],
        [["driver", killed, checked, wrong]],
    )


def task_cost(folder):
    with Cluster(workers=2) as cluster, dwsc.Engine(scheduler=cluster.address) as engine:
        run_tasks("Warming", abs, range(50))
        before = engine.client.run_on_scheduler(time.process_time)
        start = time.perf_counter()
        run_tasks("Nothing", abs, range(2000))
        costs = (
            engine.client.run_on_scheduler(time.process_time) - before,
            time.perf_counter() - start,
        )
    show(
        "Milliseconds a task",
        ["", "scheduler's CPU", "wall"],
        [["2000 empty tasks", *(cost / 2 for cost in costs)]],
    )


PARTS = {part.__name__: part for part in (large, workers, batch, kills, task_cost)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
