"""The fused layer: linear functions of the features, computed without forming the features.

Window and interpolation are linear, so they can act after the weights:

    sums = bias + sum over bands of upsample(window(sum over filters f of weights[f, bin of f]))

A filter then costs one table look-up for 16 sums.
"""

import math

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.compiled import constant, kernel
from dwsc.base.lanes import LANES, aligned_empty, in_lanes, load, splat, store
from dwsc.voxels.features.bank import Band, Patches
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region

_UNROLLED = 4  # samples whose table rows are summed at once, which hides the latency of each sum


class FusedLayer:
    """`features` times `weights` (filters, bins, sums), plus a `bias` (sums,)."""

    def __init__(self, features: Histograms, weights: np.ndarray, bias: np.ndarray) -> None:
        self._bank = features.bank
        self._edges = features.edges.astype(np.float32)
        self._bias = in_lanes(bias)
        self._tables = [
            [in_lanes(weights[band.members] / math.prod(band.window)) for band in bands]
            for bands in self._bank.bands
        ]

    def __call__(self, pyramid: Pyramid, region: Region, level: int = 0) -> np.ndarray:
        """The sums at the samples of `region` on `level`, leaving out the finer levels' filters.

        They have the shape (groups, samples, LANES). A few spare samples follow the region's.
        """
        sums = aligned_empty(len(self._bias), region.size + _UNROLLED - 1, LANES)
        if level + 1 < len(self._tables):
            halved = self._bank.scales.active(level)
            parents = region.coarser(self._bank.scales, level)
            corner = tuple([at & odd for at, odd in zip(region.box.start, halved, strict=True)])
            coarse = self(pyramid, parents, level + 1)
            _upsample(coarse, parents.numbers(), region.runs, corner, halved, sums)
        else:
            sums[:] = self._bias[:, None]
        if level < len(self._tables):
            patches = self._bank.read_patches(pyramid, level, region.box)
            for band, tables in zip(self._bank.bands[level], self._tables[level], strict=True):
                self._add_band(band, tables, patches, region, sums)
        return sums

    def _add_band(
        self, band: Band, tables: np.ndarray, patches: Patches, region: Region, sums: np.ndarray
    ) -> None:
        counted = region.widened(band.half_window)
        bins = band.bins(patches, counted, self._edges)
        _, height, width = counted.box.shape
        for its_tables, its_sums in zip(tables, sums, strict=True):
            if counted is region:
                _sum_rows(bins, its_tables, 0, region.size, its_sums, 0, True)
                continue
            spanned = (band.window[0] - 1) * height + band.window[1]
            ring = aligned_empty(spanned, width + _UNROLLED - 1, LANES)
            window = map(constant, band.window)
            runs = counted.runs, region.runs
            _add_windowed(bins, *runs, its_tables, *window, height, ring, its_sums)


@kernel
def _upsample(
    coarse: np.ndarray,
    numbers: np.ndarray,
    runs: np.ndarray,
    corner: Shape,
    halved: Shape,
    sums: np.ndarray,
) -> None:
    """Interpolate to the runs, whose `corner` is counted from that of `numbers` in fine samples.

    Each is the mean of the eight coarse samples around it, some of which may be the same one.
    """
    sz, sy, sx = halved
    row = np.empty((numbers.shape[2], LANES), np.float32)
    for group in range(len(sums)):
        source = group * coarse.shape[1]
        target = group * sums.shape[1]
        for run in range(len(runs)):
            z, y, x = runs[run, 0] + corner[0], runs[run, 1] + corner[1], runs[run, 2] + corner[2]
            length = runs[run, 3]
            left = x >> sx
            a = source + numbers[z >> sz, y >> sy, left]
            b = source + numbers[z >> sz, (y + sy) >> sy, left]
            c = source + numbers[(z + sz) >> sz, y >> sy, left]
            d = source + numbers[(z + sz) >> sz, (y + sy) >> sy, left]
            for i in range(((x + length - 1 + sx) >> sx) - left + 1):
                near = load(coarse, (a + i) * LANES) + load(coarse, (b + i) * LANES)
                far = load(coarse, (c + i) * LANES) + load(coarse, (d + i) * LANES)
                store(row, i * LANES, (near + far) * splat(1 / 8))
            for i in range(x & sx, (x & sx) + length):
                both = load(row, (i >> sx) * LANES) + load(row, ((i + sx) >> sx) * LANES)
                store(sums, target * LANES, both)
                target += 1


@kernel
def _sum_rows(
    bins: np.ndarray,
    tables: np.ndarray,
    first: int,
    count: int,
    out: np.ndarray,
    at: int,
    add: bool,
) -> None:
    """Sum the table rows of `count` samples from `first` on, and store or `add` them from `at` on.

    Both `bins` and `out` are overrun by up to three samples.
    """
    table_size = tables.shape[1] * LANES
    one, two, three = np.uintp(1), np.uintp(2), np.uintp(3)
    for step in range(0, count, _UNROLLED):
        i = np.uintp(first + step)
        to = (at + step) * LANES
        a = b = c = d = splat(0)
        if add:
            a = load(out, to)
            b = load(out, to + LANES)
            c = load(out, to + 2 * LANES)
            d = load(out, to + 3 * LANES)
        table = 0
        for member in range(len(tables)):
            a += load(tables, table + bins[member, i] * LANES)
            b += load(tables, table + bins[member, i + one] * LANES)
            c += load(tables, table + bins[member, i + two] * LANES)
            d += load(tables, table + bins[member, i + three] * LANES)
            table += table_size
        store(out, to, a)
        store(out, to + LANES, b)
        store(out, to + 2 * LANES, c)
        store(out, to + 3 * LANES, d)


@kernel
def _add_windowed(
    bins: np.ndarray,
    counted: np.ndarray,
    runs: np.ndarray,
    tables: np.ndarray,
    along_z: tuple[int, ...],
    along_y: tuple[int, ...],
    along_x: tuple[int, ...],
    height: int,
    ring: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to each sample of `runs` the table rows of all the samples in its window.

    The rows of each of the `counted` runs, whose box has this `height`, are summed once. They go
    into a `ring` of the lines along x from a window's first to its last.
    """
    window_z, window_y, window_x = len(along_z), len(along_y), len(along_x)
    lines, width = ring.shape[0], ring.shape[1]
    columns = np.empty((width, LANES), np.float32)
    rows = np.empty(window_z * window_y, np.int64)
    pending = 0  # the first counted run that is not in the ring yet
    sample = 0  # its first sample
    target = 0
    for run in range(len(runs)):
        z, y, x, length = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        last_row = (z + window_z - 1) * height + y + window_y - 1
        while pending < len(counted):
            plane, row = counted[pending, 0], counted[pending, 1]
            if plane * height + row > last_row:
                break
            at = (plane * height + row) % lines * width + counted[pending, 2]
            _sum_rows(bins, tables, sample, counted[pending, 3], ring, at, False)
            sample += counted[pending, 3]
            pending += 1
        for i in range(window_z):
            for j in range(window_y):
                rows[i * window_y + j] = ((z + i) * height + y + j) % lines * width + x
        for i in range(length + window_x - 1):
            total = load(ring, (rows[0] + i) * LANES)
            for j in range(1, window_z * window_y):
                total += load(ring, (rows[j] + i) * LANES)
            store(columns, i * LANES, total)
        for i in range(length):
            total = load(sums, target * LANES)
            for j in range(window_x):
                total += load(columns, (i + j) * LANES)
            store(sums, target * LANES, total)
            target += 1
