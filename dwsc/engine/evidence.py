"""Whether the inputs that a result was made from still hold what they held then.

A fingerprint knows files by name, size and modification time, and a Dask array by its name. All
of these can stay while the data changes. So a result is marked `fingerprint:changes:content`:

- `changes` is a digest of the files' change times, which the system sets on every write and no
  program can set back. If it agrees, nothing needs to be read.
- `content` is a checksum of all the data. It settles the matter where the change times differ, as
  after a copy or a chmod, or where there are none, as on Windows and for Dask arrays.
"""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isal import isal_zlib

from dwsc.base.fingerprints import change_times, fingerprint
from dwsc.base.locations import etag_of, is_remote, local_files
from dwsc.engine.tasks import current_engine
from dwsc.io.stores import is_on_the_web

if TYPE_CHECKING:
    import dask.array

#: Larger inputs are judged by their change times alone, so that no job waits for their checksum.
MOST_BYTES_CHECKSUMMED = 2**31
_HAS_CHANGE_TIMES = sys.platform != "win32"  # where st_ctime is when a file was created
_READ_BYTES = 2**20


def fingerprint_in(mark: str) -> str:
    """The fingerprint with which a result's mark begins."""
    return mark.partition(":")[0]


@dataclass
class Evidence:
    """The present state of the inputs that `identity` stands for. Each part is read when needed.

    With `strict`, a result counts as current only if that can be proven. Otherwise one that
    recorded no evidence is taken at its fingerprint's word.
    """

    identity: str
    strict: bool = False

    @cached_property
    def mark(self) -> str:
        """What to record with a result. Take it before the inputs are read for that result."""
        if not self._is_needed or not self._is_available:
            return str(self.identity)
        return f"{self.identity}:{self._changes}:{self._content}"

    def vouches_for(self, mark: str) -> bool:
        """Whether the result with this mark was made from the inputs as they are now."""
        identity, changes, content = [*mark.split(":"), "", ""][:3]
        if identity != self.identity:
            return False
        if not self._is_needed:
            return True
        if not (changes or content) or not self._is_available:
            return not self.strict
        # Writes through a memory map can leave even the change time as it was.
        checks_content = self.strict and content
        if changes and changes == self._changes and not checks_content:
            return True
        return bool(content) and content == self._content

    @property
    def _sources(self) -> tuple[Any, ...]:
        return getattr(self.identity, "sources", ())

    @cached_property
    def _paths(self) -> set[Any]:
        return {path for source in self._sources if isinstance(source, tuple) for path in source}

    @cached_property
    def _arrays(self) -> list["dask.array.Array"]:
        return [source for source in self._sources if not isinstance(source, tuple)]

    @cached_property
    def _files(self) -> dict[str, int] | None:
        """The size of each local file, or None if one has gone."""
        files = [file for path in self._paths if not is_remote(path) for file in local_files(path)]
        try:
            return {file: os.path.getsize(file) for file in files}  # noqa: PTH202
        except FileNotFoundError:
            return None

    @cached_property
    def _urls_have_etags(self) -> bool:
        """ETags follow the content and are in the fingerprint, so they need no further evidence."""
        return all(_has_etags(path) for path in self._paths if is_remote(path))

    @property
    def _is_needed(self) -> bool:
        return bool(self._arrays or self._files) or not self._is_available

    @property
    def _is_available(self) -> bool:
        return self._files is not None and self._urls_have_etags

    @cached_property
    def _changes(self) -> str:
        if self._arrays or not _HAS_CHANGE_TIMES:
            return ""
        return fingerprint(change_times(self.identity))[:8]

    @cached_property
    def _content(self) -> str:
        files = self._files or {}
        if self._changes and sum(files.values()) > MOST_BYTES_CHECKSUMMED:
            return ""
        of_files = [file_checksum(Path(file)) for file in sorted(files)]
        return fingerprint(of_files, [_block_checksums(array) for array in self._arrays])[:12]


def _has_etags(url: Any) -> bool:
    """Judged by the first file below `url`. A web server lists nothing reliably, so it has none."""
    if is_on_the_web(url):
        return False
    for _, _, files in url.fs.walk(url.path, detail=True):
        if files:
            return all(map(etag_of, files.values()))
    return False


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(_READ_BYTES):
            checksum = isal_zlib.crc32(piece, checksum)
    return checksum


def _block_checksums(array: "dask.array.Array") -> tuple[int, ...]:
    import dask

    checksums = [dask.delayed(_block_checksum)(block) for block in array.to_delayed().flat]
    with current_engine() as engine:
        if engine.client:
            return dask.compute(*checksums, scheduler=engine.client)
        return dask.compute(*checksums, scheduler="threads", num_workers=engine.threads)


def _block_checksum(block: Any) -> int:
    return isal_zlib.crc32(block.tobytes())
