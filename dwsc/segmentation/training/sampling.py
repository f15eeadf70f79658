"""Drawing training voxels from the sites, and measuring them in randomly changed copies.

Sites are fixed boxes in the standard orientation, so a sample depends only on the seed and on
position.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.grey_scales import GreyMap
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Mix
from dwsc.segmentation.training.sites import some_sites
from dwsc.segmentation.working import Measure, Needs, Reads, WorkingView
from dwsc.voxels.context.gate import ContextGate
from dwsc.voxels.features.pyramid import Pyramid

_TRIES_ACROSS_BORDERS = 10  # for each voxel that is wanted
_CHANCE_TO_MOVE = 0.7  # along an axis; without staying put, steps would seldom land in drawn slices


@dataclass(frozen=True)
class Draw:
    """`size` voxels of a `mix`, spread over so many `copies` of each site.

    `measure` gives a row for each, and reads what `reader` does. The `gate` says which are unsure.
    """

    step: str
    mix: Mix
    size: int
    reader: Reads
    measure: Measure
    seed: tuple[int, ...]
    copies: int = 1
    gate: ContextGate | None = None


class Quotas(NamedTuple):
    """How many voxels one `site` gives: of each class, and in each of the other ways of a Mix."""

    site: int
    by_class: list[int]
    border: int
    surroundings: int
    interior: int
    unsure: int


def sample(examples: Examples, draw: Draw) -> tuple[np.ndarray, np.ndarray]:
    """The measured rows of the drawn voxels, and their classes."""
    quotas = quotas_of(examples, draw.mix, draw.size, draw.seed)
    by_site = run_tasks(draw.step, partial(_sample_site, examples, draw), quotas)
    parts = [part for site in by_site for part in site]
    if not parts:
        return np.empty((0, 0)), np.empty(0, np.uint8)
    rows, classes = zip(*parts, strict=True)
    return np.concatenate(rows), np.concatenate(classes)


def quotas_of(
    examples: Examples, mix: Mix, size: int, seed: tuple[int, ...], cost: int = 1
) -> list[Quotas]:
    """Share a sample out among the sites. More of them are read for members of a higher `cost`."""
    sampling = examples.recipe.sampling
    voxels = max(sampling.voxels_a_sample * size * cost, sampling.min_voxels)
    rng = np.random.default_rng(seed)
    used = some_sites(examples.sites, examples.counts > 0, voxels, sampling, rng)
    counts = examples.counts * used[:, None]
    # Shares by site and class, or by site.
    within_class = counts / np.maximum(counts.sum(axis=0), 1)
    of_objects = _shares(within_class * examples.is_object)
    near_objects = of_objects.sum(axis=1)
    known = _shares(counts.sum(axis=1) * [site.weight for site in examples.sites])
    by_class = mix.classes * _shares(within_class) + mix.objects * of_objects
    by_class += mix.uniform * known[:, None] * _shares(counts, axis=1)
    others = [
        mix.border * near_objects,
        mix.surroundings * near_objects,
        mix.interior * known,
        mix.unsure * (near_objects + known) / 2,
    ]
    # Rounding the running totals keeps the sum right.
    totals = np.column_stack([by_class, *others]).cumsum(axis=0) * size
    table = np.diff(np.rint(totals).astype(int), axis=0, prepend=0).tolist()
    first = len(examples.values)
    return [Quotas(site, row[:first], *row[first:]) for site, row in enumerate(table) if any(row)]


def _shares(amounts: np.ndarray, axis: int | None = None) -> np.ndarray:
    return amounts / np.maximum(amounts.sum(axis, keepdims=True), 1e-30)


def _sample_site(
    examples: Examples, draw: Draw, quotas: Quotas
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and classes from each copy of one site."""
    site = examples.sites[quotas.site]
    rng = np.random.default_rng([*draw.seed, site.scan, *site.box.start])
    original = examples.scans[site.scan].view
    known, classes = examples.known_part(quotas.site)
    drawn = draw_voxels(examples, original, classes, quotas, draw.copies, rng)
    needs = Needs.of(draw.reader, *([draw.gate.network] if draw.gate else []))
    # Sites differ in which of their copies are unchanged.
    first_copy = quotas.site if draw.copies > 1 else 0
    parts = []
    for copy, chosen in enumerate(np.array_split(rng.permutation(drawn), draw.copies), first_copy):
        is_unchanged = copy % examples.recipe.augmentation.unchanged_every == 0
        view = original if is_unchanged else _augmented(original, examples, rng)
        pyramid = view.pyramid(known, needs, remember=True)
        if draw.gate and quotas.unsure:
            unsure = _unsure(draw.gate, view, pyramid, known) & (classes != UNKNOWN)
            quota = -(-quotas.unsure // draw.copies)
            chosen = np.concatenate([chosen, _choose(np.flatnonzero(unsure), quota, 2, rng)])
        if len(chosen):
            points = np.column_stack(np.unravel_index(chosen, classes.shape)) + known.start
            rows = view.measure(draw.measure, pyramid, view.nearest(points))
            parts.append((rows, classes.ravel()[chosen]))
    return parts


def draw_voxels(
    examples: Examples,
    view: WorkingView,
    classes: np.ndarray,
    quotas: Quotas,
    max_repeats: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Flat indices into `classes` for all the quotas but that of unsure voxels."""
    sampling = examples.recipe.sampling
    steps = np.multiply(view.steps, view.scales.active(0))
    pools = [
        np.flatnonzero(classes == index) if quota else np.empty(0, int)
        for index, quota in enumerate(quotas.by_class)
    ]
    objects = [pools[index] for index in np.flatnonzero(examples.is_object) if len(pools[index])]
    pools += [
        _across_borders(classes, objects, steps * sampling.border, quotas.border, rng),
        _across_borders(classes, objects, steps * sampling.surroundings, quotas.surroundings, rng),
        _interior(classes, steps * sampling.interior, quotas.interior, rng),
    ]
    wanted = [*quotas.by_class, quotas.border, quotas.surroundings, quotas.interior]
    chosen = [
        _choose(pool, quota, max_repeats, rng) for pool, quota in zip(pools, wanted, strict=True)
    ]
    return np.concatenate(chosen)


def _choose(pool: np.ndarray, quota: int, max_repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `quota` members of a pool, each about equally often."""
    if not quota or not len(pool):
        return pool[:0]
    repeats, rest = divmod(min(quota, max_repeats * len(pool)), len(pool))
    return np.concatenate([np.tile(pool, repeats), rng.choice(pool, rest, replace=False)])


def _across_borders(
    classes: np.ndarray,
    objects: list[np.ndarray],
    distance: np.ndarray,
    quota: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Known voxels of another class, a random step away from voxels of the `objects`."""
    if not quota or not objects:
        return np.empty(0, int)
    tries = _TRIES_ACROSS_BORDERS * quota // len(objects) + 1
    starts = np.concatenate([rng.choice(pool, tries) for pool in objects])
    steps = rng.normal(0, distance, (len(starts), 3))
    steps *= rng.random((len(starts), 3)) < _CHANCE_TO_MOVE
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
        _, crossed = _stepped(classes, starts, step[None])
        starts = starts[~crossed]
    return starts


def _stepped(
    classes: np.ndarray, starts: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where `steps` lead, and whether that is a known voxel of another class."""
    moved = np.unravel_index(starts, classes.shape) + np.rint(steps).astype(int).T
    ends = np.ravel_multi_index(tuple(moved), classes.shape, mode="clip")
    reached = classes.ravel()[ends]
    return ends, (reached != UNKNOWN) & (reached != classes.ravel()[starts])


def _augmented(view: WorkingView, examples: Examples, rng: np.random.Generator) -> WorkingView:
    """The scan at a random zoom, with a random gain and shift in each channel."""
    changes = examples.recipe.augmentation
    log_zoom = rng.normal(0, changes.log_zoom, 3).clip(-changes.max_log_zoom, changes.max_log_zoom)
    log_zoom *= view.scales.active(0)  # zooming across thick slices would blend them
    grey_maps = []
    for old, scale in zip(view.grey_maps, examples.grey_scales, strict=True):
        gain = float(np.exp(rng.normal(0, changes.log_gain)))
        shift = rng.normal(0, changes.shift * (scale.high - scale.low))
        grey_maps.append(GreyMap(old.gain * gain, old.shift * gain + shift, old.missing))
    return replace(view, grey_maps=grey_maps, zoom=tuple(np.exp(log_zoom)))


def _unsure(gate: ContextGate, view: WorkingView, pyramid: Pyramid, standard: Box) -> np.ndarray:
    """A mask of the voxels of a standard box that the gate leaves."""
    cells, unsure = gate.screen(pyramid, view.covering(standard))
    for axis, (start, stop) in reversed(list(enumerate(standard.ranges))):
        working = view.nearest(np.arange(start, stop)[:, None])[:, axis]
        unsure = unsure.take((working >> cells.shifts[axis]) - cells.box.start[axis], axis)
    return unsure
