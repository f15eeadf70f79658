"""The nonlinear part of the scores: a Gaussian kernel on the features' principal components.

A few components do as well as all the features, and keep the model small and quick.
"""

from dataclasses import dataclass

import numpy as np

_COMPONENTS = 48
_NEGLIGIBLE = 1e-5  # of the greatest eigenvalue, below which float32 leaves only rounding


@dataclass(frozen=True, eq=False)
class GaussianTerm:
    """scores = similarities(inputs' `directions`, `landmarks`) `weights`

    `directions` is (inputs, components), `landmarks` has the components of some training records,
    and `weights` is (landmarks, classes).
    """

    directions: np.ndarray
    landmarks: np.ndarray
    weights: np.ndarray

    def features(self, inputs: np.ndarray) -> np.ndarray:
        """The similarities (records, landmarks) of `inputs` (features, records)."""
        return similarities(inputs.T @ self.directions, self.landmarks)


def similarities(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """exp(-|point - landmark|^2 / 2). Points have a mean squared norm of at most 1."""
    exponents = points @ landmarks.T
    exponents -= (points**2).sum(axis=1)[:, None] / 2
    exponents -= (landmarks**2).sum(axis=1) / 2
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


def principal_mixtures(gram: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (records, components) mixtures of records that are their leading principal directions.

    `gram` has the centred records' inner products. This is a randomised subspace iteration.
    """
    basis = rng.standard_normal((len(gram), min(_COMPONENTS, len(gram))))
    for _ in range(2):
        basis = np.linalg.qr(gram @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ (gram @ basis))
    kept = values > _NEGLIGIBLE * max(values[-1], 1)
    return basis @ vectors[:, kept] / np.sqrt(values[kept])
