"""What a batch leaves in its folder besides its results: a manifest, and a record of each scan."""

import json
import platform
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dwsc import __version__
from dwsc.engine.destinations import claim, locked, write_bytes
from dwsc.io.volumes.collections import RECORDS

MANIFEST = "manifest.json"
#: The table of the sizes of the classes in each scan.
VOLUMES = "volumes.csv"
_LIBRARIES = ("numpy", "numba", "dask", "zarr")
_OUTCOMES = ("done", "skipped", "unsettled", "failed")


def scan_record_of(folder: Path, name: str) -> Path:
    return folder / RECORDS / "scans" / f"{name}.json"


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file. Empty if the file is absent or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_bytes(path, json.dumps(content, indent=1).encode(), overwrite=True)


def read_manifest(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none of ours."""
    manifest = read_json(folder / MANIFEST)
    versions = manifest.get("versions")
    return manifest if isinstance(versions, dict) and "dwsc" in versions else {}


@contextmanager
def recording_run(
    folder: Path, facts: dict[str, Any], scans: list[dict], overwrite: bool
) -> Iterator[dict[str, Any]]:
    """Hold the folder for one run, and yield its manifest.

    The manifest is written now, and again as the block leaves it.
    """
    path = folder / MANIFEST
    with locked(folder / RECORDS):
        is_ours_but_damaged = (folder / RECORDS).exists() and not read_json(path)
        if path.exists() and not read_manifest(folder) and not is_ours_but_damaged:
            claim(path, "was not written by dwsc", overwrite)
        started = datetime.now(UTC)
        clock = time.perf_counter()
        manifest = {
            "versions": _versions(),
            **facts,
            "started": started.isoformat(timespec="seconds"),
            "scans": scans,
        }
        write_json(path, manifest)
        yield manifest
        ended = manifest | {"seconds": round(time.perf_counter() - clock, 3)}
        write_json(path, ended)
        if any(scan["outcome"] != "skipped" for scan in manifest["scans"]):
            write_json(folder / RECORDS / "runs" / f"{started:%Y%m%dT%H%M%S.%f}.json", ended)


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"dwsc": __version__, "python": platform.python_version(), **libraries}


def tally(scans: list[dict]) -> dict[str, Any]:
    """A manifest's scans in sum."""
    outcomes = Counter(scan["outcome"] for scan in scans)
    failed = [scan for scan in scans if "error" in scan]
    return {
        **{outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "blocks_computed": sum(scan.get("blocks_computed", 0) for scan in scans),
        "blocks_reused": sum(scan.get("blocks_reused", 0) for scan in scans),
        "failures": [{"image": scan["image"], "error": scan["error"]} for scan in failed],
        "by_scan": scans,
    }
