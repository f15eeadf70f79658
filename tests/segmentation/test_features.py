import numpy as np

import dwsc


def test_features_are_650_named_histograms_whatever_the_blocks(run, phantom, tmp_path):
    scan = phantom[0].isel(z=slice(14, 34), y=slice(20, 30))
    features = dwsc.texture_features(scan)
    assert features.dims == ("feature", "z", "y", "x")
    assert features.shape == (650, *scan.shape)
    assert features.sel(
        feature=(features.level == 3) & (features.orientation == 15)
    ).bin.values.tolist() == [*range(10)]
    values = features.values
    np.testing.assert_allclose(values.reshape(65, 10, -1).sum(axis=1), 1, atol=1e-5)
    dwsc.write_volume(scan, tmp_path / "scan.zarr")
    assert (
        run("features", tmp_path / "scan.zarr", "-o", tmp_path / "features.zarr").result["features"]
        == 650
    )
    stored = dwsc.open_volume(tmp_path / "features.zarr")
    np.testing.assert_array_equal(stored, values)
    np.testing.assert_array_equal(stored.orientation, features.orientation)


def test_levels_bins_and_window_are_parameters(phantom):
    features = dwsc.texture_features(phantom[0].isel(z=20), levels=2, bins=4, window=1)
    assert features.shape == ((1 + 2 * 16) * 4, *phantom[0].shape[1:])
    assert set(np.unique(features[features.level == 0])) == {0, 1}


def test_a_linear_model_s_labels_follow_from_its_selected_features(phantom):
    model = dwsc.Segmenter(preset="thesis", classes=[1, 2]).fit([phantom])
    scan, network = phantom[0].isel(z=slice(20, 26)), model.model.scorer
    features = dwsc.texture_features(scan, model).values
    assert len(features) == model.describe()["selected_features"]
    hidden = np.tensordot(features, network.weights[network.selected], (0, 0)) + network.bias
    scores = np.maximum(hidden, 0) @ network.head
    clear = np.abs(scores[..., 0] - scores[..., 1]) > 1e-4
    np.testing.assert_array_equal(
        model.predict(scan).values[clear], 1 + scores.argmax(axis=-1)[clear]
    )
