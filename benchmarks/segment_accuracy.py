"""Dice with default settings, beside peers with the same labels. Arguments choose the parts."""

import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from common import VOLUMES, case, dwsc_command, show
from peers import UNKNOWN, peer_predictions
from scipy import ndimage

import dwsc
from dwsc.base.boxes import Box, bounds_of
from dwsc.io.volumes.opening import as_volume

ORGANS = {1: "spleen", 2: "right kidney", 3: "left kidney", 5: "liver", 21: "bladder"}


def load(name):
    return tuple(dwsc.open_volume(path).compute() for path in case(name))


def cases_in(folder):
    return [f"{folder}/{path.name}" for path in sorted((VOLUMES / folder).iterdir())]


def only(labels, classes):
    return np.where(np.isin(labels, list(classes)), labels, 0).astype(int)


def compare(title, classes, truths, predictions, scored=...):
    """Each class's Dice, averaged over the scans."""
    rows = []
    for name, predicted in predictions.items():
        pairs = [
            (np.asarray(ours)[scored], np.asarray(true)[scored])
            for ours, true in zip(predicted, truths, strict=True)
        ]
        dice = [
            float(
                np.mean(
                    [
                        2 * np.sum((p == c) & (t == c)) / (np.sum(p == c) + np.sum(t == c))
                        for p, t in pairs
                    ]
                )
            )
            for c in classes
        ]
        rows.append([name, *dice, float(np.mean(dice))])
    show(title, ["", *classes.values(), "mean"], rows)


def thesis(folder):
    run = dwsc_command(
        "train",
        "--scan",
        *case("abdomen"),
        "--classes",
        "1,5",
        "--preset",
        "thesis",
        "-o",
        folder / "t.dwsc",
    )
    scan, truth = load("abdomen")
    inside = truth.isin([1, 5]).values
    error = np.mean(
        dwsc.load_model(folder / "t.dwsc").predict(scan).values[inside] != truth.values[inside]
    )
    row = ["thesis preset", float(100 * error), run.result["selected_features"], run.seconds]
    show(
        "Liver against spleen, inside the two organs", ["", "error %", "features", "seconds"], [row]
    )


def slices(folder):
    scan, truth = load("abdomen")
    others = np.arange(len(truth)) % 8 != 0
    model = dwsc.Segmenter(label_mode="slices", classes=list(ORGANS)).fit(
        [(scan, truth * ~others[:, None, None])]
    )
    labels = np.where(others[:, None, None], UNKNOWN, only(truth, ORGANS))
    predictions = {
        "dwsc": [model.predict(scan)],
        **peer_predictions([(scan.values, labels)], [scan.values]),
    }
    compare(
        "abdomen, every 8th slice labelled, the others scored", ORGANS, [truth], predictions, others
    )


def scribbles(folder):
    """On three slices of each organ: a cross through it, whose arms go on as background."""
    scan, truth = load("abdomen")
    organs, drawn = only(truth, ORGANS), np.zeros(truth.shape, bool)
    for value in ORGANS:
        for z in np.quantile(np.nonzero(organs == value)[0], [0.15, 0.5, 0.85]).astype(int):
            depth = ndimage.distance_transform_edt(organs[z] == value)
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            away = (
                np.where(organs[z] == 0, ndimage.distance_transform_edt(organs[z] == 0), depth) > 1
            )
            drawn[z, y] |= away[y]
            drawn[z, :, x] |= away[:, x]
    model = dwsc.Segmenter(label_mode="scribbles").fit(
        [(scan, np.where(organs, organs, 99) * drawn)]
    )
    peers = peer_predictions([(scan.values, np.where(drawn, organs, UNKNOWN))], [scan.values])
    inside, outside = np.sum(drawn & (organs > 0)), np.sum(drawn & (organs == 0))
    title = f"abdomen, {inside} organ and {outside} background voxels scribbled"
    compare(title, ORGANS, [truth], {"dwsc": [model.predict(scan)], **peers}, ~drawn)


