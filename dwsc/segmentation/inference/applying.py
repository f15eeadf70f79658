"""A model applied to one scan, in three stages: the scan's grey scale, a function of a block, and clean-up."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape, bounds_of
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.outputs import Output
from dwsc.engine.recipes import Compute, Recipe, Written
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.rules import Rule
from dwsc.segmentation.intensities import GreyScale
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.working import WorkingView

_LARGEST_BLOCK = (1024, 512, 512)  # working voxels; depth costs no memory, and spares margins
_TILE_BYTES = 150e6  # what scoring a tile holds, if the gate settles few of its voxels


@dataclass(frozen=True, eq=False)
class Application:
    """Voxels outside `region`, or where `mask` (on the scan's grid) is 0, get the label 0."""

    model: VoxelModel
    scan: Volume
    region: Box
    mask: Volume | None
    any_intensity: bool
    clean: bool

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.model, self.scan, self.region, self.mask)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.scan.paths + (self.mask.paths if self.mask else ())

    @cached_property
    def grey_scale(self) -> GreyScale:
        return self.model.intensities.adapt(self.scan, self.any_intensity)

    @cached_property
    def view(self) -> WorkingView:
        return WorkingView(self.scan, self.model.spacing, self.grey_scale.grey_map)

    def labels(self) -> Recipe:
        values = np.array(self.model.values, np.min_scalar_type(max(self.model.values)))
        names = {
            value: name
            for value, name in zip(self.model.values, self.model.names, strict=True)
            if value
        }
        layout = Layout(self.scan.grid, values.dtype, names, colours=self.model.colours)
        compute = partial(self.model.classes, self.view, values=values)
        recipe = self._recipe("Segmenting", layout, compute, np.zeros((), values.dtype), (128,) * 3)
        rules = tuple(
            replace(rule, min_size=rule.min_size * math.prod(self.view.steps))
            for rule in self.model.rules
        )
        return replace(recipe, refine=partial(_cleaning, rules)) if self.cleans else recipe

    def probabilities(self) -> Recipe:
        stack: dict[str, list] = {"class": list(self.model.values), "name": list(self.model.names)}
        layout = Layout(self.scan.grid, np.dtype(np.float32), stack=stack)
        outside = np.equal(self.model.values, 0).astype(np.float32)[:, None, None, None]
        return self._recipe(
            "Probabilities",
            layout,
            partial(self.model.probabilities, self.view),
            outside,
            (32, 128, 128),
        )

    def write(
        self,
        labels: Any,
        probabilities: Any,
        overwrite: bool,
        block_shape: Any,
        outdated: Sequence[str] = ("", ""),
    ) -> Written:
        """Both paths are checked before any work. `outdated` has the `identities` of outputs that may be replaced."""
        first = Output(labels, self.identities[0], self.inputs, overwrite, outdated[0])
        second = probabilities and Output(
            probabilities, self.identities[1], [*self.inputs, first.path], overwrite, outdated[1]
        )
        written = first.finished or first.write(self.labels(), block_shape)
        if second and not second.finished:
            second.write(self.probabilities(), block_shape)
        return written

    @property
    def identities(self) -> list[str]:
        """Those of the labels and of the probabilities."""
        return [self._identity_of(step) for step in ("Segmenting", "Probabilities")]

    def _identity_of(self, step: str) -> str:
        return fingerprint(step, self, self.cleans and step == "Segmenting")

    @property
    def cleans(self) -> bool:
        return self.clean and bool(self.model.rules)

    def _recipe(
        self, step: str, layout: Layout, compute: Callable, outside: np.ndarray, chunks: Shape
    ) -> Recipe:
        slabs = partial(
            _slabs, self.view, self.model.reaches, compute, self.region, self.mask, outside
        )
        memory = partial(_memory, self.view, self.model.reaches, chunks[0] * outside.nbytes)
        largest = tuple(
            int(side * max(step, 1))
            for side, step in zip(_LARGEST_BLOCK, self.view.stored_steps, strict=True)
        )
        return Recipe(
            step, layout, self._identity_of(step), self.inputs, slabs, memory, chunks, largest
        )


def _cleaning(rules: tuple[Rule, ...], draft: Volume, slab_shape: Shape) -> Compute:
    from dwsc.objects.cleanup import clean  # scipy's graphs are slow to import

    return clean(draft, rules, slab_shape).slabs


def _memory(view: WorkingView, reaches: list[int], column_bytes: int, block: Shape) -> float:
    return view.memory(reaches, block) + 2 * column_bytes * block[1] * block[2] + _TILE_BYTES


def _slabs(
    view: WorkingView,
    reaches: list[int],
    compute: Callable,
    region: Box,
    mask: Volume | None,
    outside: np.ndarray,
    block: Box,
    depth: int,
) -> Iterator[tuple[Box, np.ndarray]]:
    if mask is None and block.clip(region) == block:
        yield from view.slabs(compute, reaches, block, depth)
        return
    for slab in block.split((depth, *block.shape[1:])):
        values = np.full((*outside.shape[:1], *slab.shape), outside)
        part = slab.clip(region)
        wanted = mask.read(part) != 0 if mask and part.size else np.ones(part.shape, bool)
        if wanted.any():
            tight = bounds_of(wanted, part)
            [(_, computed)] = view.slabs(compute, reaches, tight, depth)
            np.copyto(
                values[(..., *tight.within(slab))], computed, where=wanted[tight.within(part)]
            )
        yield slab, values


def region_of(roi: Any, scan: Volume) -> Box:
    """The box that three slices, or text such as "10:50,:,100:300", cut from the scan's (z, y, x) axes."""
    if roi is None:
        return scan.box
    try:
        if isinstance(roi, str):
            ranges = [
                [int(end) if end.strip() else None for end in part.split(":")]
                for part in roi.split(",")
            ]
            roi = [slice(start, stop) for start, stop in ranges]
        region = Box.of(
            cut.indices(size)[:2] for cut, size in zip(roi, scan.grid.shape, strict=True)
        )
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            "--roi needs a range of voxels for each of z, y and x, as 10:50,:,100:300."
        ) from None
    if not region.size:
        raise InputError(
            f"--roi holds no voxel of {scan.name}, whose shape (z, y, x) is {scan.grid.shape}."
        )
    return region
