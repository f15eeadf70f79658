"""A folder with one mask a structure, each named after its file."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.labels.alignment import aligned
from dwsc.io.labels.structures import Structure, Structures, distinct_values, pieces_of
from dwsc.io.labels.values import is_inside
from dwsc.io.volumes.volume import Volume


def open_masks(folder: Path, masks: Mapping[str, Volume], scan: Volume | None) -> Volume:
    """The `masks` as one label volume, whose values count from 1 unless the names are numbers."""
    host = _host(list(masks.values()), scan)
    wanted = [int(name) if name.isdecimal() else place for place, name in enumerate(masks, 1)]
    members = []
    for (name, mask), value in zip(masks.items(), distinct_values(wanted), strict=True):
        read = partial(_read_one_structure, mask, host)
        members.append(Structure(name, value, partial(pieces_of, read, host.grid)))
    paths = tuple(path for mask in masks.values() for path in mask.paths)
    return Structures(members, host.grid, str(folder), paths, host.placed).painted()


def _host(masks: Sequence[Volume], scan: Volume | None) -> Volume:
    """The volume on whose grid the masks are painted."""
    largest = max(masks, key=lambda mask: mask.box.size)
    if scan is None:
        return largest
    share_a_grid = all(
        mask.grid.shape == largest.grid.shape and np.allclose(mask.grid.affine, largest.grid.affine)
        for mask in masks
    )
    # Masks of one part of the scan keep their grid, which tells how far they reach.
    return largest if share_a_grid and largest.grid.shape != scan.grid.shape else scan


def _read_one_structure(mask: Volume, host: Volume, box: Box) -> np.ndarray:
    values = aligned(mask, host).read(box)
    inside = is_inside(values, mask)
    held = values[inside]
    if held.size and not held.min() == held.max() > 0:
        raise InputError(
            f"{mask.name} holds several values, so it is not the mask of one structure. Give one "
            "volume in place of its folder, or name the masks to use with `classes`."
        )
    return inside
