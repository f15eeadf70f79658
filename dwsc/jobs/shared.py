"""Options and steps that several kinds of work have in common."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import option

log = logging.getLogger(__name__)
OUTPUT_FLAGS = ("-o", "--output")


@dataclass
class Reads:
    voxel_size: str | None = option(
        None, "Spacing of files that store none, as 5um or 2,0.7,0.7mm.", metavar="SIZE"
    )
    series: str | None = option(
        None, "The series of a DICOM study, by description, number or UID.", metavar="RULE"
    )
    channels: str | None = option(
        None, "The channels to use, by name or number, as 0,2.  [default: all]", metavar="LIST"
    )


@dataclass
class Writes:
    overwrite: bool = option(False, "Replace an output that comes from something else.")


@dataclass
class Reports(Writes):
    report: Path | None = option(
        None, "Also write a self-contained HTML report.", metavar="FILE.html"
    )

    def check_report(self, paths: Iterable[Path]) -> None:
        """Refuse, before any work, a report in the place of one of `paths` or of someone's file."""
        if self.report:
            from dwsc.report.page import check_report

            check_report(self.report, paths, self.overwrite)


def fit_once(
    fit: Callable[[], Any], path: Path, identity: str, inputs: Iterable[Path], overwrite: bool
) -> Any:
    """The model at `path`, fitted and saved first unless it is there with this `identity`. Fitting resumes."""
    from dwsc.engine.destinations import check_destination, claim
    from dwsc.engine.tasks import resuming
    from dwsc.models.file import read_model, save_model

    check_destination(path, inputs)
    if path.exists():
        try:
            model, fingerprint = read_model(path)
        except InputError:
            claim(path, "is not a dwsc model", overwrite)
        else:
            if fingerprint == identity:
                log.info("%s is already trained from these inputs and settings.", path)
                return model
            claim(path, "was trained from other inputs or settings", overwrite)
    with resuming(path):
        model = fit()
        save_model(model, path, overwrite=overwrite, fingerprint=identity)
    return model
