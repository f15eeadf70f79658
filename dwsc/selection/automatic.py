"""The selector that chooses its own method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from dwsc.base.errors import InputError
from dwsc.estimators.tuning import Point
from dwsc.selection.base import Selector
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.linear import LinearFit
from dwsc.selection.race.entries import Training
from dwsc.selection.race.running import run_race
from dwsc.svm.machine import KernelFit

_LARGEST = 1e12  # sums of squares must fit single precision


@dataclass(frozen=True)
class AutoFit:
    """The winner of a race: a `model` of the columns in `support`, whose scores become logits."""

    method: str
    parameters: Point
    standings: list[dict[str, Any]]
    support: np.ndarray  # (d,)
    model: LinearFit | KernelFit
    sharpness: float
    n_iter: int
    gap: float
    converged: bool

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, n_classes) scores whose argmax is the prediction."""
        return self.sharpness * self.model.class_scores(X[:, self.support].astype(float))


class AutoSelector(Selector):
    """Chooses among linear and nonlinear selectors, and their parameters, by held-out rows.

    l2-l1 and l2-l0 with the logistic loss, and ranking and alignment with a Gaussian SVM, race over
    up to 15 splits. After each, the grid points that clearly trail are dropped. Of those that tie
    at the end, the one with the fewest features is fitted to all rows, or an SVM to at most 5,000.
    X is not rescaled, so standardise it first.

    Parameters
    ----------
    groups : array-like of shape (n_features,), optional
        A label for each feature. The features of a group are selected together.
    balanced : bool, default=False
        Give every class an equal say, which finds more of a rare class and errs more in all.
    random_state : int or None, default=0
        Seeds the splits and the samples.

    Attributes
    ----------
    method_ : {"l2-l1", "l2-l0", "ranking", "alignment"}
        The method that won.
    parameters_ : dict
        Its parameters.
    standings_ : list of dict
        How the best grid point of each method stood after the last split that it ran.
    coef_ : ndarray of shape (n_scores, n_features)
        The weights, in log odds. Only a linear winner has them.
    n_iter_, gap_, converged_
        How well the winner was solved.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. n_scores is 1 for two classes, and otherwise n_classes.
    n_features_in_ : int
        The number of columns seen by `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ring = AutoSelector().fit(X, np.hypot(X[:, 0], X[:, 1]) > 1.2)
    >>> ring.get_support(indices=True).tolist()
    [0, 1]
    """

    _fit_type = AutoFit
    method_: str
    parameters_: Point
    standings_: list[dict[str, Any]]

    def __init__(
        self,
        *,
        groups: ArrayLike | None = None,
        balanced: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.groups = groups
        self.balanced = balanced
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, subjects: ArrayLike | None = None) -> Self:
        """Run the race, and fit its winner.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Standardised columns.
        y : array-like of shape (n_samples,)
            Labels of any type, in at least two classes.
        subjects : array-like of shape (n_samples,), optional
            Rows of one subject are held out together.

        Returns
        -------
        self
        """
        samples, classes = self._check_training_data(X, y)
        numbers = None
        if subjects is not None:
            if np.shape(subjects) != classes.shape:
                raise InputError(f"`subjects` must name one for each of the {len(classes)} rows.")
            numbers = np.unique(np.asarray(subjects), return_inverse=True)[1]
        self._store({}, self._race(samples, classes, numbers))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate each class's probability, as the held-out rows of the race suggest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Scaled as the training rows were.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._class_scores(X), axis=1)

    @property
    def coef_(self) -> np.ndarray:
        """The weights of a linear winner, (n_scores, n_features)."""
        fit = self.fitted()
        if not (isinstance(fit, AutoFit) and isinstance(fit.model, LinearFit)):
            raise AttributeError("only a linear winner has coef_")
        coef = np.zeros((len(fit.model.coef), len(fit.support)))
        coef[:, fit.support] = fit.sharpness * fit.model.coef
        return coef

    def _fit_points(self, X: np.ndarray, y: np.ndarray, points: Sequence[Point]) -> list[AutoFit]:
        return [self._race(X, y, None)]

    def _race(self, X: np.ndarray, y: np.ndarray, subjects: np.ndarray | None) -> AutoFit:
        if max(X.max(), -X.min()) > _LARGEST:
            raise InputError(f"auto takes values up to {_LARGEST:g}. Standardise the columns.")
        owners = Groups.from_labels(self.groups, X.shape[1]).owners
        order = np.random.default_rng(self.random_state).permutation(len(y))
        table = Training(X.astype(np.float32, copy=False), y, order, owners, self.balanced)
        winner, fit, sharpness, standings = run_race(table, subjects, self.random_state)
        return AutoFit(
            method=winner.method,
            parameters=fit.parameters,
            standings=standings,
            support=np.isin(np.arange(X.shape[1]), fit.columns),
            model=fit.model,
            sharpness=float(sharpness),
            n_iter=fit.model.n_iter,
            gap=fit.model.gap,
            converged=fit.model.converged,
        )
