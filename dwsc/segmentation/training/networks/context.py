"""Fitting the context network to changed patches of the examples, and making a gate of it."""

import itertools
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Context, Mix
from dwsc.segmentation.training.sampling import Draw, Quotas, draw_voxels, quotas_of, sample
from dwsc.segmentation.working import Needs
from dwsc.voxels.context.gate import ContextGate, leads_at
from dwsc.voxels.context.network import INPUT_LEVEL, OUTPUT_LEVEL, ContextNetwork, Inputs
from dwsc.voxels.context.patches import Patch, known_points, warp
from dwsc.voxels.context.training import Design, fit_context, random_network
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.filters import GreyValue
from dwsc.voxels.features.histograms import responses_at
from dwsc.voxels.features.scales import Scales, widened

_QUARTILES_IN_DEVIATIONS = 1.35


@dataclass(frozen=True)
class ContextLearner:
    """It makes so many `steps` on some `channels`. If `symmetric`, patches turn all the way."""

    recipe: Context
    channels: list[int]
    steps: int
    symmetric: bool
    seed: int

    def fit(self, examples: Examples, start: ContextNetwork | None = None) -> ContextGate:
        """From `start`, it takes over all but the last layer."""
        design = self.design_for(examples.scales)
        inputs = start.inputs if start else self._fit_inputs(examples)
        patches = self._cut_patches(examples, inputs)
        rng = np.random.default_rng([self.seed, 2])
        network = random_network(design, inputs, len(examples.values), examples.scales, rng)
        if start:
            network = replace(network, stem=start.stem, trunk=start.trunk[:-1] + network.trunk[-1:])
        fit = partial(_fit, network, examples.is_object, design, self.steps, self.seed)
        [network] = run_tasks("Fitting the context network", fit, [patches])
        return ContextGate(network, self._safe_odds(network, examples))

    def design_for(self, scales: Scales) -> Design:
        return self.recipe.in_space if all(scales.active(INPUT_LEVEL)) else self.recipe.in_planes

    def _fit_inputs(self, examples: Examples) -> Inputs:
        """The grey values in and around the objects set each channel's centre and spread."""
        greys = tuple(GreyValue(channel=channel, level=INPUT_LEVEL) for channel in self.channels)
        bank = FilterBank(greys, examples.scales)
        size = examples.recipe.sampling.edge_samples
        measure = partial(responses_at, bank)
        draw = Draw("Measuring contrast", self.recipe.greys, size, bank, measure, (self.seed, 3))
        values, _ = sample(examples, draw)
        low, centres, high = np.percentile(values, [25, 50, 75], axis=0).astype(np.float32)
        spreads = np.maximum((high - low) / _QUARTILES_IN_DEVIATIONS, values.std(axis=0) / 4)
        return Inputs(self.channels, centres, np.where(spreads > 0, spreads, np.float32(1)))

    def _cut_patches(self, examples: Examples, inputs: Inputs) -> list[Patch]:
        design = self.design_for(examples.scales)
        values = design.side ** sum(examples.scales.active(INPUT_LEVEL)) * len(self.channels)
        count = min(self.steps * design.batch_size, self.recipe.max_values // values)
        quotas = quotas_of(examples, self.recipe.centres, int(count), (self.seed, 4), cost=50)
        cut = partial(self._cut_from_site, examples, inputs)
        return list(itertools.chain(*run_tasks("Cutting patches", cut, quotas)))

    def _cut_from_site(self, examples: Examples, inputs: Inputs, quotas: Quotas) -> list[Patch]:
        site, scales = examples.sites[quotas.site], examples.scales
        view = examples.scans[site.scan].view
        rng = np.random.default_rng([self.seed, 4, site.scan, *site.box.start])
        known, classes = examples.known_part(quotas.site)
        chosen = draw_voxels(examples, view, classes, quotas, self.steps, rng)
        centres = np.column_stack(np.unravel_index(chosen, classes.shape)) + known.start

        side = self.design_for(scales).side
        margin = scales.active(INPUT_LEVEL, side)
        pyramid = view.pyramid(known, Needs(self.channels, [(0, 0, 0), margin]))
        box = widened(scales.coarser(0, view.covering(known)), margin)
        box = box.clip(Box.whole(scales.shape(INPUT_LEVEL, view.shape)))
        image = inputs.read(pyramid[INPUT_LEVEL], box)

        # Affine maps from working voxels, and to them from a patch's samples and its points.
        steps = np.array(view.steps)
        sample_size = np.exp2(scales.shifts(INPUT_LEVEL))
        shape = scales.window(INPUT_LEVEL, side)
        last_corner = np.subtract(shape, 1) >> scales.active(INPUT_LEVEL)
        to_image = _affine(np.diag(1 / sample_size), np.negative(box.start))
        to_classes = _affine(np.diag(steps), steps / 2 - known.start)
        from_samples = _affine(np.diag(sample_size), 0)
        extent = last_corner * np.exp2(scales.shifts(OUTPUT_LEVEL))
        from_points = _affine(np.diag(extent), 0)

        tried = rng.random((2 * self.recipe.tries, 3), np.float32)
        patches = []
        for centre in (centres + 0.5) / steps - 0.5:
            turn = self._random_turn(examples, rng)
            middle = extent * (0.5 + rng.normal(0, self.recipe.off_centre, 3).clip(-0.4, 0.4))
            placed = _affine(turn, centre - turn @ middle)
            some = tried[rng.integers(self.recipe.tries) :][: self.recipe.tries]
            to_known = to_classes @ placed @ from_points
            points, found = known_points(classes, UNKNOWN, to_known, some, self.recipe.points)
            if not len(found):  # the centre is known, however few the labels are
                points = (middle / np.maximum(extent, 1)).astype(np.float32)[None]
                points, found = known_points(classes, UNKNOWN, to_known, points, 1)
            warped = warp(image, to_image @ placed @ from_samples, shape)
            patches.append(Patch(self._random_greys(warped, rng), points, found))
        return patches

    def _random_turn(self, examples: Examples, rng: np.random.Generator) -> np.ndarray:
        """A matrix that zooms, turns and mirrors working voxels."""
        changes, scales = self.recipe.changes, examples.scales
        is_active = np.array(scales.active(INPUT_LEVEL), bool)
        log_zoom = rng.normal(0, changes.log_zoom) + rng.normal(0, changes.log_zoom / 2, 3)
        matrix = np.diag(np.exp(log_zoom * is_active))
        planes = list(itertools.combinations(np.flatnonzero(is_active), 2))
        for plane in planes:
            angle = rng.normal(0, changes.angle)
            if self.symmetric and plane == planes[-1]:
                angle = rng.uniform(0, 2 * np.pi)
            turn = np.eye(3)
            cos, sin = np.cos(angle), np.sin(angle)
            turn[np.ix_(plane, plane)] = [[cos, -sin], [sin, cos]]
            matrix = turn @ matrix
        if self.symmetric:
            matrix *= np.where(is_active, rng.choice([-1, 1], 3), 1)
        lengths = np.array(examples.spacing or (1, 1, 1))
        return matrix * lengths / lengths[:, None]

    def _random_greys(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each channel with a gain, a shift and a wave in its grey scale, in half the bytes."""
        changes = self.recipe.changes
        deviations = np.array([[changes.log_gain], [changes.shift], [changes.wave]], np.float32)
        log_gain, shift, wave = deviations * rng.standard_normal((3, image.shape[3]), np.float32)
        phase = 2 * np.pi * rng.random(image.shape[3:], np.float32)
        image = image * np.exp(log_gain) + shift
        return (image + wave * np.sin(image + phase)).astype(np.float16)

    def _safe_odds(self, network: ContextNetwork, examples: Examples) -> float:
        """The odds at which the gate settles hardly any voxel of any class wrongly."""
        recipe = self.recipe
        measure = partial(leads_at, network)
        size = examples.recipe.sampling.edge_samples
        draw = Draw("Setting the gate", Mix(classes=1), size, network, measure, (self.seed, 6))
        leads, classes = sample(examples, draw)
        wrong = np.where(leads.argmax(axis=1) == classes, 0, leads.max(axis=1))
        needed = [np.quantile(wrong[classes == k], 1 - recipe.max_lost) for k in np.unique(classes)]
        return float(np.exp(np.clip(max(needed), *np.log(recipe.odds))))


def _fit(
    start: ContextNetwork,
    is_object: np.ndarray,
    design: Design,
    steps: int,
    seed: int,
    patches: list[Patch],
) -> ContextNetwork:
    return fit_context(start, patches, is_object, design, steps, np.random.default_rng([seed, 5]))


def _affine(matrix: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
    affine = np.eye(4)
    affine[:3, :3] = matrix
    affine[:3, 3] = shift
    return affine
