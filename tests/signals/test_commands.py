import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import wavfile
from skimage import data as textures

import dwsc


@pytest.fixture
def table(tones, tmp_path):
    X, y = tones()
    columns = {"id": [f"{n:03}" for n in range(len(y))], "label": np.array(["slow", "fast"])[y]}
    pd.DataFrame(X).add_prefix("t").assign(**columns).to_csv(tmp_path / "tones.csv", index=False)
    return tmp_path / "tones.csv"


def predicted(run, model, data, output):
    run("predict", model, data, "-o", output)
    return pd.read_csv(output, dtype=str)


@pytest.mark.parametrize("method", ["histogram", "thesis"])
def test_a_table_and_its_store_give_one_model_and_keep_their_ids(run, table, tmp_path, method):
    store, models = tmp_path / "tones.zarr", [tmp_path / "a.dwsc", tmp_path / "b.dwsc"]
    assert run("ingest", table, store).result["classes"] == {"fast": 15, "slow": 15}
    assert run("status", store).result["complete"]
    assert run("info", store).result["shape"] == [96]
    options = "--method", method, "--levels", 4, "--folds", 3
    first, second = (
        run("signals", "train", data, "-o", model, *options).result
        for data, model in zip((table, store), models, strict=True)
    )
    assert first | {"output": ""} == second | {"output": ""}
    assert (first["held_out_accuracy"] > 0.9, first["majority_baseline"]) == (True, 0.5)
    assert run("info", models[0]).result["held_out_accuracy"] == first["held_out_accuracy"]
    found, truth = (
        predicted(run, models[0], store, tmp_path / "p.csv"),
        pd.read_csv(table, dtype=str),
    )
    assert (found["id"].tolist(), found["prediction"].tolist()) == (
        truth["id"].tolist(),
        truth["label"].tolist(),
    )


def test_training_again_does_nothing_and_never_overwrites(run, table, tmp_path):
    command = "signals", "train", table, "-o", tmp_path / "m.dwsc", "--folds", 0
    assert run(*command).result["held_out_accuracy"] is None
    assert "already trained" in run(*command).log
    assert "--overwrite" in run(*command, "--seed", 1, status=2).log
    assert "does not apply" in run(*command, "--criterion", "fisher", status=2).log
    fixed = "--method", "thesis", "--wavelet", "db2"
    assert "--n-angles does not apply" in run(*command, *fixed, "--n-angles", 3, status=2).log
    assert "holds 1-D signals" in run(*command, "--ndim", 2, status=2).log
    assert (
        "overlaps the input"
        in run("signals", "train", table, "-o", table, "--overwrite", status=2).log
    )


def test_groups_expose_a_model_that_only_recognises_its_subjects(run, tones, tmp_path):
    X, subject = tones(120, 128, np.linspace(0.03, 0.4, 12))
    np.savez(tmp_path / "s.npz", X=X, y=subject % 2, subject=subject, take=range(120))
    train = "signals", "train", tmp_path / "s.npz", "-o", tmp_path / "m.dwsc", "--overwrite"
    assert run(*train, "--groups", "take").result["held_out_accuracy"] > 0.9
    assert run(*train, "--groups", "subject").result["held_out_accuracy"] < 0.6
    assert run(*train).result["held_out_by"] == "5 folds of 120 signals, by subject"
    assert "nothing named 'ward'" in run(*train, "--groups", "ward", status=2).log


def test_sounds_of_any_length_are_explained_in_hertz(run, tones, tmp_path):
    for number, (signal, label) in enumerate(zip(*tones(20, 400), strict=True)):
        (folder := tmp_path / "sounds" / ["hum", "whine"][label]).mkdir(parents=True, exist_ok=True)
        wavfile.write(folder / f"{number}.wav", 8000, np.int16(8000 * signal[: 400 - 9 * number]))
    result = run(
        "signals", "train", tmp_path / "sounds", "-o", tmp_path / "m.dwsc", "--folds", 2
    ).result
    assert any(
        result["bands"][0]["low_hz"] <= tone <= result["bands"][0]["high_hz"]
        for tone in (320, 1440)
    )
    found = predicted(run, tmp_path / "m.dwsc", tmp_path / "sounds/whine", tmp_path / "p.csv")
    assert (found["id"][0], set(found["prediction"])) == ("1.wav", {"whine"})
    wavfile.write(tmp_path / "other.wav", 4000, np.zeros(50))
    assert (
        "4000 Hz"
        in run(
            "predict",
            tmp_path / "m.dwsc",
            tmp_path / "other.wav",
            "-o",
            tmp_path / "q.csv",
            status=2,
        ).log
    )


def test_images_by_class(run, tmp_path):
    for name in ("brick", "grass"):
        (tmp_path / "patches" / name).mkdir(parents=True)
        for k in range(8):
            Image.fromarray(getattr(textures, name)()[:33, 60 * k :][:, :47]).save(
                tmp_path / f"patches/{name}/{k}.png"
            )
    assert run("ingest", tmp_path / "patches", tmp_path / "p.zarr").result["shape"] == [33, 47]
    result = run(
        "signals", "train", tmp_path / "p.zarr", "-o", tmp_path / "m.dwsc", "--folds", 2
    ).result
    assert result["held_out_accuracy"] == 1


