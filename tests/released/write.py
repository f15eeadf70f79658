"""Write one release's tiny models and stores, with their answers. See README.md.

It uses only the command and NumPy, so that any release can run it.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import dwsc
from dwsc.segmentation.phantom import make_phantom

# Few levels and bins keep the files small.
SEGMENTERS = {
    "default": "--levels 3 --bins 4",
    "thesis": "--preset thesis",
    "gaussian": "--preset thesis --method gaussian-svm "
    "--bank db2 --levels 1 --bins 3 --classes 1,2",
    "haar-range": "--preset quick --bank haar --levels 2 --bins 3 --normalise range",
}
TABLE_METHODS = [
    "l2-l0",
    "l2-l1",
    "l1",
    "rlp",
    "fsv",
    "quadratic-fsv",
    "gaussian-svm",
    "alignment",
    "ranking",
    "basis-pursuit",
]
SIGNAL_METHODS = {"histogram": "--max-features 60", "thesis": "--method thesis"}


def run(line):
    subprocess.run([sys.executable, "-m", "dwsc", *line.split()], check=True)


def write_phantom(seed, shape, name, planes=slice(None)):
    image, labels = (dwsc.open_volume(volume)[planes] for volume in make_phantom(seed, shape))
    dwsc.write_volume(image, f"{name}.nii.gz")
    dwsc.write_volume(labels, f"train-labels-of-{name}.nii.gz")


def write_segmenters():
    write_phantom(0, (32, 48, 64), "train")
    write_phantom(1, (16, 32, 44), "image")
    scan = "--scan train.nii.gz train-labels-of-train.nii.gz"
    for name, options in SEGMENTERS.items():
        run(f"train {scan} {options} -o segmenter-{name}.dwsc")
        run(f"segment segmenter-{name}.dwsc image.nii.gz -o segmenter-{name}.nii.gz")
    run("ingest image.nii.gz image.zarr")
    run("segment segmenter-default.dwsc image.nii.gz -o segmenter-default.zarr")

    write_phantom(0, (16, 96, 128), "train-plane", slice(8, 9))
    write_phantom(1, (16, 72, 96), "plane", slice(8, 9))
    scan = "--scan train-plane.nii.gz train-labels-of-train-plane.nii.gz"
    run(f"train {scan} --preset quick --levels 3 --bins 3 -o planes.dwsc")
    run("segment planes.dwsc plane.nii.gz -o planes.nii.gz")
    for path in Path().glob("train*"):
        path.unlink()


def write_tables(rng):
    X = rng.normal(size=(60, 5))
    y = np.where(X[:, 0] - X[:, 2] + 0.3 * rng.normal(size=60) > 0, 1, -1)
    np.savetxt("table.csv", np.c_[X, y], "%.3g", ",", header="a,b,c,d,e,label", comments="")
    for method in TABLE_METHODS:
        run(f"select table.csv --method {method} --folds 2 -o table-{method}.dwsc")
        run(f"predict table-{method}.dwsc table.csv -o table-{method}.csv")


def write_signals(rng):
    y = np.arange(24) % 3
    tones = np.sin(np.outer(0.3 * (y + 1), np.arange(64)) + 6 * rng.random((24, 1)))
    np.savez("signals.npz", X=(tones + 0.5 * rng.normal(size=(24, 64))).astype("f4"), y=y)
    for name, options in SIGNAL_METHODS.items():
        run(f"signals train signals.npz {options} --folds 2 -o signals-{name}.dwsc")
        run(f"predict signals-{name}.dwsc signals.npz -o signals-{name}.csv")
    run("ingest signals.npz signals.zarr")


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    write_segmenters()
    write_tables(generator)
    write_signals(generator)
