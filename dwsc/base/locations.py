"""Paths and URLs behind one interface. A URL becomes a `upath.UPath`, which acts as a `Path`.

A URL is always taken literally: `*` and `[1]` in it are letters of a name, never a pattern.
"""

import os
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from dwsc.base.errors import InputError

#: What Finder and Explorer leave in any folder that they show.
_LITTER = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
_REQUESTS_AT_ONCE = 32


def locate(given: Any, folder: Path = Path()) -> Path:
    """A path, relative to `folder`, or an fsspec URL.

    A URL that holds a secret is refused, so that none is ever logged.
    """
    if not isinstance(given, str | Path):
        return given
    if "://" not in str(given):
        return folder / Path(given).expanduser()
    url = urlsplit(str(given))
    if url.password or url.query or "::" in url.netloc:
        raise InputError(
            f"A {url.scheme} URL holds credentials. "
            "Give them in the environment or fsspec's settings."
        )
    if url.scheme == "file":
        from urllib.request import url2pathname

        return Path(url2pathname(url.path))
    from upath import UPath

    try:
        remote: Any = UPath(given, use_listings_cache=False)
        _ = remote.fs
    except (ImportError, ValueError) as error:
        remedy = "Install fsspec's driver for it."
        if url.scheme == "s3":
            remedy = 'Run: pip install "dwsc[s3]"'
        raise InputError(f"{given} cannot be opened: {error}. {remedy}") from None
    return remote


def is_location(given: Any) -> bool:
    """Whether `given` names a file or URL, as opposed to holding data itself."""
    return isinstance(given, str | os.PathLike) or hasattr(given, "storage_options")


def is_remote(path: Any) -> bool:
    return not isinstance(path, Path)


def is_litter(name: str) -> bool:
    """Whether a file of this name is a file manager's own, and no part of what a folder holds."""
    return name.startswith(_LITTER)


def portable_name(name: str) -> str:
    """One spelling for all the names that macOS or Windows would take for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def beside(path: Path, role: str) -> Path:
    """A hidden neighbour of `path` that serves it."""
    return path.with_name(f".{path.name}.{role}")


class FileVersion(NamedTuple):
    """What a listing says of a file. `version` is its ETag, or else its modification time."""

    size: int
    version: int | str


def list_files(path: Any) -> dict[str, FileVersion]:
    """The file at `path`, or all below it, by name from `path` on, with "/" on every system."""
    if is_remote(path):
        top = path.path.rstrip("/")
        found = sorted(path.fs.find(path.path, detail=True).items())
        return {path.name + name.removeprefix(top): _remote_version(about) for name, about in found}
    versions = {}
    for file in local_files(path):
        status = os.stat(file)  # noqa: PTH116
        name = path.name + file.removeprefix(str(path)).replace(os.sep, "/")
        versions[name] = FileVersion(status.st_size, status.st_mtime_ns)
    return versions


def local_files(path: Path) -> list[str]:
    """The file at `path`, or all below it, in order.

    They are strings because a store can have a million files, and pathlib is slow.
    """
    if not path.is_dir():
        return [str(path)]
    return sorted(
        os.path.join(folder, name)  # noqa: PTH118
        for folder, _, names in os.walk(path)
        for name in names
        if not is_litter(name)
    )


def etag_of(about: dict[str, Any]) -> str:
    """An object store's own checksum of a file, from what fsspec says of it, or ""."""
    return str(about.get("ETag") or about.get("etag") or "")


def _remote_version(about: dict[str, Any]) -> FileVersion:
    time = about.get("mtime", about.get("created", ""))
    return FileVersion(about["size"], etag_of(about) or str(time))


def remove(path: Any) -> None:
    """Delete a file, or a folder with all that it holds, if it is there."""
    if is_remote(path):
        _remove_remote(path)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_remote(path: Any) -> None:
    """File by file, because fsspec's `rm` takes the name scan[1].zarr to mean scan1.zarr."""

    def remove_file(name: str) -> None:
        with suppress(FileNotFoundError):
            path.fs.rm_file(name)

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(remove_file, path.fs.find(path.path)))
    # An object store's folders have gone with their files, but those of SFTP and the like remain.
    if path.fs.isdir(path.path):
        for folder, _, _ in list(path.fs.walk(path.path, topdown=False)):
            with suppress(OSError):
                path.fs.rmdir(folder)
