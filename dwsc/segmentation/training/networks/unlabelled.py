"""Learning from the voxels of a scribbled scan that no stroke covers.

How long a stroke is says little of how much of the scan its class fills. The shares are estimated
from unlabelled voxels instead, by expectation maximisation. Those of which the network is then sure
join the strokes, as examples for the context network.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.labels import UNKNOWN, blocks_of
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.recipe import TrainingRecipe
from dwsc.segmentation.training.sites import Site
from dwsc.segmentation.working import Needs
from dwsc.voxels.networks.network import Network
from dwsc.voxels.scores import softmax


def learn_from_unlabelled(
    networks: list[Network], examples: Examples, recipe: TrainingRecipe, seed: int
) -> tuple[list[Network], Examples]:
    """The `networks` with the scans' class shares, and the examples with the last one's guesses."""
    context = recipe.context
    sites = _some_blocks(examples, max(round(context.guessed_blocks * recipe.effort), 2), seed)
    voxels = sum(site.box.size for site in sites)
    density = min(context.guessed_share, recipe.effort * context.max_guesses / voxels)
    score = partial(_scores_at_random, networks[-1], examples, density, seed)
    points, scores = zip(*run_tasks("Labelling unknown voxels", score, sites), strict=True)

    offsets = np.zeros(len(examples.values), np.float32)
    if examples.counts.sum() < recipe.networks.few_voxels:
        seen = examples.counts.sum(axis=0) + 1.0
        offsets = share_offsets(np.concatenate(scores), seen, recipe.networks.share_iterations)

    labelled = {(site.scan, site.box): number for number, site in enumerate(examples.sites)}
    by_block = {key: examples.classes(number) for key, number in labelled.items()}
    for site, its_points, its_scores in zip(sites, points, scores, strict=True):
        classes = by_block.setdefault((site.scan, site.box), np.full(site.box.shape, UNKNOWN, "u1"))
        probabilities = softmax(its_scores + offsets)
        places = tuple((its_points - site.box.start).T)
        is_sure = probabilities.max(axis=1) >= context.min_probability
        is_new = is_sure & (classes[places] == UNKNOWN)
        classes[places] = np.where(is_new, probabilities.argmax(axis=1), classes[places])
    guessed = [Site(*key).holding(classes) for key, classes in sorted(by_block.items())]
    corrected = [replace(each, head_bias=each.head_bias + offsets) for each in networks]
    return corrected, replace(examples, sites=guessed, hidden=())


def share_offsets(scores: np.ndarray, seen: np.ndarray, iterations: int) -> np.ndarray:
    """What to add to the `scores` of random voxels, if so many of each class were `seen`."""
    shares = np.ones(len(seen))
    for _ in range(iterations):
        shares = softmax(scores + np.log(shares / seen)).sum(axis=0, dtype=float) + 1
    offsets = np.log(shares / seen)
    return (offsets - offsets.mean()).astype(np.float32)


def _some_blocks(examples: Examples, count: int, seed: int) -> list[Site]:
    """Some blocks of the scans, most of them scribbled ones."""
    every = [
        Site(scan, box)
        for scan, example in enumerate(examples.scans)
        for box in blocks_of(example.labels)
    ]
    shuffled = [every[place] for place in np.random.default_rng(seed).permutation(len(every))]
    known = {(site.scan, site.box) for site in examples.sites}
    scribbled = [site for site in shuffled if (site.scan, site.box) in known]
    return sorted(list(dict.fromkeys(scribbled[: count * 2 // 3] + shuffled))[:count])


def _scores_at_random(
    network: Network, examples: Examples, density: float, seed: int, site: Site
) -> tuple[np.ndarray, np.ndarray]:
    """Some standard voxels of a site, and their scores."""
    view = examples.scans[site.scan].view
    rng = np.random.default_rng([seed, site.scan, *site.box.start])
    points = rng.integers(site.box.start, site.box.stop, (int(density * site.box.size) + 1, 3))
    pyramid = view.pyramid(site.box, Needs.of(network), remember=True)
    return points, view.measure(network.score_points, pyramid, view.nearest(points))
