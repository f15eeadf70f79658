"""Training on volumes, segmenting them and scoring the result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.errors import InputError
from dwsc.io.settings import Matching
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Writes, fit_once
from dwsc.options import argument, option, required, values_of
from dwsc.segmentation.settings import FeatureSettings, TrainingSettings

log = logging.getLogger(__name__)


@dataclass
class TrainingData:
    scan: Sequence[tuple[Path, Path]] = option((), "A scan and its labels. Repeat for more.", metavar="IMAGE LABELS")
    scans: Path | None = option(None, "A table with the columns image and labels.", metavar="LIST.csv")
    output: Path = required("The model file to write.", flags=OUTPUT_FLAGS, metavar="MODEL")


@dataclass
class Train(Writes, Reads, TrainingSettings, TrainingData):
    """Learn to label scans from labelled examples."""

    def run(self) -> dict:
        from dwsc.fingerprints import fingerprint
        from dwsc.io.formats import open_pair
        from dwsc.io.tables import read_path_pairs
        from dwsc.segmentation.segmenter import Segmenter

        listed = [self.scans] if self.scans else []
        paths = [*self.scan, *(pair for table in listed for pair in read_path_pairs(table))]
        if not paths:
            raise InputError("There is nothing to train on. Pass --scan IMAGE LABELS or --scans LIST.csv.")
        pairs = [open_pair(image, labels, self.voxel_size, self.series) for image, labels in paths]
        inputs = listed + [path for pair in pairs for volume in pair for path in volume.paths]
        segmenter = Segmenter(**values_of(TrainingSettings, self))
        identity = fingerprint(segmenter, pairs)
        model = fit_once(lambda: segmenter.fit(pairs), self.output, identity, inputs, self.overwrite)
        return {"output": str(self.output), **model.describe()}


@dataclass
class Segment(Writes, Reads):
    """Label scans with a trained model. Running it again does only what is missing."""

    model: Path = argument("MODEL")
    images: Sequence[Path] = argument("IMAGE...")
    output: Path = required("The labels to write; a folder for several images.", flags=OUTPUT_FLAGS)
    format: str = option("nii.gz", "The ending of the results in a folder.", metavar="ENDING")
    probabilities: Path | None = option(None, "Also write each class's probability to this store or folder.")
    mask: Path | None = option(None, "Label only where this volume is not 0.")
    roi: str | None = option(None, "Label only these voxel ranges, as 10:50,:,100:300 (z,y,x).", metavar="RANGES")
    clean: bool = option(True, "Remove stray components, for the classes where training found that it helps.")
    any_intensity: bool = option(False, "Label a scan even if its grey values are far from the training scans'.")
    block_shape: str | None = option(None, "Voxels a task, as 256 or 128,512,512.  [default: planned]", metavar="SIZES")

    def run(self) -> dict:
        model = _load_segmenter(self.model)
        if len(self.images) == 1 and not (self.output.is_dir() and self.output.suffix != ".zarr"):
            return self._segment(model, self.images[0], self.output, self.probabilities)
        return self._segment_batch(model)

    def _segment(self, model: Any, image: Path, output: Path, probabilities: Path | None) -> dict:
        from dwsc.engine.destinations import check_destination
        from dwsc.io.formats import as_volume

        for path in filter(None, (output, probabilities)):
            check_destination(path, [self.model, *self.images])
        shared = {name: getattr(self, name) for name in ("mask", "roi", "clean", "any_intensity", "block_shape")}
        scan = as_volume(image, self.voxel_size, self.series)
        written = model.segment(scan, output, probabilities=probabilities, overwrite=self.overwrite, **shared)
        return {"output": str(output), **written._asdict()}

    def _segment_batch(self, model: Any) -> dict:
        from dwsc.io.formats import distinct_stems
        from dwsc.io.writing import output_suffix

        ending = output_suffix(Path("result." + self.format.lstrip(".")))
        scans = []
        for image, stem in zip(self.images, distinct_stems(self.images), strict=True):
            probabilities = self.probabilities and self.probabilities / f"{stem}.probabilities.zarr"
            try:
                outcome = self._segment(model, image, self.output / (stem + ending), probabilities)
            except InputError as error:
                log.error("%s", error)
                outcome = {"error": str(error)}
            scans.append({"image": str(image), **outcome})
        totals = {count: sum(scan.get(count, 0) for scan in scans) for count in ("blocks_computed", "blocks_reused")}
        return {
            "output": str(self.output),
            **totals,
            "scans": scans,
            "failed": sum("error" in scan for scan in scans),
        }


@dataclass
class Score(Reads, Matching):
    """Compare labels with the truth: two volumes, or two folders of volumes with matching names."""

    prediction: Path = argument("PREDICTION")
    truth: Path = argument("TRUTH")
    classes: str | None = option(None, "Values or names to score.  [default: the prediction's]", metavar="LIST")
    tolerance: float = option(2.0, "Distance within which surfaces agree.", metavar="MM", between=(0, 1e6))

    def run(self) -> dict:
        from dwsc.segmentation.scoring import score

        return score(self.prediction, self.truth, self.classes, self.tolerance, **values_of(Reads, self), **values_of(Matching, self))


@dataclass
class Features(Writes, Reads, FeatureSettings):
    """Write every voxel's local histograms: all 650, or those that a model selected."""

    image: Path = argument("IMAGE")
    output: Path = required("The store to write.", flags=OUTPUT_FLAGS, metavar="STORE.zarr")
    model: Path | None = option(None, "Use this model's spacing, bins and selection.")

    def run(self) -> dict:
        from dwsc.engine.outputs import produce
        from dwsc.io.formats import as_volume
        from dwsc.segmentation.features import feature_recipe

        model = self.model and _load_segmenter(self.model)
        recipe = feature_recipe(as_volume(self.image, self.voxel_size, self.series), model, self)
        written = produce(recipe, self.output, overwrite=self.overwrite)
        return {"output": str(self.output), "features": recipe.layout.leading[0], **written._asdict()}


def _load_segmenter(path: Path) -> Any:
    from dwsc.models.file import load_model
    from dwsc.segmentation.segmenter import Segmenter

    model = load_model(path)
    if not isinstance(model, Segmenter):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model from dwsc train.")
    return model
