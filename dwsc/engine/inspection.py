"""Whether dwsc wrote what is at a path, from what, and how much of it is intact."""

from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from dwsc.engine.records import BlockStore, read_header
from dwsc.io.volumes.endings import ZARR, kind_of, module_of, suffix_of
from dwsc.io.volumes.opening import open_any
from dwsc.io.volumes.volume import Volume


class Found(NamedTuple):
    """What is at an output's path. `identity` is empty if dwsc did not write it."""

    identity: str = ""
    done: int = 0
    total: int = 0
    complete: bool = False
    edited: bool = False


def inspect(path: Path) -> Found | None:
    """None if nothing is there."""
    if not path.exists():
        return None
    if suffix_of(path) != ZARR:
        return _inspect_file(path)
    if path.is_dir() and all(
        entry.suffix == ".partial" for entry in path.iterdir()
    ):  # zarr's unfinished writes
        return None
    header, store = read_header(path), BlockStore.open(path)
    if store is None:
        return Found(header["fingerprint"]) if header and not header["complete"] else Found()
    missing, total = store.missing(), len(store.blocks)
    edited = header["complete"] and store.was_edited(missing)
    draft = None if header["complete"] else BlockStore.open(store.draft_path)
    done = total - len(draft.missing() if draft else missing)
    whole = (
        header["complete"]
        and not missing
        and header["level_bytes"] == store.level_bytes(len(header["level_bytes"]))
    )
    return Found(header["fingerprint"], done, total, whole, edited)


def _inspect_file(path: Path) -> Found:
    try:
        if (
            kind_of(path) == "dicom"
        ):  # its voxels may not read back as they were, so it has a checksum of its own
            stamp, edited = module_of("dicom.writing").read_stamp(path)
            maker, identity, blocks, _ = stamp.split()
        else:
            volume = open_any(path)
            maker, identity, blocks, _ = volume.stamp.split()
            edited = volume.stamp != stamp_of(identity, volume, int(blocks))
    except ValueError:
        return Found()
    return (
        Found(identity, int(blocks), int(blocks), not edited, edited)
        if maker == "dwsc"
        else Found()
    )


def stamp_of(identity: str, volume: Volume, blocks: int) -> str:
    checksum = 0
    for slab in volume.slabs():
        checksum = isal_zlib.crc32(slab.data, checksum)
    return f"dwsc {identity} {blocks} {checksum:08x}"
