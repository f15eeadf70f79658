"""Computing a volume into a file or store, so that running again is safe."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.locations import beside, is_remote, locate, remove
from dwsc.engine.blockwise.planning import BlockShape, Plan
from dwsc.engine.blockwise.store import BlockStore
from dwsc.engine.destinations import appearing_whole, check_paths, claim, locked
from dwsc.engine.evidence import Evidence, fingerprint_in
from dwsc.engine.inspection import Found, inspect, stamp_of
from dwsc.engine.recipes import Recipe, Written, fill
from dwsc.engine.tasks import current_engine
from dwsc.io.volumes.endings import ZARR
from dwsc.io.volumes.folders import is_store
from dwsc.io.volumes.formats import omezarr
from dwsc.io.volumes.writing import check_storable, output_suffix, storable, write_file

_MOST_BYTES_IN_MEMORY = 2**26


def produce(
    recipe: Recipe, path: str | Path, *, overwrite: bool = False, block_shape: BlockShape = None
) -> Written:
    """Compute what is missing of the output at `path`."""
    output = Output(path, recipe.identity, recipe.inputs, overwrite)
    return output.finished or output.write(recipe, block_shape)


def staging_of(path: Path) -> Path:
    """The hidden store in which a single file, or a store that replaces something, is built."""
    return beside(path, "partial" + ZARR)


class Output:
    """A path that is free for the volume with this `identity`, or holds it `finished` already.

    Any other path is refused at once. What is there stays until its replacement is whole, except
    at a URL, where nothing can be renamed. An unedited output with the identity `outdated` is
    replaced without `overwrite`.
    """

    def __init__(
        self,
        path: str | Path,
        identity: str,
        inputs: Iterable[Path],
        overwrite: bool,
        outdated: str = "",
    ) -> None:
        self.path = locate(path)
        self.suffix = output_suffix(self.path)
        self._staging = staging_of(self.path)
        self._replaced = beside(self.path, "old")
        self._evidence = Evidence(identity, strict=overwrite)
        self._overwrite = overwrite
        self._outdated = outdated
        check_paths(inputs, [self.path, self._staging, self._replaced])
        self.finished, _ = self._examine()

    def write(self, recipe: Recipe, block_shape: BlockShape = None) -> Written:
        check_storable(self.path, recipe.layout, recipe.inputs)
        with current_engine():
            plan = recipe.plan(block_shape)
            with locked(self.path):
                finished, is_occupied = self._examine()  # another run may have had the lock
                if finished:
                    written = finished
                elif self.suffix != ZARR:
                    written = self._write_file(recipe, plan)
                elif is_occupied:
                    written = self._replace_store(recipe, plan)
                else:
                    written = fill(recipe, self.path, plan, self._evidence)
                remove(self._staging)
                remove(self._replaced)
        return written

    def _examine(self) -> tuple[Written | None, bool]:
        """The blocks of this output if it is finished, and whether something else is in its way."""
        found = inspect(self.path)
        if found is None:
            return None, False
        if not found.edited and self._evidence.vouches_for(found.mark):
            return (Written(0, found.total) if found.complete else None), False
        is_outdated = fingerprint_in(found.mark) == self._outdated != "" and not found.edited
        claim(
            self.path,
            self._objection(found),
            self._overwrite or is_outdated,
            is_store=self.suffix == ZARR and is_store(self.path),
        )
        return None, True

    def _objection(self, found: Found) -> str:
        if not found.mark:
            return "was not written by dwsc"
        if found.edited:
            return "has changed since dwsc wrote it"
        if fingerprint_in(found.mark) == self._evidence.identity:
            return "comes from an input that has changed since"
        return "comes from another input, model or settings"

    def _write_file(self, recipe: Recipe, plan: Plan) -> Written:
        mark = self._evidence.mark
        if recipe.count_blocks(plan) == 1 and recipe.output_bytes <= _MOST_BYTES_IN_MEMORY:
            written = Written(1, 0)
            volume = recipe.in_memory()
        else:
            written = fill(recipe, self._staging, plan, self._evidence, for_viewers=False)
            volume = omezarr.open_file(self._staging)
        name = f"The result for {self.path}"
        volume = replace(volume, layout=recipe.layout, paths=recipe.inputs, name=name)
        try:
            volume = storable(volume, self.path)
            stamp = stamp_of(mark, volume, sum(written))
        except InputError:  # the format cannot hold these values, so no later run can resume
            remove(self._staging)
            raise
        with appearing_whole(self.path) as temporary:
            write_file(volume, temporary, self.suffix, stamp)
        return written

    def _replace_store(self, recipe: Recipe, plan: Plan) -> Written:
        if is_remote(self.path):
            BlockStore.create(self.path, recipe.layout, plan, self._evidence.mark)
            return fill(recipe, self.path, plan, self._evidence)
        written = fill(recipe, self._staging, plan, self._evidence)
        remove(self._replaced)
        self.path.rename(self._replaced)
        self._staging.rename(self.path)
        return written
