"""Fitting a Network by stochastic gradient descent (AdamW) on cross-entropy plus a soft Dice loss.

Its inputs are cumulative histograms: the share of a window above each edge. They span the same
functions as the bins, but neighbouring bins then share their weights, which generalises better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel
from dwsc.base.lanes import LANES, aligned_empty
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.products import thin_product

#: A share of 1, as a byte stores it.
FULL = 255
_DROPOUT_MASKS = 251  # drawn once and reused in turn; a prime, so that batches differ
_ROWS_FOR_MEAN = 4000
_FIRST_MOMENT_DECAY = 0.9
_SECOND_MOMENT_DECAY = 0.99


@dataclass(frozen=True)
class Optimiser:
    """AdamW's settings. The rate rises over the first `warm_up` of the steps, and falls to 0."""

    batch_size: int = 256
    learning_rate: float = 0.01
    weight_decay: float = 0.02
    warm_up: float = 0.05
    filter_dropout: float = 0.25  # the chance that a sample hides a filter


@dataclass(frozen=True)
class Schedule:
    """What one fit does. The hidden `units` are a multiple of LANES.

    With the chance `swaps[radius]`, the filters of a sample that look further than that radius
    take the values of another sample.
    """

    units: int
    steps: int
    dice_weight: float = 0.0
    swaps: dict[int, float] = field(default_factory=dict)
    optimiser: Optimiser = Optimiser()


class TrainingSet(NamedTuple):
    """The `cumulative` `inputs` of some voxels, and their `classes`.

    The filters of `features` are in order of radius. `is_object` marks the classes whose Dice
    counts.
    """

    features: Histograms
    inputs: np.ndarray
    classes: np.ndarray
    is_object: np.ndarray

    def subset(self, filters: np.ndarray) -> "TrainingSet":
        """The same voxels, with only the `filters` at these places."""
        if len(filters) == len(self.features.bank):
            return self
        inputs = self.inputs.take(filters, axis=1)
        return self._replace(features=self.features.subset(filters), inputs=inputs)