def test_rows_without_labels_are_predicted_and_other_lengths_refused(run, table, tones, tmp_path):
    run("signals", "train", table, "-o", tmp_path / "m.dwsc", "--folds", 0)
    np.savetxt(tmp_path / "new.csv", tones(4, seed=1)[0], delimiter=",")
    np.save(tmp_path / "short.npy", tones(4, 50)[0])
    found = predicted(run, tmp_path / "m.dwsc", tmp_path / "new.csv", tmp_path / "p.csv")
    assert found["prediction"].tolist() == ["slow", "fast"] * 2
    refusal = run(
        "predict", tmp_path / "m.dwsc", tmp_path / "short.npy", "-o", tmp_path / "q.csv", status=2
    ).log
    assert "short.npy has 1 channel of 50 samples" in refusal


def test_a_model_of_channels_does_not_take_new_arrays_for_images(run, tones, tmp_path):
    X, y = tones()
    np.savez(tmp_path / "s.npz", X=X.reshape(-1, 8, 12), y=y)
    run(
        "signals", "train", tmp_path / "s.npz", "-o", tmp_path / "m.dwsc", "--folds", 0, "--ndim", 1
    )
    assert (
        run("predict", tmp_path / "m.dwsc", tmp_path / "s.npz", "-o", tmp_path / "p.csv").result[
            "error"
        ]
        == 0
    )


@pytest.mark.parametrize("n_angles", [1, 2, 3])
def test_landscapes_are_written_and_drawn(run, table, tmp_path, n_angles):
    command = (
        "signals",
        "landscape",
        table,
        "--resolution",
        6,
        "--n-angles",
        n_angles,
        "--criterion",
        "radius-margin",
    )
    result = run(*command, "-o", tmp_path / "map.csv").result
    rows = pd.read_csv(tmp_path / "map.csv")
    assert len(rows) == 6**n_angles
    assert [*result["angles"], result["best"]] == pytest.approx(
        rows.iloc[rows["radius-margin"].argmin()].tolist()
    )
    run(*command, "-o", tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as picture:
        assert np.asarray(picture).std() > 10


def test_a_cluster_gives_the_same_model(run, table, tmp_path):
    from distributed import LocalCluster

    run("signals", "train", table, "-o", tmp_path / "here.dwsc", "--folds", 2)
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        there = "--scheduler", cluster.scheduler_address
        run("ingest", table, tmp_path / "t.zarr", *there)
        run(
            "signals",
            "train",
            tmp_path / "t.zarr",
            "-o",
            tmp_path / "there.dwsc",
            "--folds",
            2,
            *there,
        )
    here, there = (dwsc.load_model(tmp_path / name) for name in ("here.dwsc", "there.dwsc"))
    assert np.array_equal(here.model_.weights, there.model_.weights)
    assert here.describe() == there.describe()


@pytest.mark.parametrize(
    ("files", "least"),
    [("ucr/GunPoint/GunPoint_{}.tsv", 0.97), ("ts/PickupGestureWiimoteZ_{}.ts", 0.7)],
)
def test_archive_files(run, data, tmp_path, files, least):
    train, test = (data / "signals" / files.format(part) for part in ("TRAIN", "TEST"))
    run("signals", "train", train, "-o", tmp_path / "m.dwsc", "--folds", 2)
    found = predicted(run, tmp_path / "m.dwsc", test, tmp_path / "p.csv")
    assert np.mean(found["prediction"].astype(int) == dwsc.open_signals(test).labels) >= least


@pytest.mark.parametrize(
    ("jitter", "ids", "by"),
    [
        (0, None, "identical records"),
        (0.02, None, "nearly identical records"),
        (0.4, np.arange(96) % 32, "ID"),
    ],
)
def test_repeated_noise_is_held_out_together(run, tmp_path, jitter, ids, by):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(32, 48)), (3, 1)) + rng.normal(0, jitter, (96, 48))
    np.savez(tmp_path / "s.npz", X=X, y=np.arange(96) % 2, **({} if ids is None else {"ids": ids}))
    train = "signals", "train", tmp_path / "s.npz", "-o", tmp_path / "m.dwsc", "--folds", 3
    result = run(*train).result
    assert result["held_out_by"].endswith(f"signals, by {by}")
    assert result["held_out_accuracy"] < 0.75


def test_an_array_that_ends_in_its_labels_is_refused(run, tones, tmp_path):
    X, y = tones()
    np.savez(tmp_path / "s.npz", X=np.c_[X, y], y=y)
    refusal = run("signals", "train", tmp_path / "s.npz", "-o", tmp_path / "m.dwsc", status=2)
    assert "sample 97 repeats the label" in refusal.log


def test_a_model_finds_its_samples_by_name_and_lists_other_columns(run, tones, tmp_path):
    X, y = tones()
    table = pd.DataFrame(X, columns=[f"{axis}{n}" for axis in "uv" for n in range(48)])
    table.assign(label=y, flag=1 - y).to_csv(tmp_path / "a.csv", index=False)
    table.sample(frac=1, axis=1, random_state=0).to_csv(tmp_path / "b.csv", index=False)
    model = tmp_path / "m.dwsc"
    result = run("signals", "train", tmp_path / "a.csv", "-o", model, "--folds", 0).result
    assert result["left_out"] == [{"column": "flag", "reason": "repeats the label"}]
    first, second = (
        predicted(run, model, tmp_path / f"{name}.csv", tmp_path / f"{name}-out.csv")
        for name in "ab"
    )
    assert first.equals(second)
