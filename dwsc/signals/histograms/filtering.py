"""Running chains of filters over 16 signals at a time, and summing each band while it is cached.

Signals are mirrored at their ends. Every lane takes the same instructions, so a signal's sums never
depend on the signals beside it. A 1-D signal is an image of one row.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.base.lanes import (
    LANES,
    aligned_empty,
    into_lanes,
    load,
    multiply_add,
    splat,
    store,
    where_above,
)
from dwsc.signals.histograms.bands import DIRECTIONS, Chain, Step

#: Of each band's histogram.
EDGES = 8
#: A signal is summed in this many consecutive parts.
PARTS = 3
#: A count above each edge, and then the sums of v^2, |v|, v^3, squared differences, zero crossings,
#: and the length of the positive run so far.
SUMS = EDGES + 6

_ZERO = 1e-5  # of the signals' spread: the rounding of a flat stretch must not count as crossings

# The columns of Program.steps.
_SOURCE, _TARGET, _N_TAPS, _LAG, _DILATION, _DY, _DX, _MODULUS, _BAND = range(9)


class Program(NamedTuple):
    """Chains of filters as arrays for the kernels.

    A row of `steps` filters a source buffer into a target buffer, by that row of `taps`. Its band
    is the number of the distinct chain that ends there, or -1. Buffer 0 starts with the signals.
    """

    steps: np.ndarray
    taps: np.ndarray
    band_of_chain: np.ndarray

    @classmethod
    def of(cls, chains: Sequence[Chain]) -> "Program":
        """Chains share the work of a common prefix, and a buffer is reused once it is free."""
        band_of = {chain: band for band, chain in enumerate(dict.fromkeys(chains))}
        repeated = (chain[:end] for chain in chains for end in range(1, len(chain) + 1))
        prefixes = list(dict.fromkeys(repeated))
        last_use = {prefix[:-1]: index for index, prefix in enumerate(prefixes)}
        most_taps = max(len(prefix[-1].taps) for prefix in prefixes)
        taps = np.zeros((len(prefixes), most_taps), np.float32)
        buffer_of: dict[Chain, int] = {(): 0}
        rows = []
        for index, prefix in enumerate(prefixes):
            step = prefix[-1]
            free = set(range(len(buffer_of) + 1)) - set(buffer_of.values())
            buffer_of[prefix] = min(free)
            buffers = buffer_of[prefix[:-1]], buffer_of[prefix]
            geometry = len(step.taps), _lag(step), step.dilation, *DIRECTIONS[step.direction]
            rows.append((*buffers, *geometry, step.modulus, band_of.get(prefix, -1)))
            taps[index, : len(step.taps)] = step.taps[::-1]
            buffer_of = {
                held: buffer for held, buffer in buffer_of.items() if last_use.get(held, -1) > index
            }
        return cls(np.array(rows), taps, np.array([band_of[chain] for chain in chains]))

    def sums(self, signals: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The sums (bands, PARTS, SUMS, signals), for `edges` (bands, EDGES)."""
        _, first_chains = np.unique(self.band_of_chain, return_index=True)
        distinct = edges[first_chains].astype(np.float32)
        sums = self._run(signals, distinct, np.empty(0, np.int64), PARTS * SUMS)
        return sums.reshape(len(edges), PARTS, SUMS, -1)

    def responses(self, signals: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The values (bands, positions, signals) at `positions` of the flattened signals."""
        return self._run(signals, np.empty((0, EDGES), np.float32), positions, len(positions))

    def _run(
        self, signals: np.ndarray, edges: np.ndarray, positions: np.ndarray, n_results: int
    ) -> np.ndarray:
        """Either `edges` or `positions` is empty, and the other says what to keep of a band."""
        count = len(signals)
        height, width = (1, *signals.shape[1:])[-2:]
        reach = int((self.steps[:, _N_TAPS] * self.steps[:, _DILATION]).max())
        rows = np.pad(np.arange(height), reach, "symmetric") * width
        columns = np.pad(np.arange(width), reach, "symmetric")
        buffers = aligned_empty(self.steps[:, _TARGET].max() + 1, height * width, LANES)
        out = aligned_empty(self.steps[:, _BAND].max() + 1, n_results, count + -count % LANES)
        flat = np.ascontiguousarray(signals, np.float32).reshape(count, -1)
        _execute(flat, self.steps, self.taps, rows, columns, reach, buffers, edges, positions, out)
        return out[self.band_of_chain, :, :count]


def part_sizes(size: int) -> np.ndarray:
    """How many of `size` samples each part has."""
    return np.diff(size * np.arange(PARTS + 1) // PARTS)


def _lag(step: Step) -> int:
    """The shift that centres a filter on its energy, so that bands stay aligned with the signal."""
    taps = np.array(step.taps[::-1])
    centre = np.arange(len(taps)) @ taps**2 / (taps @ taps)
    return int(centre * step.dilation + 1e-6)


@kernel
def _execute(
    signals: np.ndarray,
    steps: np.ndarray,
    taps: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reach: int,
    buffers: np.ndarray,
    edges: np.ndarray,
    positions: np.ndarray,
    out: np.ndarray,
) -> None:
    size = signals.shape[1]
    _, n_results, stride = out.shape
    for first in range(0, len(signals), LANES):
        into_lanes(signals, first, buffers[0])
        for index in range(len(steps)):
            step = steps[index]
            values = buffers[step[_TARGET]]
            _convolve(buffers[step[_SOURCE]], step, taps[index], rows, columns, reach, values)
            band = step[_BAND]
            if band < 0:
                continue
            at = band * n_results * stride + first
            for i in range(len(positions)):
                store(out, at + i * stride, load(values, positions[i] * LANES))
            for part in range(PARTS if len(edges) else 0):
                start = size * part // PARTS
                stop = size * (part + 1) // PARTS
                _sum_up(values, start, stop, edges[band], out, at + part * SUMS * stride, stride)


@kernel
def _convolve(
    source: np.ndarray,
    step: np.ndarray,
    taps: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    reach: int,
    target: np.ndarray,
) -> None:
    """`rows` and `columns` give the mirrored offset of each index, from -`reach` on."""
    n_taps = step[_N_TAPS]
    lag = step[_LAG]
    dilation = step[_DILATION]
    dy, dx = step[_DY], step[_DX]
    modulus = step[_MODULUS]
    height = len(rows) - 2 * reach
    width = len(columns) - 2 * reach
    zero = splat(0)
    for y in range(height):
        # Four sums at once hide each other's latency. The last four may overlap those before them.
        for start in range(0, width, 4):
            x = max(min(start, width - 4), 0)
            a = b = c = d = zero
            for tap in range(n_taps):
                move = tap * dilation - lag
                weight = splat(taps[tap])
                row = rows[np.uintp(reach + y + move * dy)]
                at = reach + x + move * dx
                sample = load(source, (row + columns[np.uintp(at)]) * LANES)
                a = multiply_add(weight, sample, a)
                if width > 1:
                    sample = load(source, (row + columns[np.uintp(at + 1)]) * LANES)
                    b = multiply_add(weight, sample, b)
                if width > 2:
                    sample = load(source, (row + columns[np.uintp(at + 2)]) * LANES)
                    c = multiply_add(weight, sample, c)
                if width > 3:
                    sample = load(source, (row + columns[np.uintp(at + 3)]) * LANES)
                    d = multiply_add(weight, sample, d)
            for i, value in enumerate((a, b, c, d)):
                if i < width:
                    kept = where_above(zero, value, zero - value, value) if modulus else value
                    store(target, (y * width + x + i) * LANES, kept)


@kernel
def _sum_up(
    values: np.ndarray,
    start: int,
    stop: int,
    edges: np.ndarray,
    out: np.ndarray,
    at: int,
    stride: int,
) -> None:
    """Write the SUMS of the samples from `start` to `stop` into `out`, `stride` apart."""
    zero = splat(0)
    one = splat(1)
    tiny = splat(_ZERO)
    n0 = n1 = n2 = n3 = n4 = n5 = n6 = n7 = zero  # unlike an array, names stay in registers
    squares = magnitudes = cubes = differences = crossings = run = runs = zero
    previous = load(values, max(start - 1, 0) * LANES)
    was_positive = where_above(previous, tiny, one, zero)
    for i in range(start, stop):
        v = load(values, i * LANES)
        n0 = where_above(v, splat(edges[0]), n0 + one, n0)
        n1 = where_above(v, splat(edges[1]), n1 + one, n1)
        n2 = where_above(v, splat(edges[2]), n2 + one, n2)
        n3 = where_above(v, splat(edges[3]), n3 + one, n3)
        n4 = where_above(v, splat(edges[4]), n4 + one, n4)
        n5 = where_above(v, splat(edges[5]), n5 + one, n5)
        n6 = where_above(v, splat(edges[6]), n6 + one, n6)
        n7 = where_above(v, splat(edges[7]), n7 + one, n7)
        positive = where_above(v, tiny, one, zero)
        squares = squares + v * v
        cubes = multiply_add(v * v, v, cubes)
        magnitudes = where_above(v, tiny, magnitudes + v, magnitudes - v)
        differences = multiply_add(v - previous, v - previous, differences)
        crossings = multiply_add(positive - was_positive, positive - was_positive, crossings)
        run = multiply_add(run, positive, positive)
        runs += run
        previous = v
        was_positive = positive
    counts = (n0, n1, n2, n3, n4, n5, n6, n7)
    totals = (*counts, squares, magnitudes, cubes, differences, crossings, runs)
    for index, total in enumerate(totals):
        store(out, at + index * stride, total)
