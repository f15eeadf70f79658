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
    def singletons(cls, n_features: int) -> Self:
        """Each feature is a group of its own."""
        return cls(np.arange(n_features), np.arange(n_features))

    @classmethod
    def from_labels(cls, labels: ArrayLike | None, n_features: int) -> Self:
        """Features of equal label form a group. Without labels each is its own."""
        if labels is None:
            return cls.singletons(n_features)
        if np.shape(labels) != (n_features,):
            raise InputError(
                f"`groups` must label each of the {n_features} features, "
                f"but has shape {np.shape(labels)}"
            )
        _, owners = np.unique(np.asarray(labels), return_inverse=True)
        return cls(np.arange(n_features), owners)

    @classmethod
    def from_terms(cls, terms: np.ndarray) -> Self:
        """A group for each feature, of the monomials that contain it."""
        columns, places = np.nonzero(terms >= 0)
        memberships = np.unique([columns, terms[columns, places]], axis=1)
        return cls(*memberships)

    @property
    def size(self) -> int:
        """The number of groups."""
        return int(self.owners.max()) + 1

    @property
    def overlap(self) -> bool:
        """Whether any column belongs to several groups."""
        return len(self.columns) > self.columns.max() + 1

    @property
    def are_singletons(self) -> bool:
        """Whether group j is just column j."""
        return np.array_equal(self.owners, self.columns)

    @property
    def slots(self) -> np.ndarray:
        """Where each column goes in a flat (member, group) table. The groups must not overlap."""
        order = np.argsort(self.owners, kind="stable")
        sorted_owners = self.owners[order]
        first_of_group = np.searchsorted(sorted_owners, sorted_owners)
        members = np.empty(len(order), int)
        members[order] = np.arange(len(order)) - first_of_group
        return members * self.size + self.owners

    def magnitudes(self, coef: np.ndarray) -> np.ndarray:
        """v_g, the largest |weight| of any score in each group."""
        largest = np.zeros(self.size)
        np.maximum.at(largest, self.owners, np.abs(coef).max(axis=0)[self.columns])
        return largest
