import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import volume_in_memory


@pytest.fixture(scope="session")
def formats(data):
    return data / "formats"


@pytest.fixture
def voxels():
    return np.random.default_rng(0).integers(-1000, 2000, (6, 11, 14), np.int16)


@pytest.fixture
def oblique(voxels):
    """A grid that no mistake of order or sign leaves as it is."""
    axes = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix() * (2.5, 0.6, 0.8)
    return Grid.from_axes(voxels.shape, axes, (12, -30, 7))


@pytest.fixture
def labels(oblique):
    """Scattered, so with holes, islands in holes, and voxels that touch only at corners."""
    values = np.random.default_rng(1).choice(np.array([0, 2, 7], np.uint8), oblique.shape)
    return volume_in_memory(values, oblique, {2: "Rückenmark", 7: "left kidney"})


@pytest.fixture(scope="session")
def orientations():
    """The 48 ways to store a volume, as functions of its voxels and grid."""

    def way(order, signs):
        def store(values, grid):
            flipped = np.less(signs, 0)
            origin = grid.affine[:3, 3] + grid.affine[:3, :3] @ (
                flipped * (np.array(grid.shape) - 1)
            )
            stored = np.flip(values, np.flatnonzero(flipped)).transpose(order)
            return stored, Grid.from_axes(
                stored.shape, (grid.affine[:3, :3] * signs)[:, order], origin
            )

        return store

    return [
        way(o, s)
        for o in itertools.permutations(range(3))
        for s in itertools.product((1, -1), repeat=3)
    ]
