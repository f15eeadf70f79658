"""Fitting the default model: a gate, then a fine network on the voxels that the gate finds hard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.labels import blocks_of
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.filter_selection import select_filters
from dwsc.segmentation.training.folds import slab_folds
from dwsc.segmentation.training.learner import Learner
from dwsc.segmentation.training.recipe import Budget, Role, Swaps
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.segmentation.training.sites import Site
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import network_filters
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.networks.gate import Cascade, Gate
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.training import Schedule, TrainingSet, cumulative, fit_network
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.symmetry import shuffle_orientations, symmetries


@dataclass(frozen=True)
class CascadeLearner(Learner):
    """Has a candidate for each budget of its recipe. With `kept`, those are the fine filters."""

    kept: FilterBank | None = None

    def fit(self, examples: Examples) -> Scorer:
        return self.fit_candidates(examples)[-1]

    def offered_features(self, examples: Examples) -> int:
        # A histogram sums to 1, so its first bin adds nothing.
        return len(self._offered(examples)) * (self.settings.bins - 1)

    def keeping(self, candidate: int) -> Self:
        return self._with_budget(self.recipe.selection.budgets[candidate])

    def like(self, scorer: Scorer) -> Self:
        effort = min(self.recipe.effort, self.recipe.refit_effort)
        quick = self._with_budget(Budget()).with_effort(effort)
        return replace(quick, kept=scorer.features.bank)

    def fit_candidates(self, examples: Examples) -> list[Scorer]:
        features = self.fit_bins(examples, self._offered(examples))
        swaps = self._choose_swaps(examples, features)
        gate = self._fit_gate(examples, features, swaps)
        networks = self._fit_fine(examples, features, swaps, gate)
        if gate is None:
            return list(networks)
        return [
            Cascade(self._gate_for(network, examples, features, swaps) or gate, network)
            for network in networks
        ]

    def fit_gate(self, examples: Examples) -> Gate | None:
        """A gate alone, for another kind of fine scorer."""
        features = self.fit_bins(examples, self._offered(examples))
        return self._fit_gate(examples, features, self._choose_swaps(examples, features))

    def _with_budget(self, budget: Budget) -> Self:
        selection = replace(self.recipe.selection, budgets=(budget,))
        return replace(self, recipe=replace(self.recipe, selection=selection))

    def _offered(self, examples: Examples) -> FilterBank:
        """The filters of every channel, in order of radius."""
        settings = self.settings
        n_channels = len(examples.channels)
        few = n_channels > self.recipe.networks.max_full_channels
        one = network_filters(examples.scales, settings.levels, settings.window, settings.bank, few)
        filters = [replace(each, channel=channel) for channel in range(n_channels) for each in one]
        filters += self.kept.filters if self.kept else ()
        in_order = sorted(dict.fromkeys(filters), key=lambda each: each.radius)
        return FilterBank(tuple(in_order), examples.scales)

    def _choose_swaps(self, examples: Examples, features: Histograms) -> Swaps:
        local_dice = self._local_dice(examples, features)
        return next(row for row in self.recipe.networks.swaps if local_dice >= row.min_local_dice)

    def _local_dice(self, examples: Examples, features: Histograms) -> float:
        """How well nearby texture alone finds the objects' interiors in held-out slabs."""
        role = self.recipe.networks.texture_test
        seen, held_out = slab_folds(examples, 3).split(examples, 1)
        data = self._draw(seen, features, role) if seen.counts.any() else None
        if data is None:
            return 0.0
        [network] = self._fit(data, role, swaps={})
        size = self.recipe.networks.texture_test_samples
        bank, seed = network.features.bank, (self.settings.seed, 1)
        draw = Draw("Testing texture", role.mix, size, bank, network.score_points, seed)
        scores, truth = sample(held_out, draw)
        count = partial(np.bincount, minlength=len(examples.values))
        judged = examples.is_object & seen.counts.any(axis=0) & (count(truth) > 0)
        if not judged.any():
            return 0.0
        predicted = scores.argmax(axis=1)
        right = count(truth[predicted == truth])
        return float(np.mean(2 * right[judged] / (count(truth) + count(predicted))[judged]))

    def _fit_gate(self, examples: Examples, features: Histograms, swaps: Swaps) -> Gate | None:
        role = self.recipe.networks.gate
        if self.settings.levels <= role.level:
            return None
        data = self._draw(examples, features, role)
        if data is None:
            return None
        [network] = self._fit(data, role, swaps.gate)
        return Gate(network, role.level, self.recipe.networks.gate_odds)

    def _gate_for(
        self, network: Network, examples: Examples, features: Histograms, swaps: Swaps
    ) -> Gate | None:
        """A gate that suits the final `network` better than the one that it was trained behind."""
        if examples.hidden:
            return None
        is_used = [each.channel in network.channels for each in features.bank.filters]
        if examples.mode == "scribbles":
            # Scribbles seldom show where objects end, so the gate learns that from the network.
            examples = self._labelled_by(network, examples)
        elif all(is_used):
            return None
        return self._fit_gate(examples, features.subset(np.flatnonzero(is_used)), swaps)

    def _fit_fine(
        self, examples: Examples, features: Histograms, swaps: Swaps, gate: Gate | None
    ) -> list[Network]:
        """A fine network for each budget."""
        networks = self.recipe.networks
        role = networks.fine if gate else networks.ungated
        if examples.counts.sum() < networks.few_voxels:
            role = networks.fine_on_few
        if self.kept:
            kept = set(self.kept.filters)
            features = features.subset(np.flatnonzero([f in kept for f in features.bank.filters]))
        data = self._draw(examples, features, role, gate)
        assert data is not None
        select = partial(select_filters, data, self.settings.method)
        [subsets] = run_tasks("Selecting features", select, [self.recipe.selection])
        width = 2 if len(examples.values) >= networks.several_classes else 1
        return self._fit(data, role, swaps.fine, subsets, width)

    def _draw(
        self, examples: Examples, features: Histograms, role: Role, gate: Gate | None = None
    ) -> TrainingSet | None:
        """The training voxels of a role, or None if its mix finds none."""
        networks, augmentation = self.recipe.networks, self.recipe.augmentation
        offered = [
            each.level >= role.level and each.radius <= (role.max_radius or np.inf)
            for each in features.bank.filters
        ]
        features = features.subset(np.flatnonzero(offered))
        effort = self.recipe.effort * role.effort
        copies = min(augmentation.copied_voxels / examples.working_voxels, augmentation.max_copies)
        copies = max(int(effort * copies), 1)
        size = min(
            effort * self._crowding(len(examples.values)) * networks.samples,
            copies * examples.counts.sum(),
            networks.max_sample_bytes / features.edges.size,
        )
        measure = partial(_inputs_at, features, role.level)
        step = f"Sampling for {role.name}"
        seed = self._seed(role)
        draw = Draw(step, role.mix, int(size), features.bank, measure, seed, copies, gate)
        inputs, classes = sample(examples, draw)
        if not len(classes):
            return None
        if augmentation.symmetric:
            orders = symmetries(features.bank, examples.equal_axes)
            shuffle_orientations(inputs, orders, np.random.default_rng(seed))
        return TrainingSet(features, inputs, classes, examples.is_object)

    def _fit(
        self,
        data: TrainingSet,
        role: Role,
        swaps: dict[int, float],
        subsets: Sequence[np.ndarray] = (),
        width: int = 1,
    ) -> list[Network]:
        """A network for each of the `subsets` of the filters, or one with all of them."""
        networks = self.recipe.networks
        units = networks.units * width * self._crowding(len(data.is_object))
        steps = max(
            len(data.classes) // networks.samples_a_step,
            int(networks.steps * self.recipe.effort * role.effort),
            networks.min_steps,
        )
        schedule = Schedule(units, steps, role.dice_weight, swaps, networks.optimiser)
        fit = partial(_fit_subset, data, schedule, self._seed(role))
        return run_tasks(f"Fitting {role.name}", fit, subsets or [np.arange(data.inputs.shape[1])])

    def _crowding(self, n_classes: int) -> int:
        return 2 if n_classes >= self.recipe.networks.many_classes else 1

    def _seed(self, role: Role) -> tuple[int, ...]:
        return self.settings.seed, *role.name.encode()

    def _labelled_by(self, network: Network, examples: Examples) -> Examples:
        """Some blocks of the scans, most of them scribbled ones, with the network's labels."""
        count = max(round(self.recipe.networks.imitated_sites * self.recipe.effort), 2)
        every = [
            Site(scan, box)
            for scan, example in enumerate(examples.scans)
            for box in blocks_of(example.labels)
        ]
        order = np.random.default_rng(self.settings.seed).permutation(len(every))
        shuffled = [every[place] for place in order]
        known = {(site.scan, site.box) for site in examples.sites}
        scribbled = [site for site in shuffled if (site.scan, site.box) in known]
        sites = list(dict.fromkeys(scribbled[: count * 2 // 3] + shuffled))[:count]
        relabel = partial(_relabelled, examples, network)
        return replace(examples, sites=run_tasks("Labelling for the gate", relabel, sorted(sites)))


def _inputs_at(
    features: Histograms, level: int, pyramid: Pyramid, points: np.ndarray
) -> np.ndarray:
    """A network's inputs at the sample of `level` whose cell holds each point."""
    shifts = features.bank.scales.shifts(level)
    return cumulative(features.at(pyramid, points >> shifts << shifts))


def _fit_subset(
    data: TrainingSet, schedule: Schedule, seed: Sequence[int], filters: np.ndarray
) -> Network:
    return fit_network(data.subset(filters), schedule, seed)


def _relabelled(examples: Examples, scorer: Scorer, site: Site) -> Site:
    return site.holding(examples.predict(scorer, site))
