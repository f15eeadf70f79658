"""The thesis's model: a sparse linear SVM on the local histograms of 500 voxels a class."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.errors import InputError
from dwsc.segmentation.examples import Examples
from dwsc.segmentation.learning import fit_edges, model_of
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.sampling import Draw, Mix, sample
from dwsc.segmentation.settings import TrainingSettings
from dwsc.svm.scores import with_reference_class
from dwsc.texture.channels import bank_of, steerable_channels
from dwsc.texture.histograms import histograms_at
from dwsc.texture.network import Network
from dwsc.validation.grid import fit_on_grid

_VOXELS_A_CLASS = 500
_MOST_CLASSES = 8


@dataclass(frozen=True)
class ThesisLearner:
    settings: TrainingSettings
    folds: int = 2

    def for_validation(self) -> "ThesisLearner":
        return self

    def only(self, candidate: int) -> "ThesisLearner":
        return self

    def like(self, model: VoxelModel) -> "ThesisLearner":
        return self

    @property
    def channels(self) -> np.ndarray:
        return np.array(steerable_channels(self.settings.levels, self.settings.window, self.settings.bank))

    def fit(self, examples: Examples, counts: np.ndarray) -> list[VoxelModel]:
        if len(examples.values) > _MOST_CLASSES:
            raise InputError(
                f"--preset thesis takes at most {_MOST_CLASSES} classes, but the labels give {len(examples.values)}. "
                "Pick some with --classes, or use the default preset."
            )
        bank, edges = bank_of(self.channels), fit_edges(examples, counts, self.channels, self.settings)
        size, measure = _VOXELS_A_CLASS * int(counts.any(axis=0).sum()), partial(histograms_at, bank, edges)
        draw = Draw("Sampling voxels", Mix(classes=1), size, bank, measure, (self.settings.seed, 1))
        histograms, classes = sample(examples, counts, draw)
        present, y = np.unique(classes, return_inverse=True)
        X = histograms.reshape(len(y), -1).astype(float)
        mean, spread = X.mean(axis=0), np.where(X.std(axis=0) > 1e-6, X.std(axis=0), np.inf)
        fit = fit_on_grid((X - mean) / spread, y, self.settings.method.removeprefix("l2-"), self.settings.seed)
        coef = fit.coef * fit.support / spread
        rows = np.column_stack([coef, fit.intercept - coef @ mean])
        # A class that a fold lacks gets a score that never wins.
        scores = np.zeros((len(examples.values), rows.shape[1]))
        scores[:, -1] = -1e4
        scores[present] = with_reference_class(rows) if len(rows) == 1 else rows
        weights = scores[:, :-1].T.reshape(*histograms.shape[1:], -1)
        return [model_of(examples, None, Network.linear(self.channels, edges, weights, scores[:, -1]))]
