import numpy as np
import pytest
from scipy import ndimage

from dwsc.engine.shelves import Shelf
from dwsc.io.volumes.opening import as_volume
from dwsc.objects.cleanup import clean, fill_holes
from dwsc.objects.joining import Tiling
from dwsc.objects.rules import Rule


def whole(cleaned, shape):
    [(_, values)] = cleaned.slabs(as_volume(np.zeros(shape)).box, shape[0])
    return values


@pytest.mark.parametrize("block_shape", [(4, 4, 4), (7, 30, 5), (1, 9, 11), (64, 64, 64)])
@pytest.mark.parametrize("seed", range(2))
def test_blocks_clean_as_scipy_does_the_whole(block_shape, seed):
    rng = np.random.default_rng(seed)
    shape = (13, 17, 19)
    labels = (rng.choice([2, 5, 300], shape) * (rng.random(shape) < 0.3)).astype(np.uint16)
    expected = labels.copy()
    for value, least in [(2, 6), (300, None)]:
        objects, _ = ndimage.label(labels == value, np.ones((3, 3, 3)))
        sizes = np.bincount(objects.ravel())
        expected[(objects > 0) & (sizes[objects] < (least or sizes[1:].max()))] = 0
    rules = Rule(2, 6), Rule(300, 0, largest=True)
    assert (expected != labels).any()
    cleaned = clean(as_volume(labels), rules, block_shape, Shelf())
    np.testing.assert_array_equal(whole(cleaned, shape), expected)


@pytest.mark.parametrize(("spare_largest", "left"), [(True, 2), (False, 0)])
def test_the_largest_component_can_be_spared_however_small(spare_largest, left):
    labels = np.zeros((4, 4, 9), np.uint8)
    labels[0, 0, :2] = labels[3, 3, 8] = 1
    cleaned = clean(as_volume(labels), (Rule(1, 100),), (4, 4, 4), Shelf(), spare_largest)
    assert whole(cleaned, labels.shape)[0, 0].sum() == whole(cleaned, labels.shape).sum() == left


@pytest.mark.parametrize("shape", [(13, 17, 19), (1, 40, 41)])
@pytest.mark.parametrize("block_shape", [(3, 4, 5), (64, 64, 64)])
def test_holes_are_those_of_scipy(shape, block_shape):
    mask = np.random.default_rng(0).random(shape) < 0.7
    expected = ndimage.binary_fill_holes(mask.squeeze()).reshape(shape)
    assert mask.sum() < expected.sum() < mask.size
    filled = fill_holes(as_volume(np.uint8(7) * mask), 0, Tiling(shape, block_shape), Shelf())
    np.testing.assert_array_equal(whole(filled, shape), 7 * expected)


def test_a_gap_between_two_classes_is_no_hole():
    labels = np.ones((5, 5, 9), np.uint8)
    labels[..., 5:] = 2
    labels[2, 2, [1, 4, 7]] = 0
    filled = fill_holes(as_volume(labels), 0, Tiling(labels.shape, (2, 2, 5)), Shelf())
    assert whole(filled, labels.shape)[2, 2].tolist() == [1, 1, 1, 1, 0, 2, 2, 2, 2]
