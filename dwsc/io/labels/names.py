"""The names of classes: how they are compared, and how a user gives them."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from dwsc.base.errors import InputError
from dwsc.io.volumes.volume import Volume

#: Some classes by name or value, as a list or as text with commas. None stands for all.
Classes = int | str | Sequence[int | str] | None


def name_key(name: str) -> str:
    """A name as it is compared.

    >>> name_key(" Left_Kidney")
    'left kidney'
    """
    return " ".join(name.casefold().replace("_", " ").split())


def class_names(volume: Volume, aliases: Mapping[str, str]) -> dict[int, str]:
    """The names of a volume's classes. One that only repeats its value counts as none."""
    return {
        value: aliases.get(name_key(name), name)
        for value, name in volume.layout.names.items()
        if value and name != str(value)
    }


def parse_aliases(rules: str | Sequence[str]) -> dict[str, str]:
    """The name that each `name_key` stands for.

    >>> parse_aliases("Liver=Leber")
    {'liver': 'Liver', 'leber': 'Liver'}
    """
    aliases: dict[str, str] = {}
    for rule in [rules] if isinstance(rules, str) else rules:
        name, _, others = map(str.strip, rule.partition("="))
        if not name or not others:
            raise InputError(f"`alias` is {rule!r}; write it as liver=Leber,foie.")
        for other in (name, *others.split(",")):
            meaning = aliases.setdefault(name_key(other), name)
            if name_key(meaning) != name_key(name):
                raise InputError(f"`alias` gives {other!r} to two classes. Give each name to one.")
    return aliases


def parse_classes(
    classes: int | str | Sequence[int | str],
    names: Mapping[int, str],
    aliases: Mapping[str, str],
    ambiguous: Collection[int],
) -> list[int]:
    """The values of `classes`, in their order. The `ambiguous` values must be given by name."""
    values = {name_key(name): value for value, name in names.items()}
    for key, name in aliases.items():
        if name_key(name) in values:
            values[key] = values[name_key(name)]
    if isinstance(classes, str):  # a name may have a comma in it
        classes = [classes] if name_key(classes) in values else classes.split(",")
    chosen = []
    for given in np.ravel(np.array(classes, object)):
        key = name_key(str(given))
        if key in values:
            chosen.append(values[key])
        elif key.isdecimal() and int(key) not in ambiguous:
            chosen.append(int(key))
        else:
            why = ", which means different classes in different scans" if key.isdecimal() else ""
            listing = ", ".join(names.values())
            known = f"one of {listing}" if names else "a label value, as the labels have no names"
            raise InputError(f"`classes` has {given!r}{why}; use {known}.")
    return [value for value in dict.fromkeys(chosen) if value]
