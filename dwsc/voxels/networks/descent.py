"""Fitting a Network by stochastic gradient descent (AdamW) on cross-entropy plus a soft Dice loss.

Its inputs are cumulative histograms, the share of a window above each edge. They span the same functions as
the bins, but neighbouring bins share their weights, which generalises better.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel
from dwsc.base.lanes import LANES, aligned_empty
from dwsc.voxels.features.channels import Channel
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.products import thin_product

FULL = 255  # a share of 1, stored in a byte
_BATCH = 256
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.02
_CHANNEL_DROPOUT = 0.25
_WARM_UP = 0.05


class Schedule(NamedTuple):
    """With the chance `swaps[radius]`, a sample's channels that look further than that are another sample's.

    `units` is a multiple of LANES.
    """

    units: int
    steps: int
    dice_weight: float
    swaps: dict[int, float]


def cumulative(histograms: np.ndarray) -> np.ndarray:
    """(n, channels, bins) shares as (n, channels, bins - 1) bytes: the share above each edge."""
    above = np.empty((*histograms.shape[:2], histograms.shape[2] - 1), np.uint8)
    _accumulate(histograms.reshape(-1, histograms.shape[2]), above.reshape(-1, above.shape[2]))
    return above


def fit_network(
    channels: np.ndarray,
    edges: np.ndarray,
    inputs: np.ndarray,
    classes: np.ndarray,
    is_object: np.ndarray,
    schedule: Schedule,
    seed: Sequence[int],
    kept: np.ndarray,
) -> Network:
    """Fit the `classes` of `cumulative` inputs, from the channels whose places are `kept`.

    Channels come in order of radius. `is_object` marks, for every class, whether its Dice counts.
    """
    rng, width = np.random.default_rng(seed), len(kept) * inputs.shape[2]
    mean = inputs[:: len(inputs) // 4000 + 1, kept].mean(axis=0, dtype=np.float32)
    shapes = [
        (width, schedule.units),
        (schedule.units,),
        (schedule.units, len(is_object)),
        (len(is_object),),
    ]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    state = aligned_empty(
        4, ends[-1] + -ends[-1] % LANES
    )  # parameters, gradient, and Adam's two moments
    state[:] = 0
    (weights, bias, head, head_bias), gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends)[:-1], shapes, strict=True)]
        for flat in state[:2]
    )
    for matrix in (weights, head):
        matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
    masks = np.repeat(rng.random((251, len(kept))) >= _CHANNEL_DROPOUT, inputs.shape[2], axis=1)
    flat_inputs = (inputs if len(kept) == len(channels) else inputs.take(kept, axis=1)).reshape(
        -1, width
    )
    epochs = schedule.steps * _BATCH // len(inputs) + 1
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epochs)])
    batch, sums = aligned_empty(_BATCH, width), aligned_empty(_BATCH, schedule.units)
    dice_weights = is_object * schedule.dice_weight / is_object.sum()
    radii = [Channel(*channel).radius for channel in channels[kept]]
    ends = np.searchsorted(radii, [*schedule.swaps, np.inf], "right") * inputs.shape[2]
    cuts = rng.choice(
        ends,
        (schedule.steps, _BATCH),
        p=[*schedule.swaps.values(), 1 - sum(schedule.swaps.values())],
    )
    for step in range(schedule.steps):
        rows = order[step * _BATCH : (step + 1) * _BATCH]
        _assemble(
            flat_inputs, rows, cuts[step], mean.ravel(), masks, rng.integers(len(masks)), batch
        )
        hidden = np.maximum(thin_product(batch, weights, sums) + bias, 0)
        error = _score_gradient(hidden @ head + head_bias, classes[rows], dice_weights)
        back = (error @ head.T) * (hidden > 0)
        thin_product(batch.T, back, gradients[0])
        gradients[1][:], gradients[2][:], gradients[3][:] = (
            back.sum(axis=0),
            hidden.T @ error,
            error.sum(axis=0),
        )
        rate = _LEARNING_RATE * min(
            (step + 1) / (_WARM_UP * schedule.steps), 1 - step / schedule.steps
        )
        _adam(*state, np.float32(rate), np.float32(1 / (1 - 0.99 ** (step + 1))))
    by_edge = weights.reshape(*mean.shape, -1)
    by_bin = np.pad(by_edge.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    return Network(
        channels[kept],
        edges[kept],
        by_bin,
        bias - mean.ravel() @ weights / FULL,
        head.copy(),
        head_bias.copy(),
    )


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
    first: int,
    batch: np.ndarray,
) -> None:
    """Centre, scale and mask `rows`. From its cut on, a row takes the columns of the row before it."""
    scale, zero = np.float32(1 / (FULL * (1 - _CHANNEL_DROPOUT))), np.float32(0)
    for i in range(len(rows)):
        mask, target, cut = masks[(first + i) % len(masks)], batch[i], np.uintp(cuts[i])
        own, other = inputs[rows[i]], inputs[rows[i - 1]]
        for j in range(cut):
            target[j] = (np.float32(own[j]) - mean[j]) * (scale if mask[j] else zero)
        for j in range(cut, np.uintp(len(mean))):
            target[j] = (np.float32(other[j]) - mean[j]) * (scale if mask[j] else zero)


@summing_kernel
def _score_gradient(p: np.ndarray, classes: np.ndarray, dice_weights: np.ndarray) -> np.ndarray:
    """Turn scores into the loss's gradient. With probabilities p and truth y, Dice is (2 p.y + 1) / (p.p + y.y + 1)."""
    n, count = p.shape
    overlap, size, slope = np.ones(count), np.ones(count), np.empty(count)
    for i in range(n):
        top, total = p[i, 0], 0.0
        for k in range(count):
            top = max(top, p[i, k])
        for k in range(count):
            p[i, k] = np.exp(max(p[i, k] - top, np.float32(-30)))  # denormal numbers are slow
            total += p[i, k]
        for k in range(count):
            p[i, k] /= total
            size[k] += p[i, k] ** 2
        overlap[classes[i]] += 2 * p[i, classes[i]]
        size[classes[i]] += 1
    for i in range(n):
        mean_slope = 0.0
        for k in range(count):
            slope[k] = (
                2 * dice_weights[k] * (p[i, k] * overlap[k] / size[k] - (k == classes[i])) / size[k]
            )
            mean_slope += p[i, k] * slope[k]
        for k in range(count):
            p[i, k] = (p[i, k] - (k == classes[i])) / n + p[i, k] * (slope[k] - mean_slope)
    return p


@kernel
def _adam(
    w: np.ndarray, g: np.ndarray, m: np.ndarray, v: np.ndarray, rate: np.float32, unbias: np.float32
) -> None:
    f = np.float32
    for j in range(len(w)):
        m[j] = f(0.9) * m[j] + f(0.1) * g[j] + f(1e-20)
        v[j] = f(0.99) * v[j] + f(0.01) * g[j] * g[j] + f(1e-24)
        w[j] -= rate * (m[j] / (np.sqrt(v[j] * unbias) + f(1e-8)) + f(_WEIGHT_DECAY) * w[j])
