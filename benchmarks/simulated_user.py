"""A simulated user who paints on the first test scan of a task, and the forest as a painting tool.

The user begins with one stroke in each class. A stroke is a straight line, 3 voxels wide and up to
33 long, that stays inside its class.
"""

import json
import math

import numpy as np
from common import DATA
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import dwsc

TASKS = sorted(path.name for path in (DATA / "tasks").glob("*-scribbles"))
BACKGROUND, NOT_SCORED = 99, 255
HALF_LENGTH, HALF_WIDTH = 16, 1.5
#: The forest is slow, so both tools are scored on a regular grid of about so many voxels.
SCORED_VOXELS = 250_000


class Task:
    def __init__(self, name):
        folder = DATA / "tasks" / name
        about = json.loads((folder / "task.json").read_text())
        image, test = (folder / path for path in about["test"][0])
        self.classes = about["classes"]
        self.scan = dwsc.open_volume(image).compute()
        labels = dwsc.open_volume(image.with_name("labels.nii.gz")).values
        self.truth = np.where(np.isin(labels, self.classes), labels, BACKGROUND)
        self.planes = np.flatnonzero((dwsc.open_volume(test).values != NOT_SCORED).any(axis=(1, 2)))
        self.stride = math.ceil(math.sqrt(self.truth[self.planes].size / SCORED_VOXELS))
        self.scored = self.on_grid(self.truth)

    def on_grid(self, volume):
        return volume[self.planes, :: self.stride, :: self.stride]

    def dice(self, predicted):
        pairs = [(predicted == value, self.scored == value) for value in self.classes]
        return np.mean([2 * np.sum(a & b) / (a.sum() + b.sum()) for a, b in pairs])

    def first_places(self, rng):
        """For each class, a random voxel of those that lie deeper inside it than most."""
        for value in [BACKGROUND, *self.classes]:
            depth = np.array([ndimage.distance_transform_edt(p) for p in self.scored == value])
            yield self.off_grid(
                rng.choice(np.argwhere(depth >= np.quantile(depth[depth > 0], 0.8)))
            )

    def largest_error(self, predicted):
        """The deepest voxel of the largest area of one plane and class that is labelled wrongly."""
        in_plane = np.zeros((3, 3, 3), bool)
        in_plane[1] = ndimage.generate_binary_structure(2, 1)
        largest = None
        for value in [BACKGROUND, *self.classes]:
            areas, _ = ndimage.label((self.scored == value) & (predicted != value), in_plane)
            sizes = np.bincount(areas[areas > 0], minlength=1)
            if largest is None or sizes.max() > largest.sum():
                largest = (areas > 0) & (areas == sizes.argmax())
        plane = largest.any(axis=(1, 2)).argmax()
        depth = ndimage.distance_transform_edt(np.pad(largest[plane], 1))[1:-1, 1:-1]
        return self.off_grid((plane, *np.unravel_index(depth.argmax(), depth.shape)))

    def off_grid(self, place):
        return self.planes[place[0]], place[1] * self.stride, place[2] * self.stride


def stroke_at(truth, place):
    """The voxels (z, y, x) of the longest stroke through a place, and their label."""
    z, y0, x0 = place
    y, x = np.indices(truth.shape[1:], sparse=True)
    inside = (truth[z] == truth[place]) & (np.hypot(y - y0, x - x0) <= HALF_LENGTH)
    strokes = []
    for angle in np.arange(8) * np.pi / 8:
        across = np.abs((y - y0) * np.cos(angle) - (x - x0) * np.sin(angle))
        parts, _ = ndimage.label(inside & (across <= HALF_WIDTH))
        strokes.append(np.nonzero(parts == parts[y0, x0]))
    rows, columns = max(strokes, key=lambda stroke: len(stroke[0]))
    return (np.full(len(rows), z), rows, columns), truth[place]


def forest_features(voxels):
    """The ilastik recipe, for a plane or a volume."""
    return multiscale_basic_features(voxels.astype(np.float32), sigma_min=0.5, sigma_max=8)


def fit_forest(rows, labels):
    return RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(rows, labels)


class ForestTool:
    """It works plane by plane if the slices are thick."""

    def __init__(self, task, seed):
        self.task = task
        voxels = task.scan.values
        if len(voxels) > 1 and task.scan["z"].step < 3 * task.scan["x"].step:
            self.features = dict(enumerate(forest_features(voxels)))
        else:
            self.features = {z: forest_features(voxels[z]) for z in task.planes}
        step = task.stride
        self.scored = np.array([self.features[z][::step, ::step] for z in task.planes])
        self.rows, self.labels = [], []

    def draw(self, voxels, label):
        z, y, x = voxels
        self.rows.append(self.features[z[0]][y, x])
        self.labels += [label] * len(z)

    def predict(self):
        forest = fit_forest(np.concatenate(self.rows), self.labels)
        labels = forest.predict(self.scored.reshape(-1, self.scored.shape[-1]))
        return labels.reshape(self.scored.shape[:-1])


class LiveTool:
    def __init__(self, task, seed):
        self.task = task
        self.live = dwsc.LiveSegmenter(task.scan, seed=seed)

    def draw(self, voxels, label):
        self.live.labels[voxels] = label
        if len(self.live.labels.values()) > 1:
            self.live.update()

    def predict(self):
        step = self.task.stride
        return np.array([self.live.predict(z=z)[::step, ::step] for z in self.task.planes])


def paint(task, tool, where, seed, rounds=(5, 10, 20)):
    """The Dice after so many further strokes, at the largest "error", "suggested" or "random"."""
    rng = np.random.default_rng(seed)
    for place in task.first_places(rng):
        tool.draw(*stroke_at(task.truth, place))
    predicted = tool.predict() if where == "error" else None
    dices = []
    for number in range(1, max(rounds) + 1):
        if where == "error":
            place = task.largest_error(predicted)
        elif where == "suggested":
            [place] = tool.live.suggest(1)
        else:
            place = tuple(rng.integers(task.truth.shape))
        tool.draw(*stroke_at(task.truth, place))
        if where == "error" or number in rounds:
            predicted = tool.predict()
        if number in rounds:
            dices.append(task.dice(predicted))
    return dices
