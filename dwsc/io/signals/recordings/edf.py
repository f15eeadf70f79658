"""EDF and EDF+ files, through edfio."""

import logging
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError, import_extra, reading
from dwsc.io.signals.recordings.recording import EXTRA, Annotations, Channel, Recording

log = logging.getLogger(__name__)
_KIND = "an EDF file"


def open_recording(path: Path) -> Recording:
    """A file that has only annotations gives no channels."""
    with reading(path, _KIND), warnings.catch_warnings(record=True, action="always") as complaints:
        edf = _open(path)
        if edf.signals and edf.reserved.startswith("EDF+D") and not edf.is_continuous:
            raise InputError(
                f"{path} is a discontinuous EDF+ file with gaps in time. Save its parts apart."
            )
        channels = [
            Channel(
                signal.label.strip(),
                signal.physical_dimension.strip(),
                signal.sampling_frequency,
                signal.samples_per_data_record * edf.num_data_records,
            )
            for signal in edf.signals
        ]
    for complaint in complaints:  # such as that the file is shorter than its header says
        log.warning("%s: %s", path, complaint.message)
    return Recording(path, channels, partial(_read, path.absolute()), (path,))


def read_annotations(path: Path) -> Annotations:
    with reading(path, _KIND):
        found = _open(path).annotations
    return Annotations.of([(onset, onset + (length or 0), text) for onset, length, text in found])


def _open(path: Path) -> Any:
    # Headers should be ASCII, but many have the micro sign of Latin-1.
    return import_extra("edfio", EXTRA, path).read_edf(path, header_encoding="latin-1")


def _read(path: Path, channels: list[int], start: int, stop: int) -> np.ndarray:
    # The pages that edfio's map has touched count as memory until it closes, so it is opened anew.
    with reading(path, _KIND):
        signals = _open(path).signals
        rate = signals[channels[0]].sampling_frequency
        return np.array([signals[k].get_data_slice(start / rate, stop / rate) for k in channels])
