"""Fourteen segmentation tasks with default settings, beside a random forest and a small U-Net.

It gives mean Dice, the CPU seconds of training, and the speed of segmenting. dwsc gets the files
and the label mode alone, and the peers get hints too. Its speed is that of the whole command on a
tiled copy of the first test scan, zarr to zarr. The forest's is that of its features and trees on
that scan. Both are in voxels a CPU second.

TORCH_PYTHON names an interpreter with torch, nibabel, scikit-image and scikit-learn, for the peers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, dwsc_command, show
from task_files import Task, upright
from tiling import tiled_copy

TASKS = DATA / "tasks"
METHODS = ["dwsc", "forest", "unet"]


def cpu_seconds_of(*arguments):
    """Those of one dwsc command."""
    before = os.times()
    dwsc_command(*arguments)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def run_dwsc(name, seed, tiled_voxels, scratch):
    task = Task.read(TASKS / name)
    model = scratch / "model.dwsc"
    scans = [word for pair in task.train for word in ("--scan", *pair)]
    options = "--label-mode", task.label_mode, "--seed", seed
    training = cpu_seconds_of("train", *scans, *options, "-o", model)
    predictions = []
    for number, (image, _) in enumerate(task.test):
        output = scratch / f"{number}.nii.gz"
        dwsc_command("segment", model, image, "-o", output)
        predictions.append(upright(output)[0])

    speed = np.nan
    if tiled_voxels:
        tiled = scratch / "tiled.zarr"
        voxels = tiled_copy(task.test[0][0], tiled_voxels, tiled)
        speed = voxels / cpu_seconds_of("segment", model, tiled, "-o", scratch / "labels.zarr")
    return {"dice": task.mean_dice(predictions), "training": training, "speed": speed}


def run_peer(peer, name, seed):
    python = os.environ.get("TORCH_PYTHON", sys.executable)
    command = [python, "-m", "task_peers", peer, (TASKS / name).absolute(), str(seed)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def figures_of(method, name, seed, options):
    if method == "dwsc":
        with tempfile.TemporaryDirectory() as scratch:
            return run_dwsc(name, seed, 1e6 * options.megavoxels, Path(scratch))
    key = f"{method} {name} {seed}"
    if key in kept_in(options.peers):
        return kept_in(options.peers)[key]
    figures = run_peer(method, name, seed)
    if options.peers:
        options.peers.write_text(json.dumps(kept_in(options.peers) | {key: figures}, indent=1))
    return figures


def kept_in(path):
    return json.loads(path.read_text()) if path and path.exists() else {}


def report(results, options):
    """`results` has the figures of each seed, by task and method."""

    def means(figure):
        return {
            method: np.array(
                [np.mean([run[figure] for run in results[name, method]]) for name in options.tasks]
            )
            for method in options.methods
        }

    def table(title, columns):
        rows = np.column_stack(list(columns.values()))
        rows = np.vstack([rows, rows.mean(axis=0), rows.min(axis=0)]).tolist()
        names = [*options.tasks, "mean", "least"]
        show(title, ["task", *columns], [[n, *row] for n, row in zip(names, rows, strict=True)])

    dices = means("dice")
    peers = [dice for method, dice in dices.items() if method != "dwsc"]
    if peers and "dwsc" in dices:
        dices["lead over the better peer"] = dices["dwsc"] - np.max(peers, axis=0)
    table(f"Mean Dice over the seeds {options.seeds}", dices)
    table("CPU seconds of training", means("training"))
    speeds = {method: speed / 1e6 for method, speed in means("speed").items()}
    if {"dwsc", "forest"} <= set(speeds):
        speeds["times the forest"] = speeds["dwsc"] / speeds["forest"]
    table("Million voxels segmented in a CPU second", speeds)


def parse_options():
    names = sorted(path.parent.name for path in TASKS.glob("*/task.json"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--peers", type=Path, help="a JSON file that keeps the peers' results")
    parser.add_argument(
        "--megavoxels", type=float, default=256, help="of a tiled copy; 0 leaves out dwsc's speed"
    )
    return parser.parse_args()


if __name__ == "__main__":
    options = parse_options()
    results = {}
    for seed in options.seeds:
        for name in options.tasks:
            for method in options.methods:
                figures = figures_of(method, name, seed, options)
                results.setdefault((name, method), []).append(figures)
                print(name, method, f"seed {seed}", figures, file=sys.stderr, flush=True)
    report(results, options)
