"""Correcting a network for the shares of the classes, which strokes do not give.

How long a stroke is says little of how much of the scan its class fills. The shares are estimated
from unlabelled voxels instead, by expectation maximisation.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.engine.tasks import run_tasks
from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.sites import Site
from dwsc.segmentation.working import Needs
from dwsc.voxels.networks.network import Network
from dwsc.voxels.scores import softmax


def with_scans_shares(
    network: Network, trained_on: np.ndarray, examples: Examples, sites: list[Site], seed: int
) -> Network:
    """The `network`, which saw the classes `trained_on`, as if it had seen those of the `sites`."""
    recipe = examples.recipe.networks
    density = recipe.share_samples / sum(site.box.size for site in sites)
    score = partial(_scores_at_random, network, examples, density, seed)
    scores = np.concatenate(run_tasks("Estimating class shares", score, sites))
    seen = np.bincount(trained_on, minlength=network.n_classes) + 1.0
    shares = np.ones(network.n_classes)
    for _ in range(recipe.share_iterations):
        shares = softmax(scores + np.log(shares / seen)).sum(axis=0, dtype=float) + 1
    offsets = np.log(shares / seen)
    return replace(network, head_bias=network.head_bias + (offsets - offsets.mean()).astype("f4"))


def _scores_at_random(
    network: Network, examples: Examples, density: float, seed: int, site: Site
) -> np.ndarray:
    view = examples.scans[site.scan].view
    rng = np.random.default_rng([seed, site.scan, *site.box.start])
    points = rng.integers(site.box.start, site.box.stop, (int(density * site.box.size) + 1, 3))
    pyramid = view.pyramid(site.box, Needs.of(network), remember=True)
    return view.measure(network.score_points, pyramid, view.nearest(points))
