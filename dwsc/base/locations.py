"""Paths and URLs behind one interface. A URL becomes a `upath.UPath`, which acts as a `Path`."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dwsc.base.errors import InputError


def locate(given: Any, folder: Path = Path()) -> Path:
    """A path, relative to `folder`, or an fsspec URL. URLs that hold secrets are refused, so none is ever logged."""
    if not isinstance(given, str | Path):
        return given
    if "://" not in str(given):
        return folder / Path(given).expanduser()
    url = urlsplit(str(given))
    if url.password or url.query or "::" in url.netloc:
        raise InputError(
            f"A {url.scheme} URL holds credentials. Give them in the environment or fsspec's settings."
        )
    if url.scheme == "file":
        return Path(url.path)
    from upath import UPath

    try:
        remote: Any = UPath(given, use_listings_cache=False)
        _ = remote.fs
    except (ImportError, ValueError) as error:
        remedy = (
            'Run: pip install "dwsc[s3]"'
            if url.scheme == "s3"
            else "Install fsspec's driver for it."
        )
        raise InputError(f"{given} cannot be opened: {error}. {remedy}") from None
    return remote


def is_location(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) or hasattr(given, "storage_options")


def is_remote(path: Any) -> bool:
    return not isinstance(path, Path)


def beside(path: Path, role: str) -> Path:
    """A hidden neighbour of `path` that serves it."""
    return path.with_name(f".{path.name}.{role}")


def list_files(path: Any) -> dict[str, tuple[int, Any]]:
    """The file at `path`, or all below it, by name from `path` on: its size, and its ETag or modification time."""
    if is_remote(path):
        found = sorted(path.fs.find(path.path, detail=True).items())
        return {
            path.name + name.removeprefix(path.path.rstrip("/")): _version(about)
            for name, about in found
        }
    below = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]  # noqa: PTH118
    files = {}
    for file in sorted(below) or [str(path)]:
        status = os.stat(file)  # noqa: PTH116 (a store can have a million files, and pathlib is slow)
        files[path.name + file.removeprefix(str(path))] = status.st_size, status.st_mtime_ns
    return files


def _version(about: dict) -> tuple[int, str]:
    return about["size"], str(
        next((about[key] for key in ("ETag", "etag", "mtime", "created") if key in about), "")
    )
