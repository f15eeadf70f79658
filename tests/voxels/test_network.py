import numpy as np
import pytest
from scipy import ndimage

from dwsc.voxels.features.resampling import centres, linear_taps
from dwsc.voxels.networks.products import thin_product
from dwsc.voxels.networks.training import cumulative, loss_gradient
from dwsc.voxels.rescaling import interpolated_classes, interpolated_scores

SHAPE = (13, 22, 27)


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
    gradient = loss_gradient(scores.astype(np.float32), classes.astype(np.uint8), weights)
    np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-6)


def test_cumulative_inputs_are_the_shares_above_each_edge():
    assert cumulative(np.array([[[0.2, 0, 0.4, 0.4]]], np.float32)).tolist() == [[[204, 204, 102]]]


@pytest.mark.parametrize("shape", [(3, 5, 16), (8, 1, 16), (27, 256, 32), (256, 27, 64)])
@pytest.mark.parametrize("order", "CF")
def test_a_thin_product_is_numpys(shape, order):
    rng = np.random.default_rng(0)
    wide, thin = (rng.standard_normal(sides, np.float32) for sides in (shape[:2], shape[1:]))
    product = thin_product(np.asarray(wide, order=order), thin, np.empty(shape[::2], np.float32))
    np.testing.assert_allclose(product, wide @ thin, atol=1e-4)
