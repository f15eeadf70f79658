"""Segmenting many scans into a folder, unattended. A bad scan is listed, and the rest go on."""

import json
import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError, WorkError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import is_remote, list_files
from dwsc.engine.destinations import check_destination, write_bytes
from dwsc.engine.manifests import MANIFEST, recording_run, scan_record_of
from dwsc.engine.tasks import current_engine, run_tasks
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.collections import distinct_stems, volumes_in
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.inference.applying import Application
from dwsc.segmentation.labels import count_values

log = logging.getLogger(__name__)
PROBABILITIES = ".probabilities.zarr"
_LARGEST_IN_ONE_TASK = 2**26  # voxels
_LONGEST_WAIT = 5.0  # seconds


class Entry(NamedTuple):
    """A scan, the name of its result, and whether it was found in a folder that may still be filling."""

    image: Path
    name: str
    watched: bool


def list_entries(images: Sequence[Path], output: Path) -> list[Entry]:
    """Results are named by their place in a given folder, so their names stay as it grows."""
    entries = []
    for image, stem in zip(images, distinct_stems(images), strict=True):
        if (found := volumes_in(image)) or (image.is_dir() and not any(image.iterdir())):
            if image.absolute() == output.absolute():
                raise InputError(
                    f"{output} holds the scans. Give the results a folder of their own."
                )
            prefix = f"{stem}/" if len(images) > 1 else ""
            inside = f"{output.absolute()}/"
            entries += [
                Entry(path, prefix + name, True)
                for name, path in found.items()
                if not f"{path.absolute()}/".startswith(inside)
            ]
        else:
            entries.append(Entry(image, stem, False))
    return entries


@dataclass(frozen=True)
class Batch:
    """`apply(scan)` binds the model to a scan that `open(path)` gave. Results are `folder`/name + `ending`."""

    open: Any
    apply: Any
    folder: Path
    ending: str
    probabilities: Path | None
    protected: tuple[Path, ...]
    overwrite: bool
    block_shape: Any
    settle: float

    def output_of(self, entry: Entry) -> Path:
        return self.folder / (entry.name + self.ending)

    def run(self, entries: Sequence[Entry], facts: dict[str, Any]) -> dict[str, Any]:
        """Segment the scans, and return the manifest, which starts with `facts`."""
        check_destination(self.folder / MANIFEST, [entry.image for entry in entries])
        listed = [
            {"image": str(e.image), "result": e.name + self.ending, "outcome": "pending"}
            for e in entries
        ]
        with recording_run(self.folder, facts, listed, self.overwrite) as manifest:
            manifest["scans"] = [
                scan | outcome
                for scan, outcome in zip(listed, self._outcomes(entries), strict=True)
            ]
        return manifest

    def _outcomes(self, entries: Sequence[Entry]) -> list[dict[str, Any]]:
        """Small scans take one worker each; large ones then take all workers in turn."""
        ages = {entry: _age(entry.image) for entry in entries if entry.watched and self.settle}
        if (youngest := min(ages.values(), default=self.settle)) < self.settle <= _LONGEST_WAIT:
            time.sleep(self.settle - max(youngest, 0))
            ages = {entry: _age(entry.image) for entry, age in ages.items() if age < self.settle}
        ready = [entry for entry in entries if ages.get(entry, self.settle) >= self.settle]
        with current_engine() as engine:
            # The time makes these tasks new to a cluster that still holds an earlier run's outcomes.
            small = partial(
                self._attempt,
                _LARGEST_IN_ONE_TASK if len(ready) >= engine.threads else 0,
                time.time_ns(),
            )
            outcomes = dict(
                zip(
                    ready,
                    engine.map("Segmenting scans", small, ready, keep_going=True),
                    strict=True,
                )
            )
        return [
            self._conclude(entry, outcomes.get(entry, {"outcome": "unsettled"}))
            for entry in entries
        ]

    def _conclude(self, entry: Entry, outcome: Any) -> dict[str, Any]:
        if outcome is None:
            outcome = self._attempt(float("inf"), 0, entry)
        if isinstance(outcome, WorkError):
            outcome = {"outcome": "failed", "error": str(outcome)}
        if "error" in outcome:
            log.error("%s", outcome["error"])
        return outcome

    def _attempt(self, most_voxels: float, _run: int, entry: Entry) -> dict[str, Any] | None:
        """None for a scan of more voxels than that."""
        start = time.perf_counter()
        try:
            application = self.apply(self.open(entry.image.absolute()))
            if application.scan.box.size > most_voxels:
                return None
            outcome = self._segment(entry, application)
        except (InputError, WorkError, OSError, MemoryError) as error:
            outcome = {
                "outcome": "failed",
                "error": str(error)
                if isinstance(error, InputError)
                else f"{entry.image}: {error!r}",
            }
        return outcome | {"seconds": round(time.perf_counter() - start, 3)}

    def _segment(self, entry: Entry, application: Application) -> dict[str, Any]:
        """A record beside the results says what each was made from, so that a series that has grown is done again."""
        output, record = self.output_of(entry), scan_record_of(self.folder, entry.name)
        probabilities = self.probabilities and self.probabilities / (entry.name + PROBABILITIES)
        for path in filter(None, (output, probabilities)):
            check_destination(path, self.protected)
        before = json.loads(record.read_bytes()) if record.exists() else {}
        now = {
            "job": fingerprint(self.open, self.apply, entry.image.absolute()),
            "files": sum(len(list_files(path)) for path in application.scan.paths),
            "fingerprints": application.identities,
        }
        grown = before.get("job") == now["job"] and before["files"] < now["files"]
        if not before:  # so that a series is known again even if this run is killed
            write_bytes(record, json.dumps(now).encode(), overwrite=True)
        outdated = before["fingerprints"] if grown else ("", "")
        written = application.write(
            output, probabilities, self.overwrite, self.block_shape, outdated
        )
        known = before.get("fingerprints") == now["fingerprints"] and "volumes" in before
        volumes = before["volumes"] if known else class_volumes(as_volume(output), application)
        if not known or grown:
            write_bytes(record, json.dumps(now | {"volumes": volumes}).encode(), overwrite=True)
        warning = written.blocks_computed and application.grey_scale.warning
        return {
            "outcome": "skipped" if known and not written.blocks_computed else "done",
            **written._asdict(),
            "input_fingerprint": application.scan.identity,
            "output_fingerprint": application.identities[0],
            "volumes": volumes,
            **({"warning": warning} if warning else {}),
        }


def _age(image: Path) -> float:
    """Seconds since a file of the scan last changed. A copy can keep its modification time, but not its change time."""
    try:
        if is_remote(image):
            remote: Any = image
            times = [
                about["LastModified"].timestamp()
                for about in remote.fs.find(remote.path, detail=True).values()
                if "LastModified" in about
            ]
        else:
            times = [file.stat().st_ctime for file in (image, *image.rglob("*"))]
    except FileNotFoundError:  # something is moving its files
        return 0.0
    return time.time() - max(times, default=0)


def class_volumes(labels: Volume, application: Application) -> dict[str, float]:
    """Millilitres by class name."""
    counts = sum(
        run_tasks("Measuring volumes", partial(_count, labels), labels.box.split((128, 512, 512))),
        Counter(),
    )
    model, millilitres = application.model, application.scan.grid.voxel_volume / 1000
    return {
        name: counts[value] * millilitres
        for value, name in zip(model.values, model.names, strict=True)
        if value
    }


def _count(labels: Volume, block: Box) -> Counter:
    return count_values(read_labels(labels, block))
