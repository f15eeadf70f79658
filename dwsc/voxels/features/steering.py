"""Second derivatives along any direction, steered from the six entries of the Hessian."""

import itertools

import numpy as np

from dwsc.base.boxes import Shape

N_DIRECTIONS = 16
N_ICOSAHEDRON_AXES = 6


def directions_along(active: Shape) -> np.ndarray:
    """Unit vectors (z, y, x) that cover the `active` axes evenly.

    In space they are the 6 axes of an icosahedron and then the 10 of its dual dodecahedron. In a
    plane they are 16 equal steps of half a turn.
    """
    axes = np.flatnonzero(active)
    if len(axes) == 3:
        return _polyhedron_axes()
    basis = np.eye(3)[axes]
    if len(axes) == 1:
        return basis
    angles = np.arange(N_DIRECTIONS) * np.pi / N_DIRECTIONS
    return np.column_stack([np.sin(angles), np.cos(angles)]).round(15) @ basis


def _polyhedron_axes() -> np.ndarray:
    golden = (1 + 5**0.5) / 2
    signs = (1, -1)
    turns = list(itertools.product(range(3), signs))
    icosahedron = [np.roll([0, sign, golden], turn) for turn, sign in turns]
    dodecahedron = [np.roll([0, sign * golden, 1 / golden], turn) for turn, sign in turns]
    dodecahedron += [np.array([1, y, x]) for y, x in itertools.product(signs, signs)]
    axes = np.array(icosahedron + dodecahedron)
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def steering_weights(directions: np.ndarray) -> np.ndarray:
    """For each unit vector u, the weights that give u'Hu from the differences of a function f.

    The differences are (zz, yy, xx, zy, zx, yx). zz is f(+1) + f(-1) - 2 f(0), and zy is
    f(+1, +1) - f(+1, -1) - f(-1, +1) + f(-1, -1), which is four times that entry of H.
    """
    z, y, x = directions.T
    weights = [z * z, y * y, x * x, z * y / 2, z * x / 2, y * x / 2]
    return np.stack(weights, axis=1).astype(np.float32)
