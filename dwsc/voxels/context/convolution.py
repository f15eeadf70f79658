"""Convolutions of arrays (z, y, x, channels), and their gradients.

Each axis has a table that names, for every output sample, the input sample under each tap. So one
kernel serves for halving, doubling, repeated edges and patches side by side. Weights have the shape
(x taps, z taps, y taps, inputs, outputs), and outputs are whole lanes.
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import LANES, load, multiply_add, splat, store, where_above

#: For z, y and x: the input samples that each output sample reads, as (outputs, taps).
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]

#: So many sums stay in registers. For gradients, a row of the output is a multiple of it.
GROUP = 8


@kernel
def convolve(
    source: np.ndarray,
    tables: Tables,
    weights: np.ndarray,
    bias: np.ndarray,
    slope: float,
    out: np.ndarray,
) -> None:
    """Compute `out` = weights * source + bias, with its negative values multiplied by `slope`."""
    along_z, along_y, along_x = tables
    depth, height, width, outputs = out.shape
    flat = source.reshape(-1)
    starts = np.empty(weights[0].size // outputs, np.uintp)
    places = _places(along_x, source.shape[3])
    for z in range(depth):
        for y in range(height):
            _row_starts(source.shape, along_z[z], along_y[y], starts)
            for x in range(0, width, GROUP):
                for column in range(0, outputs, LANES):
                    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = load(bias, column)
                    for tap in range(len(places)):
                        x0, x1, x2, x3, x4, x5, x6, x7 = _eight(places[tap], x)
                        for k in range(len(starts)):
                            weight = load(weights, (tap * len(starts) + k) * outputs + column)
                            start = starts[k]
                            s0 = multiply_add(splat(flat[start + x0]), weight, s0)
                            s1 = multiply_add(splat(flat[start + x1]), weight, s1)
                            s2 = multiply_add(splat(flat[start + x2]), weight, s2)
                            s3 = multiply_add(splat(flat[start + x3]), weight, s3)
                            s4 = multiply_add(splat(flat[start + x4]), weight, s4)
                            s5 = multiply_add(splat(flat[start + x5]), weight, s5)
                            s6 = multiply_add(splat(flat[start + x6]), weight, s6)
                            s7 = multiply_add(splat(flat[start + x7]), weight, s7)
                    first = ((z * height + y) * width + x) * outputs + column
                    for step, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                        if x + step < width:
                            rectified = where_above(total, splat(0), total, total * splat(slope))
                            store(out, first + step * outputs, rectified)


@kernel
def add_source_gradient(
    gradient: np.ndarray, tables: Tables, transposed: np.ndarray, by_source: np.ndarray
) -> None:
    """Carry the `gradient` by the outputs back to the source, whose channels are whole lanes.

    The weights are `transposed`: their last two axes are exchanged.
    """
    along_z, along_y, along_x = tables
    depth, height, width, outputs = gradient.shape
    inputs = by_source.shape[3]
    flat = gradient.reshape(-1)
    starts = np.empty(transposed[0].size // outputs, np.uintp)
    places = _places(along_x, inputs)
    stride = np.uintp(outputs)
    for z in range(depth):
        for y in range(height):
            _row_starts(by_source.shape, along_z[z], along_y[y], starts)
            for x in range(0, width, GROUP):
                first = ((z * height + y) * width + x) * outputs
                for tap in range(len(places)):
                    for k in range(0, len(starts), LANES):
                        matrix = (tap * len(starts) + k - k % inputs) * outputs + k % inputs
                        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
                        for output in range(outputs):
                            weight = load(transposed, matrix + output * inputs)
                            at = np.uintp(first + output)
                            s0 = multiply_add(splat(flat[at]), weight, s0)
                            s1 = multiply_add(splat(flat[at + stride]), weight, s1)
                            at += stride + stride
                            s2 = multiply_add(splat(flat[at]), weight, s2)
                            s3 = multiply_add(splat(flat[at + stride]), weight, s3)
                            at += stride + stride
                            s4 = multiply_add(splat(flat[at]), weight, s4)
                            s5 = multiply_add(splat(flat[at + stride]), weight, s5)
                            at += stride + stride
                            s6 = multiply_add(splat(flat[at]), weight, s6)
                            s7 = multiply_add(splat(flat[at + stride]), weight, s7)
                        for step, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                            to = starts[k] + places[tap, x + step]
                            store(by_source, to, load(by_source, to) + total)


@kernel
def add_weight_gradient(
    gradient: np.ndarray, tables: Tables, source: np.ndarray, by_weights: np.ndarray
) -> None:
    """Add to `by_weights` what follows from the `gradient` by the outputs."""
    along_z, along_y, along_x = tables
    depth, height, width, outputs = gradient.shape
    flat = source.reshape(-1)
    count = by_weights[0].size // outputs
    starts = np.zeros((height, count + GROUP), np.uintp)
    places = _places(along_x, source.shape[3])
    for z in range(depth):
        for y in range(height):
            _row_starts(source.shape, along_z[z], along_y[y], starts[y])
        for tap in range(len(places)):
            for k in range(0, count, GROUP):
                for column in range(0, outputs, LANES):
                    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
                    for y in range(height):
                        k0, k1, k2, k3, k4, k5, k6, k7 = _eight(starts[y], k)
                        first = (z * height + y) * width * outputs + column
                        for x in range(width):
                            lanes = load(gradient, first + x * outputs)
                            at = places[tap, x]
                            s0 = multiply_add(splat(flat[at + k0]), lanes, s0)
                            s1 = multiply_add(splat(flat[at + k1]), lanes, s1)
                            s2 = multiply_add(splat(flat[at + k2]), lanes, s2)
                            s3 = multiply_add(splat(flat[at + k3]), lanes, s3)
                            s4 = multiply_add(splat(flat[at + k4]), lanes, s4)
                            s5 = multiply_add(splat(flat[at + k5]), lanes, s5)
                            s6 = multiply_add(splat(flat[at + k6]), lanes, s6)
                            s7 = multiply_add(splat(flat[at + k7]), lanes, s7)
                    for step, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                        if k + step < count:
                            to = (tap * count + k + step) * outputs + column
                            store(by_weights, to, load(by_weights, to) + total)


@kernel
def _places(along_x: np.ndarray, channels: int) -> np.ndarray:
    """For each tap, where in a row each output's input lies. Zeros fill the last group."""
    width, taps = along_x.shape
    places = np.zeros((taps, width + GROUP), np.uintp)
    for tap in range(taps):
        for x in range(width):
            places[tap, x] = along_x[x, tap] * channels
    return places


@kernel
def _row_starts(
    shape: tuple[int, ...], planes: np.ndarray, rows: np.ndarray, starts: np.ndarray
) -> None:
    """Where each channel of some `rows` of some `planes` begins in a flattened array."""
    _, height, width, channels = shape
    k = 0
    for z in planes:
        for y in rows:
            for channel in range(channels):
                starts[k] = (z * height + y) * width * channels + channel
                k += 1


@kernel
def _eight(values: np.ndarray, first: int) -> tuple:
    v = values[first:]
    return v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
