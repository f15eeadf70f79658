"""Painting, beside a forest of 100 trees. The arguments choose among these parts.

latency  from a stroke to its preview in 537 million voxels, and the memory (two minutes)
user     a simulated user's Dice on the scribble tasks (five minutes a seed; --seeds N)
finish   how far the preview agrees with the full model (three minutes)
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import simulated_user as user
from common import case, repeated, show

import dwsc

#: The real slab of 20 planes of 512 x 512, repeated to 2,040 planes.
REPEATS = (102, 1, 1)
ORGANS = (1, 5)
STROKES, TIMED_STROKES = 200, 7


def strokes_on(z, count, truth, rng):
    """Strokes in the plane z, in each class by turns."""
    plane = truth[z % len(truth)][None]
    values = np.unique(plane)
    for number in range(count):
        place = rng.choice(np.argwhere(plane == values[number % len(values)]))
        (_, y, x), label = user.stroke_at(plane, tuple(place))
        yield (np.full(len(y), z), y, x), label


def schedule(phase):
    """The strokes before any preview is timed, the plane in view, and the strokes on it."""
    labels = dwsc.open_volume(case("liver-slab")[1]).values
    truth = np.where(np.isin(labels, ORGANS), labels, user.BACKGROUND)
    rng = np.random.default_rng(0)
    z = 1010
    before = list(strokes_on(z, 3, truth, rng))
    if phase == "many":
        planes = rng.choice(len(truth) * REPEATS[0], STROKES // 4, replace=False)
        before += [stroke for other in planes for stroke in strokes_on(other, 4, truth, rng)]
    return before, z, list(strokes_on(z, TIMED_STROKES, truth, rng))


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def dwsc_latency(scan, store, phase):
    """In a new process, as when a painting is opened again."""
    before, z, later = schedule(phase)
    earlier = dwsc.LiveSegmenter(scan, store)
    for voxels, label in before:
        earlier.labels[voxels] = label

    def preview(z, voxels=None, label=None):
        if voxels:
            live.labels[voxels] = label
        live.update()
        live.predict(z=z)

    start = time.perf_counter()
    live = dwsc.LiveSegmenter(scan, store)
    preview(z)
    first = time.perf_counter() - start
    after_a_stroke = np.median([timed(preview, z, *stroke) for stroke in later])
    far_plane = np.median([timed(preview, other) for other in range(50, 2000, 100)])
    suggestion = timed(live.suggest)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return first, after_a_stroke, far_plane, suggestion, gigabytes


def forest_latency(phase):
    """All its features are ready beforehand, and it has every core."""
    slab = dwsc.open_volume(case("liver-slab")[0]).values
    features = [user.forest_features(plane) for plane in slab]
    before, z, later = schedule(phase)
    in_view = features[z % len(slab)].reshape(slab[0].size, -1)

    def preview(strokes):
        rows = [features[z[0] % len(slab)][y, x] for (z, y, x), _ in strokes]
        labels = [np.full(len(z), label) for (z, _, _), label in strokes]
        user.fit_forest(np.concatenate(rows), np.concatenate(labels)).predict(in_view)

    return np.median([timed(preview, before + later[: n + 1]) for n in range(len(later))])


def latency(_):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder, "scan.zarr")
        dwsc.write_volume(repeated(case("liver-slab")[0], REPEATS), scan)
        # The first run may have to compile the kernels, and is not shown.
        for number, phase in enumerate(["few", "few", "many"]):
            with ProcessPoolExecutor(1, get_context("forkserver")) as process:
                store = Path(folder, f"{number}.zarr")
                first, ours, *rest = process.submit(dwsc_latency, scan, store, phase).result()
            if number:
                theirs = forest_latency(phase)
                rows.append([len(schedule(phase)[0]), first, ours, theirs, ours / theirs, *rest])
    headers = [
        "strokes",
        "first",
        "after a stroke",
        "forest",
        "ratio",
        "far plane",
        "suggest",
        "GB",
    ]
    show("Seconds until a plane of 512 x 512 is previewed", headers, rows)


def simulated(seeds):
    ways = {
        "dwsc, at the largest error": (user.LiveTool, "error"),
        "forest, at the largest error": (user.ForestTool, "error"),
        "dwsc, where it suggests": (user.LiveTool, "suggested"),
        "dwsc, at random": (user.LiveTool, "random"),
    }
    tasks = [user.Task(name) for name in user.TASKS]
    for title, (tool, where) in ways.items():
        dices = [
            np.mean([user.paint(task, tool(task, seed), where, seed) for seed in seeds], axis=0)
            for task in tasks
        ]
        named = zip([*user.TASKS, "mean"], [*dices, np.mean(dices, axis=0)], strict=True)
        rows = [[name, *dice.tolist()] for name, dice in named]
        show(f"Dice of {title}", ["task", "5 strokes", "10", "20"], rows)


def finish(_):
    rows = []
    for name in user.TASKS:
        task = user.Task(name)
        tool = user.LiveTool(task, seed=0)
        user.paint(task, tool, "error", seed=0)
        preview = tool.predict()
        full = task.on_grid(tool.live.finish().predict(task.scan).values)
        rows.append([name, task.dice(preview), task.dice(full), np.mean(preview == full)])
    show("After 20 strokes", ["task", "preview's Dice", "full model's", "voxels alike"], rows)


if __name__ == "__main__":
    parts = {"latency": latency, "user": simulated, "finish": finish}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["latency", "user"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](range(options.seeds))
