"""What slices and strokes have in common: known voxels, and a hint at the voxels near them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.compiled import kernel
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.labels import UNKNOWN


@dataclass(frozen=True, eq=False)
class Drawing(ABC):
    """Sparse `labels` on a scan's grid. Class k has the label `values[k]`. Boxes are as stored."""

    labels: Volume
    values: tuple[int, ...]

    @abstractmethod
    def known(self, box: Box) -> np.ndarray:
        """The class of each voxel, or UNKNOWN."""

    @abstractmethod
    def nearness(self, box: Box) -> np.ndarray:
        """What position says of each class: (classes, z, y, x), from -1 (against) to 1 (for).

        A voxel's nearness does not depend on the box that it is asked in.
        """

    @abstractmethod
    def folds(self, count: int) -> list[Self]:
        """Up to `count` drawings, which take turns to lack a slice or a stroke."""

    def presumed(self, box: Box) -> np.ndarray:
        """As `known`, with the voxels that are only taken for background."""
        return self.known(box)

    def as_labels(self) -> Volume:
        """The known voxels as a label volume, to train on."""
        layout = Layout(self.labels.grid, self.label_values.dtype)
        return Volume(layout, self._read_known, fingerprint(self), self.labels.name)

    @property
    def label_values(self) -> np.ndarray:
        return np.array(self.values, np.min_scalar_type(max(self.values)))

    def _read_known(self, box: Box) -> np.ndarray:
        known = self.known(box)
        return self.label_values.take(known, mode="clip") * (known != UNKNOWN)


def read_classes(labels: Volume, values: tuple[int, ...], box: Box) -> np.ndarray:
    """The class of each voxel that has one of the `values` other than 0, and elsewhere UNKNOWN."""
    voxels = read_labels(labels, box)
    classes = np.full(box.shape, UNKNOWN, np.uint8)
    is_labelled = voxels != 0
    found = voxels[is_labelled]
    places = np.searchsorted(values, found)
    classes[is_labelled] = np.where(np.take(values, places, mode="clip") == found, places, UNKNOWN)
    return classes


class Interpolation(NamedTuple):
    """Plane i along an axis is the sum of the samples `sources[i]` times `weights[i]`."""

    sources: np.ndarray
    weights: np.ndarray

    def part(self, start: int, stop: int) -> "Interpolation":
        return Interpolation(self.sources[start:stop], self.weights[start:stop])

    def apply(self, samples: np.ndarray, axis: int, first: int = 0) -> np.ndarray:
        """Interpolate `samples` (classes, z, y, x), which begin with the sample `first`."""
        shape = list(samples.shape)
        shape[axis + 1] = len(self.sources)
        lines = math.prod(shape[: axis + 1]), -1, math.prod(shape[axis + 2 :])
        result = np.zeros(shape, np.float32)
        samples = np.ascontiguousarray(samples).reshape(lines)
        _add_samples(samples, self.sources - first, self.weights, result.reshape(lines))
        return result


@kernel
def _add_samples(
    samples: np.ndarray, sources: np.ndarray, weights: np.ndarray, result: np.ndarray
) -> None:
    """Interpolate along the middle one of three axes."""
    for outer in range(len(result)):
        for i in range(len(sources)):
            for tap in range(sources.shape[1]):
                source, weight = sources[i, tap], weights[i, tap]
                for inner in range(result.shape[2]):
                    result[outer, i, inner] += weight * samples[outer, source, inner]


def along(axis: int, values: np.ndarray) -> np.ndarray:
    """A value for each plane along `axis`, in a shape that broadcasts against (z, y, x)."""
    return values.reshape(-1, *[1] * (2 - axis))
