"""Measuring all the scans of a run. In a batch, a bad scan is listed and the rest go on."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dwsc.base.errors import InputError, WorkError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.text import listed
from dwsc.engine.blockwise.planning import BlockShape
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import journal_of, resuming
from dwsc.engine.shelves import Shelf
from dwsc.engine.tasks import current_engine
from dwsc.io.volumes.volume import Layout
from dwsc.objects.measuring.space import Space, unit_for
from dwsc.segmentation.measuring.cases import Case, Cohort, Opener
from dwsc.segmentation.measuring.measured import Measured
from dwsc.segmentation.measuring.outputs import Destinations
from dwsc.segmentation.measuring.scans import ScanMeasuring
from dwsc.segmentation.measuring.table import Measurements

if TYPE_CHECKING:
    from dwsc.segmentation.measuring.texture import CommonTexture

log = logging.getLogger(__name__)
_MOST_VOXELS_IN_ONE_TASK = 2**26


class _Header(NamedTuple):
    """What opening a case tells. The `layout` is its image's, if it has one."""

    case: Case
    layout: Layout
    identity: str
    paths: list[Path]


@dataclass
class Measuring:
    """A run of `measure`. Making it opens each scan, and reads no voxel yet.

    `failures` has the reason by the name of each scan that is not in the table.
    """

    cohort: Cohort
    opener: Opener
    destinations: Destinations
    block_shape: BlockShape = None
    failures: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        has_images = any(case.image is not None for case in self.cohort.cases)
        if not has_images and (self.opener.settings.texture or self.opener.channels is not None):
            raise InputError("`texture` and `channels` need the scan. Give it as `image`.")
        if self.cohort.ignored:
            log.warning("Left out, as no labels: %s.", listed(self.cohort.ignored))
        attempt = partial(_attempt, self.cohort.is_batch, partial(_header_of, self.opener))
        self._headers = self._successes(self.cohort.cases, list(map(attempt, self.cohort.cases)))

    @property
    def identity(self) -> str:
        """The fingerprint of all that decides the table."""
        scans = [(header.case.name, header.identity) for header in self._headers]
        return fingerprint("measure", scans, self.opener.settings)

    @property
    def reads(self) -> list[Path]:
        return [path for header in self._headers for path in header.paths]

    @property
    def writes(self) -> list[Path]:
        """Those besides the table."""
        return self.destinations.paths([header.case.name for header in self._headers])

    @contextmanager
    def measured(
        self, table: Path | None = None, evidence: Evidence | None = None, drawn: int = 0
    ) -> Iterator[Measurements]:
        """Measure the scans. The first `drawn` of them keep the volume of their objects.

        Work towards a `table` is kept beside it until the block ends well, so that it can resume.
        """
        with current_engine():
            if table and evidence:
                with resuming(table, evidence):
                    yield self._measure(Shelf.at(journal_of(table) / ".shelf"), drawn)
            else:
                yield self._measure(Shelf(), drawn)

    def _measure(self, shelf: Shelf, drawn: int) -> Measurements:
        """Small scans take one worker each. Large ones then share all workers."""
        headers = self._headers
        cases = [header.case for header in headers]
        grids = [header.layout.grid for header in headers]
        task = _ScanTask(
            self.opener,
            unit_for(Space(grid, "mm").voxel_side for grid in grids if grid.measured),
            self._texture(),
            self.destinations,
            self.block_shape,
            [case.name for case in cases[:drawn]],
        )
        with current_engine() as engine:
            is_shared_out = self.cohort.is_batch and len(headers) >= engine.threads
            small = [header for header in headers if is_shared_out and self._is_small(header)]
            results = shelf.map("Measuring scans", task, small, keep_going=True)
            by_name = dict(zip([header.case.name for header in small], results, strict=True))
            large = [header for header in headers if header.case.name not in by_name]
            of_large = iter(engine.overlap(partial(task, shelf), large))
        outcomes = [by_name.get(case.name) or next(of_large) for case in cases]
        scans = self._successes(cases, outcomes)
        if len({scan.columns.space.size_column for scan in scans}) > 1:
            log.warning("Some scans are 2-D or have no spacing, so they fill columns of their own.")
        if empty := [scan.name for scan in scans if not len(scan.totals)]:
            log.warning("There is no object in %s.", listed(empty))
        return Measurements(scans, self.opener.settings, shelf)

    def _is_small(self, header: _Header) -> bool:
        depth, height, width = header.layout.grid.shape
        return depth * height * width * len(header.layout.channels) <= _MOST_VOXELS_IN_ONE_TASK

    def _texture(self) -> "CommonTexture | None":
        if not self.opener.settings.texture:
            return None
        from dwsc.segmentation.measuring.texture import fit_texture  # which is slow to import

        cases = [header.case for header in self._headers]
        return fit_texture(cases, [header.layout for header in self._headers], self.opener)

    def _successes(self, cases: Sequence[Case], outcomes: Sequence[Any]) -> list[Any]:
        """The outcomes that are no failures. The others are listed, unless they are all."""
        reasons = {
            case.name: str(outcome)
            for case, outcome in zip(cases, outcomes, strict=True)
            if isinstance(outcome, str | WorkError)
        }
        successes = [outcome for outcome in outcomes if not isinstance(outcome, str | WorkError)]
        if not successes:
            raise InputError(f"No scan can be measured. {next(iter(reasons.values()))}")
        for reason in reasons.values():
            log.error("%s", reason)
        self.failures |= reasons
        return successes


@dataclass(frozen=True)
class _ScanTask:
    opener: Opener
    unit: str
    texture: "CommonTexture | None"
    destinations: Destinations
    block_shape: BlockShape
    drawn: list[str]

    def __call__(self, shelf: Shelf, header: _Header) -> Measured | str:
        return _attempt(self.destinations.is_batch, partial(self._measure, shelf), header.case)

    def _measure(self, shelf: Shelf, case: Case) -> Measured:
        return ScanMeasuring(
            case.name,
            self.opener(case),
            self.opener.settings,
            self.unit,
            self.texture,
            self.destinations,
            self.block_shape,
            is_drawn=case.name in self.drawn,
        ).run(shelf)


def _attempt(is_batch: bool, work: Callable[[Case], Any], case: Case) -> Any:
    """The result of the work or, in a batch, the reason that the scan is bad."""
    try:
        return work(case)
    except (InputError, WorkError) as error:
        if not is_batch:
            raise
        return str(error)


def _header_of(opener: Opener, case: Case) -> _Header:
    opened = opener(case)
    layout = (opened.image or opened.labels).layout
    return _Header(case, layout, fingerprint(opened), opened.paths)
