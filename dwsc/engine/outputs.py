"""Computing a volume into a file or store, so that running again is safe."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from dwsc.boxes import Box
from dwsc.engine.destinations import appearing_whole, check_destination, claim, locked, remove
from dwsc.engine.recipes import Recipe, Written, fill
from dwsc.engine.records import BlockStore, Plan, read_header
from dwsc.engine.tasks import current_engine
from dwsc.fingerprints import fingerprint
from dwsc.io import omezarr
from dwsc.io.endings import ZARR, kind_of, module_of, suffix_of
from dwsc.io.folders import is_store
from dwsc.io.formats import open_any
from dwsc.io.volume import Volume
from dwsc.io.writing import check_storable, output_suffix, storable, write_file
from dwsc.locations import beside, is_remote, locate

_SMALL_BYTES = 2**26


def write_volume(array: Any, path: str | Path, *, overwrite: bool = False) -> Written:
    """Write a volume, with its geometry and class names, in the format that the ending of `path` names."""
    return produce(copy_recipe(open_any(array)), path, overwrite=overwrite)


def copy_recipe(volume: Volume) -> Recipe:
    side = 32 if volume.layout.stack else 128
    column_bytes = side * volume.layout.dtype.itemsize * max(volume.layout.leading, default=1)
    compute, memory = partial(_copy, volume), partial(_copy_memory, column_bytes)
    # Rows of chunks decode a source that is stored in slices, or in large chunks, the fewest times.
    shapes = (side,) * 3, (side, 4 * side, 8 * side)
    return Recipe("Writing", volume.layout, fingerprint("copy", volume), volume.paths, compute, memory, *shapes)


def _copy(volume: Volume, block: Box, depth: int) -> Iterable[tuple[Box, np.ndarray]]:
    return ((slab, volume.read(slab)) for slab in block.split((depth, *block.shape[1:])))


def _copy_memory(column_bytes: int, block: tuple[int, ...]) -> float:
    return 3 * column_bytes * block[1] * block[2]


def produce(recipe: Recipe, path: str | Path, *, overwrite: bool = False, block_shape: Any = None) -> Written:
    """Compute what is missing of the output at `path`."""
    output = Output(path, recipe.identity, recipe.inputs, overwrite)
    return output.finished or output.write(recipe, block_shape)


class Found(NamedTuple):
    """What is at an output's path. `identity` is empty if dwsc did not write it."""

    identity: str = ""
    done: int = 0
    total: int = 0
    complete: bool = False
    edited: bool = False


def inspect(path: Path) -> Found | None:
    """None if nothing is there."""
    if not path.exists():
        return None
    if suffix_of(path) != ZARR:
        return _inspect_file(path)
    if path.is_dir() and all(entry.suffix == ".partial" for entry in path.iterdir()):  # zarr's unfinished writes
        return None
    header, store = read_header(path), BlockStore.open(path)
    if store is None:
        return Found(header["fingerprint"]) if header and not header["complete"] else Found()
    missing, total = store.missing(), len(store.blocks)
    edited = header["complete"] and store.was_edited(missing)
    draft = None if header["complete"] else BlockStore.open(store.draft_path)
    done = total - len(draft.missing() if draft else missing)
    whole = (
        header["complete"] and not missing and header["level_bytes"] == store.level_bytes(len(header["level_bytes"]))
    )
    return Found(header["fingerprint"], done, total, whole, edited)


def _inspect_file(path: Path) -> Found:
    try:
        if kind_of(path) == "dicom":  # its voxels may not read back as they were, so it has a checksum of its own
            stamp, edited = module_of("dicom.writing").read_stamp(path)
            maker, identity, blocks, _ = stamp.split()
        else:
            volume = open_any(path)
            maker, identity, blocks, _ = volume.stamp.split()
            edited = volume.stamp != _stamp(identity, volume, int(blocks))
    except ValueError:
        return Found()
    return Found(identity, int(blocks), int(blocks), not edited, edited) if maker == "dwsc" else Found()


def _stamp(identity: str, volume: Volume, blocks: int) -> str:
    checksum = 0
    for slab in volume.slabs():
        checksum = isal_zlib.crc32(slab.data, checksum)
    return f"dwsc {identity} {blocks} {checksum:08x}"


def staging_of(path: Path) -> Path:
    """The hidden store in which a single file, or a store that replaces something, is built."""
    return beside(path, "partial" + ZARR)


class Output:
    """A path that is free for the volume with this `identity`, or that holds it `finished` already.

    What is there stays until its replacement is whole, except at a URL, where nothing can be renamed. An unedited
    output with the identity `outdated` is replaced without `overwrite`.
    """

    def __init__(self, path: Any, identity: str, inputs: Iterable[Path], overwrite: bool, outdated: str = "") -> None:
        self.path, self._identity, self._overwrite, self._outdated = locate(path), identity, overwrite, outdated
        self.suffix = output_suffix(self.path)
        check_destination(self.path, inputs)
        self.finished, _ = self._look()

    def _look(self) -> tuple[Written | None, bool]:
        """What a finished output needs, and whether something else is in the way."""
        found = inspect(self.path)
        if found is None or (found.identity == self._identity and not found.edited):
            return (Written(0, found.total) if found and found.complete else None), False
        if not found.identity:
            reason = "was not written by dwsc"
        else:
            reason = (
                "has changed since dwsc wrote it" if found.edited else "comes from another input, model or settings"
            )
        allowed = self._overwrite or (found.identity == self._outdated != "" and not found.edited)
        claim(self.path, reason, allowed, is_store=self.suffix == ZARR and is_store(self.path))
        return None, True

    def write(self, recipe: Recipe, block_shape: Any = None) -> Written:
        check_storable(self.path, recipe.layout, recipe.inputs)
        with current_engine():
            plan, staging = recipe.plan(block_shape), staging_of(self.path)
            with locked(self.path):
                written, occupied = self._look()
                if self.suffix != ZARR:
                    written = written or self._write_file(recipe, plan, staging)
                elif occupied:
                    written = self._replace_store(recipe, plan, staging)
                written = written or fill(recipe, self.path, plan)
                remove(staging)
        return written

    def _write_file(self, recipe: Recipe, plan: Plan, staging: Path) -> Written:
        if recipe.count_blocks(plan) == 1 and recipe.estimate()["output_megabytes"] * 1e6 <= _SMALL_BYTES:
            volume, written = recipe.in_memory(), Written(1, 0)
        else:
            written, volume = fill(recipe, staging, plan, for_viewers=False), omezarr.open_file(staging)
        volume = storable(
            replace(volume, layout=recipe.layout, paths=recipe.inputs, name=f"The result for {self.path}"), self.path
        )
        with appearing_whole(self.path) as temporary:
            write_file(volume, temporary, self.suffix, _stamp(recipe.identity, volume, sum(written)))
        return written

    def _replace_store(self, recipe: Recipe, plan: Plan, staging: Path) -> Written:
        if is_remote(self.path):
            BlockStore.create(self.path, recipe.layout, plan, recipe.identity)
            return fill(recipe, self.path, plan)
        written, old = fill(recipe, staging, plan), beside(self.path, "old")
        remove(old)
        self.path.rename(old)
        staging.rename(self.path)
        remove(old)
        return written
