"""How a scorer did on held-out voxels, and what follows: Dice, clean-up and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.objects.components import Components, components_of
from dwsc.objects.rules import Rule
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import Mix, Validation
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.voxels.cascade import Cascade
from dwsc.voxels.context.gate import ContextGate
from dwsc.voxels.scorer import Scorer
from dwsc.voxels.scores import softmax

_TEMPERATURES = 2 ** np.linspace(-3, 3, 49)

_COMPONENT = np.dtype(
    [
        ("class", int),
        ("size", float),  # in working voxels; infinite if the edge of a site cuts it
        ("largest", bool),  # of its class in its site
        ("right", float),  # held-out voxels
        ("wrong", float),
    ]
)


class Overlap(NamedTuple):
    """A class's held-out voxels: those rightly and wrongly given to it, and those that it has."""

    right: float = 0
    wrong: float = 0
    true: float = 0

    @property
    def dice(self) -> float:
        return 2 * self.right / (self.right + self.wrong + self.true) if self.true else np.nan


@dataclass(frozen=True)
class HeldOut:
    """The predicted `components`, and by class the `true` held-out voxels and all `predicted` ones.

    `object_sizes[site][class]` has the sizes of real objects. `losses` is the summed log loss at
    each of the temperatures that calibration tries.
    """

    components: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    object_sizes: list[list[np.ndarray]]
    losses: np.ndarray

    @classmethod
    def pooled(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(
            np.concatenate([part.components for part in parts]),
            np.sum([part.true for part in parts], axis=0),
            np.sum([part.predicted for part in parts], axis=0),
            [sizes for part in parts for sizes in part.object_sizes],
            np.sum([part.losses for part in parts], axis=0),
        )

    @property
    def temperature(self) -> float:
        return float(_TEMPERATURES[self.losses.argmin()]) if self.losses.any() else 1.0

    def overlap(self, index: int, rule: Rule | None = None) -> Overlap:
        """That of the class `index`, after clean-up by `rule`."""
        kept = self.components[self.components["class"] == index]
        if rule:
            kept = kept[
                kept["largest"] | (kept["size"] >= (np.inf if rule.largest else rule.min_size))
            ]
        return Overlap(kept["right"].sum(), kept["wrong"].sum(), self.true[index])

    def rule_for(self, examples: Examples, index: int) -> Rule | None:
        """The mildest clean-up that the labelled objects allow, and that gains as much as any."""
        validation = examples.recipe.validation
        is_dense = examples.mode == "dense"
        background = self.background(examples)
        sizes = [_without_slips(site[index], is_dense, validation) for site in self.object_sizes]
        if background in (None, index) or not any(map(len, sizes)):
            return None
        assert background is not None
        value, becomes = examples.values[index], examples.values[background]
        smallest = float(np.concatenate(sizes).min())
        rules: list[Rule | None] = [None]
        rules += [
            Rule(value, part * smallest, becomes=becomes) for part in validation.min_size_shares
        ]
        n_scans = len({example.group for example in examples.scans})
        if is_dense and n_scans >= validation.min_scans_for_largest and max(map(len, sizes)) == 1:
            rules.append(Rule(value, 0, largest=True))
        dices = [self.overlap(index, rule).dice for rule in rules]
        return rules[first_good(dices, validation.clean_up_gain)]

    def background(self, examples: Examples) -> int | None:
        """The class that strays become. Among scribbles, it is one that fills most of the scan."""
        if examples.has_background:
            return 0
        least = examples.recipe.validation.min_background_share * self.predicted.sum()
        return int(self.predicted.argmax()) if self.predicted.max() >= least else None


def first_good(dices: Sequence[float] | np.ndarray, tolerance: float) -> int:
    """The place of the first Dice that is within `tolerance` of the best."""
    known = np.nan_to_num(dices)
    return int(np.argmax(known >= known.max() - tolerance))


def evaluate(scorers: Sequence[Scorer], held_out: Examples, seed: int) -> list[HeldOut]:
    """How each of the `scorers` does on the known voxels of `held_out`."""
    sites = np.flatnonzero(held_out.counts.any(axis=1)).tolist()
    by_site = [_evaluate_site(scorers, held_out, site) for site in sites]
    return [
        replace(HeldOut.pooled(parts), losses=_log_losses(scorer, held_out, seed))
        for scorer, parts in zip(scorers, zip(*by_site, strict=True), strict=True)
    ]


def _without_slips(sizes: np.ndarray, is_labelled: bool, validation: Validation) -> np.ndarray:
    """A few specks or splinters are slips. Many are what the class looks like."""
    splinter = 0 if is_labelled else validation.splinter_share * sizes.max(initial=0)
    large = sizes[sizes >= max(validation.speck_voxels, splinter)]
    return large if len(large) and len(sizes) - len(large) <= validation.specks_a_site else sizes


def _log_losses(scorer: Scorer, held_out: Examples, seed: int) -> np.ndarray:
    """The loss at each temperature, on the voxels whose scores a temperature would change."""
    size = held_out.recipe.validation.calibration_samples
    gate, mix = None, Mix(uniform=1)
    if isinstance(scorer, Cascade) and isinstance(scorer.gate, ContextGate):
        gate, mix = scorer.gate, Mix(unsure=1)
    draw = Draw("Calibrating", mix, size, scorer, scorer.score_points, (seed, 5), gate=gate)
    scores, classes = sample(held_out, draw)
    if not len(classes):
        return np.zeros(len(_TEMPERATURES))
    of_truth = np.arange(len(classes)), classes
    return np.array([-np.log(softmax(scores / t)[of_truth] + 1e-7).sum() for t in _TEMPERATURES])


class SiteComponents:
    """The components of all the objects in the `classes` of one site."""

    def __init__(self, classes: np.ndarray, examples: Examples, number: int) -> None:
        site = examples.sites[number]
        view = examples.scans[site.scan].view
        # Components are of non-zero values, so classes move up by one if the first is an object.
        first = np.uint8(not examples.has_background)
        self.found = components_of(classes + first)
        self.classes = self.found.labels - first
        self.voxels = self.found.sizes(site.box.shape)
        self.sizes = self.voxels / np.prod(view.steps)
        self.is_cut = _is_cut(self.found, site.box, view.orientation.shape)
        self._n_classes = len(examples.values)

    def object_sizes(self, is_real: np.ndarray | bool = True) -> list[np.ndarray]:
        """By class. An object that the site's edge cuts counts only if it is the site's largest."""
        by_class = []
        for index in range(self._n_classes):
            ours = is_real & (self.classes == index)
            is_largest = self.sizes == self.sizes[ours].max(initial=0)
            by_class.append(self.sizes[ours & (~self.is_cut | is_largest)])
        return by_class

    def table(self, is_right: np.ndarray, is_known: np.ndarray, weight: float) -> np.ndarray:
        largest = np.zeros(self._n_classes)
        np.maximum.at(largest, self.classes, self.sizes)
        right = self.found.overlaps(is_right)
        table = np.zeros(len(self.classes), _COMPONENT)
        table["class"] = self.classes
        table["size"] = np.where(self.is_cut, np.inf, self.sizes)
        table["largest"] = self.sizes == largest[self.classes]
        table["right"] = weight * right
        table["wrong"] = weight * (self.found.overlaps(is_known) - right)
        return table


def _evaluate_site(scorers: Sequence[Scorer], held_out: Examples, number: int) -> list[HeldOut]:
    site = held_out.sites[number]
    truth = held_out.classes(number)
    labelled = None
    if held_out.mode == "dense":
        labelled = SiteComponents(site.classes(), held_out, number).object_sizes()
    results = []
    for scorer in scorers:
        predicted = held_out.predict(scorer, site)
        components = SiteComponents(predicted, held_out, number)
        table = components.table(truth == predicted, truth != UNKNOWN, site.weight)
        # Slices and scribbles do not show whole objects, so predictions that they confirm stand in.
        sizes = labelled or components.object_sizes(table["right"] > table["wrong"])
        true = site.weight * held_out.counts[number]
        totals = np.bincount(components.classes, components.voxels, len(held_out.values))
        results.append(HeldOut(table, true, totals, [sizes], np.zeros(len(_TEMPERATURES))))
    return results


def _is_cut(components: Components, box: Box, scan_shape: Sequence[int]) -> np.ndarray:
    """Which components reach a face of `box` that lies inside the scan."""
    is_cut = np.zeros(len(components.labels), bool)
    for axis, (start, stop) in enumerate(box.ranges):
        if start > 0:
            is_cut[components.on_plane(axis, 0)] = True
        if stop < scan_shape[axis]:
            is_cut[components.on_plane(axis, stop - start - 1)] = True
    return is_cut
