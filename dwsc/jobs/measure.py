"""Measuring the classes or objects in labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dwsc.base.options import argument, option, required, values_of
from dwsc.jobs.shared import OUTPUT_FLAGS, Reads, Reports, job_file
from dwsc.segmentation.measuring.settings import MeasureSettings

if TYPE_CHECKING:
    from dwsc.segmentation.measuring.cohorts import Measuring
    from dwsc.segmentation.measuring.table import Measurements

_DRAWN_SCANS = 4


@dataclass
class _Files:
    labels: Sequence[Path] = argument("LABELS...")
    output: Path = required(
        "The table to write: .csv or .parquet.", flags=OUTPUT_FLAGS, metavar="TABLE"
    )
    image: Path | None = option(
        None, "The scan, whose grey values are measured too; or a folder, matched by name."
    )
    mask: Path | None = option(
        None, "Measure only where this volume is not 0; or a folder, matched by name."
    )
    objects: Path | None = option(
        None, "Also write each object's number as a volume; a folder for several scans."
    )
    format: str | None = option(
        None,
        "The ending of the files in a folder of --objects.  [default: nii.gz]",
        metavar="ENDING",
    )
    meshes: Path | None = option(
        None, "Also write the surface of each class or object as an STL file.", metavar="FOLDER"
    )
    stack: bool = option(
        True, "Take a folder of 2-D images as one volume, unless it holds a batch's results."
    )
    block_shape: str | None = option(
        None, "Voxels a task, as 256 or 128,512,512.  [default: planned]", metavar="SIZES"
    )


@dataclass
class Measure(Reports, Reads, MeasureSettings, _Files):
    """Measure each class or object in labels: sizes, shapes, places, grey values and textures.

    LABELS are files, or folders of them. An interrupted run resumes.
    """

    def run(self) -> dict:
        from dwsc.engine.receipts import Receipt

        measuring = self._prepare()
        receipt = Receipt(self.output, measuring.identity, self.overwrite)
        is_current = receipt.is_current and not measuring.failures
        if is_current and receipt.notes.get("others") == self._state_of_others(measuring):
            return receipt.notes["result"] | {"reused": True}
        receipt.claim([self.output])
        drawn = _DRAWN_SCANS if self.report else 0
        with measuring.measured(self.output.absolute(), receipt.evidence, drawn) as measurements:
            result = self._result(measuring, measurements)
            if self.report:
                self._write_report(self.report, measuring, measurements, result)
            with receipt.writing([self.output], is_final=not measuring.failures) as notes:
                measurements.write(self.output)
                notes |= {"result": result, "others": self._state_of_others(measuring)}
        return result

    def _prepare(self) -> "Measuring":
        """The run, with its scans opened and its paths checked."""
        from dwsc.segmentation.measuring.cases import Opener, list_cases
        from dwsc.segmentation.measuring.cohorts import Measuring
        from dwsc.segmentation.measuring.outputs import Destinations
        from dwsc.segmentation.measuring.table import check_table_path

        check_table_path(self.output)
        objects, meshes = (path and path.absolute() for path in (self.objects, self.meshes))
        not_scans = self.output, objects, self.report, job_file.get()
        cohort = list_cases(
            self.labels, self.image, self.mask, self.stack, list(filter(None, not_scans))
        )
        settings = MeasureSettings(**values_of(MeasureSettings, self))
        measuring = Measuring(
            cohort,
            Opener(settings, **values_of(Reads, self)),
            Destinations(objects, self.format, meshes, self.overwrite, cohort.is_batch),
            self.block_shape,
        )
        self.check_paths(measuring.reads, [self.output, *measuring.writes])
        return measuring

    def _state_of_others(self, measuring: "Measuring") -> str:
        """A digest of the outputs besides the table, as they are now."""
        from dwsc.base.fingerprints import fingerprint
        from dwsc.base.locations import list_files

        paths = filter(None, [*measuring.writes, self.report])
        return str(fingerprint([(path, path.exists() and list_files(path)) for path in paths]))

    def _result(self, measuring: "Measuring", measurements: "Measurements") -> dict[str, Any]:
        failures = measuring.failures
        result = {
            "classes": measurements.summary(),
            "output": str(self.output),
            "scans": len(measurements.scans),
            "rows": measurements.row_count,
            "failures": [{"scan": scan, "error": error} for scan, error in failures.items()],
            "ignored": [
                {"path": str(path), "reason": reason}
                for path, reason in measuring.cohort.ignored.items()
            ],
        }
        return result | {"failed": len(failures)} if measuring.cohort.is_batch else result

    def _write_report(
        self, path: Path, measuring: "Measuring", measurements: "Measurements", result: dict
    ) -> None:
        from dwsc.report.measurements import measurement_parts
        from dwsc.report.page import write_report

        parts = measurement_parts(measuring, measurements, result)
        write_report(path, f"Measurements in {self.output}", parts)
