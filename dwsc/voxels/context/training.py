"""Fitting the context network to patches, on the same loss as the fine network.

Each update is the momentum of a layer's gradient, made orthogonal (Muon). That needs no
normalising layers, and far fewer steps than AdamW.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, aligned_empty, load, multiply_add, splat, store, where_above
from dwsc.voxels.context.convolution import Tables, add_source_gradient, add_weight_gradient
from dwsc.voxels.context.layers import DOUBLE, HALVE, KEEP, Layer, outputs_of, shapes_of, skips_of
from dwsc.voxels.context.network import INPUT_LEVEL, ContextNetwork, Inputs
from dwsc.voxels.context.patches import Patch, around
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.networks.training import loss_gradient

_LEAK = 0.05  # the slope below 0, which keeps a unit from dying
_LINEAR = 1.0
_MOMENTUM = np.float32(0.9)
_DAMPING = 1e-3  # as a share of the mean eigenvalue; weaker directions are not blown up


@dataclass(frozen=True)
class Design:
    """The `widths` of the levels from 2 on, and the `side` of a patch in samples of level 1.

    The `batch_size` patches of a step lie side by side, and fill whole groups on every level.
    """

    widths: tuple[int, ...]
    side: int
    batch_size: int = 4
    learning_rate: float = 0.03
    warm_up: float = 0.05
    dice_weight: float = 1.0


def random_network(
    design: Design, inputs: Inputs, n_classes: int, scales: Scales, rng: np.random.Generator
) -> ContextNetwork:
    """A network to start from. It works along the axes that are active on its input level."""
    axes = scales.active(INPUT_LEVEL)

    def layer(before: int, after: int, step: int = KEEP, taps: int = 3) -> Layer:
        z, y, x = (taps if is_active else 1 for is_active in axes)
        is_linear = taps == 1
        deviation = np.sqrt((1 if is_linear else 2) / (z * y * x * before))
        weights = rng.normal(0, deviation, (x, z, y, before, after)).astype(np.float32)
        steps = scales.active(INPUT_LEVEL, step)
        return Layer(weights, np.zeros(after, np.float32), steps, _LINEAR if is_linear else _LEAK)

    widths = design.widths
    stem = layer(len(inputs.channels), widths[0], HALVE, taps=4)
    down: list[Layer] = []
    up: list[Layer] = []
    for fine, coarse in itertools.pairwise(widths):
        down += [layer(fine, coarse, HALVE), layer(coarse, coarse)]
        up = [layer(coarse, fine, DOUBLE, taps=1), layer(fine, fine), *up]
    head = layer(widths[0], n_classes + -n_classes % LANES, taps=1)
    return ContextNetwork(inputs, stem, (*down, *up, head), n_classes, scales)


def fit_context(
    start: ContextNetwork,
    patches: Sequence[Patch],
    is_object: np.ndarray,
    design: Design,
    steps: int,
    rng: np.random.Generator,
) -> ContextNetwork:
    """Improve the network `start` in so many `steps`. `is_object` marks those whose Dice counts."""
    learners = list(map(_LearningLayer, start.layers))
    layers = [each.layer for each in learners]
    tables = side_by_side(layers, patches[0].image.shape[:3], design.batch_size)
    dice_weights = is_object * design.dice_weight / is_object.sum()
    epochs = steps * design.batch_size // len(patches) + 1
    order = np.concatenate([rng.permutation(len(patches)) for _ in range(epochs)])
    for step, numbers in enumerate(order[: steps * design.batch_size].reshape(steps, -1)):
        batch = [patches[number] for number in numbers]
        gradients = gradients_of(layers, tables, batch, dice_weights)
        norm = np.sqrt(sum(np.vdot(each, each) for each in gradients))
        rate = design.learning_rate * min((step + 1) / (design.warm_up * steps), 1 - step / steps)
        for learner, gradient in zip(learners, gradients, strict=True):
            learner.update(gradient / max(norm, np.float32(1)), rate)
    return replace(start, stem=layers[0], trunk=tuple(layers[1:]))


def gradients_of(
    layers: Sequence[Layer], tables: Sequence[Tables], batch: list[Patch], dice_weights: np.ndarray
) -> list[np.ndarray]:
    """Of the loss, for each layer: a row for each tap and input, and a last one for the bias."""
    skips = skips_of(layers)
    images = np.concatenate([patch.image for patch in batch], axis=2, dtype=np.float32)
    values = outputs_of(layers, tables, images)
    by_output = _output_gradient(values[-1], batch, dice_weights)
    by_skipped = {}
    gradients = []
    for number, layer in reversed(list(enumerate(layers))):
        if number in skips:
            by_skipped[skips[number]] = by_output
        gradient = _zeros(layer.weights.size // layer.outputs + 1, layer.outputs)
        _through_rectifier(values[number + 1], np.float32(layer.slope), by_output, gradient[-1])
        by_weights = gradient[:-1].reshape(layer.weights.shape)
        add_weight_gradient(by_output, tables[number], values[number], by_weights)
        gradients.append(gradient)
        if number:
            by_source = by_skipped.get(number)
            if by_source is None:
                by_source = _zeros(*values[number].shape)
            transposed = np.ascontiguousarray(layer.weights.swapaxes(3, 4))
            add_source_gradient(by_output, tables[number], transposed, by_source)
            by_output = by_source
    return gradients[::-1]


class _LearningLayer:
    """A copy of a `layer`, whose weights and bias change in place."""

    def __init__(self, layer: Layer) -> None:
        rows = np.vstack([layer.weights.reshape(-1, layer.outputs), layer.bias])
        self._rows = _zeros(*rows.shape)
        self._rows += rows
        self._momentum = np.zeros_like(self._rows)
        weights = self._rows[:-1].reshape(layer.weights.shape)
        self.layer = replace(layer, weights=weights, bias=self._rows[-1])

    def update(self, gradient: np.ndarray, rate: float) -> None:
        self._momentum *= _MOMENTUM
        self._momentum += gradient
        direction = gradient + _MOMENTUM * self._momentum
        squares, vectors = np.linalg.eigh(direction.T @ direction)
        lengths = np.sqrt(np.abs(squares) + _DAMPING * squares.mean() + np.float32(1e-20))
        self._rows -= direction @ (vectors * (np.float32(rate) / lengths) @ vectors.T)


def side_by_side(layers: Sequence[Layer], shape: Shape, count: int) -> list[Tables]:
    """Each layer's tables for so many patches of one `shape`, which follow each other along x."""
    boxes = list(map(Box.whole, shapes_of(layers, shape)))
    tables = []
    for layer, source, target in zip(layers, boxes, boxes[1:], strict=False):
        z, y, x = layer.tables(source, target)
        tables.append((z, y, np.vstack([x + k * source.shape[2] for k in range(count)])))
    return tables


