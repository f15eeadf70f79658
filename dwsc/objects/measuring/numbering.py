"""The volume in which each object has its number. They count from 1, by their first voxels."""

from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.shelves import Shelf
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.components import paint
from dwsc.objects.joining import Group, Tiling, answers_for
from dwsc.objects.measuring.bands import Band
from dwsc.objects.measuring.inventory import Finder, Inventory


def numbered(finder: Finder, inventory: Inventory, shelf: Shelf) -> Volume:
    """The objects that a finder which `keeps_runs` has left on the `shelf`, which it reads."""
    if finder.are_numbers:
        return finder.values
    tiling = finder.tiling
    shelf.map("Ordering objects", _keep_keys, inventory.bands)
    first_keys = np.array([band.first_key for band in inventory.bands])
    earlier = np.array([band.earlier for band in inventory.bands])
    task = partial(_number_block, tiling, first_keys, earlier)
    shelf.map("Numbering objects", task, tiling.blocks)

    count = int(inventory.totals["objects"].sum())
    layout = Layout(finder.values.grid, np.promote_types(np.min_scalar_type(count), np.uint16))
    return Volume(
        layout,
        read=partial(_read_numbers, shelf, tiling, layout.dtype),
        identity=fingerprint(shelf),
        name=f"the objects of {finder.values.name}",
        placed=finder.values.placed,
    )


def _keep_keys(shelf: Shelf, band: Band) -> None:
    shelf.put(f"keys/{band.first_key}", keys=band.read(shelf)["key"].copy())


def _number_block(
    tiling: Tiling, first_keys: np.ndarray, earlier: np.ndarray, shelf: Shelf, block: Box
) -> None:
    group = Group(0, block)
    keys, is_open = shelf.get(f"runs/{group.name}", "keys", "is_open")
    keys = keys.copy()
    keys[is_open] = answers_for(shelf, tiling, group)
    bands = np.searchsorted(first_keys, keys, side="right") - 1
    numbers = np.empty(len(keys), np.int64)
    for band in np.unique(bands):
        [of_band] = shelf.get(f"keys/{first_keys[band]}", "keys")
        is_here = bands == band
        numbers[is_here] = earlier[band] + np.searchsorted(of_band, keys[is_here]) + 1
    shelf.put(f"numbers/{group.name}", numbers=numbers)


def _read_numbers(shelf: Shelf, tiling: Tiling, dtype: np.dtype, box: Box) -> np.ndarray:
    values = np.zeros(box.shape, dtype)
    for block in tiling.blocks_in(box):
        name = Group(0, block).name
        runs, of_run = shelf.get(f"runs/{name}", "runs", "of_run")
        [numbers] = shelf.get(f"numbers/{name}", "numbers")
        corner = tuple(np.subtract(box.start, block.start).tolist())
        planes = slice(*np.searchsorted(runs[:, 0], (corner[0], corner[0] + box.shape[0])))
        paint(values, runs[planes].astype(np.int64), numbers[of_run[planes]], corner)
    return values
