"""Training on volumes, and writing their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, required, values_of
from dwsc.jobs.segment import load_segmenter
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Reports, Writes, fit_once
from dwsc.segmentation.settings import FeatureSettings, TrainingSettings

if TYPE_CHECKING:
    from dwsc.engine.recipes import Recipe
    from dwsc.segmentation.segmenter import Segmenter

#: The options that may differ from those of a model that training continues from.
_ABOUT_LABELS = ("label_mode", "classes", "alias", "overlaps", "instances", "seed")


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

    continue_from: Path | None = option(
        None,
        "Learn quickly, with the options and choices of this earlier model, and no validation. "
        "Give all the labels, old and new.",
        metavar="MODEL",
    )

    def run(self) -> dict:
        from dwsc.base.fingerprints import fingerprint
        from dwsc.io.volumes.opening import open_pair
        from dwsc.segmentation.segmenter import Segmenter

        paths = [*self.scan, *self._listed()]
        if not paths:
            raise InputError("There is nothing to train on. Give pairs in `scan`, or list `scans`.")
        pairs = [open_pair(image, labels, **values_of(Reads, self)) for image, labels in paths]
        inputs = [path for pair in pairs for volume in pair for path in volume.paths]
        self.check_paths([*inputs, self.scans] if self.scans else inputs, [self.output])
        if self.continue_from:
            segmenter = self._earlier(self.continue_from)
            fit = segmenter.refit
        else:
            segmenter = Segmenter(**values_of(TrainingSettings, self))
            fit = segmenter.fit
        identity = fingerprint(segmenter, pairs)
        model = fit_once(lambda: fit(pairs), self.output, identity, self.overwrite)
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.volumes import training_parts

            title = f"Training of {self.output.name}"
            write_report(self.report, title, training_parts(model, pairs))
        return {"output": str(self.output), **model.describe()}

    def _earlier(self, path: Path) -> "Segmenter":
        """The model at `path`, with any options that are given for reading the labels."""
        segmenter = load_segmenter(path)
        defaults = values_of(TrainingSettings, TrainingSettings())
        for name, value in values_of(TrainingSettings, self).items():
            if value in (defaults[name], [], getattr(segmenter, name)):
                continue
            if name not in _ABOUT_LABELS:
                raise InputError(
                    f"`{name}` differs from that of {path}, whose choices stay with "
                    "`continue_from`. Leave out one of the two."
                )
            setattr(segmenter, name, value)
        return segmenter


@dataclass
class Features(Writes, Reads, FeatureSettings):
    """Write every voxel's local histograms: 650 a channel, or those that a model selected."""

    image: Path = argument("IMAGE")
    output: Path = required("The store to write.", flags=OUTPUT_FLAGS, metavar="STORE.zarr")
    model: Path | None = option(None, "Use this model's spacing, bins and selection.")

    def run(self) -> dict:
        from dwsc.engine.outputs import produce

        recipe = self._recipe()
        self.check_paths([*recipe.inputs, *filter(None, [self.model])], [self.output])
        written = produce(recipe, self.output, overwrite=self.overwrite)
        return {
            "output": str(self.output),
            "features": recipe.layout.leading[0],
            **written._asdict(),
        }

    def plan(self) -> dict:
        return self._recipe().estimate()

    def _recipe(self) -> "Recipe":
        from dwsc.io.volumes.opening import as_scan
        from dwsc.segmentation.features import feature_recipe

        scan = as_scan(self.image, **values_of(Reads, self))
        return feature_recipe(scan, load_segmenter(self.model) if self.model else None, self)