def _output_gradient(
    outputs: np.ndarray, batch: list[Patch], dice_weights: np.ndarray
) -> np.ndarray:
    """The loss is taken at the patches' points, between the outputs."""
    depth, height, width, lanes = outputs.shape
    side = width // len(batch)
    extent = np.array([depth, height, side], np.float32) - 1
    corners = np.outer(range(len(batch)), (0, 0, side)).astype(np.float32)
    points = np.vstack([each.points * extent + at for each, at in zip(batch, corners, strict=True)])
    classes = np.concatenate([patch.classes for patch in batch])
    rows, shares = _corners(points, outputs.shape)
    scores = _zeros(len(points), lanes)
    _interpolate(outputs, rows, shares, scores)
    n_classes = len(dice_weights)
    is_present = np.bincount(classes, minlength=n_classes) > 0
    by_score = loss_gradient(scores[:, :n_classes].copy(), classes, dice_weights * is_present)
    scores[:] = 0
    scores[:, :n_classes] = by_score
    gradient = _zeros(*outputs.shape)
    _distribute(scores, rows, shares, gradient)
    return gradient


def _zeros(*shape: int) -> np.ndarray:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


@kernel
def _corners(points: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where the eight samples around each point lie in a flattened array, and their shares."""
    depth, height, width, lanes = shape
    places = np.empty((len(points), 8), np.int64)
    shares = np.empty((len(points), 8), np.float32)
    for point in range(len(points)):
        front, back, t = around(points[point, 0], depth)
        top, bottom, u = around(points[point, 1], height)
        left, right, v = around(points[point, 2], width)
        corner = 0
        for z, of_z in ((front, np.float32(1) - t), (back, t)):
            for y, of_y in ((top, np.float32(1) - u), (bottom, u)):
                for x, of_x in ((left, np.float32(1) - v), (right, v)):
                    places[point, corner] = ((int(z) * height + int(y)) * width + int(x)) * lanes
                    shares[point, corner] = of_z * of_y * of_x
                    corner += 1
    return places, shares


@kernel
def _interpolate(
    grid: np.ndarray, places: np.ndarray, shares: np.ndarray, rows: np.ndarray
) -> None:
    count, lanes = rows.shape
    for point in range(count):
        for column in range(0, lanes, LANES):
            total = splat(0)
            for corner in range(8):
                sample = load(grid, places[point, corner] + column)
                total = multiply_add(splat(shares[point, corner]), sample, total)
            store(rows, point * lanes + column, total)


@kernel
def _distribute(rows: np.ndarray, places: np.ndarray, shares: np.ndarray, grid: np.ndarray) -> None:
    """The transpose of `_interpolate`, added to the `grid`."""
    count, lanes = rows.shape
    for point in range(count):
        for column in range(0, lanes, LANES):
            row = load(rows, point * lanes + column)
            for corner in range(8):
                at = places[point, corner] + column
                store(grid, at, multiply_add(splat(shares[point, corner]), row, load(grid, at)))


@kernel
def _through_rectifier(
    outputs: np.ndarray, slope: np.float32, gradient: np.ndarray, by_bias: np.ndarray
) -> None:
    """Carry the `gradient` back through the rectifier, in place, and sum it for the bias."""
    for column in range(0, len(by_bias), LANES):
        total = splat(0)
        for at in range(column, outputs.size, len(by_bias)):
            lanes = load(gradient, at)
            lanes = where_above(load(outputs, at), splat(0), lanes, lanes * splat(slope))
            store(gradient, at, lanes)
            total += lanes
        store(by_bias, column, total)
