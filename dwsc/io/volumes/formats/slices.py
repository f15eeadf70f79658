"""A folder with one image for each slice of a volume, and perhaps previews and logs among them."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.volumes.endings import kind_of, module_of, stem_of
from dwsc.io.volumes.folders import named_files
from dwsc.io.volumes.volume import Volume

log = logging.getLogger(__name__)

_SIGN = r"(?:(?<![^_ ])-)?"  # after a letter or digit, it is a hyphen
_WHOLE_NUMBER = re.compile(_SIGN + r"\d+")
_DECIMAL_NUMBER = re.compile(_SIGN + r"\d+(?:\.\d+)?")
_MAX_PREVIEWS = 3
#: Positions in names may be rounded, but a missing slice makes a step twice as long.
_MAX_STEP_RATIO = 1.5


def open_folder(folder: Path) -> Volume:
    images = named_files(folder)
    slices = slices_among(folder, images)
    if empty := [path for path in slices if not path.stat().st_size]:
        raise InputError(
            f"{folder} has empty slice files: {listed(path.name for path in empty)}. "
            "Copy them again."
        )
    if others := sorted(set(images) - set(slices)):
        log.warning(
            "In %s, images that are not named like the slices are left out as previews: %s.",
            folder,
            listed(path.name for path in others),
        )
    return module_of(str(kind_of(slices[0]))).open_slices(folder, slices)


def slices_among(folder: Path, images: Sequence[Path]) -> list[Path]:
    """The images whose names differ only in their numbers, in the order of those.

    Where the names follow no such pattern, all images are slices, in the order given.
    """
    by_pattern = defaultdict(list)
    for path in images:
        by_pattern[_pattern_of(path)].append(path)
    # Bruker's scanners leave their projections beside the reconstructed slices.
    reconstructed = [files for (stem, _), files in by_pattern.items() if stem.endswith("_rec#")]
    largest, *others = sorted(reconstructed or by_pattern.values(), key=len, reverse=True)
    strays = sum(len(files) == 1 for files in others)
    if others and (len(largest) == 1 or strays > max(len(largest), _MAX_PREVIEWS)):
        if len({kind_of(path) for path in images}) > 1:
            raise InputError(f"{folder} holds both TIFF and other images. Keep one stack's slices.")
        return list(images)
    if others and (len(others[0]) > _MAX_PREVIEWS or len(others[0]) == len(largest)):
        raise InputError(
            f"{folder} holds several series of images, such as {largest[0].name} and "
            f"{others[0][0].name}. Put each series in a folder of its own."
        )
    return _in_order(folder, largest)


def _pattern_of(path: Path) -> tuple[str, str]:
    """The stem without its numbers, and the ending in its short spelling."""
    stem = _DECIMAL_NUMBER.sub("#", stem_of(path).lower())
    return stem, path.suffix.lower().replace("tiff", "tif").replace("jpeg", "jpg")


def _in_order(folder: Path, files: list[Path]) -> list[Path]:
    """By the first number in their names that counts them without a gap."""
    if len(files) == 1:
        return files
    gaps = []
    for number in (_WHOLE_NUMBER, _DECIMAL_NUMBER):
        numbers = [list(map(float, number.findall(stem_of(path)))) for path in files]
        for column in zip(*numbers, strict=False):
            order = np.argsort(column)
            steps = np.diff(np.sort(column))
            if not steps.all():
                continue
            too_long = np.flatnonzero(steps > _MAX_STEP_RATIO * steps.min())
            if not too_long.size:
                return [files[index] for index in order]
            gaps.append([files[index].name for index in order[too_long[0] :][:2]])
    if gaps:
        before, after = gaps[-1]
        raise InputError(
            f"{folder} is missing slices between {before} and {after}. Add them or, if none is "
            "missing, number the files evenly."
        )
    raise InputError(
        f"The images in {folder}, such as {files[0].name}, are not numbered as one sequence of "
        "slices. Put each channel, time or stack in a folder of its own."
    )
