"""Computing a volume into a file or store, so that running again is safe."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from dwsc.base.locations import beside, is_remote, locate
from dwsc.engine.destinations import appearing_whole, check_destination, claim, locked, remove
from dwsc.engine.inspection import inspect, stamp_of
from dwsc.engine.recipes import Recipe, Written, fill
from dwsc.engine.records import BlockStore, Plan
from dwsc.engine.tasks import current_engine
from dwsc.io.volumes.endings import ZARR
from dwsc.io.volumes.folders import is_store
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.writing import check_storable, output_suffix, storable, write_file

_SMALL_BYTES = 2**26


def produce(
    recipe: Recipe, path: str | Path, *, overwrite: bool = False, block_shape: Any = None
) -> Written:
    """Compute what is missing of the output at `path`."""
    output = Output(path, recipe.identity, recipe.inputs, overwrite)
    return output.finished or output.write(recipe, block_shape)


def staging_of(path: Path) -> Path:
    """The hidden store in which a single file, or a store that replaces something, is built."""
    return beside(path, "partial" + ZARR)


class Output:
    """A path that is free for the volume with this `identity`, or that holds it `finished` already.

    What is there stays until its replacement is whole, except at a URL, where nothing can be renamed. An unedited
    output with the identity `outdated` is replaced without `overwrite`.
    """

    def __init__(
        self, path: Any, identity: str, inputs: Iterable[Path], overwrite: bool, outdated: str = ""
    ) -> None:
        self.path, self._identity, self._overwrite, self._outdated = (
            locate(path),
            identity,
            overwrite,
            outdated,
        )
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
                "has changed since dwsc wrote it"
                if found.edited
                else "comes from another input, model or settings"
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
        if (
            recipe.count_blocks(plan) == 1
            and recipe.estimate()["output_megabytes"] * 1e6 <= _SMALL_BYTES
        ):
            volume, written = recipe.in_memory(), Written(1, 0)
        else:
            written, volume = (
                fill(recipe, staging, plan, for_viewers=False),
                omezarr.open_file(staging),
            )
        volume = storable(
            replace(
                volume,
                layout=recipe.layout,
                paths=recipe.inputs,
                name=f"The result for {self.path}",
            ),
            self.path,
        )
        with appearing_whole(self.path) as temporary:
            write_file(
                volume, temporary, self.suffix, stamp_of(recipe.identity, volume, sum(written))
            )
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
