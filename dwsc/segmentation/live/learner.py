"""A network that follows the strokes: it measures a voxel once, and keeps its weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.segmentation.live.pyramids import Pyramids
from dwsc.segmentation.live.samples import Sample
from dwsc.segmentation.settings import TrainingSettings
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.networks.network import Network
from dwsc.voxels.networks.training import Optimiser, Schedule, TrainingSet, fit_network, inputs_at
from dwsc.voxels.symmetry import representatives, shuffle_orientations, symmetries


@dataclass(frozen=True)
class LiveRecipe:
    """The constants of the preview. They bound the cost of an update."""

    #: Of the labelled voxels' features.
    kept_bytes: float = 40e6
    #: An update draws so many voxels, and takes so many steps. With more labelled voxels than
    #: that, both grow, by a factor of at most `max_effort`, and the weights decay more slowly.
    drawn_voxels: int = 3000
    first_steps: int = 250
    steps: int = 100
    max_effort: float = 4.0
    #: The least share of the draw that comes from the latest strokes, so that a correction shows.
    latest_share: float = 0.05
    #: A class is drawn in proportion to this power of its voxels.
    class_power: float = 0.5
    units: int = 16
    #: Few strokes are soon learned by heart. So a voxel's wider surroundings are at times swapped
    #: for another's, and more filters are hidden and weights decay faster than in full training.
    swaps: dict[int, float] = field(default_factory=lambda: {2: 0.1, 4: 0.1})
    optimiser: Optimiser = Optimiser(batch_size=128, weight_decay=2.0, filter_dropout=0.6)
    #: Bins are chosen again when the labelled voxels have doubled, while few chunks hold them.
    few_chunks: int = 32
    voxels_for_bins: int = 2000
    chunks_for_bins: int = 8
    #: Passes of the blur within a plane, unless the option `smoothing` is given.
    smoothing: int = 1
    #: The share of the voxels that is mirrored and turned, unless `symmetry` is yes or no. So a
    #: texture is known in any direction, while left and right can still be told apart.
    turned_share: float = 0.5


class LiveLearner:
    """Class k of the `network` has the label `values[k]`."""

    def __init__(
        self, pyramids: Pyramids, bank: FilterBank, settings: TrainingSettings, recipe: LiveRecipe
    ) -> None:
        self.network: Network | None = None
        self.values = np.empty(0, int)
        self.updates = 0
        self._pyramids = pyramids
        self._settings = settings
        self._recipe = recipe
        self._features = Histograms(bank, np.zeros((len(bank), settings.bins - 1), np.float32))
        self._orders = symmetries(bank, pyramids.view.equal_axes)
        if settings.symmetry == "no":
            self._orders = self._orders[:1]
        self._binned = Sample(*np.empty((4, 0)))  # the sample when the bins were chosen
        self._learned = np.empty(0, np.intp)  # the voxels of the last fit
        self._forget_features()

    def fit(self, sample: Sample, n_chunks: int, is_stale: Callable[[], bool]) -> bool:
        """Learn from a `sample` of so many chunks. Give up, with False, once it `is_stale`."""
        if self._needs_bins(sample, n_chunks):
            self._choose_bins(sample)
        sample = sample.thinned(int(self._recipe.kept_bytes / self._features.edges.size))
        if not self._measure(sample.indices, is_stale):
            return False
        values, classes = np.unique(sample.labels, return_inverse=True)
        start = self.network
        if not start or start.features is not self._features or set(values) != set(self.values):
            start = None
        self.network = self._fitted(sample, classes.astype(np.uint8), start)
        self.values = values
        self.updates += 1
        self._learned = sample.indices
        return True

    def _fitted(self, sample: Sample, classes: np.ndarray, start: Network | None) -> Network:
        recipe = self._recipe
        seed = self._settings.seed, self.updates
        rng = np.random.default_rng(seed)
        effort = min(max(len(classes) / recipe.drawn_voxels, 1), recipe.max_effort)

        is_latest = ~np.isin(sample.indices, self._learned)
        chances = _chances(sample.weights, classes, is_latest, recipe)
        drawn = rng.choice(len(classes), int(effort * recipe.drawn_voxels), p=chances)
        inputs = self._turned_inputs(sample.indices[drawn], rng)
        data = TrainingSet(self._features, inputs, classes[drawn], np.ones(classes.max() + 1, bool))

        steps = int(effort * (recipe.steps if start else recipe.first_steps))
        optimiser = replace(recipe.optimiser, weight_decay=recipe.optimiser.weight_decay / effort)
        schedule = Schedule(recipe.units, steps, swaps=recipe.swaps, optimiser=optimiser)
        return fit_network(data, schedule, seed, start)

    def _needs_bins(self, sample: Sample, n_chunks: int) -> bool:
        """New bins mean measuring every stroke again, which is quick only while they are few."""
        has_doubled = len(sample.labels) >= 2 * len(self._binned.labels)
        has_new_class = not np.isin(sample.labels, self._binned.labels).all()
        is_quick = n_chunks <= self._recipe.few_chunks
        return not len(self._binned.labels) or (is_quick and (has_doubled or has_new_class))

    def _choose_bins(self, sample: Sample) -> None:
        """At the quantiles of the responses, in which all the classes count alike."""
        bank = self._features.bank
        rng = np.random.default_rng(self._settings.seed)
        values = np.unique(sample.labels)
        size = self._recipe.voxels_for_bins // len(values)
        drawn = [rng.choice(self._few_places(sample, value, rng), size) for value in values]
        indices, repeats = np.unique(np.concatenate(drawn), return_inverse=True)
        responses = np.empty((len(indices), len(bank)), np.float32)
        points = self._points(indices)
        for members, rows in self._pyramids.measure(partial(responses_at, bank), points):
            responses[members] = rows
        responses = responses[repeats]
        shuffle_orientations(responses, self._orders, rng)
        edges = quantile_edges(responses, self._settings.bins)
        self._features = Histograms(bank, edges[representatives(self._orders)])
        self._binned = sample
        self._forget_features()

    def _few_places(self, sample: Sample, value: int, rng: np.random.Generator) -> np.ndarray:
        """The voxels of a class in a few chunks, since each place costs a pyramid."""
        members = np.flatnonzero(sample.labels == value)
        by_chunk = np.split(members, np.flatnonzero(sample.ranks[members] < 1)[1:])
        chosen = rng.permutation(len(by_chunk))[: self._recipe.chunks_for_bins]
        return sample.indices[np.concatenate([by_chunk[number] for number in chosen])]

    def _forget_features(self) -> None:
        self._indices = np.empty(0, np.intp)
        self._inputs = np.empty((0, *self._features.edges.shape), np.uint8)

    def _measure(self, indices: np.ndarray, is_stale: Callable[[], bool]) -> bool:
        """Keep the inputs of just these voxels. Those measured before giving up are kept too."""
        is_needed = np.isin(self._indices, indices)
        new = indices[~np.isin(indices, self._indices)]
        known, inputs = [self._indices[is_needed]], [self._inputs[is_needed]]
        measure = partial(inputs_at, self._features)
        for members, rows in self._pyramids.measure(measure, self._points(new)):
            known.append(new[members])
            inputs.append(rows)
            if is_stale():
                break
        self._indices, self._inputs = np.concatenate(known), np.concatenate(inputs)
        return len(self._indices) == len(indices) and not is_stale()

    def _turned_inputs(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The inputs of measured voxels, of which some are mirrored and turned at random."""
        order = np.argsort(self._indices)
        inputs = self._inputs[order[np.searchsorted(self._indices[order], indices)]]
        share = 1 if self._settings.symmetry == "yes" else self._recipe.turned_share
        shuffle_orientations(inputs[: int(share * len(inputs))], self._orders, rng)
        return inputs

    def _points(self, indices: np.ndarray) -> np.ndarray:
        """The standard voxels (n, 3) at flat stored `indices`."""
        view = self._pyramids.view
        orientation = view.orientation
        stored = np.column_stack(np.unravel_index(indices, view.scan.grid.shape))
        points = stored[:, orientation.axes]
        return np.where(orientation.flips, np.subtract(orientation.shape, 1) - points, points)


def _chances(
    weights: np.ndarray, classes: np.ndarray, is_latest: np.ndarray, recipe: LiveRecipe
) -> np.ndarray:
    """For each voxel of a sample to be drawn. One counts as the root of those it stands for."""
    chances = np.sqrt(weights)
    chances *= (np.bincount(classes, chances) ** (recipe.class_power - 1))[classes]
    chances /= chances.sum()
    if 0 < (share := chances[is_latest].sum()) < recipe.latest_share:
        chances[is_latest] *= recipe.latest_share / share
    return chances / chances.sum()
