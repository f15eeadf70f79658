"""Segmentation tasks as they lie on disk, and their score. It needs only NumPy and nibabel.

A task's folder has a task.json with (image, labels) pairs to train and to test on, the label mode,
the classes that count, and hints that only the peers get.
"""

import json
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np

NOT_SCORED = 255


class Task(NamedTuple):
    label_mode: str
    classes: list[int]
    train: list[list[Path]]
    test: list[list[Path]]
    hints: dict[str, bool]

    @classmethod
    def read(cls, folder):
        fields = json.loads((folder / "task.json").read_text())
        for part in ("train", "test"):
            fields[part] = [[folder / name for name in pair] for pair in fields[part]]
        return cls(**fields)

    def truths(self):
        return [upright(labels)[0] for _, labels in self.test]

    def mean_dice(self, predictions):
        """The mean over the classes of each one's mean over the test scans that hold it."""
        pairs = list(zip(predictions, self.truths(), strict=True))
        by_class = []
        for value in self.classes:
            dices = []
            for predicted, true in pairs:
                ours = (predicted == value) & (true != NOT_SCORED)
                theirs = true == value
                if theirs.any():
                    dices.append(2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()))
            by_class.append(np.mean(dices))
        return float(np.mean(by_class))


def upright(path):
    """The voxels (x, y, z, ...) of a NIfTI file with its axes towards RAS, and their size."""
    image = nibabel.as_closest_canonical(nibabel.load(path))
    voxels = np.asarray(image.dataobj)
    return np.atleast_3d(voxels), np.array(image.header.get_zooms()[:3])
