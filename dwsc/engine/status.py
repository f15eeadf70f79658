"""How far any output has come."""

from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.engine.inspection import inspect
from dwsc.engine.journal import count_kept, journal_of
from dwsc.engine.manifests import read_manifest, tally
from dwsc.engine.outputs import staging_of
from dwsc.io.signals.arrays import header_of
from dwsc.io.volumes.endings import is_named_as_volume


def status(output: Path, verify: bool = False) -> dict[str, Any]:
    """`done` of `total` units of work, and whether the output is `complete`.

    The `unit` is a volume's blocks, a batch's scans, the tasks towards a model, or files. With
    `verify` a finished volume is read whole, which alone shows damage, or that it was `edited`.
    """
    if manifest := read_manifest(output):
        return _batch_status(output, manifest, verify)
    if signals := header_of(staging_of(output)) or header_of(output):
        return _progress("files", int(signals["complete"]), 1, signals["complete"])
    if is_named_as_volume(output):
        return _volume_status(output, verify)
    if journal_of(output).is_dir():
        return _progress("tasks", count_kept(output), None, complete=False)
    if output.is_file():
        return _progress("files", 1, 1, complete=True)
    raise _not_begun(output)


def _progress(unit: str, done: int, total: int | None, complete: bool) -> dict[str, Any]:
    return {"unit": unit, "done": done, "total": total, "complete": complete}


def _not_begun(output: Path) -> InputError:
    return InputError(f"{output} is not an output that dwsc has begun. Check the path.")


def _volume_status(output: Path, verify: bool) -> dict[str, Any]:
    staged = inspect(staging_of(output), verify)
    found = staged or inspect(output, verify)
    if not found:
        raise _not_begun(output)
    if not found.mark:
        raise InputError(f"{output} was not written by dwsc, so it has no progress to show.")
    complete = found.complete and not staged
    progress = _progress("blocks", found.done, found.total, complete)
    return progress | {"edited": found.edited if verify else None}


def _batch_status(folder: Path, manifest: dict[str, Any], verify: bool) -> dict[str, Any]:
    scans = manifest["scans"]
    begun = [scan for scan in scans if scan["outcome"] not in ("failed", "unsettled")]
    results = [inspect(folder / scan["result"], verify) for scan in begun]
    done = sum(bool(result and result.complete) for result in results)
    has_ended = "seconds" in manifest
    progress = _progress("scans", done, len(scans), has_ended and done == len(scans))
    return progress | {"failures": tally(scans)["failures"]}
