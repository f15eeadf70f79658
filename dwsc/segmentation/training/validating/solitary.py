"""Finding the scribbled classes that are one object, such as an organ, and clearing their strays.

No stroke need lie on a stray, so held-out strokes cannot show what is gained by removing it.
"""

from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.objects.rules import Rule
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.validating.held_out import SiteComponents
from dwsc.voxels.scorer import Scorer


def solitary_rules(scorer: Scorer, examples: Examples, background: int) -> dict[int, Rule]:
    """By class: a rule for each that has several strokes, all of which lie in one object."""
    validation = examples.recipe.validation
    sites = np.flatnonzero(examples.counts.any(axis=1)).tolist()
    by_site = run_tasks("Counting objects", partial(_solitary_sizes, scorer, examples), sites)
    sizes, strokes = np.stack(by_site, axis=1)
    smallest = np.min(sizes, axis=0, where=strokes > 0, initial=np.inf)
    becomes = examples.values[background]
    return {
        index: Rule(value, validation.solitary_share * float(smallest[index]), becomes=becomes)
        for index, value in enumerate(examples.values)
        if index != background and smallest[index] > 0 and strokes[:, index].sum() > 1
    }


def _solitary_sizes(scorer: Scorer, examples: Examples, number: int) -> np.ndarray:
    """For each class in a site: the size of its one object or else 0, and its number of strokes.

    That object has all the strokes, and a fair share of the class. It is not cut by the site's
    edge, and does not reach from face to face, as a network of pores does.
    """
    site, truth = examples.sites[number], examples.classes(number)
    predicted = examples.predict(scorer, site)
    objects = SiteComponents(predicted, examples, number)
    has_stroke = objects.found.overlaps(truth == predicted) > 0
    is_bounded = ~objects.is_cut & ~_spans(objects, site.box.shape)
    sizes = np.zeros(len(examples.values))
    for index in range(len(sizes)):
        ours = objects.classes == index
        least = examples.recipe.validation.min_solitary_share * objects.sizes[ours].sum()
        drawn = np.flatnonzero(ours & has_stroke)
        if len(drawn) == 1 and is_bounded[drawn[0]] and objects.sizes[drawn[0]] >= least:
            sizes[index] = objects.sizes[drawn[0]]
    strokes = np.bincount(SiteComponents(truth, examples, number).classes, minlength=len(sizes))
    return np.array([sizes, strokes])


def _spans(objects: SiteComponents, shape: tuple[int, ...]) -> np.ndarray:
    """Which objects join two opposite faces of their site."""
    spans = np.zeros(len(objects.classes), bool)
    for axis, size in enumerate(shape):
        if size > 1:
            faces = objects.found.on_plane(axis, 0), objects.found.on_plane(axis, size - 1)
            spans[np.intersect1d(*faces)] = True
    return spans
