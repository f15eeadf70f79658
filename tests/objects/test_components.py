import numpy as np
import pytest
from scipy import ndimage

from dwsc.objects.components import components_of

SHAPE = (13, 22, 27)


@pytest.mark.parametrize("seed", range(5))
def test_components_equal_scipy_labelling(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.integers(1, 4, SHAPE) * (rng.random(SHAPE) < 0.1 + 0.2 * seed)).astype(np.uint8)
    found = components_of(labels)
    for value in (1, 2, 3):
        expected = np.bincount(ndimage.label(labels == value, np.ones((3, 3, 3)))[0].ravel())[1:]
        assert sorted(found.sizes(SHAPE)[found.labels == value]) == sorted(expected)
