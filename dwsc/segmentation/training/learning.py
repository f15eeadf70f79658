"""Fitting the default model: a gate, then a fine network on the voxels that the gate finds hard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.labels import blocks_of
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.nonlinear import NonlinearScorer
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.channel_selection import Budget, select_channels
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.folds import slab_folds
from dwsc.segmentation.training.sampling import Draw, Mix, census, sample
from dwsc.segmentation.training.sites import Site
from dwsc.voxels.features.bands import Bank, bank_of
from dwsc.voxels.features.channels import Channel, context_channels, texture_channels
from dwsc.voxels.features.histograms import histograms_at, responses_at
from dwsc.voxels.features.streaming import Reader
from dwsc.voxels.networks.cascade import GATE_LEVEL
from dwsc.voxels.networks.descent import Schedule, cumulative, fit_network
from dwsc.voxels.networks.network import Network

_EDGE_SAMPLES = 6000
_SAMPLES = 200_000
_COPIED_VOXELS = 128e6  # in all the copies of all the sites
_MOST_COPIES = 48
_IMITATED_SITES = 6
_FEW_VOXELS = (
    30_000  # so few are all used, as they were drawn: seeking hard ones among them only overfits
)


class _Role(NamedTuple):
    """How one of the networks is trained. It is offered the channels from `level` on that reach at most `radius`."""

    name: str
    mix: Mix
    level: int = 0
    radius: float = np.inf
    effort: float = 1.0
    dice_weight: float = 2.0


_GATE = _Role(
    "the gate",
    Mix(objects=0.2, border=0.1, surroundings=0.25, uniform=0.45),
    GATE_LEVEL,
    effort=0.6,
    dice_weight=0,
)
_FINE = _Role("the network", Mix(objects=0.25, border=0.15, uniform=0.07, unsure=0.53))
_FINE_ON_FEW = _Role("the network", Mix(objects=0.05, uniform=0.95), dice_weight=0)
_PROBE = _Role("a texture test", Mix(interior=1), radius=8, effort=0.1)

#: From few scans a network can learn where things happen to lie, and then fail on another layout. So the better that
#: nearby texture alone tells the classes apart (the probe's Dice), the more often a sample's wider surroundings are
#: swapped for another's. Each row has that Dice, then the swaps of the gate and of the fine network.
_SWAPS: list[tuple[float, dict[int, float], dict[int, float]]] = [
    (0.94, {4: 0.7}, {8: 0.3, 16: 0.1}),
    (0.75, {16: 0.1}, {8: 0.1, 16: 0.1}),
    (0.0, {}, {}),
]


def fit_edges(
    examples: Examples, counts: np.ndarray, channels: np.ndarray, settings: TrainingSettings
) -> np.ndarray:
    """Bin edges at the quantiles of a class-balanced sample."""
    bank = bank_of(channels)
    draw = Draw(
        "Choosing bins",
        Mix(classes=1),
        _EDGE_SAMPLES,
        bank,
        partial(responses_at, bank),
        (settings.seed, 0),
    )
    return quantile_edges(sample(examples, counts, draw)[0], settings.bins)


def model_of(
    examples: Examples, gate: Network | None, network: Network | NonlinearScorer
) -> VoxelModel:
    return VoxelModel(
        *(examples.values, examples.names, examples.spacing, examples.intensities, gate, network),
        is_planar=all(one.view.scan.grid.shape[0] == 1 for one in examples.scans),
    )


@dataclass(frozen=True)
class CascadeLearner:
    """It fits a candidate for each of the `budgets`, cheapest first. `effort` scales its samples and steps."""

    settings: TrainingSettings
    budgets: tuple[Budget, ...] = (Budget(0.35, False), Budget(0.7, False), Budget())
    effort: float = 1.0
    folds: int = 4
    chosen: np.ndarray | None = None  # the channels of the fine network, if they are settled

    def for_validation(self) -> "CascadeLearner":
        return replace(self, effort=self.effort / 2)

    def only(self, candidate: int) -> "CascadeLearner":
        return replace(self, budgets=(self.budgets[candidate],))

    def like(self, model: VoxelModel) -> "CascadeLearner":
        """A quick learner of a model with the same channels."""
        return replace(
            self, budgets=(Budget(),), effort=min(self.effort, 0.35), chosen=model.network.channels
        )

    @property
    def channels(self) -> np.ndarray:
        levels = self.settings.levels
        channels = dict.fromkeys(
            texture_channels(levels, self.settings.window, self.settings.bank)
            + context_channels(levels)
        )
        return np.array(sorted(channels, key=lambda channel: channel.radius))

    @property
    def offered_features(self) -> int:
        """A histogram sums to 1, so its first bin adds nothing."""
        return len(self.channels) * (self.settings.bins - 1)

    def fit(self, examples: Examples, counts: np.ndarray) -> list[VoxelModel]:
        edges = fit_edges(examples, counts, self.channels, self.settings)
        gate, gate_swaps, fine_swaps = self._gate_and_swaps(examples, counts, edges)
        fine = (
            _FINE_ON_FEW
            if counts.sum() < _FEW_VOXELS
            else _FINE
            if gate
            else _FINE._replace(mix=_GATE.mix)
        )
        networks = self._fit(examples, counts, edges, fine, fine_swaps, self.budgets, gate)
        models = [model_of(examples, gate, network) for network in networks]
        if examples.mode != "scribbles" or examples.hidden or not gate:
            return models
        # Scribbles seldom show where objects end, so the gate learns that from the fine network.
        imitated = [_predicted(examples, replace(model, gate=None), self) for model in models]
        gates = [self._fit(given, census(given), edges, _GATE, gate_swaps)[0] for given in imitated]
        return [replace(model, gate=gate) for model, gate in zip(models, gates, strict=True)]

    def fit_gate(self, examples: Examples, counts: np.ndarray) -> Network | None:
        return self._gate_and_swaps(
            examples, counts, fit_edges(examples, counts, self.channels, self.settings)
        )[0]

    def _gate_and_swaps(
        self, examples: Examples, counts: np.ndarray, edges: np.ndarray
    ) -> tuple[Network | None, dict[int, float], dict[int, float]]:
        local_dice = self._local_dice(examples, edges)
        _, gate_swaps, fine_swaps = next(row for row in _SWAPS if local_dice >= row[0])
        gate = (
            None
            if self.settings.levels <= GATE_LEVEL
            else self._fit(examples, counts, edges, _GATE, gate_swaps)[0]
        )
        return gate, gate_swaps, fine_swaps

    def _local_dice(self, examples: Examples, edges: np.ndarray) -> float:
        """The objects' mean Dice on held-out slabs, away from borders, for a network that sees only nearby texture."""
        seen, held_out = slab_folds(examples, 3).split(examples, 1)
        seen_counts = census(seen)
        for probe in self._fit(seen, seen_counts, edges, _PROBE, {}) if seen_counts.any() else ():
            draw = Draw(
                "Testing texture", _PROBE.mix, 20_000, probe.bank, probe.at, (self.settings.seed, 1)
            )
            scores, truth = sample(held_out, census(held_out), draw)
            count = partial(np.bincount, minlength=len(examples.values))
            if (judged := examples.is_object & seen_counts.any(axis=0) & (count(truth) > 0)).any():
                predicted = scores.argmax(axis=1)
                return float(
                    np.mean(
                        2
                        * count(truth[predicted == truth])[judged]
                        / (count(truth) + count(predicted))[judged]
                    )
                )
        return 0.0

    def _fit(
        self,
        examples: Examples,
        counts: np.ndarray,
        edges: np.ndarray,
        role: _Role,
        swaps: dict[int, float],
        budgets: Sequence[Budget] = (),
        gate: Network | None = None,
    ) -> list[Network]:
        """A network for each budget (or one with all its channels), or none if its mix finds no voxel."""
        offered = [
            Channel(*row).radius <= role.radius and row[0] >= role.level for row in self.channels
        ]
        if budgets and self.chosen is not None:
            offered = (self.channels[:, None] == self.chosen).all(axis=2).any(axis=1).tolist()
        channels, edges, bank = (
            self.channels[offered],
            edges[offered],
            bank_of(self.channels[offered]),
        )
        effort, classes = self.effort * role.effort, len(examples.values)
        seed = (self.settings.seed, *role.name.encode())
        voxels = sum(
            examples.work_in(site)
            for site, known in zip(examples.sites, counts, strict=True)
            if known.any()
        )
        copies = max(int(effort * min(_COPIED_VOXELS / voxels, _MOST_COPIES)), 1)
        crowding = 1 if classes <= 10 else 2
        size = int(min(effort * crowding * _SAMPLES, copies * counts.sum()))
        measure = partial(_inputs_at, bank, edges, role.level)
        draw = Draw(f"Sampling for {role.name}", role.mix, size, bank, measure, seed, copies, gate)
        inputs, truth = sample(examples, counts, draw)
        if not len(truth):
            return []
        kept = [np.arange(len(channels))]
        if budgets:
            [kept] = run_tasks(
                "Selecting features",
                partial(select_channels, channels, inputs, truth, self.settings.method),
                [budgets],
            )
        units = crowding * (32 if budgets and classes > 3 else 16)
        schedule = Schedule(
            units, max(len(truth) // 50, int(1000 * effort), 300), role.dice_weight, swaps
        )
        fit = partial(
            fit_network, channels, edges, inputs, truth, examples.is_object, schedule, seed
        )
        return run_tasks(f"Fitting {role.name}", fit, kept)


def _inputs_at(
    bank: Bank, edges: np.ndarray, level: int, pyramid: Sequence[Reader], points: np.ndarray
) -> np.ndarray:
    """A network's inputs at the sample of `level` whose cell holds each point."""
    return cumulative(histograms_at(bank, edges, pyramid, points >> level << level))


def _predicted(examples: Examples, model: VoxelModel, learner: CascadeLearner) -> Examples:
    """Some blocks of the scans, scribbled ones first, labelled by `model`."""
    count = max(round(_IMITATED_SITES * learner.effort), 2)
    every = [
        Site(scan, box)
        for scan, example in enumerate(examples.scans)
        for box in blocks_of(example.labels)
    ]
    shuffled = [
        every[i] for i in np.random.default_rng(learner.settings.seed).permutation(len(every))
    ]
    known = {site[:2] for site in examples.sites}
    scribbled = [site for site in shuffled if site[:2] in known][: count * 2 // 3]
    sites = sorted(list(dict.fromkeys(scribbled + shuffled))[:count])
    return replace(
        examples,
        sites=run_tasks("Labelling for the gate", partial(_relabelled, examples, model), sites),
    )


def _relabelled(examples: Examples, model: VoxelModel, site: Site) -> Site:
    return site.holding(predict_site(examples, model, site))


def predict_site(examples: Examples, model: VoxelModel, site: Site) -> np.ndarray:
    """The classes of a site, in the standard orientation."""
    view = examples.scans[site.scan].view
    stored = view.orientation.stored_box(site.box)
    [(_, classes)] = view.slabs(
        partial(model.classes, view), model.reaches, stored, stored.shape[0]
    )
    return np.ascontiguousarray(view.orientation.standard(classes))
