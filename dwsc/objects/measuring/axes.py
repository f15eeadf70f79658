"""The principal axes of objects. LAPACK would take longer over them than finding the objects."""

import numpy as np

from dwsc.base.compiled import kernel

_MOST_SWEEPS = 12
_NEGLIGIBLE = 1e-14  # of the trace


@kernel
def principal_axes(covariances: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances along each object's three axes, falling, and the direction of the first.

    A row of `covariances` is the upper triangle of a matrix over indices, and the columns of
    `steps` are the grid's axes in space. A direction's largest part is positive.
    """
    variances = np.empty((len(covariances), 3))
    directions = np.empty((len(covariances), 3))
    over_indices = np.empty((3, 3))
    matrix = np.empty((3, 3))
    vectors = np.empty((3, 3))
    for row in range(len(covariances)):
        for place, (i, j) in enumerate(((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))):
            over_indices[i, j] = over_indices[j, i] = covariances[row, place]
        _multiply_by_transpose(steps, over_indices, vectors)
        _multiply_by_transpose(steps, vectors, matrix)
        _diagonalise(matrix, vectors)

        a, b, c = matrix[0, 0], matrix[1, 1], matrix[2, 2]
        variances[row, 0] = max(a, b, c)
        variances[row, 1] = max(min(a, b), min(max(a, b), c))
        variances[row, 2] = min(a, b, c)
        major = 0 if a >= max(b, c) else 1 if b >= c else 2
        x, y, z = vectors[0, major], vectors[1, major], vectors[2, major]
        sign = 1 if max(x, y, z) >= -min(x, y, z) else -1
        for axis in range(3):
            directions[row, axis] = sign * vectors[axis, major]
    return variances, directions


@kernel
def _multiply_by_transpose(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    for i in range(3):
        for j in range(3):
            total = 0.0
            for k in range(3):
                total += left[i, k] * right[j, k]
            product[i, j] = total


@kernel
def _diagonalise(matrix: np.ndarray, vectors: np.ndarray) -> None:
    """Jacobi's rotations of a symmetric 3 x 3 matrix. Eigenvectors go in columns of `vectors`."""
    for i in range(3):
        for j in range(3):
            vectors[i, j] = i == j
    negligible = _NEGLIGIBLE * (matrix[0, 0] + matrix[1, 1] + matrix[2, 2])
    for _ in range(_MOST_SWEEPS):
        has_turned = False
        for p, q, r in ((0, 1, 2), (0, 2, 1), (1, 2, 0)):
            off = matrix[p, q]
            if abs(off) <= negligible:
                continue
            has_turned = True
            half_gap = (matrix[q, q] - matrix[p, p]) / 2
            tangent = off / (half_gap + np.copysign(np.sqrt(half_gap**2 + off**2), half_gap))
            cosine = 1 / np.sqrt(1 + tangent**2)
            sine = tangent * cosine
            matrix[p, p] -= tangent * off
            matrix[q, q] += tangent * off
            matrix[p, q] = matrix[q, p] = 0
            with_p, with_q = matrix[r, p], matrix[r, q]
            matrix[r, p] = matrix[p, r] = cosine * with_p - sine * with_q
            matrix[r, q] = matrix[q, r] = sine * with_p + cosine * with_q
            for axis in range(3):
                with_p, with_q = vectors[axis, p], vectors[axis, q]
                vectors[axis, p] = cosine * with_p - sine * with_q
                vectors[axis, q] = sine * with_p + cosine * with_q
        if not has_turned:
            return
