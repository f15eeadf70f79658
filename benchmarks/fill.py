"""`dwsc.fill` beside signed-distance interpolation and the model alone. Arguments choose the cases.

Each figure is the mean Dice of the classes, over the voxels that were not drawn. `fill` is not told
the label mode. Interpolation is told every drawn slice, the empty ones too.
"""

import argparse
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from common import DATA, case, show
from scipy import ndimage
from task_files import NOT_SCORED, Task

import dwsc

ORGANS = [1, 2, 3, 5, 21]


class Case(NamedTuple):
    """`drawn` has the numbers of the drawn slices by axis, and is empty for strokes."""

    scan: object
    labels: np.ndarray
    truth: np.ndarray
    classes: list[int]
    drawn: dict[int, np.ndarray]


def slices(name, step, first, classes=None, axes=(0,), side=None):
    """Every `step`th slice of a scan, which is cropped to `side` pixels."""
    crop = {"y": slice(side), "x": slice(side)}
    scan, truth = (dwsc.open_volume(path).isel(crop) for path in case(name))
    truth = truth.values
    classes = classes or np.unique(truth[truth > 0]).tolist()
    truth = truth * np.isin(truth, classes)
    drawn = {axis: np.arange(first, truth.shape[axis], step) for axis in axes}
    is_drawn = np.zeros(truth.shape, bool)
    for axis, numbers in drawn.items():
        is_drawn.swapaxes(0, axis)[numbers] = True
    return Case(scan, truth * is_drawn, np.where(is_drawn, NOT_SCORED, truth), classes, drawn)


def strokes(name):
    task = Task.read(DATA / "tasks" / name)
    scan, labels = map(dwsc.open_volume, task.train[0])
    return Case(scan, labels.values, dwsc.open_volume(task.test[0][1]).values, task.classes, {})


CASES = {
    "abdomen-8": partial(slices, "abdomen", 8, 0, ORGANS),
    "abdomen-16": partial(slices, "abdomen", 16, 8, ORGANS),
    "abdomen-3-axes": partial(slices, "abdomen", 24, 12, ORGANS, axes=(0, 1, 2)),
    "head-neck-6": partial(slices, "head-neck/test/207", 6, 3),
    "hippocampus-5": partial(slices, "hippocampus-mri/001", 5, 2),
    "sarcoma-5": partial(slices, "sarcoma/STS_002", 5, 2),
    "mslesion-8": partial(slices, "mslesion/patient07", 8, 4),
    "vnc-4": partial(slices, "vnc/stack1", 4, 2, [1, 3, 4], side=384),
    "abdomen-strokes": partial(strokes, "abdomen-scribbles"),
    "nuclei-strokes": partial(strokes, "nuclei-scribbles"),
    "axons-strokes": partial(strokes, "axons-scribbles"),
    # These played no part in the design.
    "liver-slab-6": partial(slices, "liver-slab", 6, 1, [1, 5]),
    "head-neck-coronal-4": partial(slices, "head-neck/test/222", 4, 2, axes=(1,)),
    "hippocampus-sagittal-4": partial(slices, "hippocampus-mri/004", 4, 2, axes=(2,)),
    "sarcoma-8": partial(slices, "sarcoma/STS_008", 8, 4),
    "mslesion-4": partial(slices, "mslesion/patient26", 4, 2),
}


def interpolated(example):
    """Each class's signed distance in the drawn slices, linear between them and summed by axis."""
    shape = example.labels.shape
    values = np.array([0, *example.classes])
    distances = np.zeros((len(values), *shape), np.float32)
    for axis, numbers in example.drawn.items():
        spacing = [abs(float(example.scan[name].step)) for name in np.delete([*"zyx"], axis)]
        weights = [np.interp(range(shape[axis]), numbers, row) for row in np.eye(len(numbers))]
        planes = np.moveaxis(example.labels, axis, 0)[numbers]
        for index, value in enumerate(example.classes, 1):
            signed = [signed_distance(plane == value, spacing) for plane in planes]
            distances[index] += np.moveaxis(np.tensordot(weights, signed, (0, 0)), 0, axis)
    return values[distances.argmax(axis=0)]


def signed_distance(inside, spacing):
    """Where a class is absent it is 8 pixels away, so that an object tapers towards that slice."""
    if not inside.any():
        return np.full(inside.shape, -8 * min(spacing))
    distance = partial(ndimage.distance_transform_edt, sampling=spacing)
    return distance(inside) - distance(~inside)


def mean_dice(labels, example):
    dices = []
    for value in example.classes:
        found = (labels == value) & (example.truth != NOT_SCORED)
        true = example.truth == value
        if true.any():
            dices.append(2 * np.sum(found & true) / (found.sum() + true.sum()))
    return float(np.mean(dices))


def run(name, seed):
    example = CASES[name]()
    start = time.process_time()
    filled = dwsc.fill(example.scan, example.labels, seed=seed).compute()
    seconds = time.process_time() - start
    by_class = [row["held_out_dice"] for row in filled.filling["classes"]]
    held_out = [dice for dice in by_class if dice is not None]

    model = dwsc.Segmenter(label_mode="slices" if example.drawn else "scribbles", seed=seed)
    predicted = model.fit([(example.scan, example.labels)]).predict(example.scan)
    return [
        name,
        mean_dice(filled.values, example),
        mean_dice(predicted.values, example),
        mean_dice(interpolated(example), example) if example.drawn else None,
        float(np.mean(held_out)) if held_out else None,
        filled.filling["label_mode"],
        seconds,
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"all, or some of {', '.join(CASES)}")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = CASES if options.cases == ["all"] else options.cases or ["abdomen-8", "abdomen-16"]
    headers = ["case", "fill", "model alone", "interpolation", "held out", "taken as", "CPU s"]
    show("Mean Dice", headers, [run(name, options.seed) for name in names])
