"""The interface of training: from labelled examples to a scorer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Candidate, Mix, TrainingRecipe
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.segmentation.training.validating.trials import Trial
from dwsc.voxels.cascade import Cascade
from dwsc.voxels.context.gate import ContextGate
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.smoothing import Smoothed
from dwsc.voxels.symmetry import representatives, shuffle_orientations, symmetries


@dataclass(frozen=True)
class Learner(ABC):
    """Fits a scorer to examples. Validation, clean-up and calibration are done around it.

    A subclass defines the two abstract methods. It must learn from nothing but the examples that
    it is given, and draw every random choice from `settings.seed`.
    """

    settings: TrainingSettings
    recipe: TrainingRecipe

    @abstractmethod
    def fit(self, examples: Examples) -> Scorer:
        """A scorer for `examples.values`: that of the last of the recipe's candidates."""

    @abstractmethod
    def offered_features(self, examples: Examples) -> int:
        """How many features it selects from."""

    def fit_candidates(self, examples: Examples) -> list[Scorer]:
        """A scorer for each of the recipe's candidates, among which validation chooses."""
        return [self.with_recipe(candidates=(c,)).fit(examples) for c in self.recipe.candidates]

    def try_symmetry(self, seen: Examples, held_out: Examples) -> Trial | None:
        """How quick fits to `seen` do on `held_out`: first without symmetry, then with it."""
        return None

    def like(self, scorer: Scorer) -> Self:
        """A quick learner that keeps the choices behind an earlier `scorer`."""
        return self

    def with_recipe(self, **changes: Any) -> Self:
        return replace(self, recipe=replace(self.recipe, **changes))

    def fit_bins(self, examples: Examples, bank: FilterBank) -> Histograms:
        """The features of a `bank`, with bins at the quantiles of a class-balanced sample."""
        size = self.recipe.sampling.edge_samples
        measure = partial(responses_at, bank)
        draw = Draw("Choosing bins", Mix(classes=1), size, bank, measure, (self.settings.seed, 0))
        responses, _ = sample(examples, draw)
        self.orient(responses, bank, examples)
        edges = quantile_edges(responses, self.settings.bins)
        if self.recipe.symmetric:
            edges = edges[representatives(symmetries(bank, examples.equal_axes))]
        return Histograms(bank, edges)

    def orient(self, rows: np.ndarray, bank: FilterBank, examples: Examples) -> None:
        """In a symmetric task, mirror and turn the `rows` (samples, filters, ...) at random."""
        if self.recipe.symmetric:
            rng = np.random.default_rng([self.settings.seed, len(rows)])
            shuffle_orientations(rows, symmetries(bank, examples.equal_axes), rng)


def assemble(gate: ContextGate | None, fine: Scorer, candidate: Candidate) -> Scorer:
    """The `fine` scorer behind any `gate`, with the smoothing and the weight of a `candidate`."""
    if candidate.smoothing:
        fine = Smoothed(fine, candidate.smoothing)
    return Cascade(gate, fine, candidate.context) if gate else fine
