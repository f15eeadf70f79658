"""Every command and Python entry point on a small and a large input, beside the cost of only reading that input.

The inputs are not those that the other benchmarks use. Arguments name the parts to run.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
from common import DATA, case, dwsc_command, show
from matplotlib.figure import Figure

import dwsc


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def python(*arguments):
    return min(
        seconds(partial(subprocess.run, [sys.executable, *arguments], stdout=subprocess.DEVNULL)) for _ in range(3)
    )


def command(*arguments):
    return dwsc_command(*arguments).seconds


def start_up(folder):
    dwsc_command("demo", folder / "cold")
    bare = python("-c", "pass")
    yield "dwsc --help", "", python("-m", "dwsc", "--help"), bare
    yield "import dwsc", "", python("-c", "import dwsc"), bare
    yield "demo", "warm", command("demo", folder / "warm"), None


def repeated(path, repeats):
    volume = dwsc.open_volume(path)
    tiles = dask.array.tile(dask.array.from_array(volume.values), repeats)
    return dwsc.open_volume(tiles, [volume[axis].step for axis in "zyx"]).assign_attrs(volume.attrs)


def volumes(folder):
    for size, repeats in {"2M voxels": (1, 1, 1), "134M voxels": (4, 4, 4)}.items():
        here = folder / size
        scan, truth, model, labels = (here / name for name in ("scan.zarr", "truth.zarr", "model.dwsc", "labels.zarr"))
        for source, store in zip(case("head-neck/train/54"), (scan, truth), strict=True):
            dwsc.write_volume(repeated(source, repeats), store)
        read = python("-c", f"import zarr; zarr.open({str(scan)!r})['0'][:]")
        (here / "job.toml").write_text(
            'command = "segment"\nmodel = "model.dwsc"\nimages = ["scan.zarr"]\noutput = "job.zarr"'
        )
        for name, arguments in {
            "train": ("train", "--scan", scan, truth, "-o", model),
            "segment": ("segment", model, scan, "-o", labels),
            "run (segment)": ("run", here / "job.toml"),
            "segment, probabilities": ("segment", model, scan, "-o", labels, "--probabilities"),
            "score": ("score", labels, truth),
            "ingest": ("ingest", scan, here / "copy.zarr"),
            "status": ("status", labels),
            "info": ("info", scan),
        }.items():
            yield name, size, command(*arguments), read
        fitted, opened = dwsc.load_model(model), dwsc.open_volume(scan)
        read = seconds(opened.compute)
        fitted.predict(opened[:9, :9, :9], any_intensity=True).compute()
        yield "predict().values", size, seconds(lambda f=fitted, o=opened: f.predict(o).values), read
        yield (
            "plot.overlay",
            size,
            seconds(dwsc.plot.overlay, opened, labels, None, None, list(Figure().subplots(1, 3))),
            read,
        )
        shutil.rmtree(here)
    for size, cut in {"0.1M voxels": np.s_[40:72, 32:96, 32:96], "2M voxels": np.s_[:]}.items():
        dwsc.write_volume(dwsc.open_volume(case("head-neck/train/54")[0])[cut], scan := folder / f"{size}.zarr")
        read = python("-c", f"import zarr; zarr.open({str(scan)!r})['0'][:]")
        yield "features", size, command("features", scan, "-o", folder / "features.zarr"), read
        shutil.rmtree(folder / "features.zarr")


def correction(folder):
    """Scribbles in memory on a scan of 537 million voxels, in a store."""
    image, labels = case("head-neck/train/54")
    dwsc.write_volume(repeated(image, (16, 4, 4)), folder / "scribbled.zarr")
    scan, truth = dwsc.open_volume(folder / "scribbled.zarr"), dwsc.open_volume(labels).values
    scribbles = np.zeros(scan.shape, np.uint8)
    planes = np.quantile(np.nonzero(truth == 1)[0], [0.2, 0.5, 0.8]).astype(int)
    scribbles[planes[:2], :128:2, :128] = 1 + (truth[planes[:2], ::2] == 1)
    model = dwsc.Segmenter(label_mode="scribbles").fit([(scan, scribbles)])
    scribbles[planes[2], :128:2, :128] = 1 + (truth[planes[2], ::2] == 1)
    elapsed = seconds(lambda: model.refit([(scan, scribbles)]).predict(scan, clean=False).isel(z=1000).values)
    yield "refit and show a slice", "537M voxels", elapsed, None


def tables(folder):
    for name in ("cleveland.csv", "colon.csv"):
        table, model = DATA / f"tabular/{name}", folder / f"{name}.dwsc"
        size, read = (
            "{} x {}".format(*pd.read_csv(table).shape),
            python("-c", f"import pandas; pandas.read_csv({str(table)!r})"),
        )
        yield "select", size, command("select", table, "--target", "label", "-o", model), read
        yield "predict (table)", size, command("predict", model, table, "-o", folder / name), read


def signals(folder):
    for count, length in [(100, 200), (30_000, 1000)]:
        rng, path, model = np.random.default_rng(0), folder / f"{count}.npz", folder / f"{count}.dwsc"
        y = np.arange(count) % 3
        np.savez(
            path, X=(rng.normal(size=(count, length)) + np.sin(np.outer(1 + y / 4, range(length)))).astype("f4"), y=y
        )
        size, read = f"{count} x {length}", python("-c", f"import numpy; numpy.load({str(path)!r})['X']")
        yield "signals train", size, command("signals", "train", path, "-o", model), read
        yield "signals landscape", size, command("signals", "landscape", path), read
        yield "predict (signals)", size, command("predict", model, path, "-o", folder / f"{count}.csv"), read


PARTS = {part.__name__: part for part in (start_up, volumes, correction, tables, signals)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            rows = [[*row, row[3] and row[2] / row[3]] for row in PARTS[part](Path(scratch))]
            show(part, ["", "input", "seconds", "only reading", "ratio"], rows)
