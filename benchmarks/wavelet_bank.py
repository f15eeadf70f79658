"""Wavelet filters beside the steerable ones.

Every 8th slice of the abdomen is labelled, and the others are scored.
"""

import sys

import numpy as np
from common import show
from segment_accuracy import ORGANS, compare, load
from signal_peers import best_time

import dwsc

if __name__ == "__main__":
    scan, truth = load("abdomen")
    others, predictions, rows = np.arange(len(truth)) % 8 != 0, {}, []
    with dwsc.Engine(workers=1):
        for bank in sys.argv[1:] or ("steerable", "haar", "db2"):
            model = dwsc.Segmenter(bank=bank, label_mode="slices", classes=list(ORGANS))
            training, _ = best_time(
                lambda model=model: model.fit([(scan, truth * ~others[:, None, None])]), 1
            )
            labelling, labels = best_time(lambda model=model: model.predict(scan).values, 5)
            predictions[bank] = [labels]
            rows.append([bank, training, labelling, model.describe()["selected_features"]])
    compare("Dice", ORGANS, [truth], predictions, others)
    show("One core", ["", "train s", "predict s", "features"], rows)
