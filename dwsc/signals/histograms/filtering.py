"""Running chains of filters over 16 signals at a time, and summing up each band while it is in the cache.

Signals are mirrored at their ends. Every lane takes the same instructions, so a signal's sums never depend on the
signals beside it.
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
from dwsc.signals.histograms.bands import DIRECTIONS, Step

EDGES, PARTS = 8, 3
#: After a count for each edge: the sums of v^2, |v|, v^3, squared steps, zero crossings and ages of positive runs.
SUMS = EDGES + 6
_ZERO = 1e-5  # of the signals' spread: the rounding of a flat stretch must not count as crossings


class Program(NamedTuple):
    """Each row of `steps` has its source and target buffer, taps, lag, dilation, dy, dx, modulus and band (or -1)."""

    steps: np.ndarray
    taps: np.ndarray
    band_of_chain: np.ndarray

    @classmethod
    def of(cls, chains: Sequence[tuple[Step, ...]]) -> "Program":
        """Chains share the work of a common start, and a buffer is used again once nothing needs it."""
        band_of = {chain: band for band, chain in enumerate(dict.fromkeys(chains))}
        nodes = list(
            dict.fromkeys(chain[:end] for chain in chains for end in range(1, len(chain) + 1))
        )
        last_use = {node[:-1]: place for place, node in enumerate(nodes)}
        live: dict[tuple[Step, ...], int] = {(): 0}
        rows, taps = (
            [],
            np.zeros((len(nodes), max(len(node[-1].taps) for node in nodes)), np.float32),
        )
        for place, node in enumerate(nodes):
            step, weights = node[-1], np.array(node[-1].taps[::-1])
            live[node] = min(set(range(len(live) + 1)) - set(live.values()))
            lag = int(
                np.arange(len(weights)) @ weights**2 / (weights @ weights) * step.dilation + 1e-6
            )
            filtering = len(weights), lag, step.dilation, *DIRECTIONS[step.direction], step.modulus
            rows.append((live[node[:-1]], live[node], *filtering, band_of.get(node, -1)))
            taps[place, : len(weights)] = weights
            live = {held: buffer for held, buffer in live.items() if last_use.get(held, -1) > place}
        return cls(np.array(rows), taps, np.array([band_of[chain] for chain in chains]))

    def sums(self, signals: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Over each third of each band: (bands, PARTS, SUMS, signals). `edges` is (bands, EDGES)."""
        distinct = edges[np.unique(self.band_of_chain, return_index=True)[1]].astype(np.float32)
        return self._run(signals, distinct, np.empty(0, np.int64), PARTS * SUMS).reshape(
            len(edges), PARTS, SUMS, -1
        )

    def responses(self, signals: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The values at `positions` of the flattened signals: (bands, positions, signals)."""
        return self._run(signals, np.empty((0, EDGES), np.float32), positions, len(positions))

    def _run(
        self, signals: np.ndarray, edges: np.ndarray, positions: np.ndarray, width: int
    ) -> np.ndarray:
        shape = (1, *signals.shape[1:])[-2:]
        reach = int((self.steps[:, 2] * self.steps[:, 4]).max())
        rows, columns = (np.pad(np.arange(side), reach, "symmetric") for side in shape)
        buffers = aligned_empty(self.steps[:, 1].max() + 1, signals[0].size, LANES)
        out = aligned_empty(
            self.steps[:, -1].max() + 1, width, len(signals) + -len(signals) % LANES
        )
        flat = np.ascontiguousarray(signals, np.float32).reshape(len(signals), -1)
        _execute(
            flat,
            self.steps,
            self.taps,
            rows * shape[1],
            columns,
            reach,
            buffers,
            edges,
            positions,
            out,
        )
        return out[self.band_of_chain, :, : len(signals)]


def part_sizes(size: int) -> np.ndarray:
    return np.diff(size * np.arange(PARTS + 1) // PARTS)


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
    size, stride = signals.shape[1], out.shape[2]
    for first in range(0, len(signals), LANES):
        into_lanes(signals, first, buffers[0])
        for place in range(len(steps)):
            values, band = buffers[steps[place, 1]], steps[place, 8]
            _convolve(
                buffers[steps[place, 0]], steps[place], taps[place], rows, columns, reach, values
            )
            if band < 0:
                continue
            at = band * out.shape[1] * stride + first
            for i in range(len(positions)):
                store(out, at + i * stride, load(values, positions[i] * LANES))
            for part in range(PARTS if len(edges) else 0):
                start, stop = size * part // PARTS, size * (part + 1) // PARTS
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
    """`rows` and `columns` give the mirrored place of each index, from -`reach` on."""
    count, lag, dilation, dy, dx, modulus = step[2], step[3], step[4], step[5], step[6], step[7]
    height, width, zero = len(rows) - 2 * reach, len(columns) - 2 * reach, splat(0)
    for y in range(height):
        # Four sums at once hide each other's latency. The last four may overlap those before them.
        for start in range(0, width, 4):
            x = max(min(start, width - 4), 0)
            a = b = c = d = zero
            for tap in range(count):
                move, weight = tap * dilation - lag, splat(taps[tap])
                row, at = rows[np.uintp(reach + y + move * dy)], reach + x + move * dx
                a = multiply_add(weight, load(source, (row + columns[np.uintp(at)]) * LANES), a)
                if width > 1:
                    b = multiply_add(
                        weight, load(source, (row + columns[np.uintp(at + 1)]) * LANES), b
                    )
                if width > 2:
                    c = multiply_add(
                        weight, load(source, (row + columns[np.uintp(at + 2)]) * LANES), c
                    )
                if width > 3:
                    d = multiply_add(
                        weight, load(source, (row + columns[np.uintp(at + 3)]) * LANES), d
                    )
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
    """Eight counters with names of their own stay in registers."""
    zero, one, tiny = splat(0), splat(1), splat(_ZERO)
    n0 = n1 = n2 = n3 = n4 = n5 = n6 = n7 = squares = sizes = cubes = steps = crossings = run = (
        ages
    ) = zero
    previous = load(values, max(start - 1, 0) * LANES)
    was_positive = where_above(previous, tiny, one, zero)
    for i in range(start, stop):
        v = load(values, i * LANES)
        n0, n1 = (
            where_above(v, splat(edges[0]), n0 + one, n0),
            where_above(v, splat(edges[1]), n1 + one, n1),
        )
        n2, n3 = (
            where_above(v, splat(edges[2]), n2 + one, n2),
            where_above(v, splat(edges[3]), n3 + one, n3),
        )
        n4, n5 = (
            where_above(v, splat(edges[4]), n4 + one, n4),
            where_above(v, splat(edges[5]), n5 + one, n5),
        )
        n6, n7 = (
            where_above(v, splat(edges[6]), n6 + one, n6),
            where_above(v, splat(edges[7]), n7 + one, n7),
        )
        positive = where_above(v, tiny, one, zero)
        squares, cubes = squares + v * v, multiply_add(v * v, v, cubes)
        sizes = where_above(v, tiny, sizes + v, sizes - v)
        steps = multiply_add(v - previous, v - previous, steps)
        crossings = multiply_add(positive - was_positive, positive - was_positive, crossings)
        run = multiply_add(run, positive, positive)
        ages += run
        previous, was_positive = v, positive
    for place, total in enumerate(
        (n0, n1, n2, n3, n4, n5, n6, n7, squares, sizes, cubes, steps, crossings, ages)
    ):
        store(out, at + place * stride, total)
