"""Whether dwsc wrote what is at a path, from what, and how much of it is intact."""

from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from dwsc.base.locations import is_litter
from dwsc.engine.blockwise.store import BlockStore, read_header
from dwsc.io.volumes.endings import ZARR, kind_of, module_of, suffix_of
from dwsc.io.volumes.opening import open_any
from dwsc.io.volumes.volume import Volume


class Found(NamedTuple):
    """What is at an output's path, with `done` of `total` blocks intact.

    `mark` says what it was made from (see `engine.evidence`), or is empty if it is not ours.
    """

    mark: str = ""
    done: int = 0
    total: int = 0
    complete: bool = False
    edited: bool = False


def inspect(path: Path, verify: bool = True) -> Found | None:
    """What is at `path`, or None if nothing is.

    Without `verify` no voxel is read, so damage and edits go unseen.
    """
    if not path.exists():
        return None
    return _inspect_store(path, verify) if suffix_of(path) == ZARR else _inspect_file(path, verify)


def _inspect_store(path: Path, verify: bool) -> Found | None:
    # A write that zarr has not finished ends in .partial.
    if path.is_dir() and all(
        entry.suffix == ".partial" or is_litter(entry.name) for entry in path.iterdir()
    ):
        return None
    header = read_header(path)
    store = BlockStore.open(path)
    if store is None:
        was_cut_short = header and not header["complete"]
        return Found(header["fingerprint"]) if was_cut_short else Found()
    total = store.block_count
    if not header["complete"]:
        begun = BlockStore.open(store.draft_path) or store
        # Whoever continues it checks these blocks.
        return Found(store.mark, len(begun.recorded()), total)
    if not verify:
        return Found(store.mark, total, total, complete=True)
    missing, edited = store.check()
    has_levels = header["level_bytes"] == store.level_bytes(len(header["level_bytes"]))
    return Found(
        store.mark,
        done=total - len(missing),
        total=total,
        complete=has_levels and not missing,
        edited=edited,
    )


def _inspect_file(path: Path, verify: bool) -> Found:
    try:
        if kind_of(path) == "dicom":
            # Its voxels may not read back as they were, so it has a checksum of its own.
            stamp, edited = module_of("dicom.writing").read_stamp(path)
            maker, mark, blocks, _ = stamp.split()
        else:
            volume = open_any(path)
            maker, mark, blocks, _ = volume.stamp.split()
            edited = verify and volume.stamp != stamp_of(mark, volume, int(blocks))
        total = int(blocks)
    except ValueError:  # it cannot be read, or has no stamp
        return Found()
    if maker != "dwsc":
        return Found()
    return Found(mark, total, total, complete=not edited, edited=edited)


def stamp_of(mark: str, volume: Volume, blocks: int) -> str:
    """The line by which a single file is known again. It fits NIfTI's 80 characters."""
    checksum = 0
    for slab in volume.slabs():
        checksum = isal_zlib.crc32(slab.data, checksum)
    return f"dwsc {mark} {blocks} {checksum:08x}"
