"""signal_speed.py runs this in a peer's environment.

Each line of input names a .npz file, and gets a line of JSON.
"""

import json
import sys
import time

import numpy as np


def best_time(function, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def minirocket(X, y, X_test, y_test):
    from aeon.classification.convolution_based import MiniRocketClassifier

    model = MiniRocketClassifier(random_state=0, n_jobs=1)
    seconds, predicted = best_time(lambda: model.fit(X[:, None], y).predict(X_test[:, None]), 1)
    return seconds, float(np.mean(predicted == y_test))


def dtcwt(image, levels):
    from dtcwt import Transform2d

    transform = Transform2d(biort="antonini", qshift="qshift_b")
    return best_time(lambda: transform.forward(image, int(levels)), 15)[0]


if __name__ == "__main__":
    task = globals()[sys.argv[1]]
    for line in sys.stdin:
        arrays = np.load(line.strip()).values()
        print(json.dumps(task(*arrays)), flush=True)
