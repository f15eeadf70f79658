"""The interface of training: from labelled examples to a scorer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Mix, TrainingRecipe
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.scorer import Scorer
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
        """A scorer with a score for each of `examples.values`."""

    @abstractmethod
    def offered_features(self, examples: Examples) -> int:
        """How many features it selects from."""

    def fit_candidates(self, examples: Examples) -> list[Scorer]:
        """The scorers among which validation chooses, the cheapest first."""
        return [self.fit(examples)]

    def keeping(self, candidate: int) -> Self:
        """The learner whose `fit` gives that one of the candidates."""
        return self

    def like(self, scorer: Scorer) -> Self:
        """A quick learner that keeps the choices behind an earlier `scorer`."""
        return self

    def with_effort(self, effort: float) -> Self:
        return replace(self, recipe=replace(self.recipe, effort=effort))

    def fit_bins(self, examples: Examples, bank: FilterBank) -> Histograms:
        """The features of a `bank`, with bins at the quantiles of a class-balanced sample."""
        size = self.recipe.sampling.edge_samples
        measure = partial(responses_at, bank)
        draw = Draw("Choosing bins", Mix(classes=1), size, bank, measure, (self.settings.seed, 0))
        responses, _ = sample(examples, draw)
        if not self.recipe.augmentation.symmetric:
            return Histograms(bank, quantile_edges(responses, self.settings.bins))
        orders = symmetries(bank, examples.equal_axes)
        shuffle_orientations(responses, orders, np.random.default_rng(self.settings.seed))
        edges = quantile_edges(responses, self.settings.bins)
        return Histograms(bank, edges[representatives(orders)])
