"""The clean-up that a user sets, as rules for the classes of a model."""

import re
from dataclasses import dataclass
from typing import Self

from dwsc.base.errors import InputError
from dwsc.engine.recipes import Compute, Workspace
from dwsc.io.labels.names import name_key
from dwsc.io.volumes.units import UNITS, length_unit
from dwsc.io.volumes.volume import Volume
from dwsc.objects.cleanup import Cleaned, clean, fill_holes
from dwsc.objects.joining import Tiling
from dwsc.objects.measuring.profiles import count_by_slice
from dwsc.objects.measuring.space import Space
from dwsc.objects.rules import Rule
from dwsc.segmentation.inference.settings import CleanUpSettings
from dwsc.segmentation.model import VoxelModel

_SIZE = re.compile(
    r"(?P<amount>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) *(?P<unit>[^\d^]*)\^?(?P<power>[23]?)"
)
_CUBES = {"ml": "cm", "cc": "cm", "ul": "mm", "\N{MICRO SIGN}l": "mm"}


@dataclass(frozen=True)
class OwnCleanUp:
    """For a model with these label `values`. The `background` is None if it does not say."""

    settings: CleanUpSettings
    least_voxels: float
    values: tuple[int, ...]
    background: int | None

    @classmethod
    def of(cls, settings: CleanUpSettings, model: VoxelModel, scan: Volume) -> Self:
        classes = zip(model.values, model.names, strict=True)
        named = [value for value, name in classes if not value or name_key(name) == "background"]
        least = voxels_in(settings.min_size or 0, scan)
        return cls(settings, least, model.values, named[0] if named else None)

    def refine(self, draft: Volume, workspace: Workspace) -> Compute:
        """As `Recipe.refine`. Strays go first, so those inside an object leave holes to fill."""
        slab_shape, shelf = workspace
        tiling = Tiling(draft.grid.shape, slab_shape)
        background = self.background
        if background is None:  # a model of strokes has a class for it, which fills most of a scan
            counts = count_by_slice("Finding the background", draft, 0, tiling.blocks)
            background = max(self.values, key=lambda value: counts[value].sum())
        settings = self.settings
        objects = [value for value in self.values if value not in (0, background)]
        rules = [Rule(value, self.least_voxels, settings.largest, background) for value in objects]
        if not settings.fill_holes:
            return clean(draft, tuple(rules), slab_shape, shelf, spare_largest=False).slabs
        labels: Volume | Cleaned = draft
        if self.least_voxels or settings.largest:
            labels = clean(draft, tuple(rules), slab_shape, shelf, spare_largest=False)
        return fill_holes(labels, background, tiling, shelf).slabs


def voxels_in(size: str | float, scan: Volume) -> float:
    """How many voxels of a scan a size is: a count, or a volume or an area with its unit."""
    space = Space(scan.grid, "mm")
    example = "2mm3 or 0.5ml" if len(space.axes) == 3 else "20um2"
    refusal = InputError(f"`min_size` is {size}; give a number of voxels, or a size as {example}.")
    text = str(size).strip().lower().replace("\N{SUPERSCRIPT TWO}", "2")
    match = _SIZE.fullmatch(text.replace("\N{SUPERSCRIPT THREE}", "3"))
    if not match:
        raise refusal
    amount, unit, power = match.groups()
    if unit in ("", "voxels", "pixels") and not power:
        return float(amount)
    if unit in _CUBES and not power:
        unit, power = _CUBES[unit], "3"
    symbol = length_unit(unit)
    if not symbol or power != str(len(space.axes)):
        raise refusal
    if not scan.grid.measured:
        raise InputError(
            f"{scan.name} stores no voxel size. Pass `voxel_size`, or give `min_size` in voxels."
        )
    voxels = float(amount) * UNITS[symbol].millimetres ** int(power) / space.voxel_size
    return voxels * (1 - 1e-6)  # an object of just that size stays, whatever a header has rounded
