"""Options and steps that several kinds of work have in common."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.locations import is_location
from dwsc.base.options import option, values_of, with_flags
from dwsc.engine.settings import EngineSettings

log = logging.getLogger(__name__)
OUTPUT_FLAGS = ("-o", "--output")
#: The job file that is being run, if any.
job_file: ContextVar[Path | None] = ContextVar("job_file", default=None)
_OUTPUT_OPTIONS = ("output", "store", "probabilities", "objects", "report")


@dataclass
class Reads:
    """The options of a job that opens volumes."""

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
    """The option of a job that writes something, and the check of its paths."""

    overwrite: bool = option(False, "Replace an output that comes from something else.")

    def check_paths(self, reads: Iterable[Path], writes: Iterable[Path | None]) -> None:
        """Refuse any of `writes` that would touch an input or another output. Call it before work.

        Besides `reads`, the inputs are their sidecars, the job file, and any file that an option
        names.
        """
        from dwsc.engine.destinations import check_paths
        from dwsc.io.volumes.collections import with_companions

        named = [
            value
            for name, value in values_of(type(self), self).items()
            if name not in _OUTPUT_OPTIONS and _is_file(value)
        ]
        inputs = filter(None, [*reads, *named, job_file.get()])
        check_paths(with_companions(inputs), filter(None, writes))


def _is_file(value: Any) -> bool:
    try:
        return is_location(value) and not isinstance(value, str) and value.is_file()
    except OSError:  # a joined path can be too long for one file's
        return False


@dataclass
class Reports(Writes):
    """The options of a job that can also write a report."""

    report: Path | None = option(
        None, "Also write a self-contained HTML report.", metavar="FILE.html"
    )

    def check_paths(self, reads: Iterable[Path], writes: Iterable[Path | None]) -> None:
        """The report is one more output, which may replace an earlier report."""
        super().check_paths(reads, [*writes, self.report])
        if self.report:
            from dwsc.report.page import check_report

            check_report(self.report, self.overwrite)


def fit_once(fit: Callable[[], Any], path: Path, identity: str, overwrite: bool) -> Any:
    """The model at `path`, which is fitted and saved first unless it has this `identity`.

    Fitting that is interrupted resumes. The job must have given `path` to its `check_paths`.
    """
    from dwsc.engine.destinations import claim
    from dwsc.engine.evidence import Evidence
    from dwsc.engine.journal import resuming
    from dwsc.models.file import read_model, save_model

    evidence = Evidence(identity, strict=overwrite)
    if path.exists():
        try:
            model, mark = read_model(path)
        except InputError:
            claim(path, "is not a dwsc model", overwrite)
        else:
            if evidence.vouches_for(mark):
                log.info("%s is already trained from these inputs and settings.", path)
                return model
            claim(path, "was trained from other inputs or settings", overwrite)
    mark = evidence.mark
    with resuming(path, evidence):
        model = fit()
        save_model(model, path, overwrite=overwrite, fingerprint=mark)
    return model


def wording_for(kind: type) -> Callable[[str], str]:
    """What words a message for the user of this kind of job: by job file keys, or by flags."""
    if job_file.get():
        return with_keys
    fields = [*dataclasses.fields(kind), *dataclasses.fields(EngineSettings)]
    return partial(with_flags, options={field.name for field in fields})


def with_keys(message: str) -> str:
    """A message as a job file words it. Messages name options in backticks, as Python does.

    >>> print(with_keys("Pass `voxel_size`, `overwrite=True` or `label_mode='dense'`."))
    Pass `voxel_size`, `overwrite = true` or `label_mode = "dense"`.
    """

    def as_toml(mention: re.Match) -> str:
        name, value = mention.groups()
        written = value.lower() if value in ("True", "False") else value.replace("'", '"')
        return f"`{name} = {written}`"

    return re.sub(r"`(\w+)=([^`]+)`", as_toml, message)
