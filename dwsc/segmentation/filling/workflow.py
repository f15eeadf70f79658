"""Filling: train on one scan's sparse labels, join the model with their position, and write."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import locate
from dwsc.base.summaries import summary_of
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import resuming
from dwsc.engine.outputs import Output
from dwsc.engine.recipes import Compute, Recipe, Workspace
from dwsc.engine.tasks import current_engine
from dwsc.io.volumes.arrays import block_shape_for, lazy_array
from dwsc.io.volumes.opening import as_volume, open_pair
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.io.volumes.writing import check_storable
from dwsc.segmentation.filling.description import describe
from dwsc.segmentation.filling.drawing import Drawing
from dwsc.segmentation.filling.filler import TILE_BYTES
from dwsc.segmentation.filling.learning import Learned, learn
from dwsc.segmentation.filling.settings import FillSettings
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.segmenter import Location, ScanLike, VolumeLike

if TYPE_CHECKING:
    from xarray import DataArray

log = logging.getLogger(__name__)


def fill(
    image: ScanLike,
    labels: VolumeLike,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    block_shape: int | str | Shape | None = None,
    **options: Any,
) -> "DataArray":
    """Complete one scan from its drawn slices or strokes. Every drawn voxel keeps its label.

    Parameters
    ----------
    image : path, DataArray, array, or a list of them
        The scan. A list joins its members as channels.
    labels : path, DataArray or array
        Whole slices along any axes, or strokes with a class of their own for the background.
    output : path, optional
        The file or store to write. Running again does only what is missing.
    overwrite : bool, default False
        Replace an output that comes from something else.
    block_shape : int or (z, y, x), optional
        The voxels of one task of writing. By default it is planned from the workers' memory.
    **options
        Those of `dwsc fill`, such as `label_mode`, `classes`, `preset` and `position_weight`.

    Returns
    -------
    DataArray
        Lazy labels on the scan's grid. ``attrs["filling"]`` has what was chosen and the held-out
        Dice of each class, unless the `output` was complete already.
    """
    settings = FillSettings(**options)
    scan, drawn = open_pair(image, labels)
    if output is None:
        with current_engine():
            learned = learn(scan, drawn, settings)
            recipe = _recipe(learned, _identity(scan, drawn, settings), scan.paths + drawn.paths)
            filled = recipe.as_volume(recipe.chunks)
        result = describe(learned)
    else:
        result = write_filled(scan, drawn, settings, output, overwrite, block_shape)
        filled = as_volume(output)
    log.info("%s", summary_of(result))
    return lazy_array(filled, block_shape_for(filled), image).assign_attrs(filling=result)


def write_filled(
    scan: Volume,
    labels: Volume,
    settings: FillSettings,
    path: Location,
    overwrite: bool,
    block_shape: int | str | Shape | None,
) -> dict[str, Any]:
    """Write the filled labels, and say how they were made. Training and writing both resume."""
    identity = _identity(scan, labels, settings)
    inputs = scan.paths + labels.paths
    output = Output(locate(path), identity, inputs, overwrite)
    if output.finished:
        log.info("%s is already filled from these inputs and settings.", path)
        return {"output": str(path), **output.finished._asdict()}
    check_storable(output.path, Layout(scan.grid, np.dtype(np.uint8), {1: "1"}), inputs)
    with resuming(output.path, Evidence(identity, strict=overwrite)):
        learned = learn(scan, labels, settings)
        written = output.write(_recipe(learned, identity, inputs), block_shape)
    return {"output": str(path), **describe(learned), **written._asdict()}


def _identity(scan: Volume, labels: Volume, settings: FillSettings) -> str:
    return fingerprint("Filling", scan, labels, settings)


def _recipe(learned: Learned, identity: str, inputs: tuple[Path, ...]) -> Recipe:
    """The model's own recipe for labels, with its clean-up, but computed by the filler."""
    plain = learned.application.labels()
    return replace(
        plain,
        step="Filling",
        identity=identity,
        inputs=inputs,
        compute=partial(learned.filler.slabs, learned.choice),
        memory=partial(_memory, plain.chunks[0] * plain.layout.dtype.itemsize),
        refine=plain.refine and partial(_cleaning, plain.refine, learned.filler.drawing),
    )


def _memory(column_bytes: int, block: Shape) -> float:
    return TILE_BYTES + 2 * column_bytes * block[1] * block[2]


def _cleaning(
    clean: Callable[[Volume, Workspace], Compute],
    drawing: Drawing,
    draft: Volume,
    workspace: Workspace,
) -> Compute:
    return partial(_with_drawn_voxels, clean(draft, workspace), drawing)


def _with_drawn_voxels(
    compute: Compute, drawing: Drawing, block: Box, depth: int
) -> Iterator[tuple[Box, np.ndarray]]:
    for slab, labels in compute(block, depth):
        known = drawing.known(slab)
        drawn = drawing.label_values.take(known, mode="clip")
        yield slab, np.where(known == UNKNOWN, labels, drawn)
