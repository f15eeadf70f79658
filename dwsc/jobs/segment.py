"""Segmenting one scan, or a batch of them."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, required, values_of
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Reports

_BESIDE = Path("beside")


@dataclass
class Segment(Reports, Reads):
    """Label scans, or a folder of them, with a trained model. Running it again does only what is missing."""

    model: Path = argument("MODEL")
    images: Sequence[Path] = argument("IMAGE...")
    output: Path = required("The labels to write; a folder for several images.", flags=OUTPUT_FLAGS)
    format: str = option("nii.gz", "The ending of the results in a folder.", metavar="ENDING")
    probabilities: Path | None = option(
        None,
        "Also write each class's probability to PATH, or beside the labels.",
        metavar="[PATH]",
        alone=str(_BESIDE),
    )
    mask: Path | None = option(None, "Label only where this volume is not 0.")
    roi: str | None = option(
        None, "Label only these voxel ranges, as 10:50,:,100:300 (z,y,x).", metavar="RANGES"
    )
    clean: bool = option(
        True, "Remove stray components, for the classes where training found that it helps."
    )
    any_intensity: bool = option(
        False, "Label a scan even if its grey values are far from the training scans'."
    )
    block_shape: str | None = option(
        None, "Voxels a task, as 256 or 128,512,512.  [default: planned]", metavar="SIZES"
    )

    settle: float = option(
        5.0,
        "Leave a folder's scans for a later run until unchanged for this long.",
        metavar="SECONDS",
        between=(0, 1e9),
    )

    def run(self) -> dict:
        from dwsc.io.volumes.opening import reading_ahead

        with reading_ahead(self.images[0]) if len(self.images) == 1 else nullcontext():
            return self._segment()

    def _segment(self) -> dict:
        from dwsc.engine.destinations import check_destination
        from dwsc.io.volumes.endings import stem_of
        from dwsc.segmentation.inference.batches import PROBABILITIES

        model = load_segmenter(self.model)
        batch, entries = self._batch(model)
        if entries is not None:
            return self._segment_batch(batch, entries, model.model.identity)
        if self.report:
            raise InputError("--report describes a batch. Make the output a folder.")
        probabilities = self.probabilities
        if probabilities == _BESIDE:
            probabilities = self.output.with_name(stem_of(self.output) + PROBABILITIES)
        for path in filter(None, (self.output, probabilities)):
            check_destination(path, batch.protected)
        application = batch.apply(batch.open(self.images[0]))
        written = application.write(self.output, probabilities, self.overwrite, self.block_shape)
        return {"output": str(self.output), **written._asdict()}

    def _segment_batch(self, batch: Any, entries: list, model_fingerprint: str) -> dict:
        from dwsc.engine.manifests import MANIFEST, tally

        self.check_report([self.model, self.output / MANIFEST, *(entry.image for entry in entries)])
        options = {
            name: getattr(self, name)
            for name in ("format", "mask", "roi", "clean", *values_of(Reads, self))
        }
        shown = {name: str(value) for name, value in options.items() if value is not None}
        manifest = batch.run(
            entries,
            {"model": str(self.model), "model_fingerprint": model_fingerprint, "options": shown},
        )
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.volumes import batch_parts

            files = [(entry.image.absolute(), batch.output_of(entry)) for entry in entries]
            write_report(
                self.report, f"Batch in {self.output}", batch_parts(manifest, batch.open, files)
            )
        return {
            "output": str(self.output),
            "manifest": str(self.output / MANIFEST),
            **tally(manifest["scans"]),
        }

    def plan(self) -> dict:
        batch, entries = self._batch(load_segmenter(self.model))
        rows = []
        for image in self.images if entries is None else [entry.image for entry in entries]:
            try:
                rows.append(
                    {
                        "image": str(image),
                        **batch.apply(batch.open(image)).labels().estimate(self.block_shape),
                    }
                )
            except InputError as error:
                if entries is None:
                    raise
                rows.append({"image": str(image), "error": str(error)})
        totals = {
            name: sum(row.get(name, 0) for row in rows) for name in ("blocks", "output_megabytes")
        }
        most = max((row.get("worker_megabytes", 0) for row in rows), default=0)
        return {
            "scans": rows,
            **totals,
            "worker_megabytes": most,
            "failed": sum("error" in row for row in rows),
        }

    def _batch(self, model: Any) -> tuple[Any, list | None]:
        """How each scan is treated, and the scans, unless there is just one with an output of its own."""
        from dwsc.io.volumes.collections import holds_several
        from dwsc.io.volumes.endings import is_named_as_volume
        from dwsc.io.volumes.folders import kind_at
        from dwsc.io.volumes.opening import as_scan, as_volume
        from dwsc.io.volumes.writing import output_suffix
        from dwsc.segmentation.inference.batches import Batch, list_entries

        opener = partial(as_scan, **values_of(Reads, self))
        # Contours need each scan's grid, so they are opened with it.
        mask = self.mask and (
            self.mask.absolute()
            if kind_at(self.mask) == "dicom"
            else as_volume(self.mask, self.voxel_size)
        )
        apply = partial(
            model.apply, mask=mask, roi=self.roi, any_intensity=self.any_intensity, clean=self.clean
        )
        ending, protected = output_suffix(Path("result." + self.format.lstrip("."))), (self.model,)
        extra = self.output if self.probabilities == _BESIDE else self.probabilities
        folders = self.output.absolute(), extra and extra.absolute()
        batch = Batch(
            opener,
            apply,
            folders[0],
            ending,
            folders[1],
            protected,
            self.overwrite,
            self.block_shape,
            self.settle,
        )
        several = len(self.images) > 1 or holds_several(self.images[0])
        if several and is_named_as_volume(self.output):
            raise InputError(
                f"There are several scans, so {self.output} must be a folder. Pick its files' ending with --format."
            )
        into_folder = not is_named_as_volume(self.output) and (
            self.output.is_dir() or not self.output.suffix
        )
        return batch, list_entries(self.images, self.output) if several or into_folder else None


def load_segmenter(path: Path) -> Any:
    from dwsc.models.file import load_model
    from dwsc.segmentation.segmenter import Segmenter

    model = load_model(path)
    if not isinstance(model, Segmenter):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model from dwsc train.")
    return model
