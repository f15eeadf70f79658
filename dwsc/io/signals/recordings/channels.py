"""Matching the channels of recordings by name, and their units."""

import logging
from collections import Counter
from collections.abc import Sequence

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.signals.recordings.recording import Recording
from dwsc.io.tables.names import find_columns, key_of

log = logging.getLogger(__name__)
_VOLTS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "\N{GREEK SMALL LETTER MU}v": 1e-6, "nv": 1e-9}


def names_of(recording: Recording) -> list[str]:
    """The channels' names. Where one repeats, it is numbered from the second on: T8, T8 (2)."""
    seen: Counter[str] = Counter()
    names = []
    for channel in recording.channels:
        seen[channel.name] += 1
        count = seen[channel.name]
        names.append(channel.name if count == 1 else f"{channel.name} ({count})")
    return names


def shared_channels(recordings: Sequence[Recording]) -> list[str]:
    """The names that all the recordings have, in the order of the first."""
    shared = names_of(recordings[0])
    for recording in recordings[1:]:
        found = find_columns(names_of(recording), shared)
        if not any(found):
            raise InputError(
                f"{recording.path} has the channels {listed(names_of(recording))}, but the "
                f"recordings before it share {listed(shared)}. Rename them, or move it elsewhere."
            )
        shared = [name for name, match in zip(shared, found, strict=True) if match]
    keys = set(map(key_of, shared))
    others = {name for own in map(names_of, recordings) for name in own if key_of(name) not in keys}
    if others:
        log.warning("Channels that some recordings lack are left out: %s.", listed(sorted(others)))
    return shared


def chosen_channels(recording: Recording, choices: Sequence[str]) -> list[str]:
    """The names of the channels that `choices` give by name, or by number from 0."""
    names = names_of(recording)
    by_number = {str(number): name for number, name in enumerate(names)}
    found = zip(choices, find_columns(names, choices), strict=True)
    return list(dict.fromkeys(match or by_number.get(choice, choice) for choice, match in found))


def numbers_of(recording: Recording, wanted: Sequence[str]) -> list[int]:
    """Where the `wanted` channels are in a recording, in any letter case."""
    names = names_of(recording)
    found = find_columns(names, wanted)
    if missing := [name for name, match in zip(wanted, found, strict=True) if match is None]:
        raise InputError(
            f"{recording.path} has no channel {listed(missing)}. Its channels are "
            f"{', '.join(names)}. Name those to use with `channels`."
        )
    return [names.index(match) for match in found if match is not None]


def gain_to(unit: str, recording: Recording, number: int) -> float:
    """The factor that brings a channel to `unit`. A unit that is not stated is taken to agree."""
    channel = recording.channels[number]
    own, wanted = key_of(channel.unit), key_of(unit)
    if own == wanted or not own or not wanted:
        return 1.0
    if own not in _VOLTS or wanted not in _VOLTS:
        raise InputError(
            f"{recording.path} has {channel.name} in {channel.unit}, but {unit} is expected. "
            "Convert it, or leave it out of `channels`."
        )
    return _VOLTS[own] / _VOLTS[wanted]
