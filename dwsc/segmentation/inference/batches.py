"""Segmenting many scans into a folder, unattended. A bad scan is listed, and the rest go on."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from dwsc.base.errors import InputError, WorkError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import list_files
from dwsc.engine.blockwise.planning import BlockShape
from dwsc.engine.manifests import (
    MANIFEST,
    VOLUMES,
    read_json,
    recording_run,
    scan_record_of,
    write_json,
)
from dwsc.engine.tasks import current_engine
from dwsc.engine.warnings import collect, collecting_warnings
from dwsc.io.joined_paths import locate_scan
from dwsc.io.volumes.collections import PROBABILITIES, RECORDS
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.inference.applying import Application
from dwsc.segmentation.inference.entries import Entry, settled
from dwsc.segmentation.inference.sizes import count_classes, physical_sizes, write_volumes

log = logging.getLogger(__name__)
_MOST_VALUES_IN_ONE_TASK = 2**26  # voxels times channels

#: What the manifest says of a scan.
Outcome = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """How each scan of a batch is treated.

    Attributes
    ----------
    open
        Opens a path as a scan.
    apply
        Binds the model to a scan.
    folder
        Where the results, their records and the manifest go.
    ending_of
        Gives the ending, and so the format, of an entry's result.
    probabilities
        The folder for the probabilities, if they are wanted.
    overwrite, block_shape, settle
        As the options of `dwsc segment`.
    """

    open: Callable[[Path], Volume]
    apply: Callable[[Volume], Application]
    folder: Path
    ending_of: Callable[[Entry], str]
    probabilities: Path | None
    overwrite: bool
    block_shape: BlockShape
    settle: float

    def output_of(self, entry: Entry) -> Path:
        return self.folder / (entry.name + self.ending_of(entry))

    def probabilities_of(self, entry: Entry) -> Path | None:
        return self.probabilities and self.probabilities / (entry.name + PROBABILITIES)

    def writes(self, entries: Sequence[Entry]) -> list[Path]:
        """Every path that `run` may write, for the caller to check first."""
        paths = [self.folder / MANIFEST, self.folder / VOLUMES, self.folder / RECORDS]
        for entry in entries:
            if not entry.fault:
                paths += filter(None, [self.output_of(entry), self.probabilities_of(entry)])
        return paths

    def run(
        self, entries: Sequence[Entry], facts: dict[str, Any], reword: Callable[[str], str]
    ) -> dict[str, Any]:
        """Segment the scans and return the manifest, which starts with `facts`.

        `reword` gives each error and warning in the terms that the user wrote the job in.
        """
        scans: list[Outcome] = [
            {
                "image": str(entry.image),
                "result": entry.name + self.ending_of(entry),
                "outcome": "pending",
                "warnings": [],
            }
            for entry in entries
        ]
        with recording_run(self.folder, facts, scans, self.overwrite) as manifest:
            for scan, outcome in zip(scans, self._outcomes(entries), strict=True):
                scan |= outcome
                # Those of a scan that is skipped have not been shown by this run.
                for warning in scan["warnings"]:
                    log.warning("%s", warning)
                scan["warnings"] = list(map(reword, scan["warnings"]))
                if "error" in scan:
                    log.error("%s", scan["error"])
                    scan["error"] = reword(scan["error"])
            write_volumes(self.folder / VOLUMES, entries, scans, self.overwrite)
        return manifest

    def _outcomes(self, entries: Sequence[Entry]) -> list[Outcome]:
        """Small scans take one worker each. Large ones then share all workers."""
        ready = settled([entry for entry in entries if not entry.fault], self.settle)
        # A worker may have another working folder.
        located = [entry._replace(image=locate_scan(entry.image).absolute()) for entry in ready]
        with current_engine() as engine:
            most_values = _MOST_VALUES_IN_ONE_TASK if len(ready) >= engine.threads else 0
            task = partial(self._segment_if_small, most_values=most_values, run=time.time_ns())
            small = engine.map("Segmenting scans", task, located, keep_going=True)
            large = [entry for entry, outcome in zip(located, small, strict=True) if not outcome]
            whole = partial(self._segment_if_small, most_values=math.inf)
            of_large = iter(engine.overlap(whole, large))
        outcomes = {entry: _failure(entry.fault) for entry in entries if entry.fault}
        for entry, outcome in zip(ready, small, strict=True):
            if isinstance(outcome, WorkError):
                outcome = _failure(f"{entry.image}: {outcome}")
            outcomes[entry] = outcome or next(of_large)
        return [outcomes.get(entry, {"outcome": "unsettled"}) for entry in entries]

    def _segment_if_small(self, entry: Entry, most_values: float, run: int = 0) -> Outcome:
        """Segment a scan, whatever goes wrong. The outcome is empty if the scan is too large.

        `run` only makes the task new to a cluster that still holds an earlier run's outcome.
        """
        start = time.perf_counter()
        with collecting_warnings() as warnings:
            try:
                scan = self.open(entry.image)
                if scan.box.size * len(scan.layout.channels) > most_values:
                    return {}
                outcome = self._segment(entry, self.apply(scan), warnings)
            except InputError as error:
                outcome = _failure(str(error))
            except Exception as error:
                log.debug("%s failed.", entry.image, exc_info=True)
                outcome = _failure(f"{entry.image}: {type(error).__name__}: {error}")
        return outcome | {"warnings": warnings, "seconds": round(time.perf_counter() - start, 3)}

    def _segment(self, entry: Entry, application: Application, warnings: list[str]) -> Outcome:
        """Write a scan's results and its record. `warnings` gains all that are logged meanwhile."""
        output = self.output_of(entry)
        record_path = scan_record_of(self.folder, entry.name)
        before = _Record.read(record_path)
        now = _Record(
            job=fingerprint(self.open, self.apply, entry.image),
            files=sum(len(list_files(path)) for path in application.scan.paths),
            fingerprints=list(application.identities),
        )
        if not before.job:  # so that a series is known again even if this run is killed
            write_json(record_path, asdict(now))
        has_grown = before.job == now.job and before.files < now.files
        outdated = before.fingerprints if has_grown else ("", "")
        written = application.write(
            output, self.probabilities_of(entry), self.overwrite, self.block_shape, outdated
        )
        listing = fingerprint(list_files(output))
        is_skipped = not written.blocks_computed
        if is_skipped and (before.fingerprints, before.result) == (now.fingerprints, listing):
            collect(before.warnings)
            voxels, unusualness = before.voxels, before.unusualness
        else:
            unusualness = 0.0
            # For a skipped scan, this also gives the warnings that no record has kept.
            with suppress(InputError):
                unusualness = application.examined.unusualness
            if is_skipped and before.fingerprints == now.fingerprints:
                collect(before.warnings)
            voxels = count_classes(as_volume(output), application)
        now = replace(
            now, result=listing, voxels=voxels, unusualness=unusualness, warnings=warnings
        )
        if now != before:
            write_json(record_path, asdict(now))
        return {
            "outcome": "skipped" if is_skipped else "done",
            **written._asdict(),
            "input_fingerprint": str(application.scan.identity),
            "output_fingerprint": str(application.identities[0]),
            "unusualness": unusualness if application.model.familiar else None,
            "voxels": voxels,
            **physical_sizes(voxels, application.scan.grid),
        }


def _failure(message: str) -> Outcome:
    return {"outcome": "failed", "error": message}


@dataclass(frozen=True)
class _Record:
    """What is kept of a scan from one run to the next.

    If the same `job` finds more `files`, the series has grown, and the results that have these
    `fingerprints` are outdated. The last three belong to the `result` that had this digest of its
    files.
    """

    job: str = ""
    files: int = 0
    fingerprints: list[str] = field(default_factory=lambda: ["", ""])
    result: str = ""
    voxels: dict[str, int] = field(default_factory=dict)
    unusualness: float = 0.0
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        """A record that is absent or damaged is empty, which costs only a little repeated work."""
        stored = read_json(path)
        empty = asdict(cls())
        values = {name: stored.get(name, default) for name, default in empty.items()}
        is_whole = all(type(values[name]) is type(default) for name, default in empty.items())
        return cls(**values) if is_whole and len(values["fingerprints"]) == 2 else cls()
