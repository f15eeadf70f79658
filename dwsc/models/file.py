"""The model file: a zip archive of `model.json` and numbered `.npy` arrays, without pickle."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dwsc import __version__
from dwsc.base.checks import check_format
from dwsc.base.errors import InputError, reading
from dwsc.base.locations import is_location, is_remote, locate
from dwsc.engine.destinations import write_bytes
from dwsc.models.encoding import decode, encode

FORMAT_VERSION = 1
MAX_BYTES = 2**31
_DESCRIPTION, _MAX_DESCRIPTION_BYTES = "model.json", 2**26


def save_model(
    model: Any, path: str | Path, *, overwrite: bool = False, fingerprint: str = ""
) -> None:
    """Save a fitted model. `fingerprint` records what it was trained from."""
    if is_location(model):
        raise InputError("save_model takes the model first, and then its path.")
    path = locate(path)
    arrays: list[np.ndarray] = []
    encoded = encode(model, arrays)
    if not isinstance(encoded, dict) or not encoded.get("fitted"):
        raise InputError(
            f"This {type(model).__name__} is not a fitted model. Call fit before saving it."
        )
    description = {
        "format": FORMAT_VERSION,
        "dwsc": __version__,
        "fingerprint": fingerprint,
        "model": encoded,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models make equal files.
        archive.writestr(
            zipfile.ZipInfo(_DESCRIPTION), json.dumps(description), zipfile.ZIP_DEFLATED
        )
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    write_bytes(path, content.getvalue(), overwrite)


def load_model(path: str | Path) -> Any:
    """Load any model that `save_model` wrote."""
    return read_model(locate(path))[0]


def read_model(path: Path) -> tuple[Any, str]:
    """A model and its fingerprint."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.suffix != ".dwsc" and not is_remote(path) and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is not a dwsc model. Check the order of the arguments: the model comes first."
        )
    with reading(path, "a dwsc model"), path.open("rb") as file, zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(
                f"{path} unpacks to more than the {MAX_BYTES >> 30} GiB that a model may hold."
            )
        if archive.getinfo(_DESCRIPTION).file_size > _MAX_DESCRIPTION_BYTES:
            raise InputError(
                f"{path} has a description over the limit of {_MAX_DESCRIPTION_BYTES >> 20} MiB. Check the path."
            )
        description = json.loads(archive.read(_DESCRIPTION))
        check_format(path, "model", description["format"], FORMAT_VERSION)
        arrays = [
            _array(archive.read(f"{number}.npy")) for number in range(len(archive.namelist()) - 1)
        ]
        return decode(description["model"], arrays), description["fingerprint"]


def _array(content: bytes) -> np.ndarray:
    try:
        return np.load(io.BytesIO(content), allow_pickle=False)
    except MemoryError:
        raise ValueError("an array's header promises more than it holds") from None
