"""Training on volumes, segmenting them and scoring the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dwsc.errors import InputError
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Writes, fit_once
from dwsc.options import argument, option, required, values_of
from dwsc.segmentation.settings import FeatureSettings, TrainingSettings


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
        from dwsc.io.formats import as_volume
        from dwsc.io.tables import read_path_pairs
        from dwsc.segmentation.segmenter import Segmenter

        listed = [self.scans] if self.scans else []
        paths = [*self.scan, *(pair for table in listed for pair in read_path_pairs(table))]
        if not paths:
            raise InputError("There is nothing to train on. Pass --scan IMAGE LABELS or --scans LIST.csv.")
        pairs = [(as_volume(image, self.voxel_size), as_volume(labels, self.voxel_size)) for image, labels in paths]
        inputs = listed + [path for pair in pairs for volume in pair for path in volume.paths]
        segmenter = Segmenter(**values_of(TrainingSettings, self))
        identity = fingerprint(segmenter, pairs)
        model = fit_once(lambda: segmenter.fit(pairs), self.output, identity, inputs, self.overwrite)
        return {"output": str(self.output), **model.describe()}


@dataclass
class Segment(Writes, Reads):
    """Label scans, or a folder of them, with a trained model. Running it again does only what is missing."""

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

    settle: float = option(
        5.0,
        "Leave a folder's scans for a later run until unchanged for this long.",
        metavar="SECONDS",
        between=(0, 1e9),
    )

    def run(self) -> dict:
        from dwsc.engine.destinations import check_destination
        from dwsc.engine.manifests import MANIFEST, recording_run

        model = _load_segmenter(self.model)
        batch, entries = self._batch(model)
        if entries is None:
            for path in filter(None, (self.output, self.probabilities)):
                check_destination(path, batch.protected)
            application = batch.apply(batch.open(self.images[0]))
            written = application.write(self.output, self.probabilities, self.overwrite, self.block_shape)
            return {"output": str(self.output), **written._asdict()}
        check_destination(self.output / MANIFEST, [entry.image for entry in entries])
        facts = {"model": str(self.model), "model_fingerprint": model.model.identity, "options": self._shown_options()}
        listed = [
            {"image": str(entry.image), "result": entry.name + batch.ending, "outcome": "pending"} for entry in entries
        ]
        with recording_run(self.output, facts, listed, self.overwrite) as manifest:
            scans = manifest["scans"] = [first | last for first, last in zip(listed, batch.run(entries), strict=True)]
        counts = {
            outcome: sum(scan["outcome"] == outcome for scan in scans)
            for outcome in ("done", "skipped", "unsettled", "failed")
        }
        counts |= {name: sum(scan.get(name, 0) for scan in scans) for name in ("blocks_computed", "blocks_reused")}
        failures = [{"image": scan["image"], "error": scan["error"]} for scan in scans if "error" in scan]
        return {
            "output": str(self.output),
            **counts,
            "failures": failures,
            "manifest": str(self.output / MANIFEST),
            "by_scan": scans,
        }

    def plan(self) -> dict:
        batch, entries = self._batch(_load_segmenter(self.model))
        rows = []
        for image in self.images if entries is None else [entry.image for entry in entries]:
            try:
                rows.append({"image": str(image), **batch.apply(batch.open(image)).labels().estimate(self.block_shape)})
            except InputError as error:
                if entries is None:
                    raise
                rows.append({"image": str(image), "error": str(error)})
        totals = {name: sum(row.get(name, 0) for row in rows) for name in ("blocks", "output_megabytes")}
        most = max((row.get("worker_megabytes", 0) for row in rows), default=0)
        return {"scans": rows, **totals, "worker_megabytes": most, "failed": sum("error" in row for row in rows)}

    def _batch(self, model: Any) -> tuple[Any, list | None]:
        """How each scan is treated, and the scans, unless there is just one with an output of its own."""
        from dwsc.io.formats import as_volume, is_named_as_volume, suffix_of, volumes_in
        from dwsc.segmentation.batches import Batch, list_entries

        opener = partial(as_volume, voxel_size=self.voxel_size)
        mask = self.mask and opener(self.mask)
        apply = partial(model.apply, mask=mask, roi=self.roi, any_intensity=self.any_intensity, clean=self.clean)
        ending, protected = suffix_of(Path("result." + self.format.lstrip("."))), (self.model,)
        folders = self.output.absolute(), self.probabilities and self.probabilities.absolute()
        batch = Batch(
            opener, apply, folders[0], ending, folders[1], protected, self.overwrite, self.block_shape, self.settle
        )
        several = len(self.images) > 1 or bool(volumes_in(self.images[0]))
        if several and is_named_as_volume(self.output):
            raise InputError(
                f"There are several scans, so {self.output} must be a folder. Pick its files' ending with --format."
            )
        into_folder = not is_named_as_volume(self.output) and (self.output.is_dir() or not self.output.suffix)
        return batch, list_entries(self.images, self.output) if several or into_folder else None

    def _shown_options(self) -> dict:
        return {
            name: str(value)
            for name in ("format", "mask", "roi", "clean", "voxel_size")
            if (value := getattr(self, name)) is not None
        }


@dataclass
class Score:
    """Compare labels with the truth: two volumes, or two folders of volumes with matching names."""

    prediction: Path = argument("PREDICTION")
    truth: Path = argument("TRUTH")
    classes: str | None = option(None, "Values or names to score.  [default: the prediction's]", metavar="LIST")
    tolerance: float = option(2.0, "Distance within which surfaces agree.", metavar="MM", between=(0, 1e6))

    def run(self) -> dict:
        from dwsc.segmentation.scoring import score

        return score(self.prediction, self.truth, self.classes, self.tolerance)


@dataclass
class Features(Writes, Reads, FeatureSettings):
    """Write every voxel's local histograms: all 650, or those that a model selected."""

    image: Path = argument("IMAGE")
    output: Path = required("The store to write.", flags=OUTPUT_FLAGS, metavar="STORE.zarr")
    model: Path | None = option(None, "Use this model's spacing, bins and selection.")

    def run(self) -> dict:
        from dwsc.engine.outputs import produce

        recipe = self._recipe()
        written = produce(recipe, self.output, overwrite=self.overwrite)
        return {"output": str(self.output), "features": recipe.layout.leading[0], **written._asdict()}

    def plan(self) -> dict:
        return self._recipe().estimate()

    def _recipe(self) -> Any:
        from dwsc.io.formats import as_volume
        from dwsc.segmentation.features import feature_recipe

        return feature_recipe(as_volume(self.image, self.voxel_size), self.model and _load_segmenter(self.model), self)


def _load_segmenter(path: Path) -> Any:
    from dwsc.models.file import load_model
    from dwsc.segmentation.segmenter import Segmenter

    model = load_model(path)
    if not isinstance(model, Segmenter):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model from dwsc train.")
    return model
