"""What is known of a table that `dwsc measure` wrote, whose first columns give it away."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from dwsc.io.tables.cells import text_of

KEYS = ("scan", "class", "object")
ABSENT = "its scan lacks the class"
_PLACE = "tells where the object lies"
_CROP = "depends on where the scan ends"
_NON_FEATURES = {
    "voxels": "depends on the spacing, unlike the volume",
    "touches_border": _CROP,
    "spans_?": _CROP,
    "centre_*": _PLACE,
    "box_*": _PLACE,
    "direction_?": _PLACE,
    "slice": _PLACE,
    "position_*": _PLACE,
}


def keys_of(columns: Iterable[str]) -> list[str]:
    """The columns that name a row of measurements, or none for any other table.

    >>> keys_of(["scan", "class", "voxels", "mean"]), keys_of(["scan", "age"])
    (['scan', 'class'], [])
    """
    names = [name for name in columns if name != ""]  # pandas writes its index without a name
    for count in (2, 3):
        if names[: count + 1] == [*KEYS[:count], "voxels"]:
            return list(KEYS[:count])
    return []


def non_features(columns: Iterable[str]) -> dict[str, str]:
    """The columns that say nothing about what was measured, each with the reason."""
    names = list(columns)
    keys = keys_of(names)
    if not keys:
        return {}
    patterns = _NON_FEATURES | dict.fromkeys(keys, "names the rows")
    if "object" in keys:
        patterns["share"] = "depends on the size of the scan"
    return {
        name: reason
        for name in names
        for pattern, reason in patterns.items()
        if fnmatchcase(name, pattern)
    }


def joined_keys(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    """A name for each row, such as "ct7/liver". The apostrophe that guards a formula is dropped."""
    parts = [np.strings.lstrip(text_of(table[key]), "'") for key in keys]
    return pd.Series(["/".join(row) for row in zip(*parts, strict=True)], name="/".join(keys))


def row_ids(table: pd.DataFrame) -> pd.Series:
    """The scan of each row, with its class or object where a scan has several rows."""
    if "object" in keys_of(table):
        return joined_keys(table, ["scan", "object"])
    return joined_keys(table, ["scan"] if table["scan"].is_unique else ["scan", "class"])


def scans_of(table: pd.DataFrame) -> pd.Series | None:
    """The groups that are held out together, unless all rows are from one scan."""
    if not keys_of(table) or table["scan"].nunique() < 2:
        return None
    return pd.Series(text_of(table["scan"]), name="scan")