class _Parameters(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray


def cumulative(histograms: np.ndarray) -> np.ndarray:
    """Shares (n, filters, bins) as bytes (n, filters, bins - 1): the share above each edge."""
    count, filters, bins = histograms.shape
    above = np.empty((count, filters, bins - 1), np.uint8)
    _accumulate(histograms.reshape(-1, bins), above.reshape(-1, bins - 1))
    return above


def inputs_at(features: Histograms, pyramid: Pyramid, points: np.ndarray) -> np.ndarray:
    """A network's inputs at the voxels `points`."""
    return cumulative(features.at(pyramid, points))


def fit_network(
    data: TrainingSet, schedule: Schedule, seed: Sequence[int], start: Network | None = None
) -> Network:
    """Fit a network with all the filters of `data`, from random weights or those of `start`."""
    rng = np.random.default_rng(seed)
    optimiser = schedule.optimiser
    _, n_filters, n_edges = data.inputs.shape
    state, parameters, gradient = _initial_state(
        n_filters * n_edges, schedule.units, len(data.is_object), rng
    )
    batches = _Batches(data, schedule, rng)
    if start:
        parameters.weights[:] = np.diff(start.weights, axis=1).reshape(-1, schedule.units)
        parameters.bias[:] = start.bias + batches.mean @ parameters.weights / FULL
        parameters.head[:] = start.head
        parameters.head_bias[:] = start.head_bias
    dice_weights = data.is_object * schedule.dice_weight / data.is_object.sum()
    sums = aligned_empty(optimiser.batch_size, schedule.units)
    for step in range(schedule.steps):
        batch, classes = batches.draw(step)
        hidden = np.maximum(thin_product(batch, parameters.weights, sums) + parameters.bias, 0)
        scores = hidden @ parameters.head + parameters.head_bias
        score_gradient = loss_gradient(scores, classes, dice_weights)
        hidden_gradient = (score_gradient @ parameters.head.T) * (hidden > 0)
        thin_product(batch.T, hidden_gradient, gradient.weights)
        gradient.bias[:] = hidden_gradient.sum(axis=0)
        gradient.head[:] = hidden.T @ score_gradient
        gradient.head_bias[:] = score_gradient.sum(axis=0)
        rising = (step + 1) / (optimiser.warm_up * schedule.steps)
        falling = 1 - step / schedule.steps
        rate = optimiser.learning_rate * min(rising, falling)
        correction = 1 / (1 - _SECOND_MOMENT_DECAY ** (step + 1))
        _adamw(*state, np.float32(rate), np.float32(correction), np.float32(optimiser.weight_decay))
    # A bin's weight is the sum of the weights of the edges below it.
    by_edge = parameters.weights.reshape(n_filters, n_edges, -1)
    by_bin = np.pad(by_edge.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    bias = parameters.bias - batches.mean @ parameters.weights / FULL
    return Network(data.features, by_bin, bias, parameters.head.copy(), parameters.head_bias.copy())


def _initial_state(
    inputs: int, units: int, classes: int, rng: np.random.Generator
) -> tuple[np.ndarray, _Parameters, _Parameters]:
    """Rows for the parameters, their gradient and two moments, and views of the first two."""
    shapes = [(inputs, units), (units,), (units, classes), (classes,)]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    state = aligned_empty(4, ends[-1] + -ends[-1] % LANES)
    state[:] = 0
    parameters, gradient = (
        _Parameters(*map(np.reshape, np.split(row, ends)[:-1], shapes)) for row in state[:2]
    )
    for matrix in (parameters.weights, parameters.head):
        matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
    return state, parameters, gradient


class _Batches:
    """The batch of each step: centred, with some filters hidden and some swapped."""

    def __init__(self, data: TrainingSet, schedule: Schedule, rng: np.random.Generator) -> None:
        count, n_filters, n_edges = data.inputs.shape
        size = schedule.optimiser.batch_size
        dropout = schedule.optimiser.filter_dropout
        self._rng = rng
        self._inputs = data.inputs.reshape(count, -1)
        self._classes = data.classes
        self._batch = aligned_empty(size, n_filters * n_edges)
        self.mean = self._inputs[:: count // _ROWS_FOR_MEAN + 1].mean(axis=0, dtype=np.float32)
        self._scale = np.float32(1 / (FULL * (1 - dropout)))
        shown = rng.random((_DROPOUT_MASKS, n_filters)) >= dropout
        self._masks = np.repeat(shown, n_edges, axis=1)
        epochs = schedule.steps * size // count + 1
        order = np.concatenate([rng.permutation(count) for _ in range(epochs)])
        self._rows = order[: schedule.steps * size].reshape(-1, size)
        radii = [each.radius for each in data.features.bank.filters]
        cuts = np.searchsorted(radii, [*schedule.swaps, np.inf], "right") * n_edges
        chances = [*schedule.swaps.values(), 1 - sum(schedule.swaps.values())]
        self._cuts = rng.choice(cuts, self._rows.shape, p=chances)

    def draw(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows[step]
        dropout = self._masks, self._rng.integers(_DROPOUT_MASKS), self._scale
        _assemble(self._inputs, rows, self._cuts[step], self.mean, *dropout, self._batch)
        return self._batch, self._classes[rows]


@kernel
def _accumulate(histograms: np.ndarray, above: np.ndarray) -> None:
    for row in range(len(above)):
        share = np.float32(1)
        for edge in range(above.shape[1]):
            share -= histograms[row, edge]
            above[row, edge] = np.int32(share * np.float32(FULL) + np.float32(0.5))


@kernel
def _assemble(
    inputs: np.ndarray,
    rows: np.ndarray,
    cuts: np.ndarray,
    mean: np.ndarray,
    masks: np.ndarray,
    first_mask: int,
    scale: np.float32,
    batch: np.ndarray,
) -> None:
    """Centre, scale and mask `rows`. From its cut on, a row takes the columns of the one before."""
    zero = np.float32(0)
    for i in range(len(rows)):
        mask = masks[(first_mask + i) % len(masks)]
        own, other = inputs[rows[i]], inputs[rows[i - 1]]
        target = batch[i]
        cut = np.uintp(cuts[i])
        for j in range(cut):
            target[j] = (np.float32(own[j]) - mean[j]) * (scale if mask[j] else zero)
        for j in range(cut, np.uintp(len(mean))):
            target[j] = (np.float32(other[j]) - mean[j]) * (scale if mask[j] else zero)


@summing_kernel
def loss_gradient(scores: np.ndarray, classes: np.ndarray, dice_weights: np.ndarray) -> np.ndarray:
    """The gradient by the `scores`, which it overwrites.

    With a class's probabilities p and truth y, its soft Dice is (2 p.y + 1) / (p.p + y.y + 1).
    """
    p = scores
    count, n_classes = p.shape
    overlap = np.ones(n_classes)
    size = np.ones(n_classes)
    for i in range(count):
        top = p[i, 0]
        for k in range(n_classes):
            top = max(top, p[i, k])
        total = 0.0
        for k in range(n_classes):
            p[i, k] = np.exp(max(p[i, k] - top, np.float32(-30)))  # denormal numbers are slow
            total += p[i, k]
        for k in range(n_classes):
            p[i, k] /= total
            size[k] += p[i, k] ** 2
        overlap[classes[i]] += 2 * p[i, classes[i]]
        size[classes[i]] += 1
    slope = np.empty(n_classes)  # of the Dice loss, by each probability
    for i in range(count):
        mean_slope = 0.0
        for k in range(n_classes):
            excess = p[i, k] * overlap[k] / size[k] - (k == classes[i])
            slope[k] = 2 * dice_weights[k] * excess / size[k]
            mean_slope += p[i, k] * slope[k]
        for k in range(n_classes):
            p[i, k] = (p[i, k] - (k == classes[i])) / count + p[i, k] * (slope[k] - mean_slope)
    return p


@kernel
def _adamw(
    weights: np.ndarray,
    gradient: np.ndarray,
    first_moment: np.ndarray,
    second_moment: np.ndarray,
    rate: np.float32,
    correction: np.float32,
    weight_decay: np.float32,
) -> None:
    single = np.float32
    for j in range(len(weights)):
        g = gradient[j]
        # The tiny terms keep the moments from becoming denormal numbers, which are slow.
        m = single(_FIRST_MOMENT_DECAY) * first_moment[j] + single(1 - _FIRST_MOMENT_DECAY) * g
        v = single(_SECOND_MOMENT_DECAY) * second_moment[j]
        v += single(1 - _SECOND_MOMENT_DECAY) * g * g
        first_moment[j] = m + single(1e-20)
        second_moment[j] = v + single(1e-24)
        step = first_moment[j] / (np.sqrt(second_moment[j] * correction) + single(1e-8))
        weights[j] -= rate * (step + weight_decay * weights[j])
