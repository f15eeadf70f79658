"""Training on volumes, and writing their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, required, values_of
from dwsc.jobs.segment import load_segmenter
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Reports, Writes, fit_once
from dwsc.segmentation.settings import FeatureSettings, TrainingSettings


@dataclass
class TrainingData:
    scan: Sequence[tuple[Path, Path]] = option(
        (), "A scan and its labels. Repeat for more.", metavar="IMAGE LABELS"
    )
    scans: Path | None = option(
        None, "A table with the columns image and labels.", metavar="LIST.csv"
    )
    output: Path = required("The model file to write.", flags=OUTPUT_FLAGS, metavar="MODEL")

    def _listed(self) -> list[tuple[Path, Path]]:
        if not self.scans:
            return []
        from dwsc.io.tables.scan_lists import read_path_pairs

        return read_path_pairs(self.scans)


@dataclass
class Train(Reports, Reads, TrainingSettings, TrainingData):
    """Learn to label scans from labelled examples."""

    def run(self) -> dict:
        from dwsc.base.fingerprints import fingerprint
        from dwsc.io.volumes.opening import open_pair
        from dwsc.segmentation.segmenter import Segmenter

        paths = [*self.scan, *self._listed()]
        if not paths:
            raise InputError(
                "There is nothing to train on. Pass --scan IMAGE LABELS or --scans LIST.csv."
            )
        pairs = [open_pair(image, labels, **values_of(Reads, self)) for image, labels in paths]
        inputs = [
            *filter(None, [self.scans]),
            *(path for pair in pairs for volume in pair for path in volume.paths),
        ]
        segmenter = Segmenter(**values_of(TrainingSettings, self))
        identity = fingerprint(segmenter, pairs)
        self.check_paths(inputs, [self.output])
        model = fit_once(lambda: segmenter.fit(pairs), self.output, identity, self.overwrite)
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.volumes import training_parts

            write_report(
                self.report, f"Training of {self.output.name}", training_parts(model, pairs)
            )
        return {"output": str(self.output), **model.describe()}


@dataclass
class Features(Writes, Reads, FeatureSettings):
    """Write every voxel's local histograms: all 650, or those that a model selected."""

    image: Path = argument("IMAGE")
    output: Path = required("The store to write.", flags=OUTPUT_FLAGS, metavar="STORE.zarr")
    model: Path | None = option(None, "Use this model's spacing, bins and selection.")

    def run(self) -> dict:
        from dwsc.engine.outputs import produce

        recipe = self._recipe()
        self.check_paths(recipe.inputs, [self.output])
        written = produce(recipe, self.output, overwrite=self.overwrite)
        return {
            "output": str(self.output),
            "features": recipe.layout.leading[0],
            **written._asdict(),
        }

    def plan(self) -> dict:
        return self._recipe().estimate()

    def _recipe(self) -> Any:
        from dwsc.io.volumes.opening import as_scan, as_volume
        from dwsc.segmentation.features import feature_recipe

        return feature_recipe(
            as_volume(as_scan(self.image, **values_of(Reads, self))),
            self.model and load_segmenter(self.model),
            self,
        )
