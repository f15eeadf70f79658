"""The context network against plain NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scorers import SCALES, pyramid_for, random_network

from dwsc.base.boxes import Box
from dwsc.voxels import reference
from dwsc.voxels.cascade import Cascade
from dwsc.voxels.context import training
from dwsc.voxels.context.gate import MAX_LEAD, ContextGate, leads_at
from dwsc.voxels.context.network import Inputs
from dwsc.voxels.context.patches import Patch, known_points, warp
from dwsc.voxels.features.pyramid import pyramid_of_array
from dwsc.voxels.features.regions import Region
from dwsc.voxels.scores import softmax


def random_context(rng, scales, channels=1, classes=3, widths=(16, 32, 16)):
    inputs = Inputs(
        list(range(channels)), np.full(channels, 0.1, "f4"), np.full(channels, 0.2, "f4")
    )
    network = training.random_network(training.Design(widths, 16), inputs, classes, scales, rng)
    for layer in network.layers:
        layer.bias[:] = rng.normal(0, 0.3, layer.outputs)
    return network


def corner_scores(network, block):
    cells = network.scales.cells(2, Box.whole(block.shape[1:]))
    return network.scores(pyramid_of_array(block, network.scales, 2), cells)


@pytest.mark.parametrize("scales", SCALES)
@pytest.mark.parametrize(
    ("shape", "channels", "classes"), [((21, 38, 75), 1, 2), ((1, 5, 9), 3, 19)]
)
def test_kernels_equal_the_plain_network(scales, shape, channels, classes):
    rng = np.random.default_rng(0)
    network = random_context(rng, scales, channels, classes)
    block = rng.normal(size=(channels, *shape)).astype(np.float32)
    expected = reference.context_scores(network, block)
    np.testing.assert_allclose(corner_scores(network, block), expected, atol=2e-4)


@pytest.mark.parametrize("scales", SCALES)
def test_the_cascade_settles_sure_cells_and_blends_elsewhere(scales):
    rng = np.random.default_rng(1)
    network = random_context(rng, scales)
    fine = random_network(rng, scales, count=12)
    fine = fine.tempered(0.3)  # so that some classes are ruled out by more than MAX_LEAD
    block = ndimage.gaussian_filter(rng.normal(size=(1, 30, 42, 57)), 2).astype(np.float32)
    corners = reference.context_scores(network, block)
    shifts = np.reshape(scales.shifts(2), (3, 1, 1, 1))
    voxels = np.indices(block.shape[1:])

    second, best = np.moveaxis(np.sort(corners)[..., -2:], -1, 0)
    min_lead = np.quantile(best - second, 0.2) + 1e-3
    classes = np.where(best - second < min_lead, -1, corners.argmax(axis=-1))
    cell = np.sign(shifts.ravel()) + 1
    extremes = [
        extreme(classes, cell, mode="nearest", origin=1 - cell)
        for extreme in (ndimage.minimum_filter, ndimage.maximum_filter)
    ]
    is_settled = ((extremes[0] == extremes[1]) & (classes >= 0))[tuple(voxels >> shifts)]
    assert 0.02 < is_settled.mean() < 0.98

    by_class = np.moveaxis(corners, -1, 0)
    between = [
        ndimage.map_coordinates(c, voxels / 2**shifts, order=1, mode="nearest") for c in by_class
    ]
    own = reference.scores(fine, block)
    blended = 0.3 * np.array(between) + 0.7 * np.maximum(own - own.max(axis=0), -MAX_LEAD)
    expected = np.where(is_settled, by_class[:, *(voxels >> shifts)], blended / 2)
    cascade = Cascade(ContextGate(network, np.exp(min_lead)), fine, weight=0.3).tempered(2)
    np.testing.assert_allclose(cascade(block), expected, atol=2e-3)

    points = np.argwhere(rng.random(block.shape[1:]) < 0.01)
    leads = leads_at(network, pyramid_of_array(block, scales, 2), points)
    np.testing.assert_array_equal(leads.max(axis=1) >= min_lead, is_settled[tuple(points.T)])


@pytest.mark.parametrize("scales", SCALES)
def test_scores_of_any_part_equal_those_of_the_whole_bit_for_bit(scales):
    rng = np.random.default_rng(0)
    network = random_context(rng, scales, channels=2, widths=(16, 16))
    nearby = random_network(rng, scales, count=40)
    filters = nearby.features.bank.filters
    used = [place for place, each in enumerate(filters) if each.level == 0]
    nearby = replace(nearby, features=nearby.features.subset(used), weights=nearby.weights[used])
    cascade = Cascade(ContextGate(network, 1.5), nearby, weight=0.5)
    block = rng.normal(size=(2, 77, 70, 93)).astype(np.float32)
    whole = np.moveaxis(cascade(block), 0, -1)
    for number, box in enumerate(Box.whole(block.shape[1:]).split((13, 25, 17))[::7]):
        pyramid = pyramid_for(cascade, block, box, axis=number % 3)
        dense = cascade.score_box(pyramid, box).dense()
        np.testing.assert_array_equal(np.moveaxis(dense, 0, -1), whole[box.slices])
        mask = rng.random(box.shape) < 0.2
        scores = cascade.score_region(pyramid, Region.of_mask(box, mask))
        np.testing.assert_array_equal(scores, whole[box.slices][mask])


@pytest.mark.parametrize("scales", SCALES[:2])
def test_gradients_equal_differences_of_the_plain_loss(scales):
    rng = np.random.default_rng(0)
    network = random_context(rng, scales, channels=2, widths=(16, 32))
    shape = scales.window(1, 8)
    batch = [
        Patch(
            rng.normal(size=(*shape, 2)),
            rng.random((30, 3), "f4"),
            rng.integers(3, size=30, dtype="u1"),
        )
        for _ in range(4)
    ]

    def loss(layers):
        total = 0
        for image, points, classes in batch:
            stem = reference.convolution(layers[0], image)
            values = stem
            for number, layer in enumerate(layers[1:], start=1):
                values = reference.convolution(layer, values) + (stem if number == 3 else 0)
            at = (points * (np.array(values.shape[:3]) - 1)).T
            scores = [ndimage.map_coordinates(values[..., k], at, order=1) for k in range(3)]
            logs = scores - np.logaddexp.reduce(scores)
            total -= logs[classes, range(len(classes))].sum()
        return total / 120

    tables = training.side_by_side(network.layers, shape, len(batch))
    gradients = training.gradients_of(network.layers, tables, batch, np.zeros(3))
    for number, (layer, gradient) in enumerate(zip(network.layers, gradients, strict=True)):
        direction = rng.normal(0, 1e-6, gradient.shape)
        weights = layer.weights + direction[:-1].reshape(layer.weights.shape)
        moved = list(network.layers)
        moved[number] = replace(layer, weights=weights, bias=layer.bias + direction[-1])
        change = loss(moved) - loss(network.layers)
        assert np.vdot(gradient, direction) == pytest.approx(change, rel=0.02)


def test_a_patch_and_its_points_lie_where_the_affine_map_says():
    rng = np.random.default_rng(0)
    source = rng.normal(size=(9, 10, 11, 2)).astype(np.float32)
    affine = np.eye(4)
    affine[:3] += rng.normal(0, 0.3, (3, 4))
    patch = warp(source, affine, (8, 8, 8))
    expected = ndimage.affine_transform(
        source[..., 1], affine, 0, (8, 8, 8), order=1, mode="nearest"
    )
    np.testing.assert_allclose(patch[..., 1], expected, atol=1e-5)

    classes = rng.integers(4, size=(9, 10, 11), dtype=np.uint8)
    points, found = known_points(classes, 3, affine, 12 * rng.random((500, 3), np.float32), 40)
    voxels = np.floor(points @ affine[:3, :3].T + affine[:3, 3]).astype(int)
    assert len(found) == 40 and 3 not in found
    np.testing.assert_array_equal(found, classes[tuple(voxels.T)])


def test_it_learns_what_only_shape_tells():
    """Inside a ring and outside it, the grey values are the same."""
    rng = np.random.default_rng(0)

    def ring():
        y, x = np.indices((1, 32, 32))[1:] - rng.uniform(10, 22, (2, 1, 1, 1))
        distance = np.hypot(y, x) - rng.uniform(5, 8)
        return rng.normal(3 * (abs(distance) < 1), 0.3), distance < 0

    patches = []
    for _ in range(300):
        image, inside = ring()
        points = rng.random((200, 3), np.float32) * np.float32([0, 1, 1])
        samples = np.rint(30 * points).astype(int)
        patches.append(Patch(image[..., None], points, inside[tuple(samples.T)].astype("u1")))
    design = training.Design((16, 16), side=32)
    start = random_context(rng, SCALES[1], classes=2, widths=design.widths)
    network = training.fit_context(start, patches, np.array([False, True]), design, 150, rng)

    image, inside = ring()
    values = image[..., None]
    tables = training.side_by_side(network.layers, (1, 32, 32), 1)
    scores = training.outputs_of(network.layers, tables, values.astype("f4"))[-1][..., :2]
    assert np.mean((softmax(scores)[..., 1] > 0.5) == inside[:, ::2, ::2]) > 0.97
