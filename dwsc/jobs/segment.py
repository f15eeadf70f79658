"""Segmenting one scan, or a batch of them."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, required, values_of
from dwsc.base.text import listed
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Reports, job_file, wording_for
from dwsc.segmentation.inference.settings import CleanUpSettings

if TYPE_CHECKING:
    from dwsc.io.volumes.volume import Volume
    from dwsc.segmentation.inference.applying import Application
    from dwsc.segmentation.inference.batches import Batch
    from dwsc.segmentation.inference.entries import Entry
    from dwsc.segmentation.segmenter import Segmenter

log = logging.getLogger(__name__)
_BESIDE = Path("beside")
_USUAL_ENDING = ".nii.gz"
#: The ending of the labels of a 2-D image, by that of the image. JPEG would blur them.
_PLANAR_ENDINGS = {
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".bmp"], ".png"),
    **dict.fromkeys([".tif", ".tiff", ".btf"], ".tif"),
}


@dataclass
class Segment(CleanUpSettings, Reports, Reads):
    """Label scans, or a folder of them, with a trained model.

    Running it again does only what is missing. Files joined as ct.nii.gz+pet.nii.gz are the
    channels of one scan. A folder of 2-D images is one stack, unless the model was trained on 2-D
    images and the output is a folder.
    """

    model: Path = argument("MODEL")
    images: Sequence[Path] = argument("IMAGE...")
    output: Path = required("The labels to write; a folder for several images.", flags=OUTPUT_FLAGS)
    format: str | None = option(
        None,
        "The ending of the results in a folder.  [default: nii.gz; png or tif for 2-D images]",
        metavar="ENDING",
    )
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
        False, "Label a scan even if its grey values or its grid are unlike those of training."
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
            return self._run_batch() if self._is_batch() else self._run_single()

    def plan(self) -> dict:
        if self._is_batch():
            _, entries, _ = self._prepare_batch()
            scans = [self._estimate(entry) for entry in entries]
        else:
            estimate = self._prepare_single().labels().estimate(self.block_shape)
            scans = [{"image": str(self.images[0]), **estimate}]
        return {
            "scans": scans,
            "blocks": sum(scan.get("blocks", 0) for scan in scans),
            "output_megabytes": sum(scan.get("output_megabytes", 0) for scan in scans),
            "worker_megabytes": max((scan.get("worker_megabytes", 0) for scan in scans), default=0),
            "failed": sum("error" in scan for scan in scans),
        }

    def _estimate(self, entry: "Entry") -> dict[str, Any]:
        about = {"image": str(entry.image)}
        if entry.fault:
            return about | {"error": entry.fault}
        try:
            return about | self._apply(self._open(entry.image)).labels().estimate(self.block_shape)
        except InputError as error:
            return about | {"error": str(error)}

    @cached_property
    def _segmenter(self) -> "Segmenter":
        return load_segmenter(self.model)

    @cached_property
    def _mask(self) -> "Volume | Path | None":
        from dwsc.io.volumes.folders import kind_at
        from dwsc.io.volumes.opening import as_volume

        if self.mask is None:
            return None
        if kind_at(self.mask) == "dicom":  # contours need a scan's grid, so are opened with each
            return self.mask.absolute()
        return as_volume(self.mask, self.voxel_size)

    @property
    def _mask_files(self) -> Sequence[Path]:
        if self._mask is None:
            return ()
        return getattr(self._mask, "paths", [self._mask])

    @cached_property
    def _open(self) -> "partial[Volume]":
        from dwsc.io.volumes.opening import as_scan

        return partial(as_scan, **values_of(Reads, self))

    @cached_property
    def _apply(self) -> "partial[Application]":
        return partial(
            self._segmenter.apply,
            mask=self._mask,
            roi=self.roi,
            any_intensity=self.any_intensity,
            clean=self.clean,
            **values_of(CleanUpSettings, self),
        )

    def _is_batch(self) -> bool:
        """Whether the results go into a folder, as opposed to one scan's to a path of its own."""
        from dwsc.io.volumes.collections import holds_several
        from dwsc.io.volumes.endings import is_named_as_volume

        is_planar = self._segmenter.model.is_planar
        is_volume = is_named_as_volume(self.output)
        if not is_volume and (self.output.is_dir() or not self.output.suffix):
            return True
        if len(self.images) == 1 and not holds_several(self.images[0], is_planar and not is_volume):
            return False
        if is_volume:
            raise InputError(
                f"There are several scans, so {self.output} must be a folder. "
                "Pick its files' ending with `format`."
            )
        return True

    @property
    def _single_probabilities(self) -> Path | None:
        from dwsc.io.volumes.collections import PROBABILITIES
        from dwsc.io.volumes.endings import stem_of

        if self.probabilities == _BESIDE:
            return self.output.with_name(stem_of(self.output) + PROBABILITIES)
        return self.probabilities

    def _prepare_single(self) -> "Application":
        application = self._apply(self._open(self.images[0]))
        self.check_paths(application.inputs, [self.output, self._single_probabilities])
        return application

    def _run_single(self) -> dict:
        application = self._prepare_single()
        written = application.write(
            self.output, self._single_probabilities, self.overwrite, self.block_shape
        )
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.volumes import scan_parts

            parts = scan_parts(application, self.model, self.output)
            write_report(self.report, f"Labels in {self.output}", parts)
        return {"output": str(self.output), **written._asdict()}

    def _prepare_batch(self) -> tuple["Batch", list["Entry"], dict[Path, str]]:
        """The batch with its paths checked, its scans, and what else its folders hold."""
        from dwsc.io.volumes.writing import output_suffix
        from dwsc.segmentation.inference.batches import Batch
        from dwsc.segmentation.inference.entries import list_entries

        is_planar = self._segmenter.model.is_planar
        folder = self.output.absolute()
        ending = self.format and output_suffix(Path("result." + self.format.lstrip(".")))
        probabilities = self.output if self.probabilities == _BESIDE else self.probabilities
        batch = Batch(
            open=self._open,
            apply=self._apply,
            folder=folder,
            ending_of=partial(_ending_for, ending, is_planar, folder),
            probabilities=probabilities and probabilities.absolute(),
            overwrite=self.overwrite,
            block_shape=self.block_shape,
            settle=self.settle,
        )
        not_scans = self.model, self.mask, self.report, probabilities, job_file.get()
        excluded = [path for path in not_scans if path]
        entries, ignored = list_entries(self.images, self.output, is_planar, excluded)
        scans = [entry.image for entry in entries if not entry.fault or entry.watched]
        self.check_paths([*scans, *self._mask_files], batch.writes(entries))
        return batch, entries, ignored

    def _run_batch(self) -> dict:
        from dwsc.engine.manifests import MANIFEST, VOLUMES, tally

        batch, entries, ignored = self._prepare_batch()
        if ignored:
            log.warning("Left out, each for a reason that is in the manifest: %s.", listed(ignored))
        manifest = batch.run(entries, self._facts(ignored), wording_for(type(self)))
        if self.report:
            self._write_report(self.report, batch, entries, manifest)
        return {
            "output": str(self.output),
            "manifest": str(self.output / MANIFEST),
            "table": str(self.output / VOLUMES),
            **tally(manifest["scans"]),
            "ignored": manifest["ignored"],
        }

    def _facts(self, ignored: dict[Path, str]) -> dict[str, Any]:
        """What the manifest says of the batch as a whole."""
        names = ("format", "mask", "roi", "clean", *values_of(Reads, self))
        options = {name: getattr(self, name) for name in names}
        options |= {
            name: value for name, value in values_of(CleanUpSettings, self).items() if value
        }
        return {
            "model": str(self.model),
            "model_fingerprint": self._segmenter.model.identity,
            "options": {name: str(value) for name, value in options.items() if value is not None},
            "ignored": [{"path": str(path), "reason": reason} for path, reason in ignored.items()],
        }

    def _write_report(
        self, path: Path, batch: "Batch", entries: list["Entry"], manifest: dict[str, Any]
    ) -> None:
        from dwsc.io.joined_paths import locate_scan
        from dwsc.report.page import write_report
        from dwsc.report.volumes import batch_parts

        files = [(locate_scan(entry.image).absolute(), batch.output_of(entry)) for entry in entries]
        write_report(path, f"Batch in {self.output}", batch_parts(manifest, batch.open, files))


def _ending_for(given: str | None, is_planar: bool, folder: Path, entry: "Entry") -> str:
    """The ending of an entry's result. One that is already in `folder` keeps its format."""
    if given:
        return given
    if not is_planar or (folder / (entry.name + _USUAL_ENDING)).exists():
        return _USUAL_ENDING
    return _PLANAR_ENDINGS.get(entry.image.suffix.lower(), _USUAL_ENDING)


def load_segmenter(path: Path) -> "Segmenter":
    from dwsc.models.file import load_model
    from dwsc.segmentation.segmenter import Segmenter

    model = load_model(path)
    if not isinstance(model, Segmenter):
        raise InputError(f"{path} holds a {type(model).__name__}, not a model from dwsc train.")
    return model
