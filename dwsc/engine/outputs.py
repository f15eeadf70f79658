"""Computing a volume into a file or store, so that running again is safe."""

import shutil
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dwsc.boxes import Box, Shape
from dwsc.engine.blocks import plan_blocks
from dwsc.engine.destinations import appearing_whole, check_destination, claim
from dwsc.engine.records import BlockStore
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.errors import InputError
from dwsc.fingerprints import fingerprint
from dwsc.io import omezarr
from dwsc.io.formats import ZARR, format_of, open_any, suffix_of
from dwsc.io.volume import Layout, Volume


@dataclass(frozen=True)
class Recipe:
    """How to compute a volume. `identity` is the fingerprint of all that decides its voxels.

    `compute(block, depth)` yields the block as (box, voxels) slabs of `depth` planes, in any order.
    `memory(block_shape)` is about the most bytes that it holds.
    """

    step: str
    layout: Layout
    identity: str
    inputs: tuple[Path, ...]
    compute: Callable[[Box, int], Iterable[tuple[Box, np.ndarray]]]
    memory: Callable[[Shape], float]
    chunks: Shape = (128, 128, 128)
    largest_block: Shape = (512, 512, 512)

    def read(self, box: Box) -> np.ndarray:
        [(_, voxels)] = self.compute(box, box.shape[0])
        return voxels

    def as_volume(self) -> Volume:
        """The result, computed whenever it is read."""
        return Volume(self.layout, self.read, self.identity, "the result", self.inputs, self.chunks)


class Written(NamedTuple):
    blocks_computed: int
    blocks_reused: int


def write_volume(array: Any, path: str | Path, *, overwrite: bool = False) -> Written:
    """Write a volume, with its geometry and class names, in the format that the ending of `path` names."""
    volume = open_any(array)
    voxel_bytes = volume.layout.dtype.itemsize * max(volume.layout.leading, default=1)
    # Rows of chunks decode a source that is stored in slices, or in large chunks, the fewest times.
    side = 32 if volume.layout.stack else 128
    recipe = Recipe(
        "Writing",
        volume.layout,
        fingerprint("copy", volume),
        volume.paths,
        partial(_copy, volume),
        lambda block: 3 * voxel_bytes * side * block[1] * block[2],
        chunks=(side,) * 3,
        largest_block=(side, 4 * side, 8 * side),
    )
    return produce(recipe, path, overwrite=overwrite)


