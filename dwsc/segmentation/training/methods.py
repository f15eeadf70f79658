"""The thesis's models: any selection method, fitted to the local histograms of a small sample of voxels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dwsc.base.errors import InputError
from dwsc.estimators.scores import with_reference_class
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.nonlinear import NEVER_WINS, NonlinearScorer
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.learning import CascadeLearner, fit_edges, model_of
from dwsc.segmentation.training.sampling import Draw, Mix, sample
from dwsc.validation.methods import estimator_of
from dwsc.validation.search import Tuned, support_of, tune
from dwsc.voxels.features.bands import bank_of
from dwsc.voxels.features.channels import texture_channels
from dwsc.voxels.features.histograms import histograms_at
from dwsc.voxels.networks.network import Network

_VOXELS_A_CLASS, _MOST_VOXELS = 500, 2000
_MOST_CLASSES = 8
_LINEAR_PROGRAMS = (
    "rlp",
    "l1",
    "fsv",
    "quadratic-fsv",
)  # their time grows steeply, so they take half as many at most
_GATE_EFFORT = 0.5
_NONLINEAR = ("quadratic-fsv", "gaussian-svm", "chi2-svm", "alignment", "ranking")
_QUADRATIC_FEATURES = 12
#: The background of a whole scan is vast and varied, and an even share of the sample would leave most of it unseen.
_WITH_BACKGROUND = Mix(objects=0.3, border=0.1, surroundings=0.2, uniform=0.4)
_BEHIND_A_GATE = Mix(objects=0.25, border=0.1, uniform=0.05, unsure=0.6)


@dataclass(frozen=True)
class MethodLearner:
    """Outside the thesis preset, a gate settles the easy voxels of whole scans, and the method learns the others."""

    settings: TrainingSettings
    folds: int = 2
    effort: float = 1.0  # scales the sample

    def for_validation(self) -> "MethodLearner":
        return replace(self, effort=0.5)

    def only(self, candidate: int) -> "MethodLearner":
        return self

    def like(self, model: VoxelModel) -> "MethodLearner":
        return self

    @property
    def channels(self) -> np.ndarray:
        return np.array(
            texture_channels(self.settings.levels, self.settings.window, self.settings.bank)
        )

    @property
    def offered_features(self) -> int:
        return len(self.channels) * self.settings.bins

    def fit(self, examples: Examples, counts: np.ndarray) -> list[VoxelModel]:
        method, seed, is_thesis = (
            self.settings.method,
            self.settings.seed,
            self.settings.preset == "thesis",
        )
        if len(examples.values) > _MOST_CLASSES:
            choice = "--preset thesis" if is_thesis else f"--method {method}"
            raise InputError(
                f"{choice} takes at most {_MOST_CLASSES} classes, but the labels give {len(examples.values)}. "
                "Pick some with --classes, or use the default method and preset."
            )
        gated = examples.values[0] == 0 and not is_thesis
        gate = (
            CascadeLearner(self.settings, effort=_GATE_EFFORT).fit_gate(examples, counts)
            if gated
            else None
        )
        edges = fit_edges(examples, counts, self.channels, self.settings)
        X, classes = self._draw(examples, counts, edges, gate)
        present, y = np.unique(classes, return_inverse=True)
        offered = _preselected(X, y) if method == "quadratic-fsv" else np.arange(X.shape[1])
        tuned = tune(estimator_of(method, seed), X[:, offered], y, tuning="thesis", seed=seed)
        known = np.isin(np.arange(len(examples.values)), present)  # a fold may lack a class
        return [model_of(examples, gate, self._scorer(tuned, edges, offered, known))]

    def _draw(
        self, examples: Examples, counts: np.ndarray, edges: np.ndarray, gate: Network | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features of the training voxels, (n, channels * bins), and their classes."""
        bank, most = (
            bank_of(self.channels),
            _MOST_VOXELS // (2 if self.settings.method in _LINEAR_PROGRAMS else 1),
        )
        size = int(self.effort * min(_VOXELS_A_CLASS * int(counts.any(axis=0).sum()), most))
        mix = (
            _BEHIND_A_GATE
            if gate
            else _WITH_BACKGROUND
            if examples.values[0] == 0
            else Mix(classes=1)
        )
        measure, seed = partial(histograms_at, bank, edges), (self.settings.seed, 1)
        histograms, classes = sample(
            examples, counts, Draw("Sampling voxels", mix, size, bank, measure, seed, 1, gate)
        )
        return histograms.reshape(len(classes), -1), classes

    def _scorer(
        self, tuned: Tuned, edges: np.ndarray, offered: np.ndarray, present: np.ndarray
    ) -> Network | NonlinearScorer:
        estimator, scaling, shape = tuned.estimator, tuned.scaling, (len(edges), self.settings.bins)
        support = support_of(estimator, scaling)
        if self.settings.method in _NONLINEAR:
            selected = np.isin(np.arange(np.prod(shape)), offered[support]).reshape(shape)
            used = selected.any(axis=1)
            standardising = scaling.mean[support], scaling.factor[support], np.flatnonzero(support)
            return NonlinearScorer(
                self.channels[used], edges[used], selected[used], *standardising, estimator, present
            )
        coef = estimator.coef_ * support * scaling.factor
        rows = np.column_stack([coef, estimator.intercept_ - coef @ scaling.mean])
        scores = np.zeros((len(present), rows.shape[1]))
        scores[:, -1] = NEVER_WINS
        scores[present] = with_reference_class(rows) if len(rows) == 1 else rows
        return Network.linear(
            self.channels, edges, scores[:, :-1].T.reshape(*shape, -1), scores[:, -1]
        )


def _preselected(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The features that a ridge classifier keeps longest, when its weakest are dropped in turn."""
    from sklearn.feature_selection import RFE
    from sklearn.linear_model import RidgeClassifier
    from sklearn.preprocessing import scale

    ridge = RidgeClassifier(alpha=len(y) / 10)
    elimination = RFE(ridge, n_features_to_select=min(_QUADRATIC_FEATURES, X.shape[1]), step=0.02)
    return elimination.fit(scale(X.astype(float)), y).get_support(indices=True)
