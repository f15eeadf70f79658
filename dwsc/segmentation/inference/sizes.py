"""How large each class of a result is, and a batch's table of those sizes."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.engine.blockwise.planning import widened, widening
from dwsc.engine.destinations import write_bytes
from dwsc.engine.receipts import Receipt
from dwsc.io.tables.number_rows import text_of_cells
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.units import UNITS
from dwsc.io.volumes.volume import Volume
from dwsc.objects.measuring.profiles import count_by_slice
from dwsc.objects.measuring.space import Space, unit_for
from dwsc.segmentation.inference.applying import Application
from dwsc.segmentation.inference.entries import Entry, names_in_a_table

log = logging.getLogger(__name__)
_COUNTING_BLOCK = (128, 512, 512)
#: By a scan's key in the manifest: the column's name, the power of its unit, and its size in mm.
_QUANTITIES = {"volumes": ("volume", 3, 1000), "areas": ("area", 2, 1)}


def count_classes(labels: Volume, application: Application) -> dict[str, int]:
    """The voxels of each class but the background, by name."""
    shape = widened(_COUNTING_BLOCK, widening(labels.grid.shape, _COUNTING_BLOCK))
    counts = count_by_slice("Measuring volumes", labels, 0, labels.box.split(shape))
    classes = zip(application.model.values, application.model.names, strict=True)
    return {name: int(counts[value].sum()) for value, name in classes if value}


def physical_sizes(voxels: Mapping[str, int], grid: Grid) -> dict[str, Any]:
    """The `volumes` in ml, which are None without a spacing. A 2-D image has `areas` in mm^2."""
    space = Space(grid, "mm")
    sizes = {name: count * space.voxel_size for name, count in voxels.items()}
    if not grid.measured:
        return {"volumes": None}
    if len(space.axes) == 2:
        return {"volumes": None, "areas": sizes}
    return {"volumes": {name: size / 1000 for name, size in sizes.items()}}


def write_volumes(
    path: Path, entries: Sequence[Entry], scans: Sequence[Mapping[str, Any]], overwrite: bool
) -> None:
    """A row for each class of each finished scan of a manifest, with the columns of `measure`."""
    quantities = [key for key in _QUANTITIES if any(scan.get(key) for scan in scans)]
    unit = unit_for(side for scan in scans for side in _voxel_sides(scan))
    header = ["scan", "class", "voxels"]
    scales = {}
    for key in quantities:
        quantity, power, millimetres = _QUANTITIES[key]
        header.append(f"{quantity}_{unit}{power}")
        scales[key] = millimetres / UNITS[unit].millimetres ** power
    lines = [header]
    titles = names_in_a_table([entry.name for entry in entries])
    for title, scan in zip(titles, scans, strict=True):
        for name, count in scan.get("voxels", {}).items():
            sizes = [
                f"{scan[key][name] * scale:.9g}" if scan.get(key) else ""
                for key, scale in scales.items()
            ]
            lines.append([title, name, str(count), *sizes])
    try:
        with Receipt(path, "", overwrite).writing([path], is_final=False):
            write_bytes(path, b"".join(text_of_cells(line) + b"\n" for line in lines), True)
    except InputError as error:  # somebody's own table must not stop an unattended batch
        log.warning("The table of volumes is not written. %s", error)


def _voxel_sides(scan: Mapping[str, Any]) -> list[float]:
    """The side in mm of a cube or square as large as a voxel, if the scan's sizes tell it."""
    voxels = np.sum(list(scan.get("voxels", {}).values()))
    return [
        (sum(scan[key].values()) * millimetres / voxels) ** (1 / power)
        for key, (_, power, millimetres) in _QUANTITIES.items()
        if scan.get(key) and voxels
    ]
