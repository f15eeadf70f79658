"""Peak memory of ingesting, training on and classifying a generated EDF+ recording of 16 channels.

Arguments set its hours and its rate, by default 10 and 256.
"""

import sys
import tempfile
from pathlib import Path

import edfio
import numpy as np
from common import dwsc_command, show


def write_night(path, hours, rate, rng):
    """Noise, with a weak rhythm of 10 Hz in the epochs of 30 seconds that are labelled alpha."""
    has_rhythm = rng.random(int(hours * 120)) < 0.5
    rhythm = np.outer(has_rhythm, np.sin(2 * np.pi * 10 * np.arange(30 * rate) / rate)).ravel()
    signals = [
        edfio.EdfSignal(rhythm + 20 * rng.normal(size=rhythm.size), rate, label=f"EEG {number}")
        for number in range(16)
    ]
    epochs = [
        edfio.EdfAnnotation(30 * number, 30, "alpha" if alpha else "quiet")
        for number, alpha in enumerate(has_rhythm)
    ]
    edfio.Edf(signals, annotations=epochs).write(path)


if __name__ == "__main__":
    hours = float(sys.argv[1]) if sys.argv[1:] else 10
    rate = int(sys.argv[2]) if sys.argv[2:] else 256
    with tempfile.TemporaryDirectory() as folder:
        night, store, model, table = (
            Path(folder, name) for name in ("night.edf", "night.zarr", "m.dwsc", "night.csv")
        )
        write_night(night, hours, rate, np.random.default_rng(0))
        commands = {
            "ingest, 2 s windows": ["ingest", night, store, "--window", "2s"],
            "signals train, 30 s": ["signals", "train", night, "--window", "30s", "-o", model],
            "predict": ["predict", model, night, "-o", table],
        }
        rows = [
            [name, *dwsc_command(*words, "--workers", 2)[1:]] for name, words in commands.items()
        ]
    show(
        f"{hours:g} hours of 16 channels at {rate} Hz, two workers",
        ["", "seconds", "peak GB"],
        rows,
    )
