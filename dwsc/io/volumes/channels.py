"""Choosing among the channels of a scan, and joining several scans as the channels of one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.joined_paths import JOINER
from dwsc.io.labels.placement import has_two_places, placed_beside
from dwsc.io.volumes.resampling import coverage, index_map, resampled
from dwsc.io.volumes.volume import CHANNEL_AXIS, Layout, Volume, channel_stack

log = logging.getLogger(__name__)

#: Numbers from 0, or names: one, a list, or text such as "0,2". None is every channel.
Channels = int | str | Sequence[int | str] | None

_SAME_PLACE = 0.01  # voxels
_LEAST_USUAL_COVERAGE = 0.5
_PROBE_REACH = (0, 512, 512)  # voxels from the middle


def check_is_scan(volume: Volume) -> None:
    """Refuse a volume whose leading axis holds anything but channels."""
    if volume.layout.stack and CHANNEL_AXIS not in volume.layout.stack:
        raise InputError(f"{volume.name} holds features or probabilities. Give a scan.")


def choose_channels(volume: Volume, channels: Channels) -> Volume:
    """The scan with only these `channels`, in this order and under their own names."""
    if channels is None:
        return volume
    check_is_scan(volume)
    names = volume.layout.channels
    numbers = channel_numbers(volume, channels)
    if numbers == list(range(len(names))):
        return volume
    stack = channel_stack(volume.name, len(numbers), [names[number] for number in numbers])
    return replace(
        volume,
        layout=replace(volume.layout, stack=stack),
        read=partial(_read_chosen, volume.read, numbers if stack else numbers[0]),
        identity=fingerprint(volume, "channels", numbers),
    )


def without_alpha(scan: Volume) -> Volume:
    """The scan without a last channel that only says that the picture is opaque.

    A fourth stain may be saved as alpha too, but it is not saturated in most of the scan's middle.
    """
    layout = scan.layout
    if layout.channels[-1] != "alpha" or layout.dtype.kind != "u":
        return scan
    middle = Box.of(
        (size // 2 - reach, size // 2 + reach + 1)
        for size, reach in zip(scan.grid.shape, _PROBE_REACH, strict=True)
    )
    alpha = scan.read(middle.clip(scan.box))[-1]
    if np.mean(alpha == np.iinfo(layout.dtype).max) <= 0.5:
        return scan
    return choose_channels(scan, range(len(layout.channels) - 1))


def channel_numbers(volume: Volume, channels: int | str | Sequence[int | str]) -> list[int]:
    """The place of each of `channels` among the volume's."""
    names = volume.layout.channels
    if isinstance(channels, str) and channels not in names:
        channels = channels.split(",")
    words = [str(channel).strip() for channel in np.ravel(np.array(channels, object))]
    known = {str(number): number for number in range(len(names))}
    # Names may be numbers too, as "488" is. They count unless every word is a channel's place.
    if not known.keys() >= set(words):
        known |= {name.casefold(): number for number, name in enumerate(names)}
    unknown = [word for word in words if word.casefold() not in known]
    if unknown or not words:
        raise InputError(
            f"{volume.name} has no channel {(unknown or [''])[0]!r}. "
            f"Choose `channels` from {_listing(names)}."
        )
    folded = [name.casefold() for name in names]
    for word in words:
        if folded.count(word.casefold()) > 1:
            raise InputError(
                f"{volume.name} has several channels called {word!r}. "
                f"Choose `channels` by number from {_listing(names)}."
            )
    numbers = [known[word.casefold()] for word in words]
    if len(set(numbers)) < len(numbers):
        raise InputError(f"`channels` has a channel of {volume.name} twice. Give each once.")
    return numbers


def _listing(names: Sequence[str]) -> str:
    return ", ".join(
        name if name == str(number) else f"{number} ({name})" for number, name in enumerate(names)
    )


def _read_chosen(read: Callable[[Box], np.ndarray], index: int | list[int], box: Box) -> np.ndarray:
    return read(box)[index]


def join_channels(scans: Sequence[Volume]) -> Volume:
    """One scan with the channels of all `scans`, called by number, on the grid of the first.

    The others are interpolated linearly in patient space, and are NaN where they do not reach.
    """
    first = scans[0]
    if len(scans) == 1:
        return first
    for scan in scans:
        check_is_scan(scan)
    name = JOINER.join(scan.name for scan in scans)
    stack = channel_stack(name, sum(len(scan.layout.channels) for scan in scans))
    parts = [first, *(_on_grid_of(first, scan) for scan in scans[1:])]
    dtype = np.result_type(*(part.layout.dtype for part in parts))
    layout = Layout(first.grid, dtype, stack=stack)
    return replace(
        first,
        layout=layout,
        read=partial(_read_joined, parts, dtype),
        identity=fingerprint("joined", parts),
        name=name,
        paths=tuple(path for scan in scans for path in scan.paths),
        stamp="",
        structures=None,
    )


def _on_grid_of(first: Volume, scan: Volume) -> Volume:
    shape = first.grid.shape
    same_shape = scan.grid.shape == shape
    if not first.shares_space_with(scan):
        if same_shape:
            return scan
        raise InputError(
            f"{scan.name} has the shape {scan.grid.shape} and {first.name} has {shape}, and one "
            "stores no geometry to align them by. Save the channels on one grid."
        )
    # Registering a channel to the first changes its sform, and leaves its qform where it was.
    if not (first.grid.nifti and has_two_places(scan.grid)):
        scan = placed_beside(scan, first)
    drift = np.abs(index_map(first.grid, scan.grid) - np.eye(3, 4)) @ (*shape, 1)
    if same_shape and (drift < _SAME_PLACE).all():
        return scan
    covered = coverage(first.grid, scan.grid)
    if not covered and not coverage(scan.grid, first.grid):
        raise InputError(
            f"{scan.name} lies outside {first.name}, so they are not channels of one scan. "
            "Check that they belong together, and register them first."
        )
    if covered < _LEAST_USUAL_COVERAGE:
        log.warning(
            "%s covers about %.0f%% of %s, and has no values in the rest. "
            "Check that they belong together.",
            scan.name,
            100 * covered,
            first.name,
        )
    return resampled(scan, first.grid)


def _read_joined(parts: Sequence[Volume], dtype: np.dtype, box: Box) -> np.ndarray:
    blocks = [part.read(box).reshape(-1, *box.shape) for part in parts]
    return np.concatenate(blocks, dtype=dtype)