def _copy(volume: Volume, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    return ((slab, volume.read(slab)) for slab in block.split((depth, *block.shape[1:])))


def produce(recipe: Recipe, path: str | Path, *, overwrite: bool = False, block_shape: Any = None) -> Written:
    """Compute what is missing of the output at `path`."""
    output = Output(path, recipe.identity, recipe.inputs, overwrite)
    return output.finished or output.write(recipe, block_shape)


class Output:
    """A path that is free for the volume with this `identity`, or that holds it `finished` already.

    A single file, or a store that replaces something, is built in a hidden store beside the path, so that what is
    there stays until its replacement is whole.
    """

    def __init__(self, path: str | Path, identity: str, inputs: Iterable[Path], overwrite: bool) -> None:
        self.path = path = Path(path).expanduser()
        self.suffix = suffix_of(path)
        check_destination(path, inputs)
        blocks, obstacle, is_zarr = 0, "", self.suffix == ZARR
        if path.exists() and (not is_zarr or path.is_file() or any(path.iterdir())):
            blocks, obstacle = _inspect_store(path, identity) if is_zarr else _inspect_file(path, identity)
        if obstacle:
            claim(path, obstacle, overwrite, is_store=is_zarr and omezarr.is_store(path))
        self.finished = Written(0, blocks) if blocks else None
        self._in_place = is_zarr and not obstacle
        self._staging, self._draft = (path.with_name(f".{path.name}.{role}") for role in ("partial", "draft"))

    def draft(self, recipe: Recipe, block_shape: Any = None) -> tuple[Volume, Written]:
        """Store a volume that the output is made from. It is kept until the output is written."""
        written = _fill(recipe, self._draft, block_shape)
        return omezarr.open_file(self._draft), written

    def write(self, recipe: Recipe, block_shape: Any = None) -> Written:
        written = _fill(recipe, self.path if self._in_place else self._staging, block_shape)
        if self.suffix != ZARR:
            volume = omezarr.open_file(self._staging)
            with appearing_whole(self.path) as temporary:
                format_of(self.suffix).write_file(volume, temporary, _stamp(recipe.identity, volume, sum(written)))
        elif not self._in_place:
            _remove(self.path)
            self._staging.rename(self.path)
        _remove(self._staging)
        _remove(self._draft)
        return written


_FOREIGN = "was not written by dwsc"
_OTHER_JOB = "comes from another input, model or settings"
_EDITED = "has changed since dwsc wrote it"


def _inspect_store(path: Path, identity: str) -> tuple[int, str]:
    """The number of blocks if the output is finished, and the reason if something else is in its way."""
    store = BlockStore.open(path)
    if store is None or store.fingerprint != identity:
        return 0, _OTHER_JOB if store else _FOREIGN
    if not store.complete:
        return 0, ""
    return (0, _EDITED) if store.missing() else (len(store.blocks), "")


def _inspect_file(path: Path, identity: str) -> tuple[int, str]:
    try:
        volume = open_any(path)
        maker, theirs, blocks, _ = volume.stamp.split()
        if (maker, theirs) != ("dwsc", identity):
            return 0, _OTHER_JOB if maker == "dwsc" else _FOREIGN
        return (int(blocks), "") if volume.stamp == _stamp(identity, volume, int(blocks)) else (0, _EDITED)
    except ValueError:
        return 0, _FOREIGN


def _stamp(identity: str, volume: Volume, blocks: int) -> str:
    checksum = 0
    for slab in volume.slabs():
        checksum = zlib.crc32(slab.data, checksum)
    return f"dwsc {identity} {blocks} {checksum:08x}"


def _fill(recipe: Recipe, path: Path, block_shape: Any) -> Written:
    with current_engine():
        store = BlockStore.open(path)
        if store is None or store.fingerprint != recipe.identity:
            plan = _plan(recipe, block_shape)
            _remove(path)
            store = BlockStore.create(path, recipe.layout, *plan, recipe.identity)
        missing = store.missing()
        try:
            run_tasks(recipe.step, partial(_write_block, recipe, store), missing)
        except InputError:
            if len(store.missing()) == len(store.blocks):  # an empty store would only be in the next run's way
                _remove(path)
            raise
    store.finish(recipe.layout)
    return Written(len(missing), len(store.blocks) - len(missing))


def _plan(recipe: Recipe, block_shape: Any) -> tuple[Shape, Shape]:
    """The shapes of a chunk and of a block."""
    shape = recipe.layout.grid.shape
    chunks = tuple(map(min, recipe.chunks, shape))
    if block_shape is None:
        with current_engine() as engine:
            limits = recipe.largest_block, recipe.memory, engine.task_memory, engine.threads
            return chunks, plan_blocks(shape, chunks, *limits)
    sides = [
        str(side).strip()
        for side in (block_shape.split(",") if isinstance(block_shape, str) else np.ravel(block_shape))
    ]
    if len(sides) not in (1, 3) or not all(side.isdecimal() and int(side) for side in sides):
        raise InputError(f"--block-shape is {block_shape}; give one positive size or three (z,y,x).")
    block = tuple(np.minimum(list(map(int, sides)), shape).tolist())
    return tuple(side if side % chunk else chunk for side, chunk in zip(block, chunks, strict=True)), block


def _write_block(recipe: Recipe, store: BlockStore, block: Box) -> None:
    store.write(block, recipe.compute(block, store.voxels.chunks[-3]))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
