"""Giving a class one label value in every volume. Classes with names are matched by name, and others by value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.settings import Matching
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Colour, Volume

Classes = str | Sequence[int | str] | None


class Matched(NamedTuple):
    """`chosen` are the values that were asked for, or None for all."""

    volumes: list[Volume]
    names: dict[int, str]
    colours: dict[int, Colour]
    chosen: list[int] | None


def matched(volumes: Sequence[Volume], classes: Classes, settings: Matching) -> Matched:
    """A class keeps the value and spelling of the first volume that names it, unless another class has that value."""
    spellings = _aliases(settings.alias)
    given = [
        {value: spellings.get(_key(name), name) for value, name in _names(volume).items()}
        for volume in volumes
    ]
    values: dict[str, int] = {}
    names: dict[int, str] = {}
    highest = max((value for volume in volumes for value in volume.layout.names), default=0)
    for value, name in (entry for own in given for entry in own.items()):
        if _key(name) not in values:
            values[_key(name)] = max(highest, *names) + 1 if value in names else value
            names[values[_key(name)]] = name
    moves = [{value: values[_key(name)] for value, name in own.items()} for own in given]
    # Without a name, such a value could be either class.
    contested = {
        value for move in moves for old, new in move.items() if old != new for value in (old, new)
    }
    values |= {key: values[_key(name)] for key, name in spellings.items() if _key(name) in values}
    chosen = None if classes is None else _chosen(classes, values, names, contested)
    colours = {
        move.get(value, value): colour
        for volume, move in reversed(list(zip(volumes, moves, strict=True)))
        for value, colour in volume.layout.colours.items()
    }
    results = [
        _repainted(volume, move, names, chosen, settings.overlaps)
        if volume.structures
        else _renumbered(volume, move, names, contested)
        for volume, move in zip(volumes, moves, strict=True)
    ]
    return Matched(results, names, colours, chosen and sorted(chosen))


def lacking(labels: Volume, values: Iterable[int]) -> list[int]:
    """Those classes of which a set of structures says nothing: it may hold them undrawn."""
    if not labels.structures:
        return []
    drawn = {member.value for member in labels.structures.members if member.drawn}
    return [value for value in values if value and value not in drawn]


def only(labels: Volume, classes: Classes, settings: Matching) -> Volume:
    """The labels with all but `classes` erased."""
    [volume], _, _, chosen = matched([labels], classes, settings)
    if chosen is None or volume.structures:
        return volume
    layout = replace(
        volume.layout, names={v: name for v, name in volume.layout.names.items() if v in chosen}
    )
    return replace(
        volume,
        layout=layout,
        read=partial(_read_only, volume.read, chosen),
        identity=fingerprint(volume, chosen),
    )


def _read_only(read: Callable[[Box], np.ndarray], values: list[int], box: Box) -> np.ndarray:
    labels = read(box)
    return labels * np.isin(labels, values)


def _key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _names(volume: Volume) -> dict[int, str]:
    return {
        value: name for value, name in volume.layout.names.items() if value and name != str(value)
    }


def _aliases(rules: str | Sequence[str]) -> dict[str, str]:
    """The name that each key stands for."""
    spellings: dict[str, str] = {}
    for rule in [rules] if isinstance(rules, str) else rules:
        name, _, others = map(str.strip, rule.partition("="))
        if not name or not others:
            raise InputError(f"--alias is {rule!r}; write it as liver=Leber,foie.")
        for other in (name, *others.split(",")):
            if _key(spellings.setdefault(_key(other), name)) != _key(name):
                raise InputError(f"--alias gives {other!r} to two classes. Give each name to one.")
    return spellings


def _chosen(
    classes: str | Sequence[int | str],
    values: Mapping[str, int],
    names: Mapping[int, str],
    contested: set[int],
) -> list[int]:
    """The values of `classes`, in their order."""
    chosen = []
    if isinstance(classes, str):
        classes = [classes] if _key(classes) in values else classes.split(",")
    for given in classes:
        text = _key(str(given))
        if text not in values and (not text.isdecimal() or int(text) in contested):
            known = (
                f"one of {', '.join(names.values())}"
                if names
                else "a label value, as the labels have no names"
            )
            why = ", which means different classes in different scans" if text.isdecimal() else ""
            raise InputError(f"--classes has {given!r}{why}; use {known}.")
        chosen.append(values[text] if text in values else int(text))
    return [value for value in dict.fromkeys(chosen) if value]


def _repainted(
    volume: Volume,
    move: dict[int, int],
    names: dict[int, str],
    chosen: list[int] | None,
    overlaps: str,
) -> Volume:
    assert volume.structures
    moved = [(move.get(member.value, member.value), member) for member in volume.structures.members]
    members = [
        replace(member, value=value, name=names.get(value, member.name)) for value, member in moved
    ]
    if chosen is not None:
        members = [member for value in chosen for member in members if member.value == value]
    return volume.structures.redrawn(members, overlaps, fingerprint(move, chosen)).painted()


def _renumbered(
    volume: Volume, move: dict[int, int], names: dict[int, str], contested: set[int]
) -> Volume:
    layout = replace(
        volume.layout, names=volume.layout.names | {value: names[value] for value in move.values()}
    )
    doubtful = sorted(contested - move.keys())
    if not doubtful and all(old == new for old, new in move.items()):
        return replace(volume, layout=layout)
    layout = replace(
        layout,
        dtype=np.promote_types(layout.dtype, np.min_scalar_type(max(names))),
        names={value: names[value] for value in move.values()},
        colours={move.get(value, value): colour for value, colour in layout.colours.items()},
    )
    read = partial(_read_renumbered, volume, move, doubtful, layout.dtype)
    return replace(volume, layout=layout, read=read, identity=fingerprint(volume, move, doubtful))


def _read_renumbered(
    volume: Volume, move: dict[int, int], doubtful: list[int], dtype: np.dtype, box: Box
) -> np.ndarray:
    labels = read_labels(volume, box)
    held = labels != 0
    present, places = np.unique(labels[held], return_inverse=True)
    if unnamed := sorted(set(present.tolist()) & set(doubtful)):
        raise InputError(
            f"{volume.name} has no name for label {unnamed[0]}, and the other labels disagree on what it means. "
            "Name its classes, or give a class the same value in every scan."
        )
    result = np.zeros(labels.shape, dtype)
    result[held] = np.array([move.get(value, value) for value in present.tolist()], dtype)[places]
    return result
