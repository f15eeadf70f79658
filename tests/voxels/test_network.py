import numpy as np
import pytest
from scipy import ndimage

from dwsc.base.boxes import Box
from dwsc.objects.components import components_of
from dwsc.voxels.features.bands import reaches_of
from dwsc.voxels.features.channels import context_channels, texture_channels
from dwsc.voxels.features.histograms import histograms_at
from dwsc.voxels.features.pyramid import build_pyramid, footprints
from dwsc.voxels.features.resampling import centres, linear_taps
from dwsc.voxels.features.streaming import Stream
from dwsc.voxels.networks.cascade import UNSURE, decide, screen
from dwsc.voxels.networks.descent import _score_gradient, cumulative
from dwsc.voxels.networks.interpolation import interpolated_classes, interpolated_scores
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.products import thin_product

SHAPE = (13, 22, 27)


def random_network(rng, classes, units, first_level=0):
    channels = np.array(
        [c for c in texture_channels() + context_channels() if c.level >= first_level]
    )
    edges = np.sort(rng.normal(0, 0.05, (len(channels), 9)), axis=1).astype(np.float32)
    shapes = [(len(channels), 10, units), (units,), (units, classes), (classes,)]
    return Network(
        channels, edges, *(rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes)
    )


def random_pyramid(rng, network):
    volume, whole = rng.normal(size=SHAPE), Box.whole(SHAPE)
    stream = Stream(lambda box: volume[box.slices], whole, 0, [])
    return build_pyramid(stream, SHAPE, footprints(whole, reaches_of(network.bank)), 0, 99)


@pytest.mark.parametrize(("classes", "units"), [(2, 16), (6, 32), (21, 5)])
def test_network_equals_its_formula_on_explicit_features(classes, units):
    rng = np.random.default_rng(classes)
    network = random_network(rng, classes, units)
    pyramid, points = random_pyramid(rng, network), rng.integers(0, SHAPE, (300, 3))
    hidden = (
        np.tensordot(histograms_at(network.bank, network.edges, pyramid, points), network.weights)
        + network.bias
    )
    expected = np.maximum(hidden, 0) @ network.head + network.head_bias
    np.testing.assert_allclose(network.at(pyramid, points), expected, atol=1e-3)


def test_the_fine_network_scores_exactly_what_the_gate_leaves():
    rng = np.random.default_rng(0)
    gate, network = random_network(rng, 3, 16, first_level=2), random_network(rng, 3, 16)
    pyramid, box = random_pyramid(rng, network), Box((1, 2, 3), SHAPE)
    points = np.argwhere(np.ones(box.shape)) + box.start
    verdicts = screen(gate, pyramid, box)[1][tuple((points // 4).T)]
    assert 0.1 < np.mean(verdicts == UNSURE) < 0.9
    expected = np.where(verdicts == UNSURE, network.at(pyramid, points).argmax(axis=1), verdicts)
    values = np.array([7, 300, 9], np.uint16)
    np.testing.assert_array_equal(
        decide(gate, network, pyramid, box).classes(values).ravel(), values[expected]
    )


@pytest.mark.parametrize("steps", [(0.3, 0.4, 0.25), (1, 2.5, 0.7), (1.6, 1, 1)])
def test_scores_return_to_the_scan_by_linear_interpolation(steps):
    scores = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(*SHAPE, 3)), (2, 2, 2, 0)
    ).astype(np.float32)
    shape = [int(size / step) for size, step in zip(SHAPE, steps, strict=True)]
    taps, rows = (
        list(map(linear_taps, shape, steps, SHAPE)),
        np.arange(scores[..., 0].size, dtype=np.int32),
    )
    table = rows.reshape(SHAPE), scores.reshape(-1, 3)
    at = np.meshgrid(*map(centres, shape, steps), indexing="ij")
    expected = [
        ndimage.map_coordinates(scores[..., k], at, order=1, mode="nearest") for k in range(3)
    ]
    moved = interpolated_scores(*table, taps)
    np.testing.assert_allclose(moved, np.stack(expected, axis=-1), atol=1e-6)
    classes = interpolated_classes(
        scores.argmax(axis=-1).astype(np.uint8), *table, taps, np.arange(3, dtype=np.uint8)
    )
    np.testing.assert_array_equal(classes, moved.argmax(axis=-1))


def test_the_gradient_is_that_of_cross_entropy_plus_soft_dice():
    rng = np.random.default_rng(0)
    scores, classes, weights = (
        rng.normal(size=(9, 3)),
        rng.integers(0, 3, 9),
        np.array([0, 1.0, 1.0]),
    )

    def loss(scores):
        p, y = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True), np.eye(3)[classes]
        return -np.log(p[y > 0]).mean() - weights @ (
            (2 * (p * y).sum(0) + 1) / ((p * p + y).sum(0) + 1)
        )

    nudges = 1e-6 * np.eye(27).reshape(27, 9, 3)
    numerical = [(loss(scores + nudge) - loss(scores - nudge)) / 2e-6 for nudge in nudges]
    gradient = _score_gradient(scores.astype(np.float32), classes.astype(np.uint8), weights)
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-6)


def test_cumulative_inputs_are_the_shares_above_each_edge():
    assert cumulative(np.array([[[0.2, 0, 0.4, 0.4]]], np.float32)).tolist() == [[[204, 204, 102]]]


@pytest.mark.parametrize("seed", range(5))
def test_components_equal_scipy_labelling(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.integers(1, 4, SHAPE) * (rng.random(SHAPE) < 0.1 + 0.2 * seed)).astype(np.uint8)
    found = components_of(labels)
    for value in (1, 2, 3):
        expected = np.bincount(ndimage.label(labels == value, np.ones((3, 3, 3)))[0].ravel())[1:]
        assert sorted(found.sizes(SHAPE)[found.labels == value]) == sorted(expected)


@pytest.mark.parametrize("shape", [(3, 5, 16), (8, 1, 16), (27, 256, 32), (256, 27, 64)])
@pytest.mark.parametrize("order", "CF")
def test_a_thin_product_is_numpys(shape, order):
    rng = np.random.default_rng(0)
    wide, thin = (rng.standard_normal(sides, np.float32) for sides in (shape[:2], shape[1:]))
    product = thin_product(np.asarray(wide, order=order), thin, np.empty(shape[::2], np.float32))
    np.testing.assert_allclose(product, wide @ thin, atol=1e-4)
