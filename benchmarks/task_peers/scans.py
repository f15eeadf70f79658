"""What both peers do before and after learning: resampling, grey scales and clean-up.

They work at the training scans' median spacing, and plane by plane if slices are over three times
as thick as pixels. With the hint `calibrated`, all scans share one grey scale. With
`fixed_layout`, nothing is mirrored and each class keeps only its largest object.
"""

import time
from typing import NamedTuple

import numpy as np
from peers import UNKNOWN, largest_components
from scipy import ndimage
from task_files import NOT_SCORED, upright

AIR = -900  # Hounsfield units
SOFT_TISSUE = 400


class Segmented(NamedTuple):
    """The speed is in the scan's own voxels a CPU second, and leaves out files and resampling."""

    labels: np.ndarray
    voxels_a_second: float


class Scans:
    """`pieces` are the (image, classes) to learn from: whole scans, or their labelled planes.

    An image is (channel, x, y[, z]). Class k has the label `values[k]`.
    """

    def __init__(self, task):
        self.task = task
        self.values = np.array([0, *task.classes])
        files = [upright(image) for image, _ in task.train]
        self.spacing = np.median([spacing for _, spacing in files], axis=0)
        self.is_planar = files[0][0].shape[2] == 1 or self.spacing[2] > 3 * self.spacing[0]
        images = [self._resampled(*file) for file in files]
        self.shared_scale = self._grey_scale(images)
        self.pieces = []
        for image, (_, labels) in zip(map(self._normalised, images), task.train, strict=True):
            classes = self._classes(labels, image.shape[1:])
            parts = self._parts(classes != UNKNOWN)
            self.pieces += [(image[part], classes[part]) for part in parts]

    def segment(self, probabilities, path, truth):
        """Label a scan where it is scored. `probabilities(image)` gives (class, x, y[, z])."""
        image = self._normalised(self._resampled(*upright(path)))
        scores = np.zeros((len(self.values), *image.shape[1:]), np.float32)
        parts = self._parts(resized(truth, image.shape[1:], order=0) != NOT_SCORED)
        start = time.process_time()
        for part in parts:
            scores[part] = probabilities(image[part])
        seconds = time.process_time() - start
        share = len(parts) / image.shape[-1] if self.is_planar else 1

        scores = np.stack([resized(score, truth.shape, order=1) for score in scores])
        labels = self.values[scores.argmax(axis=0)]
        if self.task.hints.get("fixed_layout"):
            labels = largest_components(labels)
        return Segmented(labels, share * truth.size / seconds)

    def _parts(self, needed):
        """The whole volume, or each of its planes in which something is `needed`."""
        if not self.is_planar:
            return [np.s_[...]]
        return [np.s_[..., z] for z in np.flatnonzero(needed.any(axis=(0, 1)))]

    def _resampled(self, voxels, spacing):
        shape = np.array(voxels.shape[:3])
        channels = np.moveaxis(voxels.reshape(*shape, -1), -1, 0).astype(np.float32)
        zoom = np.where(shape > 1, spacing / self.spacing, 1)
        if np.allclose(zoom, 1, atol=0.01):
            return channels
        antialiasing = np.maximum(1 / zoom - 1, 0) / 2
        blurred = [ndimage.gaussian_filter(channel, antialiasing) for channel in channels]
        return np.stack([resized(channel, np.round(zoom * shape), order=1) for channel in blurred])

    def _grey_scale(self, images):
        """Each channel's mean and deviation, in a CT's soft tissue or else outside any padding."""
        voxels = np.hstack([image.reshape(len(image), -1) for image in images])
        first = voxels[0]
        is_ct = self.task.hints.get("calibrated") and first.min() < AIR
        inside = voxels[:, abs(first) < SOFT_TISSUE if is_ct else first > first.min()]
        return inside.mean(axis=1), inside.std(axis=1) + 1e-6

    def _normalised(self, image):
        is_calibrated = self.task.hints.get("calibrated")
        mean, deviation = self.shared_scale if is_calibrated else self._grey_scale([image])
        return np.arcsinh((image.T - mean) / deviation).T.astype(np.float32)

    def _classes(self, path, shape):
        labels = resized(upright(path)[0], shape, order=0)
        classes = np.zeros(shape, np.int8)
        for number, value in enumerate(self.values):
            classes[labels == value] = number
        if self.task.label_mode == "scribbles":
            classes[labels == 0] = UNKNOWN
        elif self.task.label_mode == "slices":
            classes[..., ~labels.any(axis=(0, 1))] = UNKNOWN
        return classes


def resized(array, shape, order):
    if array.shape == tuple(shape):
        return array
    factors = np.divide(shape, array.shape)
    return ndimage.zoom(array, factors, order=order, grid_mode=True, mode="nearest")
