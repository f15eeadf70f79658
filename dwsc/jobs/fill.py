"""Completing one scan from its drawn slices or strokes."""

from dataclasses import dataclass
from pathlib import Path

from dwsc.base.options import argument, option, required, values_of
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Writes
from dwsc.segmentation.filling.settings import FillSettings


@dataclass
class FillPaths:
    image: Path = argument("IMAGE")
    labels: Path = argument("LABELS")
    output: Path = required("The labels to write.", flags=OUTPUT_FLAGS)


@dataclass
class Fill(Writes, Reads, FillSettings, FillPaths):
    """Complete one scan from its drawn slices or strokes.

    It uses where the labels lie as well as what they look like, and keeps every drawn voxel.
    Running it again does only what is missing.
    """

    block_shape: str | None = option(
        None, "Voxels a task, as 256 or 128,512,512.  [default: planned]", metavar="SIZES"
    )

    def run(self) -> dict:
        from dwsc.io.volumes.opening import open_pair
        from dwsc.segmentation.filling.workflow import write_filled

        scan, labels = open_pair(self.image, self.labels, **values_of(Reads, self))
        self.check_paths(scan.paths + labels.paths, [self.output])
        settings = FillSettings(**values_of(FillSettings, self))
        return write_filled(scan, labels, settings, self.output, self.overwrite, self.block_shape)
