"""A folder with one mask a structure, each named after its file."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.labels.alignment import aligned
from dwsc.io.labels.structures import Structure, Structures, distinct_values, pieces_of
from dwsc.io.volumes.volume import Volume


def open_masks(folder: Path, masks: Mapping[str, Volume], scan: Volume | None) -> Volume:
    """Labels on the grid of the `scan`, or else of the largest mask. Values count from 1 in the order of `masks`."""
    host = scan or max(masks.values(), key=lambda mask: mask.box.size)
    values = distinct_values(
        [int(name) if name.isdecimal() else place for place, name in enumerate(masks, 1)]
    )
    members = [
        Structure(name, value, partial(pieces_of, partial(_read_mask, mask, host), host.grid))
        for (name, mask), value in zip(masks.items(), values, strict=True)
    ]
    paths = tuple(path for mask in masks.values() for path in mask.paths)
    return Structures(members, host.grid, str(folder), paths, host.placed).painted()


def _read_mask(mask: Volume, host: Volume, box: Box) -> np.ndarray:
    values = aligned(mask, host).read(box)
    held = values != 0
    inside = values[held]
    if inside.size and not inside.min() == inside.max() > 0:
        raise InputError(
            f"{mask.name} holds several values, so it is not the mask of one structure. Give one volume in place of "
            "its folder, or name the masks to use with --classes."
        )
    return held
