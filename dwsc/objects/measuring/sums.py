"""The sums over an object's voxels from which its size, place and shape follow."""

import math

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel
from dwsc.objects.components import Components
from dwsc.objects.measuring.space import Space
from dwsc.objects.measuring.surfaces import Crofton

#: The pairs of axes whose indices are multiplied in "products".
PAIRS = np.triu_indices(3)

_FIELDS: list[tuple] = [
    ("key", np.int64),  # what orders the objects: the place of the first voxel, or a number
    ("label", np.uint32),
    ("faces", np.uint32),  # bit 2k says that it touches the start of axis k, and 2k + 1 the end
    ("voxels", np.int64),
    ("surface", np.int64),  # in units of `Crofton.unit`
    ("indices", np.int64, (3,)),
    ("products", np.int64, (6,)),  # modulo 2^64
    ("low", np.float64, (3,)),  # the least coordinates of a voxel
    ("high", np.float64, (3,)),
]


def geometry_fields(shape: Shape) -> list[tuple]:
    """The fields of a record. A vast scan also needs products that do not wrap around."""
    may_wrap = math.prod(shape) * max(shape) ** 2 >= 2**64
    return [*_FIELDS, ("rough_products", np.float64, (6,))] if may_wrap else _FIELDS


def add_geometry(
    records: np.ndarray,
    components: Components,
    contacts: np.ndarray,
    block: Box,
    space: Space,
    crofton: Crofton,
) -> None:
    """Fill those fields, but for the label, with the part of each component that is in `block`."""
    records["key"] = np.iinfo(np.int64).max
    records["low"] = np.inf
    records["high"] = -np.inf
    fields = [records[name] for name, *_ in _FIELDS if name != "label"]
    runs = components.runs, components.of_run, contacts
    _add_runs(*runs, *block, space.grid.shape, space.affine, crofton.weights, *fields)
    records["faces"] &= sum(0b11 << 2 * axis for axis in space.axes)
    if "rough_products" in (records.dtype.names or ()):
        records["rough_products"] = records["products"].view(np.uint64)


def covariances_of(records: np.ndarray) -> np.ndarray:
    """Those of each object's indices, for the `PAIRS` of axes.

    The sums are moved to the voxel at the centre while they are integers, so no digit is lost.
    """
    first, second = PAIRS
    count = records["voxels"][:, None]
    indices = records["indices"]
    centre, rest = np.divmod(indices, count)
    moved = records["products"] - centre[:, first] * indices[:, second]
    moved = (moved - centre[:, second] * rest[:, first]).astype(float)
    if "rough_products" in (records.dtype.names or ()):
        rough = records["rough_products"] - indices[:, first] / count * indices[:, second]
        moved += 2.0**64 * np.rint((rough - moved) / 2.0**64)
    offset = rest / count
    return moved / count - offset[:, first] * offset[:, second]


@kernel
def _add_runs(
    runs: np.ndarray,
    of_run: np.ndarray,
    contacts: np.ndarray,
    start: Shape,
    stop: Shape,
    shape: Shape,
    affine: np.ndarray,
    weights: np.ndarray,
    key: np.ndarray,
    faces: np.ndarray,
    voxels: np.ndarray,
    surface: np.ndarray,
    indices: np.ndarray,
    products: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    every_weight = weights.sum()
    for run in range(len(runs)):
        record = np.uint32(of_run[run])
        z = runs[run, 0] + start[0]
        y = runs[run, 1] + start[1]
        x = runs[run, 2] + start[2]
        surface[record] -= contacts[run]
        if z >= stop[0] or y >= stop[1] or x >= stop[2]:
            continue
        length = min(runs[run, 3], stop[2] - x)
        last = x + length - 1
        surface[record] += every_weight * length - weights[0] * (runs[run, 3] - 1)
        voxels[record] += length
        key[record] = min(key[record], (z * shape[1] + y) * shape[2] + x)
        faces[record] |= (
            (z == 0)
            | (z == shape[0] - 1) << 1
            | (y == 0) << 2
            | (y == shape[1] - 1) << 3
            | (x == 0) << 4
            | (last == shape[2] - 1) << 5
        )

        sum_of_x = (x + last) * length >> 1
        indices[record, 0] += z * length
        indices[record, 1] += y * length
        indices[record, 2] += sum_of_x
        products[record, 0] += z * z * length
        products[record, 1] += z * y * length
        products[record, 2] += z * sum_of_x
        products[record, 3] += y * y * length
        products[record, 4] += y * sum_of_x
        products[record, 5] += x * last * length + (length - 1) * length * (2 * length - 1) // 6

        for axis in range(3):
            row = affine[axis, 3] + affine[axis, 0] * z + affine[axis, 1] * y
            ends = row + affine[axis, 2] * x, row + affine[axis, 2] * last
            low[record, axis] = min(low[record, axis], min(ends))
            high[record, axis] = max(high[record, axis], max(ends))
