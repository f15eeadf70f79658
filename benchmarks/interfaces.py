"""Every command on a small and a large input, beside a process that only reads that input.

The main jobs also run from a job file and on a cluster of two warm workers. The inputs are not
those that the other benchmarks use. Arguments name the parts to run.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, case, dwsc_command, generated_signals, repeated, show

import dwsc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from processes import Cluster


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def python(*arguments):
    return min(
        seconds(partial(subprocess.run, [sys.executable, *arguments], stdout=subprocess.DEVNULL))
        for _ in range(3)
    )


def command(*arguments):
    """A short run is repeated, as the first may compile kernels or load them into workers."""
    times = []
    while len(times) < 2 and sum(times) < 15:
        if "-o" in arguments:
            remove(arguments[arguments.index("-o") + 1])
        times.append(dwsc_command(*arguments).seconds)
    return min(times)


def remove(output):
    for path in output.parent.glob(f"{output.stem}.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def from_file(output, **keys):
    remove(output)
    job = output.with_name("job.toml")
    lines = [
        f"{key} = {json.dumps(value, default=str)}"
        for key, value in (keys | {"output": output}).items()
    ]
    job.write_text("\n".join(lines))
    return dwsc_command("run", job).seconds


def everywhere(name, size, read, arguments, cluster):
    yield name, size, command(*arguments), read
    yield f"{name}, on the cluster", size, command(*arguments, "--scheduler", cluster.address), read


def start_up(folder, cluster):
    dwsc_command("demo", folder / "cold")
    bare = python("-c", "pass")
    yield "dwsc --help", "", python("-m", "dwsc", "--help"), bare
    yield "import dwsc", "", python("-c", "import dwsc"), bare
    yield "demo", "warm", dwsc_command("demo", folder / "warm").seconds, None


def volumes(folder, cluster):
    for size, repeats in {"2M voxels": (1, 1, 1), "134M voxels": (4, 4, 4)}.items():
        here = folder / size
        scan, truth, model, labels = (
            here / name for name in ("scan.zarr", "truth.zarr", "model.dwsc", "labels.zarr")
        )
        for source, store in zip(case("head-neck/train/54"), (scan, truth), strict=True):
            dwsc.write_volume(repeated(source, repeats), store)
        read = python("-c", f"import zarr; zarr.open({str(scan)!r})['0'][:]")
        yield from everywhere(
            "train", size, read, ("train", "--scan", scan, truth, "-o", model), cluster
        )
        yield from everywhere(
            "segment", size, read, ("segment", model, scan, "-o", labels), cluster
        )
        yield (
            "segment, job file",
            size,
            from_file(labels, command="segment", model=model, images=[scan]),
            read,
        )
        for name, arguments in {
            "segment --probabilities": ("segment", model, scan, "-o", labels, "--probabilities"),
            "score": ("score", labels, truth),
            "status": ("status", labels),
            "info": ("info", scan),
        }.items():
            yield name, size, command(*arguments), read
        yield "ingest", size, dwsc_command("ingest", scan, here / "copy.zarr").seconds, read
        shutil.rmtree(here)
    for size, cut in {"0.1M voxels": np.s_[40:72, 32:96, 32:96], "2M voxels": np.s_[:]}.items():
        dwsc.write_volume(
            dwsc.open_volume(case("head-neck/train/54")[0])[cut], scan := folder / f"{size}.zarr"
        )
        read = python("-c", f"import zarr; zarr.open({str(scan)!r})['0'][:]")
        yield "features", size, command("features", scan, "-o", folder / "features.zarr"), read


def correction(folder, cluster):
    """Scribbles in memory on a scan of 537 million voxels, in a store."""
    image, labels = case("head-neck/train/54")
    dwsc.write_volume(repeated(image, (16, 4, 4)), folder / "scribbled.zarr")
    scan = dwsc.open_volume(folder / "scribbled.zarr")
    truth = dwsc.open_volume(labels).values
    scribbles = np.zeros(scan.shape, np.uint8)
    planes = np.quantile(np.nonzero(truth == 1)[0], [0.2, 0.5, 0.8]).astype(int)
    scribbles[planes[:2], :128:2, :128] = 1 + (truth[planes[:2], ::2] == 1)
    model = dwsc.Segmenter(label_mode="scribbles").fit([(scan, scribbles)])
    scribbles[planes[2], :128:2, :128] = 1 + (truth[planes[2], ::2] == 1)
    elapsed = seconds(
        lambda: model.refit([(scan, scribbles)]).predict(scan, clean=False).isel(z=1000).values
    )
    yield "refit and show a slice", "537M voxels", elapsed, None


def tables(folder, cluster):
    model = folder / "table.dwsc"
    for name, folds in {
        "cleveland.csv": 10,
        "colon.csv": 10,
        "arcene.csv.gz": 0,
        "madelon.csv.gz": 0,
    }.items():
        table = DATA / "tabular" / name
        size = "{} x {}, {folds} folds".format(*pd.read_csv(table).shape, folds=folds)
        read = python("-c", f"import pandas; pandas.read_csv({str(table)!r})")
        arguments = "select", table, "--folds", folds, "-o", model
        if name == "cleveland.csv":
            yield from everywhere("select", size, read, arguments, cluster)
            yield "select, job file", size, from_file(model, command="select", table=table), read
        else:
            yield "select", size, command(*arguments), read
        yield (
            "predict",
            size,
            command("predict", model, table, "-o", folder / "predicted.csv"),
            read,
        )


def signals(folder, cluster):
    path = folder / "signals.npz"
    model = folder / "model.dwsc"
    for count, length in [(100, 200), (30_000, 1000)]:
        X, y = generated_signals(count, length)
        np.savez(path, X=X, y=y)
        size = f"{count} x {length}"
        read = python("-c", f"import numpy; numpy.load({str(path)!r})['X']")
        yield from everywhere(
            "signals train", size, read, ("signals", "train", path, "-o", model), cluster
        )
        if count == 100:
            yield (
                "signals train, job file",
                size,
                from_file(model, command="signals train", data=path),
                read,
            )
        yield "signals landscape", size, command("signals", "landscape", path), read
        yield from everywhere(
            "predict", size, read, ("predict", model, path, "-o", folder / "predicted.csv"), cluster
        )


PARTS = {part.__name__: part for part in (start_up, volumes, correction, tables, signals)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cluster(workers=2) as cluster:
        for part in sys.argv[1:] or PARTS:
            rows = [
                [*row, row[3] and row[2] / row[3]] for row in PARTS[part](Path(scratch), cluster)
            ]
            show(part, ["", "input", "seconds", "only reading", "ratio"], rows)
