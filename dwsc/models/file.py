"""The model file: a zip archive of `model.json` and numbered `.npy` arrays, without pickle."""

import io
import json
import os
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
from dwsc.models.migrations import load_format_1
from dwsc.models.schema import FORMAT_VERSION

MAX_BYTES = 2**31
_DESCRIPTION = "model.json"
_MAX_DESCRIPTION_BYTES = 2**26


def save_model(
    model: object, path: str | os.PathLike, *, overwrite: bool = False, fingerprint: str = ""
) -> None:
    """Save a fitted model, as one file that every later release opens.

    Parameters
    ----------
    model : Segmenter, TableClassifier, or any of dwsc's estimators
        The fitted model.
    path : path or URL
        The file to write, whose usual ending is .dwsc.
    overwrite : bool, default False
        Replace a file that holds something else.
    fingerprint : str, optional
        A record of what the model was trained from.
    """
    if is_location(model):
        raise InputError("save_model takes the model first, and then its path.")
    arrays: list[np.ndarray] = []
    encoded = encode(model, arrays)
    if not isinstance(encoded, dict) or "fitted" not in encoded:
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
        text = json.dumps(description)
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    write_bytes(locate(path), content.getvalue(), overwrite)


def load_model(path: str | os.PathLike) -> Any:
    """Load any model that `save_model` or a command wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path or URL
        The model file. Nothing in it is run as code.

    Returns
    -------
    Segmenter, TableClassifier, or another estimator
        The fitted model.
    """
    model, _ = read_model(locate(path))
    return model


def read_model(path: Path) -> tuple[Any, str]:
    """A model, and the fingerprint that it was saved with."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.suffix != ".dwsc" and not is_remote(path) and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is not a dwsc model. Check the order of the arguments: the model comes first."
        )
    with reading(path, "a dwsc model"), path.open("rb") as file, zipfile.ZipFile(file) as archive:
        _check_size(path, archive)
        description = json.loads(archive.read(_DESCRIPTION))
        check_format(path, "model", description["format"], FORMAT_VERSION)
        n_arrays = len(archive.namelist()) - 1
        arrays = [_array(archive.read(f"{number}.npy")) for number in range(n_arrays)]
        load = load_format_1 if description["format"] == 1 else decode
        return load(description["model"], arrays), description["fingerprint"]


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to more than the {MAX_BYTES >> 30} GiB that a model may hold."
        )
    if archive.getinfo(_DESCRIPTION).file_size > _MAX_DESCRIPTION_BYTES:
        raise InputError(
            f"{path} has a description over the limit of {_MAX_DESCRIPTION_BYTES >> 20} MiB. "
            "Check the path."
        )


def _array(content: bytes) -> np.ndarray:
    try:
        return np.load(io.BytesIO(content), allow_pickle=False)
    except MemoryError:
        raise ValueError("an array's header promises more than it holds") from None
