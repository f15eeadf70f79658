"""How a model did on held-out voxels, and what follows from that: Dice, clean-up rules and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwsc.base.boxes import Box
from dwsc.objects.components import Components, components_of
from dwsc.objects.rules import Rule
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.learning import predict_site
from dwsc.segmentation.training.sampling import Draw, Mix, sample
from dwsc.voxels.networks.cascade import softmax

_CLEANING_GAIN = 0.0002  # in Dice
_TEMPERATURES = 2 ** np.linspace(-3, 3, 49)
_CALIBRATION_SAMPLES = 20_000
_SPECK, _SPECKS_A_SITE = 27, 3
_SPLINTER = 0.05  # of the largest, for objects that are known only through a prediction
_MIN_SIZE_SHARES = (0.05, 0.25)

#: A predicted component: its size in working voxels (infinite if a site's edge cuts it), whether it is its class's
#: largest there, and its held-out voxels that are right and wrong.
_COMPONENT = np.dtype(
    [("index", int), ("size", float), ("largest", bool), ("right", float), ("wrong", float)]
)


@dataclass(frozen=True)
class Evidence:
    """`true` counts the held-out voxels of each class, and `predicted` all the voxels that were given to it.

    `objects[site][class]` lists the sizes of real objects. `losses` is the summed log loss at each of the temperatures.
    """

    components: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    objects: list[list[np.ndarray]]
    losses: np.ndarray

    def __add__(self, other: "Evidence") -> "Evidence":
        components = np.concatenate([self.components, other.components])
        counts = self.true + other.true, self.predicted + other.predicted
        return Evidence(
            components, *counts, self.objects + other.objects, self.losses + other.losses
        )

    def tally(self, index: int, rule: Rule | None = None) -> np.ndarray:
        """A class's right, wrong and true voxels after clean-up by `rule`."""
        found = self.components[self.components["index"] == index]
        if rule:
            found = found[
                found["largest"] | (found["size"] >= (np.inf if rule.largest else rule.min_size))
            ]
        return np.array([found["right"].sum(), found["wrong"].sum(), self.true[index]])

    def rule_for(self, examples: Examples, index: int) -> Rule | None:
        """The mildest clean-up that the labelled objects allow and that raises the held-out Dice as much as any."""
        # Among scribbles, the background is the class that fills most of the scan, if one does.
        filler = 0 if examples.values[0] == 0 else int(self.predicted.argmax())
        if index == filler or (
            examples.values[filler] and self.predicted[filler] < 0.6 * self.predicted.sum()
        ):
            return None
        sizes = [
            _without_specks(site[index], 0 if examples.mode == "dense" else _SPLINTER)
            for site in self.objects
        ]
        if not any(map(len, sizes)):
            return None
        value, smallest = examples.values[index], float(np.concatenate(sizes).min())
        rules = [
            None,
            *(
                Rule(value, share * smallest, becomes=examples.values[filler])
                for share in _MIN_SIZE_SHARES
            ),
        ]
        if examples.mode == "dense" and len(examples.scans) >= 3 and max(map(len, sizes)) == 1:
            rules.append(Rule(value, 0, largest=True))
        return rules[first_good([dice(self.tally(index, rule)) for rule in rules], _CLEANING_GAIN)]

    @property
    def temperature(self) -> float:
        return float(_TEMPERATURES[self.losses.argmin()]) if self.losses.any() else 1.0


def dice(tally: np.ndarray) -> float:
    right, wrong, true = tally
    return float(2 * right / (right + wrong + true)) if true else np.nan


def first_good(dices: Sequence[float], tolerance: float) -> int:
    """The first whose Dice is within `tolerance` of the best."""
    known = np.nan_to_num(dices)
    return int(np.argmax(known >= known.max() - tolerance))


def _without_specks(sizes: np.ndarray, share: float) -> np.ndarray:
    """A few specks, or pieces under a `share` of the largest, are slips. Many are what the class looks like."""
    large = sizes[sizes >= max(_SPECK, share * sizes.max(initial=0))]
    return large if len(large) and len(sizes) - len(large) <= _SPECKS_A_SITE else sizes


