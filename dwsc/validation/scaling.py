"""Filling the gaps in a table and standardising it, by the statistics of its training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.impute import SimpleImputer

from dwsc.base.errors import InputError


@dataclass(frozen=True)
class Scaling:
    """The map X -> (X - mean) * factor, with `fill` for each NaN. A constant has the factor 0."""

    mean: np.ndarray
    factor: np.ndarray
    #: Models of earlier releases have none.
    fill: np.ndarray | None = None

    @classmethod
    def standardising(cls, X: np.ndarray, owners: np.ndarray | None = None) -> Self:
        """The scaling that gives each column of X the mean 0 and the variance 1.

        Columns with equal `owners` are the indicators of one column of categories. Their variances
        add up to 1, so that a rare category does not become an outlier.
        """
        X, mean = _filled(X)
        variance = X.var(axis=0, dtype=float)
        rounding = 4 * np.finfo(X.dtype).eps * np.abs(mean)
        varies = (np.ptp(X, axis=0) > rounding) & (variance > 0)
        spread = np.sqrt(variance if owners is None else np.bincount(owners, variance)[owners])
        return cls(mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies), mean)

    @classmethod
    def filling(cls, X: np.ndarray) -> Self:
        """The scaling that only fills gaps."""
        return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]), _filled(X)[1])

    @property
    def varies(self) -> np.ndarray:
        """Which columns are not constant."""
        return self.factor > 0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        centred = X - self.mean
        if (gaps := np.isnan(centred)).any():
            if self.fill is None:
                raise InputError(
                    "The table has missing values, which a model from an earlier release cannot "
                    "fill. Fill them in, or train the model again."
                )
            np.copyto(centred, self.fill - self.mean, where=gaps)
        return np.multiply(centred, self.factor, out=centred)


def _filled(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X with its columns' means in the gaps, and those means."""
    mean = X.mean(axis=0, dtype=float)
    has_gaps = np.isnan(mean)
    if has_gaps.any():
        imputer = SimpleImputer(keep_empty_features=True)
        X = X.copy()
        X[:, has_gaps] = imputer.fit_transform(X[:, has_gaps])
        mean[has_gaps] = imputer.statistics_
    return X, mean
