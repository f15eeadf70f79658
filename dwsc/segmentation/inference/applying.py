"""A model applied to one scan: the scan's grey scale, a function of each block, and clean-up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dwsc.base.boxes import Box, Shape, bounds_of
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.outputs import Output
from dwsc.engine.recipes import Compute, Recipe, Workspace, Written
from dwsc.io.labels.values import read_mask
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.cleanup import clean
from dwsc.objects.rules import Rule
from dwsc.segmentation.inference.own_clean_up import OwnCleanUp
from dwsc.segmentation.inference.settings import CleanUpSettings
from dwsc.segmentation.model import Examined, VoxelModel
from dwsc.segmentation.working import Needs, TileFunction, WorkingView

Roi: TypeAlias = str | Sequence[slice] | None

_LABELS, _PROBABILITIES = "Segmenting", "Probabilities"
_LABEL_CHUNKS = (128, 128, 128)
_PROBABILITY_CHUNKS = (32, 128, 128)
#: In working voxels. Depth costs no memory, and spares margins.
_LARGEST_BLOCK = (1024, 512, 512)
#: What scoring a tile holds for each channel, if the gate settles few of its voxels.
_TILE_BYTES = 150e6


@dataclass(frozen=True, eq=False)
class Application:
    """Voxels outside `region`, or outside a `mask` on the scan's grid, get the label 0.

    The user's `own_clean_up`, if it asks for anything, takes the place of the model's rules.
    """

    model: VoxelModel
    scan: Volume
    region: Box
    mask: Volume | None
    any_intensity: bool
    clean: bool
    own_clean_up: CleanUpSettings = field(default_factory=CleanUpSettings)

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.model, self.scan, self.region, self.mask)

    @property
    def identities(self) -> list[str]:
        """Those of the labels and of the probabilities."""
        return [self._identity_of(_LABELS), self._identity_of(_PROBABILITIES)]

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.scan.paths + (self.mask.paths if self.mask else ())

    @cached_property
    def examined(self) -> Examined:
        return self.model.examine(self.scan, self.any_intensity)

    @property
    def view(self) -> WorkingView:
        return self.examined.view

    def labels(self) -> Recipe:
        model = self.model
        values = np.array(model.values, np.min_scalar_type(max(model.values)))
        names = {
            value: name for value, name in zip(model.values, model.names, strict=True) if value
        }
        layout = Layout(self.scan.grid, values.dtype, names, colours=model.colours)
        classify = partial(self.view.classes, model.scorer, values)
        recipe = self._recipe(_LABELS, layout, classify, np.zeros((), values.dtype), _LABEL_CHUNKS)
        if self.own_clean_up.is_set:
            own = OwnCleanUp.of(self.own_clean_up, model, self.scan)
            return replace(recipe, refine=partial(self._cleaning_inside, own, values.dtype))
        if not self._cleans:
            return recipe
        voxels_a_working_voxel = math.prod(self.view.steps)
        rules = [replace(r, min_size=r.min_size * voxels_a_working_voxel) for r in model.rules]
        return replace(recipe, refine=partial(_cleaning, tuple(rules)))

    def probabilities(self) -> Recipe:
        model = self.model
        stack: dict[str, list] = {"class": list(model.values), "name": list(model.names)}
        layout = Layout(self.scan.grid, np.dtype(np.float32), stack=stack)
        outside = np.equal(model.values, 0).astype(np.float32)[:, None, None, None]
        estimate = partial(self.view.probabilities, model.scorer)
        return self._recipe(_PROBABILITIES, layout, estimate, outside, _PROBABILITY_CHUNKS)

    def write(
        self,
        labels: Any,
        probabilities: Any,
        overwrite: bool,
        block_shape: Any,
        outdated: Sequence[str] = ("", ""),
    ) -> Written:
        """Write the labels, and the probabilities if they have a path. Both are checked first.

        `outdated` has the `identities` of earlier outputs that may be replaced.
        """
        first = Output(labels, self.identities[0], self.inputs, overwrite, outdated[0])
        second = probabilities and Output(
            probabilities, self.identities[1], [*self.inputs, first.path], overwrite, outdated[1]
        )
        written = first.finished or first.write(self.labels(), block_shape)
        if second and not second.finished:
            second.write(self.probabilities(), block_shape)
        return written

    @property
    def _cleans(self) -> bool:
        return self.clean and bool(self.model.rules)

    def _cleaning_inside(
        self, own: OwnCleanUp, dtype: np.dtype, draft: Volume, workspace: Workspace
    ) -> Compute:
        """A hole in the mask is not one to fill."""
        compute = own.refine(draft, workspace)
        if not self.mask:
            return compute
        return partial(_only_inside, compute, self.region, self.mask, np.zeros((), dtype))

    def _identity_of(self, step: str) -> str:
        if step == _LABELS and self.own_clean_up.is_set:
            return fingerprint(step, self, self.own_clean_up)
        return fingerprint(step, self, self._cleans and step == _LABELS)

    def _recipe(
        self, step: str, layout: Layout, function: TileFunction, outside: np.ndarray, chunks: Shape
    ) -> Recipe:
        """`outside` is the value of a voxel that is not to be labelled."""
        needs = Needs.of(self.model.scorer)
        compute: Compute = partial(self.view.slabs, function, needs)
        if self.mask or self.region != self.scan.box:
            compute = partial(_only_inside, compute, self.region, self.mask, outside)
        depth = min(chunks[0], self.scan.grid.shape[0])
        memory = partial(_memory, self.view, needs, depth * outside.nbytes)
        largest = (_LARGEST_BLOCK * np.maximum(self.view.stored_steps, 1)).astype(int)
        identity = self._identity_of(step)
        return Recipe(
            step, layout, identity, self.inputs, compute, memory, chunks, tuple(largest.tolist())
        )


def _cleaning(rules: tuple[Rule, ...], draft: Volume, workspace: Workspace) -> Compute:
    return clean(draft, rules, *workspace).slabs


def _memory(view: WorkingView, needs: Needs, column_bytes: int, block: Shape) -> float:
    results = 2 * column_bytes * block[1] * block[2]
    return view.memory(needs, block) + results + _TILE_BYTES * max(len(needs.channels) / 2, 1)


def _only_inside(
    compute: Compute, region: Box, mask: Volume | None, outside: np.ndarray, block: Box, depth: int
) -> Iterator[tuple[Box, np.ndarray]]:
    """The slabs of `compute`, which is asked only for the box around the wanted voxels of each."""
    if mask is None and block.clip(region) == block:
        yield from compute(block, depth)
        return
    for slab in block.split((depth, *block.shape[1:])):
        values = np.full((*outside.shape[:1], *slab.shape), outside)
        part = slab.clip(region)
        wanted = read_mask(mask, part) if mask and part.size else np.ones(part.shape, bool)
        if wanted.any():
            tight = bounds_of(wanted, part)
            [(_, computed)] = compute(tight, depth)
            target = values[(..., *tight.within(slab))]
            np.copyto(target, computed, where=wanted[tight.within(part)])
        yield slab, values


def region_of(roi: Roi, scan: Volume) -> Box:
    """The box that three slices, or text such as "10:50,:,100:300", cut from (z, y, x).

    Two ranges serve for a 2-D image.
    """
    if roi is None:
        return scan.box
    shape = scan.grid.shape
    try:
        cuts = list(map(_parse_slice, roi.split(",")) if isinstance(roi, str) else roi)
        if len(cuts) == 2 and shape[0] == 1:
            cuts.insert(0, slice(None))
        ranges = [cut.indices(size) for cut, size in zip(cuts, shape, strict=True)]
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            "`roi` needs a range of voxels for each of z, y and x, as 10:50,:,100:300."
        ) from None
    if any(step != 1 for _, _, step in ranges):
        raise InputError("`roi` is a box, so its ranges take no step. For other shapes use `mask`.")
    region = Box.of((start, stop) for start, stop, _ in ranges)
    if not region.size:
        raise InputError(f"`roi` holds no voxel of {scan.name}, whose shape (z, y, x) is {shape}.")
    return region


def _parse_slice(text: str) -> slice:
    start, stop, *step = (int(end) if end.strip() else None for end in text.split(":"))
    return slice(start, stop, *step)
