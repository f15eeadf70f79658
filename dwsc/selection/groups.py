"""Groups of features that are taken up and given up together."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.errors import InputError


class Groups(NamedTuple):
    """Column `columns[m]` belongs to group `owners[m]`. A column may belong to several."""

    columns: np.ndarray
    owners: np.ndarray

    @classmethod
    def from_labels(cls, labels: ArrayLike | None, n_features: int) -> Self:
        """Features of equal label form a group. Without labels each is its own."""
        features = np.arange(n_features)
        if labels is None:
            return cls(features, features)
        if np.shape(labels) != (n_features,):
            raise InputError(
                f"groups must label each of the {n_features} features, but has shape {np.shape(labels)}"
            )
        return cls(features, np.unique(np.asarray(labels), return_inverse=True)[1])

    @classmethod
    def from_terms(cls, terms: np.ndarray) -> Self:
        """For each feature, the monomials that contain it."""
        columns, places = np.nonzero(terms >= 0)
        return cls(*np.unique([columns, terms[columns, places]], axis=1))

    @property
    def size(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def overlap(self) -> bool:
        return len(self.columns) > self.columns.max() + 1

    @property
    def slots(self) -> np.ndarray:
        """Where each column goes in a flat (member, group) table. The groups must not overlap."""
        order, ranks = np.argsort(self.owners, kind="stable"), np.empty(len(self.owners), int)
        ranks[order] = np.arange(len(order)) - np.searchsorted(
            self.owners[order], self.owners[order]
        )
        return ranks * self.size + self.owners

    def magnitudes(self, coef: np.ndarray) -> np.ndarray:
        """v_g, the largest |weight| of any score in each group."""
        largest = np.zeros(self.size)
        np.maximum.at(largest, self.owners, np.abs(coef).max(axis=0)[self.columns])
        return largest