def weigh(
    models: Sequence[VoxelModel], held_out: Examples, counts: np.ndarray, seed: int
) -> list[Evidence]:
    """The evidence on each model, which all share a gate."""
    by_site = [
        _weigh_site(models, held_out, site) for site in np.flatnonzero(counts.any(axis=1)).tolist()
    ]
    weighed = []
    for model, parts in zip(models, zip(*by_site, strict=True), strict=True):
        mix, measure = Mix(unsure=1) if model.gate else Mix(uniform=1), model.network.at
        draw = Draw(
            "Calibrating",
            mix,
            _CALIBRATION_SAMPLES,
            model.network.bank,
            measure,
            (seed, 5),
            gate=model.gate,
        )
        scores, classes = sample(held_out, counts, draw)
        losses = [
            -np.log(softmax(scores / t)[np.arange(len(classes)), classes] + 1e-7).sum()
            if len(classes)
            else 0
            for t in _TEMPERATURES
        ]
        weighed.append(replace(sum(parts[1:], parts[0]), losses=np.array(losses)))
    return weighed


def _weigh_site(models: Sequence[VoxelModel], held_out: Examples, number: int) -> list[Evidence]:
    site, truth, count = held_out.sites[number], held_out.classes(number), len(held_out.values)
    view = held_out.scans[site.scan].view
    voxel = 1 / np.prod(view.steps)
    first = np.uint8(
        held_out.values[0] != 0
    )  # the components of class 0 count too if it is an object
    true = site.weight * np.array([np.count_nonzero(truth == index) for index in range(count)])
    whole = Box.whole(view.orientation.shape)
    if held_out.mode == "dense":
        labelled = components_of(replace(held_out, hidden=()).classes(number) + first)
        objects = _objects(
            labelled, np.ones(len(labelled.labels), bool), site.box, whole, first, count
        )
    evidence = []
    for model in models:
        predicted = predict_site(held_out, model, site)
        found = components_of(predicted + first)
        table = np.zeros(len(found.labels), _COMPONENT)
        table["index"], sizes = found.labels - first, found.sizes(site.box.shape)
        table["size"] = np.where(_is_cut(found, site.box, whole), np.inf, sizes * voxel)
        largest = np.zeros(count)
        np.maximum.at(largest, table["index"], sizes)
        table["largest"] = sizes == largest[table["index"]]
        right = found.overlaps(truth == predicted)
        table["right"] = site.weight * right
        table["wrong"] = site.weight * (found.overlaps(truth != UNKNOWN) - right)
        if held_out.mode != "dense":
            objects = _objects(
                found, table["right"] > table["wrong"], site.box, whole, first, count
            )
        totals = np.bincount(table["index"], sizes, count)
        evidence.append(
            Evidence(
                table,
                true,
                totals,
                [[sizes * voxel for sizes in objects]],
                np.zeros(len(_TEMPERATURES)),
            )
        )
    return evidence


def _is_cut(components: Components, box: Box, whole: Box) -> np.ndarray:
    cut = np.zeros(len(components.labels), bool)
    for axis, (start, stop) in enumerate(box.ranges):
        for plane in [0] * (start > 0) + [stop - start - 1] * (stop < whole.stop[axis]):
            cut[components.on_plane(axis, plane)] = True
    return cut


def _objects(
    components: Components, real: np.ndarray, box: Box, whole: Box, first: np.uint8, count: int
) -> list[np.ndarray]:
    """Each class's sizes of `real` components. What the site's edge cuts counts as one, if it is the site's largest."""
    sizes, cut, objects = components.sizes(box.shape), _is_cut(components, box, whole), []
    for index in range(count):
        ours = real & (components.labels == index + first)
        objects.append(sizes[ours & (~cut | (sizes == sizes[ours].max(initial=0)))])
    return objects
