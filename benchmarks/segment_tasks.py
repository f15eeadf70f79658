"""Dice on fourteen tasks with default settings, beside a random forest. Arguments choose the tasks.

Each folder in `tasks` has a task.json with (image, labels) pairs to train and to test on, the label
mode, and the classes that count. The forest alone is told which tasks have a calibrated grey
scale, and in which each class is one object.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from common import DATA, dwsc_command, show
from peers import UNKNOWN, features, largest_components
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

NOT_SCORED = 255
SAMPLES, SAMPLES_A_CLASS = 60_000, 2000


def upright(path):
    """The voxels (x, y, z, ...) of a NIfTI file with its axes towards RAS, and their size."""
    image = nibabel.as_closest_canonical(nibabel.load(path))
    return np.asarray(image.dataobj), np.array(image.header.get_zooms()[:3])


def resized(array, shape, order):
    if array.shape == tuple(shape):
        return array
    factors = np.divide(shape, array.shape)
    return ndimage.zoom(array, factors, order=order, grid_mode=True, mode="nearest")


class Forest:
    """It works at the training scans' median spacing, and plane by plane if slices are thick."""

    def __init__(self, task):
        self.task = task
        self.spacing = np.median([upright(image)[1] for image, _ in task["train"]], axis=0)
        rng = np.random.default_rng(0)
        rows, targets = [], []
        for image, path in task["train"]:
            channels = self.channels_of(image)
            labels = resized(self.known_labels(path), channels.shape[1:], order=0)
            for part in self.parts(channels, needed=labels != UNKNOWN):
                rows.append(self.features_of(channels[:, *part]))
                targets.append(labels[part].ravel())
        rows, targets = np.concatenate(rows), np.concatenate(targets)
        pools = [(targets != UNKNOWN, SAMPLES)]
        pools += [(targets == value, SAMPLES_A_CLASS) for value in task["classes"]]
        chosen = np.concatenate([rng.permutation(np.flatnonzero(p))[:size] for p, size in pools])
        self.forest = RandomForestClassifier(50, max_depth=16, n_jobs=-1, random_state=0)
        self.forest.fit(rows[chosen], targets[chosen])

    def known_labels(self, path):
        labels = upright(path)[0].astype(int)
        known = np.ones(labels.shape, bool)
        if self.task["label_mode"] == "scribbles":
            known = labels != 0
        elif self.task["label_mode"] == "slices":
            known &= labels.any(axis=(0, 1))
        return np.where(known, labels * np.isin(labels, self.task["classes"]), UNKNOWN)

    def channels_of(self, path):
        voxels, spacing = upright(path)
        shape = np.array(voxels.shape[:3])
        working = np.where(shape > 1, np.rint(shape * spacing / self.spacing), 1).astype(int)
        antialiasing = np.maximum(shape / working - 1, 0) / 2
        channels = np.moveaxis(voxels.reshape(*shape, -1), -1, 0).astype(np.float32)
        blurred = [ndimage.gaussian_filter(channel, antialiasing) for channel in channels]
        scaled = np.array([resized(channel, working, order=1) for channel in blurred])
        if self.task["hints"].get("calibrated"):
            return scaled
        inside = scaled[:, scaled[0] > scaled[0].min()]
        return ((scaled.T - inside.mean(axis=1)) / inside.std(axis=1)).T

    def parts(self, channels, needed):
        """The whole volume, or each of its planes in which something is `needed`."""
        if channels.shape[-1] > 1 and self.spacing[2] < 3 * self.spacing[0]:
            return [np.s_[:, :, :]]
        return [np.s_[:, :, z] for z in np.flatnonzero(needed.any(axis=(0, 1)))]

    def features_of(self, channels):
        return np.hstack([features(channel, normalise=False) for channel in channels])

    def predict(self, image, truth):
        channels = self.channels_of(image)
        labels = np.zeros(channels.shape[1:], int)
        for part in self.parts(channels, needed=resized(truth, labels.shape, 0) != NOT_SCORED):
            predicted = self.forest.predict(self.features_of(channels[:, *part]))
            labels[part] = predicted.reshape(labels[part].shape)
        if self.task["hints"].get("fixed_layout"):
            labels = largest_components(labels)
        return resized(labels, truth.shape, order=0)


def mean_dice(predictions, truths, classes):
    """The mean over the classes of each one's mean over the scans that hold it."""
    by_class = []
    for value in classes:
        dices = []
        for predicted, true in zip(predictions, truths, strict=True):
            ours, theirs = (predicted == value) & (true != NOT_SCORED), true == value
            if theirs.any():
                dices.append(2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()))
        by_class.append(np.mean(dices))
    return float(np.mean(by_class))


def run(folder, scratch):
    task = json.loads((folder / "task.json").read_text())
    for part in ("train", "test"):
        task[part] = [[folder / name for name in pair] for pair in task[part]]
    truths = [upright(path)[0] for _, path in task["test"]]

    model, output = scratch / f"{folder.name}.dwsc", scratch / "labels.nii.gz"
    scans = [word for pair in task["train"] for word in ("--scan", *pair)]
    training = dwsc_command("train", *scans, "--label-mode", task["label_mode"], "-o", model)
    ours = []
    for image, _ in task["test"]:
        dwsc_command("segment", model, image, "-o", output, "--overwrite")
        ours.append(upright(output)[0])

    start = time.perf_counter()
    forest = Forest(task)
    seconds = time.perf_counter() - start
    theirs = list(map(forest.predict, [image for image, _ in task["test"]], truths))
    dices = [mean_dice(labels, truths, task["classes"]) for labels in (ours, theirs)]
    return [folder.name, *dices, training.seconds, seconds]


if __name__ == "__main__":
    tasks = DATA / "tasks"
    names = sys.argv[1:] or sorted(path.parent.name for path in tasks.glob("*/task.json"))
    with tempfile.TemporaryDirectory() as scratch:
        rows = [run(tasks / name, Path(scratch)) for name in names]
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    show("Mean Dice", ["task", "dwsc", "forest", "training (s)", "the forest's (s)"], rows)
