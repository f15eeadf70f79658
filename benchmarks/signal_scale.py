"""Peak memory of training on, and predicting, a million signals of length 512 from zarr.

An argument sets the count.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import zarr
from common import dwsc_command, show
from scipy.signal import lfilter


def write_resonances(path, count, rng, chunk=2048):
    """Noise through one of three nearby resonances, class by class: the hardest order to stream."""
    root = zarr.create_group(path)
    labels = 3 * np.arange(count) // count
    root.create_array("y", data=labels)
    values = root.create_array("X", shape=(count, 512), chunks=(chunk, 512), dtype="float32")
    for first in range(0, count, chunk):
        own = labels[first : first + chunk]
        block = rng.standard_normal((len(own), 512), np.float32)
        for label in np.unique(own):
            feedback = [1, -1.6 * np.cos(0.6 + 0.1 * label), 0.64]
            block[own == label] = lfilter([1], feedback, block[own == label])
        values[first : first + chunk] = block
    return labels


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "signals.zarr")
        model = Path(folder, "model.dwsc")
        table = Path(folder, "predicted.csv")
        labels = write_resonances(store, count, np.random.default_rng(0))
        train = dwsc_command("signals", "train", store, "-o", model, "--workers", 1)
        predict = dwsc_command("predict", model, store, "-o", table, "--workers", 1)
        accuracy = float(np.mean(pd.read_csv(table)["prediction"] == labels))
    rows = [
        ["signals train", *train[1:], train.result["held_out_accuracy"]],
        ["predict", *predict[1:], accuracy],
    ]
    title = f"{count:,} signals of length 512, one worker"
    show(title, ["", "seconds", "peak GB", "accuracy"], rows)
