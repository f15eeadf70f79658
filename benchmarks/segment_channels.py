"""What a second channel costs `dwsc segment`, and how it does on a 20,000-pixel square."""

import shutil
import tempfile
from pathlib import Path

import dask.array
import numpy as np
from common import case, dwsc_command, show

import dwsc

SHAPE = (1024, 512, 512)
SIDE = 20_000


def tiled(volume, shape, path):
    """Write a DataArray, repeated until its last three axes have this shape."""
    voxels = volume.values
    tiles = dask.array.tile(dask.array.from_array(voxels), -(-np.array(shape) // voxels.shape[-3:]))
    cropped = tiles[..., : shape[0], : shape[1], : shape[2]]
    dwsc.write_volume(dwsc.open_volume(cropped, [volume[axis].step for axis in "zyx"]), path)
    return path


def timed(model, scan, folder):
    """The run with the median time of three."""
    dwsc.save_model(model, folder / "model.dwsc", overwrite=True)
    runs = []
    for _ in range(3):
        runs.append(dwsc_command("segment", folder / "model.dwsc", scan, "-o", folder / "out.zarr"))
        shutil.rmtree(folder / "out.zarr")
    shutil.rmtree(scan)
    return sorted(runs, key=lambda run: run.seconds)[1]


def channels(folder):
    """Each channel is the CT with noise of its own, so that both are worth keeping."""
    scan, labels = (dwsc.open_volume(path).values for path in case("abdomen"))
    noisy = (scan + np.random.default_rng(0).normal(0, 15, (2, *scan.shape))).astype(np.int16)
    rows = []
    for name, voxels in [("one", noisy[0]), ("two", noisy)]:
        volume = dwsc.open_volume(voxels, 3)
        model = dwsc.Segmenter(classes=[5]).fit([(volume, labels)])
        run = timed(model, tiled(volume, SHAPE, folder / "scan.zarr"), folder)
        used = len(model.model.scorer.channels)
        rows.append([name, used, model.describe()["selected_features"], run.seconds, run.gigabytes])
    headers = ["channels", "in use", "features", "seconds", "peak GB"]
    show(f"The liver in {SHAPE} voxels", headers, rows)


def plane(folder):
    scan, labels = map(dwsc.open_volume, case("axons/rat3_data10"))
    model = dwsc.Segmenter().fit([(scan, labels)])
    run = timed(model, tiled(scan, (1, SIDE, SIDE), folder / "scan.zarr"), folder)
    row = ["axons", run.result["blocks_computed"], run.seconds, run.gigabytes]
    show(f"An image of {SIDE:,} x {SIDE:,}", ["", "blocks", "seconds", "peak GB"], [row])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        channels(Path(scratch))
        plane(Path(scratch))