def transfer(folder):
    (scan, truth), (slab, slab_truth), classes = (
        load("abdomen"),
        load("liver-slab"),
        {1: "spleen", 5: "liver"},
    )
    predictions = {
        "dwsc": [dwsc.Segmenter(classes=list(classes)).fit([(scan, truth)]).predict(slab)]
    }
    # The peers know nothing of geometry, so the slab is turned and resampled for them.
    zoom = as_volume(slab).grid.spacing / as_volume(scan).grid.spacing
    small = ndimage.zoom(
        ndimage.gaussian_filter(slab.values[:, ::-1, ::-1] * 1.0, 0.4 / zoom), zoom, order=1
    )
    for name, [labels] in peer_predictions([(scan.values, only(truth, classes))], [small]).items():
        predictions[name] = [
            ndimage.zoom(labels, np.divide(slab.shape, small.shape), order=0)[:, ::-1, ::-1]
        ]
    compare("Trained on abdomen, scored on liver-slab", classes, [slab_truth], predictions)


def hippocampus(folder):
    pairs, predictions = [load(name) for name in cases_in("hippocampus-mri")], {}
    for left_out, (scan, _) in enumerate(pairs):
        others = pairs[:left_out] + pairs[left_out + 1 :]
        peers = peer_predictions(
            [(a.values, b.values.astype(int)) for a, b in others], [scan.values], normalise=True
        )
        for name, [labels] in {
            "dwsc": [dwsc.Segmenter().fit(others).predict(scan)],
            **peers,
        }.items():
            predictions.setdefault(name, []).append(labels)
    compare(
        "hippocampus-mri, leaving one out",
        {1: "anterior", 2: "posterior"},
        [truth for _, truth in pairs],
        predictions,
    )


def training_time(folder):
    scans = [word for name in cases_in("head-neck/train") for word in ("--scan", *case(name))]
    run = dwsc_command("train", *scans, "-o", folder / "head-neck.dwsc")
    held_out = float(np.mean([row["held_out_dice"] for row in run.result["classes"]]))
    show(
        "head-neck, eight patients",
        ["", "seconds", "peak GB", "held-out Dice"],
        [["train", *run[1:], held_out]],
    )


def head_neck(folder):
    if not (folder / "head-neck.dwsc").exists():
        training_time(folder)
    model, names = dwsc.load_model(folder / "head-neck.dwsc"), cases_in("head-neck/test")
    predictions = {"dwsc": [], "dwsc, cropped scans": [], "dwsc, padded scans": []}
    tests = [load(name) for name in names]
    for name, (scan, truth) in zip(names, tests, strict=True):
        predictions["dwsc"].append(model.predict(scan))
        box = (
            bounds_of(truth.values > 0, Box.whole(truth.shape)).grow(9).clip(Box.whole(truth.shape))
        )
        predictions["dwsc, cropped scans"].append(cropped := np.zeros(truth.shape, int))
        cropped[box.slices] = model.predict(scan[box.slices])
        image = nibabel.load(case(name)[0])
        padded = np.pad(image.dataobj, [(21, 10), (7, 30), (13, 18)], constant_values=-1000)
        nibabel.save(nibabel.Nifti1Image(padded, image.affine), folder / "padded.nii")
        predictions["dwsc, padded scans"].append(
            model.predict(folder / "padded.nii").values[13:-18, 7:-30, 21:-10]
        )
    training = [
        (scan.values, truth.values.astype(int))
        for scan, truth in map(load, cases_in("head-neck/train"))
    ]
    predictions |= peer_predictions(training, [scan.values for scan, _ in tests])
    compare(
        "head-neck, train to test, whole scans",
        tests[0][1].attrs["names"],
        [truth for _, truth in tests],
        predictions,
    )


PARTS = {
    part.__name__: part
    for part in (thesis, slices, scribbles, transfer, hippocampus, training_time, head_neck)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
