"""What runs in a race: an entry is a method at one point of its grid, fitted to some rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dwsc.estimators.tuning import Point
from dwsc.selection.common.linear import LinearFit
from dwsc.svm.machine import KernelFit

_LEAST_OF_A_CLASS = 20


class Entry(NamedTuple):
    """A method and its settings, in terms that hold for any number of rows."""

    method: str
    #: The weight of one row's loss.
    c: float
    #: For ranking, the number of features. For a linear method, D over the least that keeps none.
    level: float = 0
    #: The Gaussian kernel's sigma over its default.
    width: float = 1

    @property
    def is_linear(self) -> bool:
        return self.method in ("l2-l1", "l2-l0")


class EntryFit(NamedTuple):
    """A classifier of some `columns`, with its `parameters` as its own estimator names them."""

    columns: np.ndarray
    model: LinearFit | KernelFit
    parameters: Point

    def class_scores(self, X: np.ndarray) -> np.ndarray:
        return self.model.class_scores(X.take(self.columns, axis=1))


@dataclass(frozen=True)
class Training:
    """Some `rows` of X, in a random order, with the classes `y` of all rows numbered from 0.

    Column j belongs to the feature `owners[j]`, whose columns are kept or dropped together.
    `balanced` gives each class an equal say.
    """

    X: np.ndarray
    y: np.ndarray
    rows: np.ndarray
    owners: np.ndarray
    balanced: bool = False

    @property
    def n_features(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def n_scores(self) -> int:
        return 1 if self.y.max() == 1 else int(self.y.max()) + 1

    @property
    def classes(self) -> np.ndarray:
        """The class of each of the `rows`."""
        return self.y[self.rows]

    @property
    def row_weights(self) -> np.ndarray:
        """The say of each of the `rows`, which is 1 on average."""
        if not self.balanced:
            return np.ones(len(self.rows))
        weights = 1 / np.bincount(self.classes)[self.classes]
        return weights / weights.mean()

    def sample(self, size: float) -> Self:
        """About `size` of the rows, with the classes in proportion, but none of them starved."""
        if len(self.rows) <= size:
            return self
        classes = self.classes
        is_taken = np.zeros(len(classes), bool)
        for number in np.unique(classes):
            members = np.flatnonzero(classes == number)
            quota = max(round(size * len(members) / len(classes)), _LEAST_OF_A_CLASS)
            is_taken[members[:quota]] = True
        return replace(self, rows=self.rows[is_taken])

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.owners, features))
