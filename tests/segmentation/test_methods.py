from dataclasses import replace

import numpy as np
import pytest

import dwsc
from dwsc.segmentation.training import gathering
from dwsc.segmentation.training.presets import recipe_for
from dwsc.segmentation.training.recipe import Methods
from dwsc.validation.methods import METHODS

SMALL = {"levels": 2, "bins": 3, "bank": "haar"}


@pytest.fixture(autouse=True)
def few_voxels(monkeypatch):
    def small_recipe(settings, n_scans):
        return replace(recipe_for(settings, n_scans), methods=Methods(voxels_a_class=60))

    monkeypatch.setattr(gathering, "recipe_for", small_recipe)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_tells_two_textures_apart_after_saving(phantom, tmp_path, method):
    scan, truth = phantom
    dwsc.save_model(
        dwsc.Segmenter(method=method, preset="thesis", classes=[1, 2], **SMALL).fit([phantom]),
        tmp_path / "m",
    )
    model, inside = dwsc.load_model(tmp_path / "m"), truth.isin([1, 2]).values
    assert np.mean(model.predict(scan, clean=False).values[inside] != truth.values[inside]) < 0.15


def test_a_kernel_method_segments_whole_scans_from_few_channels_in_any_blocks(
    phantom, scan_store, tmp_path
):
    model = dwsc.Segmenter(method="alignment", classes=[1], **SMALL | {"levels": 3}).fit([phantom])
    assert (
        len(model.model.scorer.features.bank) < model.describe()["offered_features"] / SMALL["bins"]
    )
    model.segment(scan_store, tmp_path / "blocks.zarr", block_shape=(32, 32, 32))
    labels = model.predict(phantom[0])
    assert np.array_equal(dwsc.open_volume(tmp_path / "blocks.zarr"), labels)
    assert dwsc.score(labels, phantom[1], [1])["mean_dice"] > 0.8
