"""Generated scans: a CT-like body whose organs differ only in texture, and a pack of grains."""

import numpy as np
from scipy import ndimage

from dwsc.base.boxes import Shape
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.volume import Volume, volume_in_memory

#: By label value: a name, and how far the organ's noise is smoothed along (z, y, x), in voxels.
_ORGANS = {
    1: ("grainy", (0, 0, 0)),
    2: ("mottled", (1.3, 1.3, 1.3)),
    3: ("fibrous", (4, 0.5, 0.5)),
}
_AIR, _TISSUE, _BONE = -1000, 50, 700
_SPACING = 2.0


def make_phantom(seed: int, shape: Shape = (64, 96, 128)) -> tuple[Volume, Volume]:
    """A scan and its labels. The seed moves, shapes and reorders the organs."""
    rng = np.random.default_rng(seed)

    def noise(smoothing: tuple[float, ...] | float) -> np.ndarray:
        white = rng.standard_normal(shape, np.float32)
        field = ndimage.gaussian_filter(white, smoothing, mode="wrap")
        return (field - field.mean()) / field.std()

    axes = [np.linspace(-1, 1, size, dtype=np.float32) for size in shape]
    z, y, x = np.meshgrid(*axes, indexing="ij", sparse=True)
    image = _TISSUE + 8 * noise(0.6)
    labels = np.zeros(shape, np.uint8)
    bumps = 0.12 * noise(min(shape) / 10)
    places = rng.permutation([-0.55, 0, 0.55])
    for (value, (_, smoothing)), place in zip(_ORGANS.items(), places, strict=True):
        centre = rng.uniform(-1, 1, 3) * (0.1, 0.1, 0.03) + (0, -0.1, place)
        radii = rng.uniform(0.85, 1.1, 3) * (0.65, 0.42, 0.25)
        ellipsoid = sum(
            ((at - c) / r) ** 2 for at, c, r in zip((z, y, x), centre, radii, strict=True)
        )
        organ = ellipsoid + bumps < 1
        texture = 45 * noise(smoothing)[organ]
        image[organ] = _TISSUE + texture - texture.mean()
        labels[organ] = value
    spine = np.broadcast_to(((y - 0.62) / 0.14) ** 2 + (x / 0.11) ** 2 < 1, shape)
    outside = np.broadcast_to((y / 0.88) ** 2 + (x / 0.95) ** 2 > 1, shape)
    image += (_BONE - _TISSUE) * spine + (_AIR - _TISSUE) * outside
    labels[spine | outside] = 0
    grid = Grid.from_axes(shape, STANDARD_AXES * _SPACING)
    names = {value: name for value, (name, _) in _ORGANS.items()}
    scan = volume_in_memory(np.rint(image).astype(np.int16), grid)
    return scan, volume_in_memory(labels, grid, names)


def make_grains(seed: int, shape: Shape = (64, 96, 96)) -> tuple[Volume, Volume]:
    """A micro-CT of round grains that touch, and its labels. Pores are below 0."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, np.uint8)
    placed = np.empty((0, 4))  # the centre and radius of each grain
    for _ in range(labels.size // 100):
        centre = rng.uniform(0, shape)
        radius = 6 * rng.lognormal(sigma=0.25)
        gaps = np.linalg.norm(placed[:, :3] - centre, axis=1) - placed[:, 3] - radius
        if (gaps > -1).all():
            placed = np.vstack([placed, (*centre, radius)])
            z, y, x = map(np.subtract, np.ogrid[tuple(map(slice, shape))], centre)
            labels[z**2 + y**2 + x**2 < radius**2] = 1
    image = rng.normal(np.where(labels, 500, -500), 100)
    grid = Grid.bare(shape).with_voxel_size("5um")
    scan = volume_in_memory(np.rint(image).astype(np.int16), grid)
    return scan, volume_in_memory(labels, grid, {1: "grain"})
