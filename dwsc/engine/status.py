"""How far any output has come."""

from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.engine.inspection import inspect
from dwsc.engine.manifests import read_manifest, tally
from dwsc.engine.outputs import staging_of
from dwsc.engine.tasks import journal_of
from dwsc.io.signals.arrays import header_of
from dwsc.io.volumes.endings import is_named_as_volume


def status(output: Path) -> dict[str, Any]:
    """`done` of `total` blocks, a batch's scans or the tasks towards another file, and whether it is `complete`."""
    if manifest := read_manifest(output):
        return _batch_status(output, manifest)
    if header := header_of(staging_of(output)) or header_of(output):  # a store of signals
        return {
            "unit": "files",
            "done": int(header["complete"]),
            "total": 1,
            "complete": header["complete"],
        }
    if is_named_as_volume(output):
        found = inspect(staging_of(output))
        found = found._replace(complete=False) if found else inspect(output)
        if found and not found.identity:
            raise InputError(f"{output} was not written by dwsc, so it has no progress to show.")
        if found:
            return {
                "unit": "blocks",
                "done": found.done,
                "total": found.total,
                "complete": found.complete,
                "edited": found.edited,
            }
    elif journal_of(output).is_dir():
        return {
            "unit": "tasks",
            "done": len(list(journal_of(output).iterdir())),
            "total": None,
            "complete": False,
        }
    elif output.is_file():
        return {"unit": "files", "done": 1, "total": 1, "complete": True}
    raise InputError(f"{output} is not an output that dwsc has begun. Check the path.")


def _batch_status(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    scans = manifest["scans"]
    found = [
        inspect(folder / scan["result"])
        for scan in scans
        if scan["outcome"] not in ("failed", "unsettled")
    ]
    done = sum(bool(result and result.complete) for result in found)
    complete = done == len(scans) and "seconds" in manifest
    return {
        "unit": "scans",
        "done": done,
        "total": len(scans),
        "complete": complete,
        "failures": tally(scans)["failures"],
    }
