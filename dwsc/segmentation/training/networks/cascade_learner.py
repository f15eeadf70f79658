"""Fitting the default model: a gate, then a fine network on the voxels that the gate finds hard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.learner import Learner, assemble
from dwsc.segmentation.training.networks.context import ContextLearner
from dwsc.segmentation.training.networks.filter_selection import select_filters
from dwsc.segmentation.training.networks.unlabelled import learn_from_unlabelled
from dwsc.segmentation.training.recipe import Candidate, Networks, Role, Swaps
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.segmentation.training.validating.folds import slab_folds
from dwsc.segmentation.training.validating.trials import Trial, run_trial
from dwsc.voxels.cascade import Cascade
from dwsc.voxels.context.gate import ContextGate
from dwsc.voxels.context.network import OUTPUT_LEVEL, ContextNetwork
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import network_filters
from dwsc.voxels.features.filters import Filter
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.training import Schedule, TrainingSet, fit_network, inputs_at
from dwsc.voxels.scorer import Scorer


@dataclass(frozen=True)
class CascadeLearner(Learner):
    """With `kept`, the fine network has those filters, and none are selected.

    With `earlier`, the context network continues from that one.
    """

    kept: FilterBank | None = None
    earlier: ContextNetwork | None = None

    def fit(self, examples: Examples) -> Scorer:
        return self.fit_candidates(examples)[-1]

    def offered_features(self, examples: Examples) -> int:
        # A histogram sums to 1, so its first bin adds nothing.
        return len(self._offered(examples)) * (self.settings.bins - 1)

    def like(self, scorer: Scorer) -> Self:
        effort = min(self.recipe.effort, self.recipe.refit_effort)
        unselected = replace(
            self.recipe.candidates[-1], share=1.0, finest_windows=True, max_radius=None
        )
        quick = self.with_recipe(effort=effort, candidates=(unselected,))
        coarse = scorer.gate.network if isinstance(scorer, Cascade) else None
        earlier = coarse if isinstance(coarse, ContextNetwork) else None
        return replace(quick, kept=scorer.features.bank, earlier=earlier)

    def try_symmetry(self, seen: Examples, held_out: Examples) -> Trial | None:
        role = self.recipe.trials.of_symmetry
        upright = self.with_recipe(symmetric=False)
        turned = self.with_recipe(symmetric=True)
        # Both networks learn from one sample, in bins that allow turning it.
        data = upright._draw(seen, turned.fit_bins(seen, self._offered(seen)), role)
        if data is None:
            return None
        networks = self._fit(data, role, swaps={})
        turned.orient(data.inputs, data.features.bank, seen)
        networks += self._fit(data, role, swaps={})
        size = self.recipe.trials.symmetry_samples
        return run_trial(networks, held_out, role.mix, size, self.settings.seed)

    def fit_candidates(self, examples: Examples) -> list[Scorer]:
        seed = self.settings.seed
        features = self.fit_bins(examples, self._offered(examples))
        swaps = self._choose_swaps(examples, features)
        # Strokes alone teach the context network little, so there the fine network comes first.
        has_scribbles = examples.mode == "scribbles"
        gate = None if has_scribbles else self._fit_gate(examples, swaps)
        # Candidates with the same filters share a network.
        shares = [each.filters_alone for each in self.recipe.candidates]
        distinct = list(dict.fromkeys(shares))
        networks = self._fit_fine(examples, features, swaps, gate, distinct)
        largest = networks[-1]
        if has_scribbles:
            networks, guessed = learn_from_unlabelled(networks, examples, self.recipe, seed)
            gate = self._fit_gate(guessed, swaps, largest.channels)
        elif gate and gate.network.channels != largest.channels and not examples.hidden:
            gate = self._fit_gate(examples, swaps, largest.channels)
        return [
            assemble(gate, networks[distinct.index(share)], candidate)
            for candidate, share in zip(self.recipe.candidates, shares, strict=True)
        ]

    def fit_gate(self, examples: Examples) -> ContextGate | None:
        """A gate alone, for another kind of fine scorer."""
        features = self.fit_bins(examples, self._offered(examples))
        return self._fit_gate(examples, self._choose_swaps(examples, features))

    def _fit_gate(
        self, examples: Examples, swaps: Swaps, channels: Sequence[int] = ()
    ) -> ContextGate | None:
        """The context network, on all channels or on some. A shallow pyramid has none."""
        if self.settings.levels <= OUTPUT_LEVEL:
            return None
        context = self.recipe.context
        channels = self.earlier.channels if self.earlier else channels
        learner = ContextLearner(
            context,
            list(channels or range(len(examples.channels))),
            steps=max(int(self.recipe.effort * context.steps), context.min_steps),
            symmetric=self.recipe.symmetric or swaps.turned,
            seed=self.settings.seed,
        )
        return learner.fit(examples, self.earlier)

    def _offered(self, examples: Examples) -> FilterBank:
        kept = self.kept.filters if self.kept else ()
        return offered_bank(self.settings, examples.scales, len(examples.channels), kept)

    def _choose_swaps(self, examples: Examples, features: Histograms) -> Swaps:
        local_dice = self._local_dice(examples, features)
        return next(row for row in self.recipe.networks.swaps if local_dice >= row.min_local_dice)

    def _local_dice(self, examples: Examples, features: Histograms) -> float:
        """How well nearby texture alone finds the objects' interiors in held-out slabs."""
        role = self.recipe.trials.of_texture
        seen, held_out = slab_folds(examples, 3).split(examples, 1)
        data = self._draw(seen, features, role) if seen.counts.any() else None
        if data is None:
            return 0.0
        [network] = self._fit(data, role, swaps={})
        size = self.recipe.trials.texture_samples
        trial = run_trial([network], held_out, role.mix, size, self.settings.seed)
        [dice] = trial.mean_dice(classes=seen.counts.sum(axis=0) > 0)
        return dice

    def _fit_fine(
        self,
        examples: Examples,
        features: Histograms,
        swaps: Swaps,
        gate: ContextGate | None,
        candidates: list[Candidate],
    ) -> list[Network]:
        """A fine network for each of the `candidates`."""
        networks = self.recipe.networks
        role = networks.fine if gate else networks.ungated
        if examples.counts.sum() < networks.few_voxels:
            role = networks.fine_on_few
        data = self._draw(examples, features, role, gate)
        assert data is not None
        if self.kept:  # only now, since turning a sample takes all the filters
            kept = set(self.kept.filters)
            data = data.subset(np.flatnonzero([each in kept for each in features.bank.filters]))
        select = partial(select_filters, data, self.settings.method, self.recipe.selection)
        [subsets] = run_tasks("Selecting features", select, [candidates])
        width = 2 if len(examples.values) >= networks.several_classes else 1
        return self._fit(data, role, swaps.chances, subsets, width)

    def _draw(
        self, examples: Examples, features: Histograms, role: Role, gate: ContextGate | None = None
    ) -> TrainingSet | None:
        """The training voxels of a role, or None if its mix finds none."""
        networks, augmentation = self.recipe.networks, self.recipe.augmentation
        offered = [each.radius <= (role.max_radius or np.inf) for each in features.bank.filters]
        features = features.subset(np.flatnonzero(offered))
        effort = self.recipe.effort * role.effort
        copies = min(augmentation.copied_voxels / examples.working_voxels, augmentation.max_copies)
        copies = max(int(effort * copies), 1)
        size = min(
            effort * self._crowding(len(examples.values)) * networks.samples,
            copies * examples.counts.sum(),
            networks.max_sample_bytes / features.edges.size,
        )
        measure = partial(inputs_at, features)
        step = f"Sampling for {role.name}"
        seed = self._seed(role)
        draw = Draw(step, role.mix, int(size), features.bank, measure, seed, copies, gate)
        inputs, classes = sample(examples, draw)
        if not len(classes):
            return None
        self.orient(inputs, features.bank, examples)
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
        schedule = Schedule(units, steps, role.dice_weight, swaps, role.optimiser)
        fit = partial(_fit_subset, data, schedule, self._seed(role))
        return run_tasks(f"Fitting {role.name}", fit, subsets or [np.arange(data.inputs.shape[1])])

    def _crowding(self, n_classes: int) -> int:
        return 2 if n_classes >= self.recipe.networks.many_classes else 1

    def _seed(self, role: Role) -> tuple[int, ...]:
        return self.settings.seed, *role.name.encode()


def offered_bank(
    settings: TrainingSettings, scales: Scales, n_channels: int, kept: Sequence[Filter] = ()
) -> FilterBank:
    """The filters of every channel and any `kept` ones, in order of radius."""
    few = n_channels > Networks.max_full_channels
    one = network_filters(scales, settings.levels, settings.window, settings.bank, few)
    filters = [replace(each, channel=channel) for channel in range(n_channels) for each in one]
    in_order = sorted(dict.fromkeys([*filters, *kept]), key=lambda each: each.radius)
    return FilterBank(tuple(in_order), scales)


def _fit_subset(
    data: TrainingSet, schedule: Schedule, seed: Sequence[int], filters: np.ndarray
) -> Network:
    return fit_network(data.subset(filters), schedule, seed)
