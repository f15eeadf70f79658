"""Long WAV files, through soundfile. Full scale is 1, and the channels are named 0, 1 and so on."""

from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.errors import import_extra, reading
from dwsc.io.signals.recordings.recording import EXTRA, Channel, Recording

_KIND = "a WAV file"


def open_recording(path: Path) -> Recording:
    with reading(path, _KIND):
        info = import_extra("soundfile", EXTRA, path).info(path)
    channels = [Channel(str(k), "", info.samplerate, info.frames) for k in range(info.channels)]
    return Recording(path, channels, partial(_read, path.absolute()), (path,))


def _read(path: Path, channels: list[int], start: int, stop: int) -> np.ndarray:
    soundfile = import_extra("soundfile", EXTRA, path)
    with reading(path, _KIND):
        frames, _ = soundfile.read(path, start=start, stop=stop, dtype="float32", always_2d=True)
    return frames.T[channels]
