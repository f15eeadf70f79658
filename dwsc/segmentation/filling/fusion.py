"""The mathematics of filling, on arrays whose first axis is the class or the channel.

A model's probabilities p and each class's nearness s give q, proportional to p exp(weight s). Then
q diffuses between neighbours that look alike while the drawn voxels are held fixed, as in the first
steps of a random walker (Grady 2006).
"""

from functools import partial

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

inlined = partial(kernel, inline="always")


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
    for index, share in enumerate(shares):
        _diffuse(share, conductances, known, index, steps)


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
        kept = np.float32(0)
        for k in range(n_classes):
            scores[k, i] *= scores[k, i] > _NEGLIGIBLE * total
            kept += scores[k, i]
        for k in range(n_classes):
            scores[k, i] /= kept


@kernel
def _diffuse(
    share: np.ndarray, flows: np.ndarray, known: np.ndarray, index: int, steps: int
) -> None:
    """The `share` of the class `index`. Most rows are level with their neighbours, and stay."""
    depth, height, _ = share.shape
    levels = np.empty((depth, height), np.float32)
    for z in range(depth):
        for y in range(height):
            levels[z, y] = _hold(share[z, y], known[z, y], index)
    before, after = share, share.copy()
    next_levels = levels.copy()
    # Both arrays have the same values in a row that the last step left alone.
    has_changed = np.zeros((depth, height), np.bool_)
    for _ in range(steps):
        for z in range(depth):
            below, above = max(z - 1, 0), min(z + 1, depth - 1)
            for y in range(height):
                front, back = max(y - 1, 0), min(y + 1, height - 1)
                level = levels[z, y]
                is_level = levels[below, y] == level == levels[above, y]
                is_level &= levels[z, front] == level == levels[z, back]
                if is_level and not has_changed[z, y]:
                    continue
                row, result = before[z, y], after[z, y]
                _flow_along(result, row, flows[2, z, y])
                _flow_in(result, row, before[below, y], flows[0, below, y])
                _flow_in(result, row, before[above, y], flows[0, z, y])
                _flow_in(result, row, before[z, front], flows[1, z, front])
                _flow_in(result, row, before[z, back], flows[1, z, y])
                next_levels[z, y] = _hold(result, known[z, y], index)
                has_changed[z, y] = not is_level
        before, after = after, before
        levels[:] = next_levels
    if steps % 2:
        share[:] = before


@inlined
def _flow_along(result: np.ndarray, row: np.ndarray, flows: np.ndarray) -> None:
    last = len(row) - 1
    result[last] = row[last]
    for x in range(last):
        result[x] = row[x] + flows[x] * (row[x + 1] - row[x])
    for x in range(last):
        result[x + 1] -= flows[x] * (row[x + 1] - row[x])


@inlined
def _flow_in(result: np.ndarray, row: np.ndarray, other: np.ndarray, flows: np.ndarray) -> None:
    for x in range(len(row)):
        result[x] += flows[x] * (other[x] - row[x])


@inlined
def _hold(row: np.ndarray, known: np.ndarray, index: int) -> np.float32:
    """Reset the drawn voxels of a row. Return its level: the value of all its voxels, or NaN."""
    for x in range(len(row)):
        row[x] = row[x] if known[x] == UNKNOWN else np.float32(known[x] == index)
    first = row[0]
    differs = False
    for x in range(len(row)):
        differs |= row[x] != first
    return np.float32(np.nan) if differs else first
