"""A scorer with one hidden layer, which is computed by the fused layer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, in_lanes, load, multiply_add, splat, store, where_above
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.networks.fused import FusedLayer
from dwsc.voxels.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Network(Scorer):
    """class scores = max(features . weights + bias, 0) . head + head_bias

    `weights` has the shape (filters, bins, units), and `head` the shape (units, classes).
    """

    features: Histograms
    weights: np.ndarray
    bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        arrays = self.weights, self.bias, self.head, self.head_bias
        units, classes = self.bias.size, self.n_classes
        shapes = [(*self.features.shape, units), (units,), (units, classes), (classes,)]
        if [array.shape for array in arrays] != shapes:
            raise ValueError("the shapes of a network's arrays disagree")
        if not all(np.isfinite(array).all() for array in arrays):
            raise ValueError("a network has weights that are not finite")

    @classmethod
    def linear(cls, features: Histograms, weights: np.ndarray, bias: np.ndarray) -> "Network":
        """Scores that are linear in the features, by s = max(s, 0) - max(-s, 0).

        `weights` is (filters, bins, classes). Filters without any are left out.
        """
        used = np.flatnonzero(weights.any(axis=(1, 2)))
        identity = np.eye(len(bias), dtype=np.float32)
        head = np.vstack([identity, -identity])
        return cls(
            features.subset(used),
            weights[used].astype(np.float32) @ head.T,
            bias.astype(np.float32) @ head.T,
            head,
            np.zeros(len(bias), np.float32),
        )

    @property
    def n_classes(self) -> int:
        return self.head_bias.size

    @property
    def selected(self) -> np.ndarray:
        return np.asarray(self.weights.any(axis=2))

    def tempered(self, temperature: float) -> "Network":
        return replace(self, head=self.head / temperature, head_bias=self.head_bias / temperature)

    def score_region(self, pyramid: Pyramid, region: Region, level: int = 0) -> np.ndarray:
        """With a `level`, the region counts its samples, and finer filters are left out."""
        hidden = self._hidden_layer(pyramid, region, level)
        scores = np.empty(region.size * self.n_classes + LANES, np.float32)
        _apply_head(hidden, *self._head_in_lanes, region.size, self.n_classes, scores)
        return scores[:-LANES].reshape(-1, self.n_classes)

    @cached_property
    def _hidden_layer(self) -> FusedLayer:
        return FusedLayer(self.features, self.weights, self.bias)

    @cached_property
    def _head_in_lanes(self) -> tuple[np.ndarray, np.ndarray]:
        head = np.pad(self.head, [(0, -len(self.head) % LANES), (0, 0)])
        return in_lanes(head), in_lanes(self.head_bias)


@kernel
def _apply_head(
    hidden: np.ndarray,
    head: np.ndarray,
    bias: np.ndarray,
    samples: int,
    classes: int,
    scores: np.ndarray,
) -> None:
    """Each sample writes whole lanes of scores, and the next one overwrites what spills over."""
    groups = len(hidden)
    flat = hidden.reshape(-1)
    zero = splat(0)
    for at in range(0, len(flat), LANES):
        store(flat, at, where_above(load(flat, at), zero, load(flat, at), zero))
    for sample in range(samples):
        for out in range(len(head)):
            # Two sums hide each other's latency.
            even = load(bias, out * LANES)
            odd = zero
            for group in range(groups):
                first_row = (out * groups + group) * LANES
                for lane in range(0, LANES, 2):
                    at = (first_row + lane) * LANES
                    unit, next_unit = hidden[group, sample, lane], hidden[group, sample, lane + 1]
                    even = multiply_add(splat(unit), load(head, at), even)
                    odd = multiply_add(splat(next_unit), load(head, at + LANES), odd)
            store(scores, sample * classes + out * LANES, even + odd)
