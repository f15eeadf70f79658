"""Drawing training voxels from the sites, and measuring them in randomly rescaled copies of the scans.

Sites are fixed boxes in the standard orientation, so a sample depends only on the seed and on position.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, bounds_of
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.intensities import GreyMap
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.sites import some_sites
from dwsc.segmentation.working import WorkingView
from dwsc.voxels.features.bands import Bank, reaches_of
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.cascade import GATE_LEVEL, UNSURE, cells_of, screen
from dwsc.voxels.networks.network import Network

#: Standard deviations: of the log of each axis's scale, of the log of the gain, and of the shift in grey ranges.
_ZOOM, _GAIN, _SHIFT = 0.12, 0.05, 0.008
_PLAIN_EVERY = 4
_VOXELS_A_SAMPLE, _LEAST_VOXELS = 2000, 32e6
#: How far from an object, in working voxels, its border and its surroundings are sampled, and its interior begins.
_BORDER, _SURROUNDINGS, _INTERIOR = 2.0, 6.0, 4.0


class Mix(NamedTuple):
    """Shares of a sample.

    They are spread evenly over all classes or over the objects; lie just across or well across an object's border;
    or are uniform over the known voxels, those away from any border, or those that the gate leaves unsure.
    """

    classes: float = 0
    objects: float = 0
    border: float = 0
    surroundings: float = 0
    uniform: float = 0
    interior: float = 0
    unsure: float = 0


@dataclass(frozen=True)
class Draw:
    """`size` voxels in `copies` copies of each site. `measure(pyramid, points)` gives a row each, from `bank`."""

    step: str
    mix: Mix
    size: int
    bank: Bank
    measure: Callable[[Sequence[Reader], np.ndarray], np.ndarray]
    seed: tuple[int, ...]
    copies: int = 1
    gate: Network | None = None


def census(examples: Examples) -> np.ndarray:
    """Known voxels by site and class."""
    counts = run_tasks("Counting voxels", partial(_count, examples), range(len(examples.sites)))
    return np.array(counts).reshape(-1, len(examples.values))


def _count(examples: Examples, site: int) -> list[int]:
    classes = examples.classes(site)
    return [int(np.count_nonzero(classes == index)) for index in range(len(examples.values))]


def sample(examples: Examples, counts: np.ndarray, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """The measured rows and their classes, given the `census`."""
    # A small sample is no better for coming from every site, and each costs a pyramid.
    voxels = max(_VOXELS_A_SAMPLE * draw.size, _LEAST_VOXELS)
    counts = (
        counts
        * some_sites(examples.sites, counts > 0, voxels, np.random.default_rng(draw.seed))[:, None]
    )
    within_class = counts / np.maximum(counts.sum(axis=0), 1)
    of_classes, of_objects = _shares(within_class), _shares(within_class * examples.is_object)
    near = of_objects.sum(axis=1)
    known = _shares(counts.sum(axis=1) * [site.weight for site in examples.sites])
    mix = draw.mix
    by_class = (
        mix.classes * of_classes
        + mix.objects * of_objects
        + mix.uniform * known[:, None] * _shares(counts, 1)
    )
    others = [
        mix.border * near,
        mix.surroundings * near,
        mix.interior * known,
        mix.unsure * (near + known) / 2,
    ]
    totals = np.column_stack([by_class, *others]).cumsum(axis=0) * draw.size
    quotas = np.diff(np.rint(totals).astype(int), axis=0, prepend=0)
    items = [(site, quota) for site, quota in enumerate(quotas.tolist()) if any(quota)]
    parts = [
        part
        for site in run_tasks(draw.step, partial(_sample_site, examples, draw), items)
        for part in site
    ]
    if not parts:
        return np.empty((0, 0)), np.empty(0, np.uint8)
    return np.concatenate([rows for rows, _ in parts]), np.concatenate(
        [classes for _, classes in parts]
    )


def _shares(amounts: np.ndarray, axis: int | None = None) -> np.ndarray:
    return amounts / np.maximum(amounts.sum(axis, keepdims=True), 1e-30)


def _sample_site(
    examples: Examples, draw: Draw, item: tuple[int, list[int]]
) -> list[tuple[np.ndarray, np.ndarray]]:
    site, quotas = item
    scan, box = examples.sites[site][:2]
    rng, plain = np.random.default_rng([*draw.seed, scan, *box.start]), examples.scans[scan].view
    classes = examples.classes(site)
    known = bounds_of(classes != UNKNOWN, box)
    classes = np.ascontiguousarray(classes[known.within(box)])
    pools = [
        np.flatnonzero(classes == index) if quota else np.empty(0, int)
        for index, quota in enumerate(quotas[:-4])
    ]
    objects = [
        pool
        for pool, is_object in zip(pools, examples.is_object, strict=True)
        if is_object and len(pool)
    ]
    for distance, quota in zip((_BORDER, _SURROUNDINGS), quotas[-4:-2], strict=True):
        pools.append(
            _across_borders(classes, objects, np.multiply(plain.steps, distance), quota, rng)
        )
    pools.append(_interior(classes, np.multiply(plain.steps, _INTERIOR), quotas[-2], rng))
    drawn = [
        _choose(pool, quota, draw.copies, rng) for pool, quota in zip(pools, quotas, strict=False)
    ]
    reaches, parts = reaches_of(draw.bank, draw.gate.bank if draw.gate else []), []
    for copy, chosen in enumerate(
        np.array_split(rng.permutation(np.concatenate(drawn)), draw.copies)
    ):
        is_plain = (copy + site * (draw.copies > 1)) % _PLAIN_EVERY == 0
        view = (
            plain
            if is_plain
            else _varied(plain, examples.intensities.high - examples.intensities.low, rng)
        )
        pyramid = view.pyramid(known, reaches, remember=True)
        if draw.gate and quotas[-1]:
            unsure = np.flatnonzero(_unsure(draw.gate, view, pyramid, known) & (classes != UNKNOWN))
            chosen = np.concatenate(
                [chosen, _choose(unsure, -(-quotas[-1] // draw.copies), 2, rng)]
            )
        if len(chosen):
            points = np.column_stack(np.unravel_index(chosen, classes.shape)) + known.start
            parts.append(
                (view.sample(draw.measure, pyramid, view.nearest(points)), classes.ravel()[chosen])
            )
    return parts


def _choose(
    pool: np.ndarray, quota: int, most_repeats: int, rng: np.random.Generator
) -> np.ndarray:
    if not quota or not len(pool):
        return pool[:0]
    repeats, rest = divmod(min(quota, most_repeats * len(pool)), len(pool))
    return np.concatenate([np.tile(pool, repeats), rng.choice(pool, rest, replace=False)])


def _across_borders(
    classes: np.ndarray,
    objects: list[np.ndarray],
    distance: np.ndarray,
    quota: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Known voxels of another class, a random step away from voxels of the objects."""
    if not quota or not objects:
        return np.empty(0, int)
    starts = np.concatenate([rng.choice(pool, 10 * quota // len(objects) + 1) for pool in objects])
    # Some axes stay put, or steps would seldom land in labelled slices.
    steps = rng.normal(0, distance, (len(starts), 3)) * (rng.random((len(starts), 3)) < 0.7)
    ends, crossed = _stepped(classes, starts, steps)
    return ends[crossed]


def _interior(
    classes: np.ndarray, distance: np.ndarray, quota: int, rng: np.random.Generator
) -> np.ndarray:
    """Known voxels that see no other class at `distance` along any axis."""
    if not quota:
        return np.empty(0, int)
    starts = rng.choice(np.flatnonzero(classes != UNKNOWN), 2 * quota)
    for step in np.vstack([np.diag(distance), -np.diag(distance)]):
        starts = starts[~_stepped(classes, starts, step[None])[1]]
    return starts


def _stepped(
    classes: np.ndarray, starts: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where `steps` lead, and whether that is a known voxel of another class."""
    ends = np.unravel_index(starts, classes.shape) + np.rint(steps).astype(int).T
    ends = np.ravel_multi_index(tuple(ends), classes.shape, mode="clip")
    reached = classes.ravel()[ends]
    return ends, (reached != UNKNOWN) & (reached != classes.ravel()[starts])


def _varied(view: WorkingView, grey_range: float, rng: np.random.Generator) -> WorkingView:
    zoom, gain = (
        np.exp(rng.normal(0, _ZOOM, 3).clip(-0.3, 0.3)),
        float(np.exp(rng.normal(0, _GAIN))),
    )
    old = view.grey_map
    grey_map = GreyMap(
        old.gain * gain, old.shift * gain + rng.normal(0, _SHIFT * grey_range), old.missing
    )
    return replace(view, grey_map=grey_map, zoom=tuple(zoom))


def _unsure(
    gate: Network, view: WorkingView, pyramid: Sequence[Reader], standard: Box
) -> np.ndarray:
    working = view.covering(standard)
    unsure = screen(gate, pyramid, working)[1] == UNSURE
    for axis, (start, stop) in reversed(list(enumerate(standard.ranges))):
        cells = view.nearest(np.arange(start, stop)[:, None])[:, axis] >> GATE_LEVEL
        unsure = unsure.take(cells - cells_of(working).start[axis], axis)
    return unsure
