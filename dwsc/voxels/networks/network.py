"""A classifier with one hidden layer, whose first layer is the fused scorer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, in_lanes, load, multiply_add, splat, store, where_above
from dwsc.voxels.features.bands import Bank, bank_of
from dwsc.voxels.features.channels import FIRST_WAVELET, GREY, Channel
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.separable import FILTERS
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.scorer import FusedScorer

_CHANNEL_BOUNDS = (
    Channel(0, 1, GREY, -16, -16, -16, 0),
    Channel(5, 9, FIRST_WAVELET + len(FILTERS) - 1, 16, 16, 16, 1),
)


class Scorer(Protocol):
    """What gives voxels their class scores."""

    @property
    def n_classes(self) -> int: ...

    def __call__(self, pyramid: Sequence[Reader], region: Region) -> np.ndarray: ...


def check_channels(channels: np.ndarray, edges: np.ndarray, features: tuple[int, ...]) -> None:
    """The kernels trust these, and a model file may hold anything. `features` is (channels, bins)."""
    count, bins = features
    if (channels.shape, edges.shape) != (
        (count, len(Channel._fields)),
        (count, bins - 1),
    ) or not 2 <= bins <= 256:
        raise ValueError("the shapes of a network's arrays disagree")
    if (channels != np.clip(channels, *_CHANNEL_BOUNDS)).any() or (channels[:, 1] % 2 != 1).any():
        raise ValueError("a network has an unknown channel")


@dataclass(frozen=True, eq=False)
class Network:
    """class scores = max(features . weights + bias, 0) . head + head_bias

    `channels` has the fields of a Channel in each row. `edges` is (channels, bins - 1), `weights` is
    (channels, bins, units) and `head` is (units, classes). Only channels with weights are kept.
    """

    channels: np.ndarray
    edges: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray

    def __post_init__(self) -> None:
        count, bins, units = self.weights.shape
        check_channels(self.channels, self.edges, (count, bins))
        if (self.bias.shape, self.head.shape) != ((units,), (units, self.n_classes)):
            raise ValueError("the shapes of a network's arrays disagree")
        if not all(np.isfinite(array).all() for array in vars(self).values()):
            raise ValueError("a network has weights that are not finite")

    @classmethod
    def linear(
        cls, channels: np.ndarray, edges: np.ndarray, weights: np.ndarray, bias: np.ndarray
    ) -> "Network":
        """Class scores that are linear in the features, using s = max(s, 0) - max(-s, 0)."""
        used, identity = weights.any(axis=(1, 2)), np.eye(len(bias), dtype=np.float32)
        both = np.vstack([identity, -identity])
        weights, bias = (values.astype(np.float32) @ both.T for values in (weights[used], bias))
        return cls(
            channels[used], edges[used], weights, bias, both, np.zeros(len(identity), np.float32)
        )

    def tempered(self, temperature: float) -> "Network":
        """With its scores divided by `temperature`."""
        return replace(self, head=self.head / temperature, head_bias=self.head_bias / temperature)

    @property
    def n_classes(self) -> int:
        return self.head_bias.size

    @cached_property
    def bank(self) -> Bank:
        return bank_of(self.channels)

    @property
    def selected(self) -> np.ndarray:
        """Which features have a weight: (channels, bins)."""
        return np.asarray(self.weights.any(axis=2))

    @cached_property
    def _layers(self) -> tuple[FusedScorer, np.ndarray, np.ndarray]:
        head = np.pad(self.head, [(0, -len(self.head) % LANES), (0, 0)])
        scorer = FusedScorer(self.bank, self.edges.astype(np.float32), self.weights, self.bias)
        return scorer, in_lanes(head), in_lanes(self.head_bias)

    def __call__(self, pyramid: Sequence[Reader], region: Region, level: int = 0) -> np.ndarray:
        """The class scores of the samples of `region` on `level`: (samples, classes)."""
        scorer, head, head_bias = self._layers
        classes = self.n_classes
        scores = np.empty(region.size * classes + LANES, np.float32)
        _apply_head(scorer(pyramid, region, level), head, head_bias, region.size, classes, scores)
        return scores[:-LANES].reshape(-1, classes)

    def at(self, pyramid: Sequence[Reader], points: np.ndarray) -> np.ndarray:
        """The class scores of the voxels `points`, shape (n, 3)."""
        region = Region.of_points(points)
        return self(pyramid, region)[region.places(points)]


@kernel
def _apply_head(
    hidden: np.ndarray,
    head: np.ndarray,
    bias: np.ndarray,
    samples: int,
    classes: int,
    scores: np.ndarray,
) -> None:
    """Each sample writes whole lanes, and the next one overwrites what spills over."""
    groups = len(hidden)
    flat, zero = hidden.reshape(-1), splat(0)
    for at in range(0, len(flat), LANES):
        store(flat, at, where_above(load(flat, at), zero, load(flat, at), zero))
    for sample in range(samples):
        for out in range(len(head)):
            even, odd = load(bias, out * LANES), zero
            for group in range(groups):
                row = (out * groups + group) * LANES
                for lane in range(0, LANES, 2):
                    even = multiply_add(
                        splat(hidden[group, sample, lane]), load(head, (row + lane) * LANES), even
                    )
                    odd = multiply_add(
                        splat(hidden[group, sample, lane + 1]),
                        load(head, (row + lane + 1) * LANES),
                        odd,
                    )
            store(scores, sample * classes + out * LANES, even + odd)
