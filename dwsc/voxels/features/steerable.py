"""Second derivatives along 16 directions, steered from the six entries of the Hessian."""

import itertools

import numpy as np


def _polyhedron_axes() -> np.ndarray:
    golden = (1 + 5**0.5) / 2
    signs = (1, -1)
    icosahedron = [np.roll([0, sign, golden], turn) for turn in range(3) for sign in signs]
    dodecahedron = [
        np.roll([0, sign * golden, 1 / golden], turn) for turn in range(3) for sign in signs
    ]
    dodecahedron += [np.array([1, y, x]) for y, x in itertools.product(signs, signs)]
    axes = np.array(icosahedron + dodecahedron)
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


#: Unit vectors (z, y, x): 6 axes of an icosahedron, then the 10 of its dual dodecahedron.
ORIENTATIONS = _polyhedron_axes()


def steering_weights(directions: np.ndarray) -> np.ndarray:
    """For each unit vector u, the weights that give u'Hu from the differences (zz, yy, xx, zy, zx, yx).

    zz is f(+1) + f(-1) - 2 f(0), and zy is f(+1, +1) - f(+1, -1) - f(-1, +1) + f(-1, -1), which is 4 H_zy.
    """
    z, y, x = directions.T
    return np.stack([z * z, y * y, x * x, z * y / 2, z * x / 2, y * x / 2], axis=1).astype(
        np.float32
    )
