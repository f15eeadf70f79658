"""Putting the records of all blocks in the order of their keys, without any task holding them all.

Keys are cut into pages, and a task leaves its records on the shelf page by page. The driver sees
only how many each page has. It joins pages into bands, each of which one task can read and sort.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.engine.shelves import Shelf
from dwsc.objects.records import combined

_BAND_BYTES = 2**23


class Filed(NamedTuple):
    """The `counts` of the records on some `pages` of the entry `name`."""

    name: str
    pages: np.ndarray
    counts: np.ndarray


class Band(NamedTuple):
    """Some consecutive pages, which begin at `first_key`. `earlier` records come before them.

    `sources` has, by entry, the pages that it holds.
    """

    first_key: int
    earlier: int
    sources: dict[str, list[int]]

    def read(self, shelf: Shelf) -> np.ndarray:
        """Its records in order. Those that share a key become one."""
        pages = [shelf.get(name, *map(str, pages)) for name, pages in self.sources.items()]
        records = np.concatenate([page for of_entry in pages for page in of_entry])
        return combined(records, records["key"])


def file_by_page(shelf: Shelf, name: str, records: np.ndarray, page_keys: int) -> Filed:
    """Leave records on the shelf, in pages of so many keys."""
    of_record = records["key"] // page_keys
    pages, counts = np.unique(of_record, return_counts=True)
    if len(records):
        parts = np.split(records.take(np.argsort(of_record, kind="stable")), counts.cumsum()[:-1])
        shelf.put(name, **dict(zip(map(str, pages), parts, strict=True)))
    return Filed(name, pages, counts)


def bands_of(files: Sequence[Filed], page_keys: int, record_bytes: int) -> list[Band]:
    holders: dict[int, list[str]] = defaultdict(list)
    counts: Counter[int] = Counter()
    for filed in files:
        for page, count in zip(filed.pages.tolist(), filed.counts.tolist(), strict=True):
            holders[page].append(filed.name)
            counts[page] += count
    bands: list[Band] = []
    earlier = 0
    for page in sorted(holders):
        if not bands or (earlier + counts[page] - bands[-1].earlier) * record_bytes > _BAND_BYTES:
            bands.append(Band(page * page_keys, earlier, {}))
        for name in holders[page]:
            bands[-1].sources.setdefault(name, []).append(page)
        earlier += counts[page]
    return bands
