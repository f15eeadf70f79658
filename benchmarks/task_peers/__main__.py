"""Run one peer on one task, and print its figures: python -m task_peers PEER TASK_FOLDER SEED"""

import importlib
import json
import sys
import time
from pathlib import Path

from task_files import Task

from task_peers.scans import Scans


def run(peer, task, seed):
    fit = importlib.import_module(f"task_peers.{peer}").fit
    start = time.process_time()
    scans = Scans(task)
    probabilities = fit(scans, seed)
    training = time.process_time() - start

    images = [image for image, _ in task.test]
    results = [
        scans.segment(probabilities, image, truth)
        for image, truth in zip(images, task.truths(), strict=True)
    ]
    return {
        "dice": task.mean_dice([result.labels for result in results]),
        "training": training,
        "speed": results[0].voxels_a_second,
    }


if __name__ == "__main__":
    peer, folder, seed = sys.argv[1:]
    print(json.dumps(run(peer, Task.read(Path(folder)), int(seed))))
