"""Giving a class the same label value in every volume.

Classes with names are matched by name, and others by value. Masks of one object are one class
whether they mark it with 1 or with white, as image editors do.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.names import Classes, class_names, name_key, parse_aliases, parse_classes
from dwsc.io.labels.settings import Matching
from dwsc.io.labels.structures import Structures
from dwsc.io.labels.values import blocks_to_read, read_labels, values_in
from dwsc.io.volumes.volume import Colour, Volume

log = logging.getLogger(__name__)

_WHITE = {2**8 - 1, 2**16 - 1}
#: For one volume, the value that each of its own values becomes.
Renumbering = dict[int, int]


class Matched(NamedTuple):
    """Label volumes that agree on their values. `chosen` are those asked for, or None for all."""

    volumes: list[Volume]
    names: dict[int, str]
    colours: dict[int, Colour]
    chosen: list[int] | None


def matched(volumes: Sequence[Volume], classes: Classes, settings: Matching) -> Matched:
    """The `volumes`, renumbered so that a class has one value in all of them.

    A class keeps the value, spelling and colour of the first volume that has it, unless another
    class has that value. Of a set of structures, only the chosen `classes` are painted.
    """
    aliases = parse_aliases(settings.alias)
    own_names = [class_names(volume, aliases) for volume in volumes]
    highest = max((value for volume in volumes for value in volume.layout.names), default=0)
    names, renumberings = _matched_by_name(own_names, highest)

    # Where such a value has no name, it could be either class.
    ambiguous: set[int] = set()
    for renumbering in renumberings:
        for old, new in renumbering.items():
            ambiguous |= {old, new} if old != new else set()
    chosen = None if classes is None else parse_classes(classes, names, aliases, ambiguous)

    may_be_one_class = len(names) <= 1 and len(chosen or ()) <= 1
    if may_be_one_class and (mask_values := _values_of_masks(volumes, own_names)):
        common = next(iter(names or mask_values))
        log.info("Masks of %s count as one class.", " and of ".join(map(str, mask_values)))
        renumberings = [dict.fromkeys(mask_values, common) for _ in volumes]
        chosen = chosen and [common if value in mask_values else value for value in chosen]

    results = []
    colours: dict[int, Colour] = {}
    for volume, renumbering in zip(volumes, renumberings, strict=True):
        for value, colour in volume.layout.colours.items():
            colours.setdefault(renumbering.get(value, value), colour)
        if volume.structures:
            results.append(_repainted(volume.structures, renumbering, names, chosen, settings))
        else:
            results.append(_renumbered(volume, renumbering, names, ambiguous))
    return Matched(results, names, colours, chosen and sorted(chosen))


def lacking(labels: Volume, values: Iterable[int]) -> list[int]:
    """Those classes of which a set of structures says nothing, so that the scan may hold them."""
    if not labels.structures:
        return []
    drawn = {member.value for member in labels.structures.members if member.drawn}
    return [value for value in values if value and value not in drawn]


def only(labels: Volume, classes: Classes, settings: Matching) -> Volume:
    """The labels with all but `classes` erased."""
    [volume], _, _, chosen = matched([labels], classes, settings)
    if chosen is None or volume.structures:
        return volume
    names = {value: name for value, name in volume.layout.names.items() if value in chosen}
    return replace(
        volume,
        layout=replace(volume.layout, names=names),
        read=partial(_read_only, volume, chosen),
        identity=fingerprint(volume, chosen),
    )


def _read_only(volume: Volume, values: list[int], box: Box) -> np.ndarray:
    labels = read_labels(volume, box)
    return (labels * np.isin(labels, values)).astype(volume.layout.dtype, copy=False)


def _matched_by_name(
    own_names: Sequence[dict[int, str]], highest: int
) -> tuple[dict[int, str], list[Renumbering]]:
    """The names of all classes, and each volume's renumbering. New values are above `highest`."""
    names: dict[int, str] = {}
    values: dict[str, int] = {}
    renumberings = []
    for own in own_names:
        for value, name in own.items():
            if name_key(name) not in values:
                free = max(highest, *names) + 1 if value in names else value
                values[name_key(name)] = free
                names[free] = name
        renumberings.append({value: values[name_key(name)] for value, name in own.items()})
    return names, renumberings


def _values_of_masks(volumes: Sequence[Volume], own_names: Sequence[dict[int, str]]) -> list[int]:
    """The values of masks of one object, if some are white and some are not. Otherwise none.

    Reading stops once the answer is known, which is usually at each volume's first label.
    """
    if len(volumes) < 2:
        return []
    searches = [_distinct_labels(volume) for volume in volumes]
    values = []
    for search, names in zip(searches, own_names, strict=True):
        value = next(search, None)
        if value is None:
            continue
        if value != 1 and value not in _WHITE and value not in names:
            return []
        values.append(value)
    if len(set(values)) < 2 or not _WHITE & set(values):
        return []
    if any(next(search, None) for search in searches):
        return []
    return list(dict.fromkeys(values))


def _distinct_labels(volume: Volume) -> Iterator[int]:
    """Each of a volume's labels once: those that it lists, and then those that reading finds."""
    seen = set(volume.layout.names) - {0}
    yield from seen.copy()
    if volume.structures:
        return
    blocks = blocks_to_read(volume, volume.box)
    middle = len(blocks) // 2  # objects are seldom in the first blocks
    for block in blocks[middle:] + blocks[:middle]:
        found = values_in(volume, block) - seen
        seen |= found
        yield from sorted(found, reverse=True)


def _repainted(
    structures: Structures,
    renumbering: Renumbering,
    names: dict[int, str],
    chosen: list[int] | None,
    settings: Matching,
) -> Volume:
    members = []
    for member in structures.members:
        value = renumbering.get(member.value, member.value)
        members.append(replace(member, value=value, name=names.get(value, member.name)))
    if chosen is not None:
        members = [member for value in chosen for member in members if member.value == value]
    choice = fingerprint(renumbering, chosen)
    return structures.redrawn(members, settings.overlaps, choice).painted()


def _renumbered(
    volume: Volume, renumbering: Renumbering, names: dict[int, str], ambiguous: set[int]
) -> Volume:
    layout = volume.layout
    new_names = {value: names[value] for value in renumbering.values() if value in names}
    forbidden = sorted(ambiguous - renumbering.keys())
    if not forbidden and all(old == new for old, new in renumbering.items()):
        return replace(volume, layout=replace(layout, names=layout.names | new_names))
    highest = max([*names, *renumbering.values()])
    layout = replace(
        layout,
        dtype=np.promote_types(layout.dtype, np.min_scalar_type(highest)),
        names=new_names,
        colours={renumbering.get(value, value): colour for value, colour in layout.colours.items()},
    )
    return replace(
        volume,
        layout=layout,
        read=partial(_read_renumbered, volume, renumbering, forbidden, layout.dtype),
        identity=fingerprint(volume, renumbering, forbidden),
    )


def _read_renumbered(
    volume: Volume, renumbering: Renumbering, forbidden: list[int], dtype: np.dtype, box: Box
) -> np.ndarray:
    labels = read_labels(volume, box)
    labelled = labels != 0
    present, places = np.unique(labels[labelled], return_inverse=True)
    if unnamed := sorted(set(present.tolist()) & set(forbidden)):
        raise InputError(
            f"{volume.name} has no name for label {unnamed[0]}, and the other labels disagree on "
            "what it means. Name its classes, or give a class the same value in every scan."
        )
    new_values = np.array([renumbering.get(value, value) for value in present.tolist()], dtype)
    result = np.zeros(labels.shape, dtype)
    result[labelled] = new_values[places]
    return result
