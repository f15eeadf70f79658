"""The whole `dwsc segment` command, zarr to zarr, beside a forest on scikit-image's features."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import case, dwsc_command, show
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from tiling import tiled_store

import dwsc

CORES = os.cpu_count()
#: The scan that trains each model, and its classes.
MODELS = {
    "liver": ("abdomen", (5,)),
    "liver at 1 mm": ("liver-slab", (5,)),
    "five organs": ("abdomen", (1, 2, 3, 5, 21)),
}
#: The model, the scan that is tiled, and the shape.
RUNS = [
    ("liver", "abdomen", (2048, 512, 512)),
    ("liver", "abdomen", (812, 812, 816)),
    ("liver", "abdomen", (8192, 512, 512)),
    ("liver at 1 mm", "liver-slab", (2048, 512, 512)),
    ("liver", "liver-slab", (2048, 512, 512)),
    ("five organs", "abdomen", (2048, 512, 512)),
]


def peer_speed(classes):
    """Voxels a second, by the faster of the libraries' own threads and one crop a core."""
    image, labels = (dwsc.open_volume(path).values for path in case("abdomen"))

    def features(workers):
        return multiscale_basic_features(image, sigma_min=1, sigma_max=8, workers=workers).reshape(
            image.size, -1
        )

    rows = np.random.default_rng(0).choice(image.size, 30_000, replace=False)
    forest = RandomForestClassifier(50, max_depth=10, random_state=0)
    forest.fit(features(CORES)[rows], (labels * np.isin(labels, classes)).ravel()[rows])
    speeds = []
    for crops, workers in [(1, CORES), (CORES, 1)] * 2:
        forest.n_jobs, start = workers, time.perf_counter()
        with ThreadPoolExecutor(crops) as pool:
            list(pool.map(lambda workers: forest.predict(features(workers)), [workers] * crops))
        speeds.append(crops * image.size / (time.perf_counter() - start))
    return max(speeds)


def main(folder):
    for name, (scan, classes) in MODELS.items():
        listed = ",".join(map(str, classes))
        dwsc_command(
            "train", "--scan", *case(scan), "--classes", listed, "-o", folder / f"{name}.dwsc"
        )
        dwsc_command(
            "segment", folder / f"{name}.dwsc", case("liver-slab")[0], "-o", folder / f"{name}.zarr"
        )
    peers, rows = (
        {classes: peer_speed(classes) for classes in {classes for _, classes in MODELS.values()}},
        [],
    )
    for model, tiled, shape in RUNS:
        scan, output, runs = (
            tiled_store(tiled, shape, folder / "scan.zarr"),
            folder / "labels.zarr",
            [],
        )
        for _ in range(3):
            runs.append(dwsc_command("segment", folder / f"{model}.dwsc", scan, "-o", output))
            shutil.rmtree(output)
        shutil.rmtree(scan)
        seconds, voxels = float(np.median([run.seconds for run in runs])), float(np.prod(shape))
        peer = peers[MODELS[model][1]]
        figures = seconds, voxels / seconds / 1e6, peer / 1e6, voxels / seconds / peer
        rows.append(
            [
                f"{model} on {tiled}",
                "x".join(map(str, shape)),
                *figures,
                max(run.gigabytes for run in runs),
            ]
        )
    headers = [
        "model on scan",
        "shape",
        "seconds",
        "Mvoxels/s",
        "the peer's",
        "times the peer",
        "peak GB",
    ]
    show(f"Median of three runs on {CORES} cores", headers, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
