"""Dense linear algebra for use inside kernels: vector loops, and a Cholesky factor that is kept up to date.

A factor is the upper triangle R, with R'R = G, in the top left `size` x `size` corner of a square buffer.
"""

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel

# A squared pivot this small, against the number it was subtracted from, is mostly rounding error.
LOST_PIVOT = 1e-14


@summing_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """a'b over the length of `a`, in the precision of the arrays."""
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing_kernel
def add_scaled(target: np.ndarray, scale: float, source: np.ndarray) -> None:
    """target += scale * source, over the length of `source`."""
    for i in range(len(source)):
        target[i] += scale * source[i]


@summing_kernel
def solve_lower(factor: np.ndarray, x: np.ndarray) -> None:
    """x <- inverse(R') x, where the length of x is the factor's size.

    Rows are short, so four go at once, and with no slices.
    """
    for i in range(0, len(x), 4):
        stop = min(i + 4, len(x))
        for row in range(i, stop):
            x[row] /= factor[row, row]
            for j in range(row + 1, stop):
                x[j] -= x[row] * factor[row, j]
        if stop < len(x) and (x[i] or x[i + 1] or x[i + 2] or x[i + 3]):
            a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
            for k in range(np.uintp(stop), np.uintp(len(x))):
                x[k] -= (
                    a * factor[i, k]
                    + b * factor[i + 1, k]
                    + c * factor[i + 2, k]
                    + d * factor[i + 3, k]
                )


@summing_kernel
def solve_upper(factor: np.ndarray, x: np.ndarray) -> None:
    """x <- inverse(R) x."""
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for j in range(np.uintp(i + 1), np.uintp(len(x))):
            total -= factor[i, j] * x[j]
        x[i] = total / factor[i, i]


@kernel
def append_row(factor: np.ndarray, row: np.ndarray) -> None:
    """Border G with `row`, whose last entry is the new diagonal one. Overwrites `row`."""
    last = len(row) - 1
    above = row[:last]
    solve_lower(factor, above)
    for i in range(last):
        factor[i, last] = above[i]
    factor[last, last] = np.sqrt(max(row[last] - dot(above, above), LOST_PIVOT * row[last]))


@kernel
def schur_factor(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The factor of rows inverse(G) rows', with a 1 on the diagonal for a row of zeros. rows <- rows inverse(R)."""
    schur = np.zeros((len(rows), len(rows)))
    for k in range(len(rows)):
        solve_lower(factor, rows[k])
        products = np.empty(k + 1)
        for other in range(k + 1):
            products[other] = dot(rows[k], rows[other])
        products[k] += products[k] == 0
        append_row(schur, products)
    return schur


@summing_kernel
def add_outer(factor: np.ndarray, x: np.ndarray, sign: float) -> bool:
    """G <- G + sign x x'. Overwrites x. False means that rounding has spoilt the factor."""
    for i in range(len(x)):
        if x[i] == 0:
            continue
        old = factor[i, i]
        squared = old * old + sign * x[i] * x[i]
        if squared < 1e-8 * old * old:
            return False
        new = factor[i, i] = np.sqrt(squared)
        keep, mix, grow, lean = old / new, sign * x[i] / new, new / old, x[i] / old
        row, rest = factor[i, i + 1 :], x[i + 1 :]
        for j in range(len(rest)):
            row[j] = keep * row[j] + mix * rest[j]
            rest[j] = grow * rest[j] - lean * row[j]
    return True


@kernel
def delete_row(factor: np.ndarray, size: int, index: int) -> None:
    """Remove a row and its column from G."""
    lost = np.zeros(size - 1)
    add_scaled(lost[index:], 1.0, factor[index, index + 1 : size])
    for i in range(size - 1):
        first = max(i, index)
        target, source = factor[i, first : size - 1], factor[i + (i >= index), first + 1 : size]
        for j in range(len(target)):
            target[j] = source[j]
    add_outer(factor, lost, 1.0)
