"""Finding columns by name, in any letter case."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.text import listed


def key_of(name: str) -> str:
    return name.strip().casefold()


def find_columns(names: Iterable[str], wanted: Iterable[str]) -> list[str | None]:
    """The name that is each wanted one, or else that differs from it only in letter case."""
    exact = list(names)
    by_key = {key_of(name): name for name in exact} | {name: name for name in exact}
    return [by_key.get(name, by_key.get(key_of(name))) for name in wanted]


def column_for(
    flag: str, given: str | None, usual: Sequence[str], names: Sequence[str], source: Path
) -> str | None:
    """The column that is `given` for an option, or else the first of the `usual` ones that is there."""
    found = [
        name
        for name in find_columns(names, usual if given is None else [given])
        if name is not None
    ]
    if given is not None and not found:
        nearest = get_close_matches(given, names, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Its columns are {listed(names)}."
        raise InputError(f"{source} has no column {given!r} for {flag}. {hint}")
    return found[0] if found else None
