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
from dwsc.base.locations import is_remote
from dwsc.engine.blocks import plan_blocks
from dwsc.engine.destinations import remove
from dwsc.engine.pyramids import add_levels
from dwsc.engine.records import BlockStore, Plan, read_header
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.volume import Layout, Volume, volume_in_memory

_MOST_VOXELS_AT_ONCE = 2**27

#: Yields a block as (box, voxels) slabs of so many planes, in any order.
Compute = Callable[[Box, int], Iterable[tuple[Box, np.ndarray]]]


class Written(NamedTuple):
    blocks_computed: int
    blocks_reused: int


@dataclass(frozen=True)
class Recipe:
    """`identity` is the fingerprint of all that decides the voxels. `memory(block_shape)` is about the most bytes
    that `compute` holds.

    With `refine`, what `compute` gives is a draft. `refine(draft, slab_shape)` may study all of it, and returns how
    to compute the result.
    """

    step: str
    layout: Layout
    identity: str
    inputs: tuple[Path, ...]
    compute: Compute
    memory: Callable[[Shape], float]
    chunks: Shape = (128, 128, 128)
    largest_block: Shape = (512, 512, 512)
    refine: Callable[[Volume, Shape], Compute] | None = None

    def as_volume(self, slab_shape: Shape) -> Volume:
        """The result, computed whenever it is read, best in slabs of this shape."""
        volume = Volume(
            self.layout,
            partial(_read, self.compute),
            self.identity,
            "the result",
            self.inputs,
            self.chunks,
        )
        return (
            replace(volume, read=partial(_read, self.refine(volume, slab_shape)))
            if self.refine
            else volume
        )

    def in_memory(self) -> Volume:
        """The result, computed by one task."""
        [voxels] = run_tasks(self.step, _compute_whole, [self])
        return replace(volume_in_memory(voxels, self.layout.grid), layout=self.layout)

    def plan(self, block_shape: Any = None) -> Plan:
        """Blocks of the given shape, or of the largest that suits the engine."""
        shape = self.layout.grid.shape
        chunks = tuple(map(min, self.chunks, shape))
        if block_shape is None:
            with current_engine() as engine:
                return Plan(
                    chunks,
                    plan_blocks(
                        shape,
                        chunks,
                        self.largest_block,
                        self.memory,
                        engine.task_memory,
                        engine.threads,
                    ),
                )
        sides = [
            str(side).strip()
            for side in (
                block_shape.split(",") if isinstance(block_shape, str) else np.ravel(block_shape)
            )
        ]
        if len(sides) not in (1, 3) or not all(side.isdecimal() and int(side) for side in sides):
            raise InputError(
                f"--block-shape is {block_shape}; give one positive size or three (z,y,x)."
            )
        block = tuple(np.minimum(list(map(int, sides)), shape).tolist())
        return Plan(
            tuple(
                side if side % chunk else chunk for side, chunk in zip(block, chunks, strict=True)
            ),
            block,
        )

    def count_blocks(self, plan: Plan) -> int:
        return math.prod(Box.whole(self.layout.grid.shape).counts(plan.block_shape))

    def estimate(self, block_shape: Any = None) -> dict[str, Any]:
        """What computing it will take. The output's size is before compression."""
        plan, layout = self.plan(block_shape), self.layout
        return {
            "blocks": self.count_blocks(plan),
            "block_shape": list(plan.block_shape),
            "worker_megabytes": math.ceil(self.memory(plan.block_shape) / 1e6),
            "output_megabytes": math.prod(
                (*layout.leading, *layout.grid.shape, layout.dtype.itemsize)
            )
            / 1e6,
        }


def _read(compute: Compute, box: Box) -> np.ndarray:
    [(_, voxels)] = compute(box, box.shape[0])
    return voxels


def _compute_whole(recipe: Recipe) -> np.ndarray:
    whole = Box.whole(recipe.layout.grid.shape)
    voxels = _read(recipe.compute, whole)
    if not recipe.refine:
        return voxels
    return _read(recipe.refine(volume_in_memory(voxels, recipe.layout.grid), whole.shape), whole)


def fill(recipe: Recipe, path: Path, plan: Plan, for_viewers: bool = True) -> Written:
    """Compute the missing blocks of the store at `path`. One that is begun keeps its own plan.

    Labels that are `for_viewers` get coarser levels too.
    """
    store = BlockStore.open(path, recipe.identity) or BlockStore.create(
        path, recipe.layout, plan, recipe.identity
    )
    missing = store.missing()
    if damaged := read_header(path)["complete"]:
        store.set_complete(None)
    written, compute, step = (
        Written(len(missing), len(store.blocks) - len(missing)),
        recipe.compute,
        recipe.step,
    )
    try:
        if (
            recipe.refine
            and missing
            and len(store.blocks) == 1
            and missing[0].size <= _MOST_VOXELS_AT_ONCE
        ):
            compute = partial(_whole_at_once, recipe)
        elif recipe.refine and missing:
            drafted = fill(
                replace(recipe, refine=None), store.draft_path, store.plan, for_viewers=False
            )
            written, step = written if damaged else drafted, "Refining"
            compute = recipe.refine(
                omezarr.open_file(store.draft_path), (store.plan.chunks[0], *store.block_shape[1:])
            )
        run_tasks(step, partial(_write_block, compute, store), missing)
    except InputError:
        if len(store.missing()) == len(store.blocks) and not store.draft_path.exists():
            remove(path)  # an empty store would only be in the next run's way
        raise
    if is_remote(path) and store.missing():  # no lock keeps other runs away from there
        raise WorkError(f"Another run is writing to {path}. Run this again when it has ended.")
    levels = add_levels(store) if for_viewers and recipe.layout.names else 1
    store.set_complete(recipe.layout, levels)
    return written


def _whole_at_once(recipe: Recipe, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    return [(block, _compute_whole(recipe))]


def _write_block(compute: Compute, store: BlockStore, block: Box) -> None:
    store.write(block, compute(block, store.plan.chunks[0]))
