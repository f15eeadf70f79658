"""What a batch leaves in its folder besides its results."""

import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dwsc import __version__
from dwsc.engine.destinations import claim, locked, write_bytes

MANIFEST = "manifest.json"
_LIBRARIES = ("numpy", "numba", "dask", "zarr")


def scan_record_of(folder: Path, name: str) -> Path:
    return folder / ".dwsc" / "scans" / f"{name}.json"


def read_manifest(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none of ours."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) and "dwsc" in manifest.get("versions", ()) else {}


@contextmanager
def recording_run(
    folder: Path, facts: dict[str, Any], scans: list[dict], overwrite: bool
) -> Iterator[dict[str, Any]]:
    """Hold the folder for one run. Its manifest is written now and, as the block leaves it, at the end."""
    with locked(folder / ".dwsc"):
        if (folder / MANIFEST).exists() and not read_manifest(folder):
            claim(folder / MANIFEST, "was not written by dwsc", overwrite)
        started, clock = datetime.now(UTC), time.perf_counter()
        versions = {"dwsc": __version__, "python": platform.python_version()} | {
            name: version(name) for name in _LIBRARIES
        }
        manifest = {
            "versions": versions,
            **facts,
            "started": started.isoformat(timespec="seconds"),
            "scans": scans,
        }
        write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode(), overwrite=True)
        yield manifest
        content = json.dumps(
            manifest | {"seconds": round(time.perf_counter() - clock, 3)}, indent=1
        ).encode()
        write_bytes(folder / MANIFEST, content, overwrite=True)
        if any(scan["outcome"] != "skipped" for scan in manifest["scans"]):
            write_bytes(
                folder / ".dwsc" / "runs" / f"{started:%Y%m%dT%H%M%S.%f}.json",
                content,
                overwrite=True,
            )


def tally(scans: list[dict]) -> dict[str, Any]:
    """A manifest's scans in sum."""
    outcomes = [scan["outcome"] for scan in scans]
    counts = {
        outcome: outcomes.count(outcome) for outcome in ("done", "skipped", "unsettled", "failed")
    }
    blocks = {
        name: sum(scan.get(name, 0) for scan in scans)
        for name in ("blocks_computed", "blocks_reused")
    }
    failures = [
        {"image": scan["image"], "error": scan["error"]} for scan in scans if "error" in scan
    ]
    return {**counts, **blocks, "failures": failures, "by_scan": scans}
