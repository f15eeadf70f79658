"""Dense linear algebra for use inside kernels: vector loops, and an updatable Cholesky factor.

The factor of a positive definite matrix G is the upper triangle R with R'R = G. It lies in the top
left corner of a larger square buffer, so that G can gain and lose rows in place.
"""

import numpy as np

from dwsc.base.compiled import kernel, summing_kernel

# A squared pivot this small, against the number it was subtracted from, is mostly rounding error.
LOST_PIVOT = 1e-14
# A downdate that shrinks a squared pivot to this share has cancelled too many digits.
LOST_DOWNDATE = 1e-8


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

    Rows are short, so four go at once, and with no slices. Unsigned indices spare numba its test
    for negative ones, which would keep the loop from vectorising.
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
    """x <- inverse(R) x, where the length of x is the factor's size."""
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
    squared_pivot = row[last] - dot(above, above)
    factor[last, last] = np.sqrt(max(squared_pivot, LOST_PIVOT * row[last]))


@kernel
def schur_factor(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The factor of the Schur complement `rows` inverse(G) `rows`'. Sets rows <- rows inverse(R).

    A row of zeros gets a 1 on the diagonal, which keeps the complement regular.
    """
    schur = np.zeros((len(rows), len(rows)))
    for k in range(len(rows)):
        solve_lower(factor, rows[k])
        products = np.empty(k + 1)
        for other in range(k + 1):
            products[other] = dot(rows[k], rows[other])
        if products[k] == 0:
            products[k] = 1
        append_row(schur, products)
    return schur


@summing_kernel
def add_outer(factor: np.ndarray, x: np.ndarray, sign: float) -> bool:
    """G <- G + sign x x', by one rotation for each row. Overwrites x.

    Returns False if rounding has spoilt the factor, which must then be built anew.
    """
    for i in range(len(x)):
        if x[i] == 0:
            continue
        old_pivot = factor[i, i]
        squared = old_pivot * old_pivot + sign * x[i] * x[i]
        if squared < LOST_DOWNDATE * old_pivot * old_pivot:
            return False
        new_pivot = np.sqrt(squared)
        factor[i, i] = new_pivot
        cosine = old_pivot / new_pivot
        sine = sign * x[i] / new_pivot
        secant = new_pivot / old_pivot
        tangent = x[i] / old_pivot
        row = factor[i, i + 1 :]
        rest = x[i + 1 :]
        for j in range(len(rest)):
            row[j] = cosine * row[j] + sine * rest[j]
            rest[j] = secant * rest[j] - tangent * row[j]
    return True


@kernel
def delete_row(factor: np.ndarray, size: int, index: int) -> None:
    """Remove row and column `index` from G, which has `size` rows."""
    removed = np.zeros(size - 1)
    add_scaled(removed[index:], 1.0, factor[index, index + 1 : size])
    for i in range(size - 1):
        first = max(i, index)
        source_row = i + 1 if i >= index else i
        target = factor[i, first : size - 1]
        source = factor[source_row, first + 1 : size]
        for j in range(len(target)):
            target[j] = source[j]
    # The later rows of R must take over what the removed row gave to G.
    add_outer(factor, removed, 1.0)
