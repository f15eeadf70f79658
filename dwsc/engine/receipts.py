"""Knowing plain files again, such as tables and meshes, which have no header to hold a mark."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dwsc.base.locations import beside, remove
from dwsc.engine.destinations import claim
from dwsc.engine.evidence import Evidence, file_checksum
from dwsc.engine.manifests import read_json, write_json


class Receipt:
    """A hidden file that says what some files in its folder were made from, and their checksums.

    It serves the output called `path`, which is to have this `identity`. A file whose receipt has
    no mark is ours but not final, and is replaced without `overwrite`.
    """

    def __init__(self, path: Path, identity: str, overwrite: bool) -> None:
        self.evidence = Evidence(identity, strict=overwrite)
        self._path = beside(path, "receipt")
        self._overwrite = overwrite
        self._read()

    @property
    def is_current(self) -> bool:
        """Whether all its files are there, unedited, and made from the inputs as they are now."""
        files = [self._path.parent / name for name in self._checksums]
        is_vouched = bool(self._mark) and self.evidence.vouches_for(self._mark)
        return is_vouched and all(file.is_file() and self._is_unedited(file) for file in files)

    def claim(self, files: Iterable[Path]) -> None:
        """Refuse to replace any of these files, unless `overwrite` or its own history allows it."""
        for file in files:
            if not file.exists():
                continue
            if file.name not in self._checksums or not file.is_file():
                claim(file, "was not written by dwsc", self._overwrite)
            elif not self._is_unedited(file):
                claim(file, "has changed since dwsc wrote it", self._overwrite)
            elif self._mark and not self.evidence.vouches_for(self._mark):
                claim(file, "comes from other inputs or settings", self._overwrite)

    @contextmanager
    def writing(self, files: Sequence[Path], is_final: bool = True) -> Iterator[dict[str, Any]]:
        """Let the block write these files in place of the earlier ones, and add to their notes."""
        self._read()  # another run may have had its turn since
        names = [file.name for file in files]
        earlier = [file for file in self._earlier_files() if file.name not in names]
        self.claim([*files, *earlier])
        mark = self.evidence.mark if is_final else ""
        for file in earlier:
            remove(file)
        write_json(self._path, {"files": dict.fromkeys(names)})
        notes: dict[str, Any] = {}
        yield notes
        checksums = {file.name: file_checksum(file) for file in files}
        write_json(self._path, {"mark": mark, "files": checksums, "notes": notes})

    def _read(self) -> None:
        stored = read_json(self._path)
        self._mark = str(stored.get("mark", ""))
        self._checksums: dict[str, int | None] = stored.get("files", {})
        #: What the run that wrote the files had to say of them.
        self.notes: dict[str, Any] = stored.get("notes", {})

    def _earlier_files(self) -> list[Path]:
        """Those that it lists and that are still as they were written."""
        folder = self._path.parent
        files = folder.iterdir() if self._checksums else ()
        return [
            file
            for file in files
            if self._checksums.get(file.name) is not None and self._is_unedited(file)
        ]

    def _is_unedited(self, file: Path) -> bool:
        expected = self._checksums[file.name]
        return expected is None or expected == file_checksum(file)
