"""How a volume is computed, and computing it into a store of blocks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import is_remote, remove
from dwsc.engine.blockwise.levels import add_levels
from dwsc.engine.blockwise.planning import BlockShape, Plan, plan_as_given, plan_for_workers
from dwsc.engine.blockwise.store import BlockStore, read_header
from dwsc.engine.evidence import Evidence
from dwsc.engine.shelves import Shelf
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.volume import Layout, Volume, volume_in_memory

_MOST_VOXELS_AT_ONCE = 2**27

#: `compute(block, depth)` yields a block as (box, voxels) slabs of `depth` planes, in any order.
Compute = Callable[[Box, int], Iterable[tuple[Box, np.ndarray]]]


class Workspace(NamedTuple):
    """The shape of the slabs that will be asked for, and a shelf for what is found in a draft."""

    slab_shape: Shape
    shelf: Shelf


class Written(NamedTuple):
    """How many blocks of an output a run computed, and how many it found done."""

    blocks_computed: int
    blocks_reused: int


@dataclass(frozen=True)
class Recipe:
    """A volume that can be computed a block at a time.

    Attributes
    ----------
    step
        What the progress bar calls the work.
    layout
        The grid, type and names of the result.
    identity
        The fingerprint of all that decides the voxels.
    inputs
        The paths that are read, which the result must not replace.
    compute
        Gives the voxels of a block.
    memory
        `memory(block_shape)` is about the most bytes that `compute` holds.
    chunks, largest_block
        The usual shape of a stored chunk, and the most that one task should take. Both are
        widened for a thin volume, such as a 2-D image.
    refine
        If given, what `compute` gives is a draft. `refine(draft, workspace)` may study all of
        the draft, and returns how to compute the result.
    """

    step: str
    layout: Layout
    identity: str
    inputs: tuple[Path, ...]
    compute: Compute
    memory: Callable[[Shape], float]
    chunks: Shape = (128, 128, 128)
    largest_block: Shape = (512, 512, 512)
    refine: Callable[[Volume, Workspace], Compute] | None = None

    def as_volume(self, slab_shape: Shape) -> Volume:
        """The result, computed whenever it is read, best in slabs of this shape."""
        read = partial(_read, self.compute)
        volume = Volume(self.layout, read, self.identity, "the result", self.inputs, self.chunks)
        if not self.refine:
            return volume
        refined = self.refine(volume, Workspace(slab_shape, Shelf()))
        return replace(volume, read=partial(_read, refined))

    def in_memory(self) -> Volume:
        """The result, computed by one task."""
        [voxels] = run_tasks(self.step, _compute_whole, [self])
        return replace(volume_in_memory(voxels, self.layout.grid), layout=self.layout)

    def plan(self, block_shape: BlockShape = None) -> Plan:
        """Blocks of the given shape, or of the largest that suits the engine."""
        shape = self.layout.grid.shape
        if block_shape is not None:
            return plan_as_given(shape, self.chunks, block_shape)
        with current_engine() as engine:
            allowed = engine.task_memory
            return plan_for_workers(
                shape, self.chunks, self.largest_block, self.memory, allowed, engine.threads
            )

    def count_blocks(self, plan: Plan) -> int:
        return math.prod(Box.whole(self.layout.grid.shape).counts(plan.block_shape))

    @property
    def output_bytes(self) -> int:
        """The size of the result before compression."""
        layout = self.layout
        return math.prod((*layout.leading, *layout.grid.shape)) * layout.dtype.itemsize

    def estimate(self, block_shape: BlockShape = None) -> dict[str, Any]:
        """What computing it will take."""
        plan = self.plan(block_shape)
        return {
            "blocks": self.count_blocks(plan),
            "block_shape": list(plan.block_shape),
            "worker_megabytes": math.ceil(self.memory(plan.block_shape) / 1e6),
            "output_megabytes": self.output_bytes / 1e6,
        }


def _read(compute: Compute, box: Box) -> np.ndarray:
    [(_, voxels)] = compute(box, box.shape[0])
    return voxels


def _compute_whole(recipe: Recipe) -> np.ndarray:
    whole = Box.whole(recipe.layout.grid.shape)
    voxels = _read(recipe.compute, whole)
    if not recipe.refine:
        return voxels
    draft = volume_in_memory(voxels, recipe.layout.grid)
    return _read(recipe.refine(draft, Workspace(whole.shape, Shelf())), whole)


def fill(
    recipe: Recipe, path: Path, plan: Plan, evidence: Evidence, for_viewers: bool = True
) -> Written:
    """Compute the missing blocks of the store at `path`.

    A store that `evidence` vouches for is continued, and keeps its own plan. Any other is
    replaced. Labels that are `for_viewers` get coarser levels too.
    """
    store = BlockStore.open(path)
    if not store or not evidence.vouches_for(store.mark):
        store = BlockStore.create(path, recipe.layout, plan, evidence.mark)
    try:
        written = _write_missing_blocks(recipe, store, evidence)
    except InputError:
        if not store.recorded() and not store.draft_path.exists():
            remove(path)  # an empty store would only be in the next run's way
        raise
    if is_remote(path) and store.check().missing:  # no lock keeps other runs away from there
        raise WorkError(f"Another run is writing to {path}. Run this again when it has ended.")
    levels = add_levels(store) if for_viewers and recipe.layout.names else 1
    store.set_complete(recipe.layout, levels)
    return written


def _write_missing_blocks(recipe: Recipe, store: BlockStore, evidence: Evidence) -> Written:
    missing = store.check().missing
    written = Written(len(missing), len(store.blocks) - len(missing))
    is_repair = read_header(store.path)["complete"]
    if is_repair:
        store.set_complete(None)
    step = recipe.step
    if not recipe.refine or not missing:
        compute = recipe.compute
    elif len(store.blocks) == 1 and missing[0].size <= _MOST_VOXELS_AT_ONCE:
        compute = partial(_whole_at_once, recipe)
    else:
        unrefined = replace(recipe, refine=None)
        drafted = fill(unrefined, store.draft_path, store.plan, evidence, for_viewers=False)
        if not is_repair:
            written = drafted  # the draft is where the time goes
        step = "Refining"
        slab_shape = (store.plan.chunks[0], *store.block_shape[1:])
        remove(store.shelf_path)
        draft = omezarr.open_file(store.draft_path)
        compute = recipe.refine(draft, Workspace(slab_shape, Shelf.at(store.shelf_path)))
    run_tasks(step, partial(_write_block, compute, store), missing)
    if recipe.refine:
        remove(store.shelf_path)
    return written


def _whole_at_once(recipe: Recipe, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    """The `Compute` of a volume that is one block, whose draft then needs no store."""
    return [(block, _compute_whole(recipe))]


def _write_block(compute: Compute, store: BlockStore, block: Box) -> None:
    store.write(block, compute(block, store.plan.chunks[0]))
