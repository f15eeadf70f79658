"""Sharing the voxels of files that can only be decoded whole, while threads still work on them."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from weakref import WeakValueDictionary

import numpy as np

_FILES_A_THREAD = 2  # a scan and its labels


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    voxels: np.ndarray | None = None


_entries: WeakValueDictionary[Hashable, _Entry] = WeakValueDictionary()
_entries_lock = threading.Lock()
_thread = threading.local()


def _shared_entry(key: Hashable) -> _Entry:
    with _entries_lock:
        return _entries.setdefault(key, _Entry())


def decoded(key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
    """The read-only result of `decode`, kept while it is among the latest that some thread asked for."""
    if not hasattr(_thread, "latest"):
        _thread.latest = lru_cache(_FILES_A_THREAD)(_shared_entry)
    entry = _thread.latest(key)
    with entry.lock:
        if entry.voxels is None:
            entry.voxels = decode()
            entry.voxels.flags.writeable = False
        return entry.voxels
