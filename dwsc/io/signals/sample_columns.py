"""Which columns of a table with a header are the samples of its signals, and in what order."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables.cells import holds_words, non_numeric
from dwsc.io.tables.names import find_columns, key_of
from dwsc.io.tables.screening import Column

#: A name with one number in it, such as t12, -0.25 or 40ms.
_NUMBERED = re.compile(r"(\D*?)((?:^-)?\d+(?:[.,]\d+)?(?:e-\d+)?)(\D*)")


def sample_columns(
    table: pd.DataFrame, labels: np.ndarray | None, trained_on: Sequence[str] | None, path: Path
) -> tuple[list[str], dict[str, str]]:
    """The names of the samples in order, and the reason why each other column is not one.

    To predict, `trained_on` has the names that the samples had in training, if they had any.
    """
    names = numbered_columns(list(table))
    if trained_on is not None:
        names = _as_in_training(names, list(table), trained_on, path)
    if names:
        others = table.columns.difference(names, sort=False)
        return names, dict.fromkeys(others, "is not named like the samples")
    left_out = {name: "holds text" for name in non_numeric(table) if holds_words(table[name])}
    if labels is not None and trained_on is None:
        left_out |= _leaks(table.select_dtypes(["number", "bool"]), labels)
    return [name for name in table if name not in left_out], left_out


def numbered_columns(names: Sequence[str]) -> list[str]:
    """Where nearly all names differ only in a number, those names by their numbers. Else none.

    Numbers with units or decimals that fall, as wavenumbers do, stay in that order.

    >>> numbered_columns(["t10", "t9", "age", "t8", "t7", "t11"])
    ['t7', 't8', 't9', 't10', 't11']
    """
    matches = {name: match for name in names if (match := _NUMBERED.fullmatch(key_of(name)))}
    patterns = Counter(match.group(1, 3) for match in matches.values())
    if not patterns or max(patterns.values()) <= 0.8 * len(names):
        return []
    [(pattern, _)] = patterns.most_common(1)
    numbers = {
        name: float(match[2].replace(",", "."))
        for name, match in matches.items()
        if match.group(1, 3) == pattern
    }
    rising = sorted(numbers, key=numbers.__getitem__)
    are_counts = not pattern[1] and all(number.is_integer() for number in numbers.values())
    return list(numbers) if list(numbers) == rising[::-1] and not are_counts else rising


def _as_in_training(
    numbered: list[str], names: list[str], trained_on: Sequence[str], path: Path
) -> list[str]:
    """The columns that a model knows, in its order. Numbered ones may start or end elsewhere."""
    found = find_columns(names, trained_on)
    present = [place for place, name in enumerate(found) if name is not None]
    if not present:
        return numbered
    needed = range(present[0], present[-1] + 1) if numbered else range(len(found))
    if absent := [trained_on[place] for place in needed if found[place] is None]:
        raise InputError(f"{path} lacks samples that the model uses: {listed(absent)}. Add them.")
    known = [name for name in found if name is not None]
    return numbered if set(numbered) - set(known) and set(known) <= set(numbered) else known


def _leaks(table: pd.DataFrame, labels: np.ndarray) -> dict[str, str]:
    """The few columns of whole numbers that are counters, IDs or second labels."""
    y = np.unique(labels, return_inverse=True)[1]
    whole = table.loc[:, (table.astype(float) % 1 == 0).all()]
    reasons = {
        name: Column(cells.to_numpy(), y, whole.shape[1]).leak(name)
        for name, cells in whole.items()
    }
    leaks = {name: reason for name, reason in reasons.items() if reason}
    # In made-up signals without noise, every sample follows from the class.
    return leaks if len(leaks) <= table.shape[1] / 5 else {}
