import numpy as np
import pytest
from scipy import ndimage

from dwsc.io.volumes.opening import as_volume
from dwsc.objects.cleanup import clean
from dwsc.objects.rules import Rule


@pytest.mark.parametrize("block_shape", [(4, 4, 4), (7, 30, 5), (1, 9, 11), (64, 64, 64)])
@pytest.mark.parametrize("seed", range(2))
def test_blocks_clean_as_scipy_does_the_whole(block_shape, seed):
    rng = np.random.default_rng(seed)
    labels = (rng.choice([2, 5, 300], (13, 17, 19)) * (rng.random((13, 17, 19)) < 0.3)).astype(
        np.uint16
    )
    expected = labels.copy()
    for value, least in [(2, 6), (300, None)]:
        objects, _ = ndimage.label(labels == value, np.ones((3, 3, 3)))
        sizes = np.bincount(objects.ravel())
        expected[(objects > 0) & (sizes[objects] < (least or sizes[1:].max()))] = 0
    volume = as_volume(labels)
    [(_, cleaned)] = clean(volume, (Rule(2, 6), Rule(300, 0, largest=True)), block_shape).slabs(
        volume.box, 13
    )
    assert (expected != labels).any()
    np.testing.assert_array_equal(cleaned, expected)


def test_the_largest_component_stays_however_small():
    labels = np.zeros((4, 4, 9), np.uint8)
    labels[0, 0, :2] = labels[3, 3, 8] = 1
    volume = as_volume(labels)
    [(_, cleaned)] = clean(volume, (Rule(1, 100),), (4, 4, 4)).slabs(volume.box, 4)
    assert np.argwhere(cleaned).tolist() == [[0, 0, 0], [0, 0, 1]]
