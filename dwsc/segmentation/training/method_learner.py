"""The thesis's models: any selection method, fitted to the histograms of a few voxels."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.feature_selection import RFE
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import scale

from dwsc.base.errors import InputError
from dwsc.estimators.scores import with_reference_class
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.learner import Learner, assemble
from dwsc.segmentation.training.networks.cascade_learner import CascadeLearner
from dwsc.segmentation.training.recipe import Mix
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.validation.methods import estimator_of
from dwsc.validation.search import Tuned, support_of, tune
from dwsc.voxels.context.gate import ContextGate
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import texture_filters
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.networks.network import Network
from dwsc.voxels.nonlinear import NEVER_WINS, NonlinearScorer
from dwsc.voxels.scorer import Scorer

_LINEAR_PROGRAMS = ("rlp", "l1", "fsv", "quadratic-fsv")
_NONLINEAR = ("quadratic-fsv", "gaussian-svm", "chi2-svm", "alignment", "ranking")


@dataclass(frozen=True)
class MethodLearner(Learner):
    """Outside the thesis preset, a gate settles the easy voxels and the method the others."""

    def offered_features(self, examples: Examples) -> int:
        return len(self.offered(examples)) * self.settings.bins

    def offered(self, examples: Examples) -> FilterBank:
        """The texture filters of every channel."""
        settings = self.settings
        texture = texture_filters(examples.scales, settings.levels, settings.window, settings.bank)
        channels = range(len(examples.channels))
        filters = [replace(each, channel=channel) for channel in channels for each in texture]
        return FilterBank(tuple(filters), examples.scales)

    def fit(self, examples: Examples) -> Scorer:
        method, seed = self.settings.method, self.settings.seed
        self._check_classes(examples)
        gate = self._fit_gate(examples)
        features = self.fit_bins(examples, self.offered(examples))
        X, classes = self.draw(examples, features, gate)
        found, y = np.unique(classes, return_inverse=True)
        columns = self._preselected(X, y) if method == "quadratic-fsv" else np.arange(X.shape[1])
        tuned = tune(estimator_of(method, seed), X[:, columns], y, tuning="thesis", seed=seed)
        present = np.isin(np.arange(len(examples.values)), found)  # a fold may lack a class
        fine: Scorer
        if method in _NONLINEAR:
            fine = _nonlinear_scorer(tuned, features, columns, present)
        else:
            fine = _linear_scorer(tuned, features, present)
        return assemble(gate, fine, self.recipe.candidates[-1])

    def draw(
        self, examples: Examples, features: Histograms, gate: ContextGate | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features of the training voxels, (n, filters * bins), and their classes."""
        methods = self.recipe.methods
        most = methods.max_voxels
        if self.settings.method in _LINEAR_PROGRAMS:
            most = methods.max_voxels_of_linear_programs
        n_classes = int(examples.counts.any(axis=0).sum())
        size = int(self.recipe.effort * min(methods.voxels_a_class * n_classes, most))
        mix = methods.with_background if examples.has_background else Mix(classes=1)
        if gate:
            mix = methods.behind_a_gate
        seed = (self.settings.seed, 1)
        draw = Draw("Sampling voxels", mix, size, features.bank, features.at, seed, gate=gate)
        histograms, classes = sample(examples, draw)
        self.orient(histograms, features.bank, examples)
        return histograms.reshape(len(classes), -1), classes

    def _check_classes(self, examples: Examples) -> None:
        most = self.recipe.methods.max_classes
        if len(examples.values) > most:
            is_thesis = self.settings.preset == "thesis"
            choice = "`preset='thesis'`" if is_thesis else f"`method='{self.settings.method}'`"
            raise InputError(
                f"{choice} takes at most {most} classes, but the labels give "
                f"{len(examples.values)}. Pick some with `classes`, or use the default method "
                "and preset."
            )

    def _fit_gate(self, examples: Examples) -> ContextGate | None:
        if not examples.has_background or self.settings.preset == "thesis":
            return None
        learner = CascadeLearner(self.settings, self.recipe)
        return learner.with_recipe(effort=self.recipe.methods.gate_effort).fit_gate(examples)

    def _preselected(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The columns that last longest when a ridge classifier drops its weakest in turn."""
        count = min(self.recipe.methods.quadratic_features, X.shape[1])
        ridge = RidgeClassifier(alpha=len(y) / 10)
        elimination = RFE(ridge, n_features_to_select=count, step=0.02)
        return elimination.fit(scale(X.astype(float)), y).get_support(indices=True)


def _nonlinear_scorer(
    tuned: Tuned, features: Histograms, columns: np.ndarray, present: np.ndarray
) -> NonlinearScorer:
    """The estimator was fitted to these `columns` of the flattened features."""
    support = support_of(tuned.estimator, tuned.scaling)
    used = np.zeros(features.shape, bool)
    used.flat[columns[support]] = True
    filters = np.flatnonzero(used.any(axis=1))
    return NonlinearScorer(
        features.subset(filters),
        used[filters],
        tuned.scaling.mean[support],
        tuned.scaling.factor[support],
        np.flatnonzero(support),
        tuned.estimator,
        present,
    )


def _linear_scorer(tuned: Tuned, features: Histograms, present: np.ndarray) -> Network:
    """The estimator's weights, with its standardisation folded into them."""
    estimator, scaling = tuned.estimator, tuned.scaling
    coef = estimator.coef_ * support_of(estimator, scaling) * scaling.factor
    fitted = np.column_stack([coef, estimator.intercept_ - coef @ scaling.mean])
    rows = np.zeros((len(present), fitted.shape[1]))
    rows[:, -1] = NEVER_WINS
    rows[present] = with_reference_class(fitted) if len(fitted) == 1 else fitted
    return Network.linear(features, rows[:, :-1].T.reshape(*features.shape, -1), rows[:, -1])
