"""The mathematics of filling, on arrays whose first axis is the class or the channel.

A model's probabilities p and each class's nearness s give q, proportional to p exp(weight s). Then
q diffuses between neighbours that look alike while the drawn voxels are held fixed, as in the first
steps of a random walker (Grady 2006).
"""

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.segmentation.labels import UNKNOWN

#: Added to a probability, so that position can overrule a model that is sure.
_DOUBT = np.float32(1e-4)
#: A probability under this becomes 0, so that most classes need no work in most places.
_NEGLIGIBLE = np.float32(1e-3)
#: A step between neighbours of this many times the usual one conducts a quarter.
_EDGE = 2
_LEAST_CONDUCTANCE = 0.01


def combine(probabilities: np.ndarray, nearness: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """q, with the shape of the `probabilities`. There is a weight for each class."""
    shape = len(weights), nearness[0].size
    combined = np.multiply(nearness.reshape(shape), weights[:, None], dtype=np.float32, order="C")
    _combine(np.ascontiguousarray(probabilities).reshape(shape), combined)
    return combined.reshape(probabilities.shape)


def conductances(scan: np.ndarray, noise: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The share that flows to each voxel's next neighbour along each axis: (3, z, y, x).

    `noise` is each channel's usual step between neighbours of one class.
    """
    scaled = np.nan_to_num(scan.astype(np.float32), posinf=0, neginf=0)
    scaled /= _EDGE * noise[:, None, None, None]
    rates = (spacing.min() / spacing) ** 2
    rates /= 2 * rates.sum() + 1  # the most that is stable, with some of a voxel's own left
    result = np.zeros((3, *scan.shape[1:]), np.float32)
    for axis, rate in enumerate(rates.tolist()):
        squares = sum(np.diff(channel, axis=axis) ** 2 for channel in scaled) / len(scaled)
        conductance = np.maximum((1 / (1 + squares)) ** 2, _LEAST_CONDUCTANCE)
        result[axis].swapaxes(0, axis)[:-1] = rate * conductance.swapaxes(0, axis)
    return result


def diffuse(shares: np.ndarray, conductances: np.ndarray, known: np.ndarray, steps: int) -> None:
    """Let `shares` (classes, z, y, x) flow in place. Each step reaches one voxel further."""
    drawn = np.flatnonzero(known != UNKNOWN)
    classes = known.ravel()[drawn]
    flows = conductances.reshape(3, -1)
    for index, share in enumerate(shares.reshape(len(shares), -1)):
        held = (classes == index).astype(np.float32)
        share[drawn] = held
        for _ in range(steps if share.any() else 0):
            _step(share, flows, known.shape[1] * known.shape[2], known.shape[2])
            share[drawn] = held


@kernel
def _combine(probabilities: np.ndarray, scores: np.ndarray) -> None:
    """Replace the `scores`, which are weights times nearness, by q."""
    n_classes, n_voxels = scores.shape
    for i in range(n_voxels):
        top = scores[0, i]
        for k in range(n_classes):
            top = max(top, scores[k, i])
        total = np.float32(0)
        for k in range(n_classes):
            scores[k, i] = (probabilities[k, i] + _DOUBT) * np.exp(scores[k, i] - top)
            total += scores[k, i]
        for k in range(n_classes):
            scores[k, i] = scores[k, i] / total if scores[k, i] > _NEGLIGIBLE * total else 0


@kernel
def _step(share: np.ndarray, conductances: np.ndarray, plane: int, row: int) -> None:
    """One step on flat arrays. Nothing wraps around, as the last voxel of a line conducts 0."""
    before = share.copy()
    for axis, stride in enumerate((plane, row, 1)):
        count = len(share) - stride
        low, high, conductance = before[:count], before[stride:], conductances[axis, :count]
        lower, upper = share[:count], share[stride:]
        for i in range(count):
            lower[i] += conductance[i] * (high[i] - low[i])
        for i in range(count):
            upper[i] -= conductance[i] * (high[i] - low[i])
