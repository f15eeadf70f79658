"""Digests that are the same in every process, for recognising inputs, outputs and tasks."""

import dataclasses
import hashlib
import json
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any

import numpy as np

from dwsc.locations import is_location, list_files


def fingerprint(*parts: Any) -> str:
    """A digest of plain data, arrays, dataclasses and functions. An object's `identity` stands for it."""
    return hashlib.sha256(json.dumps(parts, default=_plain).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if hasattr(value, "identity"):
        return value.identity
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if is_location(value) or isinstance(value, np.dtype):
        return str(value)
    return value.__module__, value.__qualname__


def fingerprint_files(*paths: Path) -> str:
    """A digest of the names, sizes and modification times or ETags of files, and of all files below folders."""
    return fingerprint(*map(list_files, paths))
