"""`dwsc measure` beside its peers: speed, memory, and how well touching objects are split.

Usage: python benchmarks/measure.py [speed] [slow-peers] [memory] [split] [--side VOXELS]

speed       the whole command by object, beside cc3d's counts and boxes (pip install
            connected-components-3d). Each is a process of its own, which reads the same store
slow-peers  the same beside scikit-image, which needs 10 GB, and dask-image on half the side
memory      5 billion voxels, with 5 million objects and with one that spans every block
split       the F1 of the objects of `nuclei`, labelled by a model of its strokes

The peers give only counts, boxes and centres. One that takes over five minutes shows as inf.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr
from common import DATA, VOLUMES, dwsc_command, show
from scipy import ndimage
from task_files import Task

import dwsc

CHUNK = 128
REPEATS = 3
PEER_SECONDS = 300
PEERS = {
    "cc3d": """
import cc3d
objects = cc3d.connected_components(zarr.open(store)[:], connectivity=26)
print(len(cc3d.statistics(objects, no_slice_conversion=True)["voxel_counts"]) - 1)
""",
    "scikit-image": """
from skimage import measure
objects = measure.label(zarr.open(store)[:])
print(len(measure.regionprops_table(objects, properties=["area", "centroid", "bbox"])["area"]))
""",
    "dask-image": """
import dask.array, numpy
from dask_image import ndmeasure
objects, count = ndmeasure.label(dask.array.from_zarr(store).rechunk(256), numpy.ones((3, 3, 3)))
print(len(ndmeasure.find_objects(objects).compute()))
""",
}


def grains(side):
    """A cube that tiles space with about one grain for each thousand voxels."""
    smooth = smooth_noise(side, 1.55)
    return smooth > np.quantile(smooth, 0.93)


def pores(side):
    """One that tiles it with a network of pores, which has a third of the volume."""
    smooth = smooth_noise(side, 3)
    return smooth > np.quantile(smooth, 2 / 3)


def smooth_noise(side, sigma):
    noise = np.random.default_rng(0).normal(size=(side,) * 3).astype(np.float32)
    return ndimage.gaussian_filter(noise, sigma, mode="wrap")


def organs(side):
    """The real labels of an abdomen, at about four times their resolution."""
    labels = dwsc.open_volume(VOLUMES / "abdomen" / "labels.nii.gz").values
    return labels[np.ix_(*(np.arange(side) * size // side for size in labels.shape))]


def tiled_store(path, tile, shape):
    """A store that repeats a tile. Its chunks are links to those of the first."""
    store = zarr.create_array(path, shape=shape, chunks=(CHUNK,) * 3, dtype="uint8")
    store[tuple(map(slice, tile.shape))] = tile
    for place in np.ndindex(*(side // CHUNK for side in shape)):
        chunk, source = (
            path.joinpath("c", *map(str, index))
            for index in (place, np.mod(place, len(tile) // CHUNK))
        )
        if source.exists() and chunk != source:
            chunk.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, chunk)
    return path


def run_dwsc(store, *options):
    table = store.with_suffix(".csv")
    run = dwsc_command("measure", store, "--by", "object", "-o", table, "--workers", 2, *options)
    table.unlink()
    return run


def run_peer(name, store):
    """Its seconds and its count of objects."""
    code = f"import zarr; store = {str(store)!r}{PEERS[name]}"
    start = time.perf_counter()
    try:
        count = int(subprocess.check_output([sys.executable, "-c", code], timeout=PEER_SECONDS))
    except subprocess.TimeoutExpired:
        return float("inf"), None
    return time.perf_counter() - start, count


def race(folder, side, peers, kinds, repeats):
    rows = []
    for make, tile_side in kinds:
        store = tiled_store(folder / "labels.zarr", make(min(tile_side, side)), (side,) * 3)
        run_dwsc(store)  # compiles the kernels
        ours = min((run_dwsc(store) for _ in range(REPEATS)), key=lambda run: run.seconds)
        for peer in peers:
            seconds, count = min(run_peer(peer, store) for _ in range(repeats))
            objects = ours.result["rows"]
            assert count in (objects, None), f"{peer} finds {count} objects, and dwsc {objects}"
            rows.append(
                [make.__name__, objects, ours.seconds, peer, seconds, seconds / ours.seconds]
            )
        shutil.rmtree(store)
    headers = ["labels", "objects", "dwsc (s)", "peer", "peer (s)", "times faster"]
    show(f"A table of objects from a {side}-cube in zarr", headers, rows)


def speed(folder, side):
    race(folder, side, ["cc3d"], [(grains, 256), (pores, 256), (organs, 512)], REPEATS)


def slow_peers(folder, side):
    race(folder, side, ["scikit-image"], [(grains, 256)], repeats=1)
    race(folder, side // 2, ["dask-image"], [(grains, 256)], repeats=1)


def memory(folder, side):
    shape = (1792, 1792, 1664)
    rows = []
    for make in (grains, pores):
        store = tiled_store(folder / "labels.zarr", make(CHUNK), shape)
        run = run_dwsc(store)
        rows.append([make.__name__, run.result["rows"], run.seconds, run.gigabytes])
        shutil.rmtree(store)
    show(f"{np.prod(shape):,} voxels", ["labels", "objects", "seconds", "GB"], rows)


def f1_at_half_overlap(found, true):
    """Above an intersection over union of 0.5, an object can match only one."""
    both = np.zeros((found.max() + 1, true.max() + 1))
    np.add.at(both, (found, true), 1)
    union = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    matches = (2 * both > union)[1:, 1:].sum()
    return 2 * matches / (len(np.unique(found)) + len(np.unique(true)) - 2)


def split(folder, side):
    task = Task.read(DATA / "tasks" / "nuclei-scribbles")
    [(image, strokes)] = task.train
    model, labels = folder / "nuclei.dwsc", folder / "nuclei.nii.gz"
    dwsc_command("train", "--scan", image, strokes, "--label-mode", task.label_mode, "-o", model)
    dwsc_command("segment", model, image, "-o", labels)
    true = dwsc.open_volume(image.with_name("instances.nii.gz")).values.astype(int)
    rows = []
    for name, options in {"components": [], "--split": ["--split"]}.items():
        objects = folder / f"objects{len(rows)}.nii.gz"
        run = run_dwsc(labels, "--classes", task.classes[0], "--objects", objects, *options)
        found = dwsc.open_volume(objects).values
        rows.append([name, run.result["rows"], f1_at_half_overlap(found, true)])
    show(f"The {len(np.unique(true)) - 1} nuclei", ["objects by", "found", "F1 at IoU 0.5"], rows)


PARTS = {"speed": speed, "slow-peers": slow_peers, "memory": memory, "split": split}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--side", type=int, default=1024)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            PARTS[part](Path(scratch), arguments.side)
