"""Long recordings, against their formats' own libraries."""

import edfio
import numpy as np
import pandas as pd
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.signal import resample_poly

import dwsc
from dwsc import InputError, open_signals
from dwsc.io.signals.labelled import require_labels
from dwsc.io.signals.recordings import reader
from dwsc.signals.held_out import HeldOut

STAGES = [(10 * k, 10, ["rest", "tremor"][k % 2]) for k in range(6)]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wrist(rate=100, seed=0):
    """A minute of two channels in uV. The second shakes at 6 Hz in every other ten seconds."""
    seconds = np.arange(60 * rate) / rate
    noise = resample_poly(np.random.default_rng(seed).normal(size=(2, 60 * 50)), rate, 50, axis=1)
    return 10 * noise + [[0], [20]] * (seconds // 10 % 2 * np.sin(12 * np.pi * seconds))


def write_edf(path, values, rate=100, names=("left", "right"), unit="uV", marks=STAGES):
    signals = [
        edfio.EdfSignal(row, rate, label=name, physical_dimension=unit)
        for row, name in zip(values, names, strict=True)
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(*mark) for mark in marks]).write(path)


def write_wav(path, seed=0):
    wavfile.write(path, 100, (100 * wrist(seed=seed).T).astype(np.int16))


def samples_of(signals):
    return signals.read(np.arange(len(signals)))[0]


def placed(signals):
    starts = signals.windows.times()["start"].tolist()
    return list(zip(starts, signals.labels.tolist(), strict=True))


def test_record_100_goes_from_its_files_to_beats_classified_by_time(data, run):
    record = data / "signals/recordings/100.hea"
    trained = run("signals", "train", record, "--window", "0.4s", "--folds", 2, "-o", "m.dwsc")
    assert trained.result["held_out_by"].endswith("by stretches of time")
    assert trained.result["held_out_accuracy"] > trained.result["majority_baseline"]
    run("predict", "m.dwsc", record.with_suffix(""), "-o", "beats.csv")
    beats = pd.read_csv("beats.csv")
    marks = wfdb.read_annotations(record.with_suffix(".atr"))
    times = marks.sample[1:-1]  # the first marks a rhythm, and the last is too near the end
    assert_allclose(beats[["start", "end"]], (times[:, None] + [-72, 72]) / 360, atol=1e-6)
    assert np.mean(beats["prediction"] == marks.symbol[1:-1]) > 0.99

    run("ingest", record, "beats.zarr", "--window", "0.4s")
    whole = np.array(wfdb.read_record(record, layout="expanded").signals.values)
    expected = [whole[:, time - 72 : time + 72] for time in times]
    assert_array_equal(samples_of(open_signals("beats.zarr")), expected)


def test_a_hypnogram_labels_the_epochs_of_another_file(data, run):
    hypnogram = data / "signals/recordings/annotated.edf"
    write_edf("night.edf", np.sin(np.arange(25_620.0))[None], 1, ["EEG"], marks=[])
    epochs = open_signals("night.edf", window="30s", annotations=hypnogram)
    stages = [(mark.onset, mark.text) for mark in edfio.read_edf(hypnogram).annotations]
    assert placed(epochs) == [stage for stage in stages if stage[1].startswith("Sleep")]
    assert sum(run("info", hypnogram).result["intervals"].values()) == len(epochs)
    assert "give it as --annotations" in run("ingest", hypnogram, "x.zarr", status=2).log


@pytest.mark.parametrize("rate", [100, 64, 250, 33.3])
def test_windows_equal_those_of_the_whole_resampled_recording(rate, monkeypatch):
    monkeypatch.setattr(reader, "_VALUES_AT_ONCE", 900)
    write_edf("a.edf", wrist())
    whole = np.array([signal.data for signal in edfio.read_edf("a.edf").signals])
    whole = resample_poly(whole, round(10 * rate), 1000, axis=1, padtype="edge")
    signals = open_signals("a.edf", window="50samples", step="37samples", rate=rate)
    expected = np.array([whole[:, at : at + 50] for at in range(0, whole.shape[1] - 49, 37)])
    assert_allclose(samples_of(signals), expected, atol=1e-9)
    assert_array_equal(signals.read(np.array([3, 40]))[0], samples_of(signals)[[3, 40]])


def test_a_wfdb_record_with_two_rates_a_gap_and_rhythms(tmp_path, caplog):
    frames = np.arange(600, dtype="<i2").reshape(200, 3)  # two samples of ECG, and one of breath
    frames[20, 0] = -(2**15)  # a missing sample
    frames.tofile("r.dat")
    signals = "r.dat 16x2 10/mV 16 0 0 0 0 ECG\nr.dat 16 1/l 16 0 0 0 0 breath\n"
    (tmp_path / "r.hea").write_text(f"r 2 10 200\n{signals}")
    notes = {"symbol": ["+", "N", "N", "+", "V"], "aux_note": ["(N", "", "", "(AFIB", ""]}
    wfdb.wrann("r", "atr", np.array([0, 20, 50, 120, 150]), **notes)

    beats = open_signals("r.hea", window="1s", before="0.25s", channels="ecg")
    assert placed(beats) == [(1.75, "N"), (4.75, "N"), (14.75, "V")]
    expected = frames[:, :2].ravel() / 10
    expected[40] = (expected[39] + expected[41]) / 2
    assert_allclose(samples_of(beats)[0, 0], expected[35:55])
    assert "missing samples" in caplog.text
    rhythms = open_signals("r.hea", window="5s", step="5s")
    assert rhythms.labels.tolist() == ["N", "N", "AFIB", "AFIB"]
    assert_allclose(samples_of(rhythms)[2, 1, ::2], frames[100:150, 2], rtol=2e-3)


def test_the_segments_of_a_wfdb_record_are_one_recording(tmp_path):
    for name in ("one", "two"):
        np.arange(30, dtype="<i2").tofile(f"{name}.dat")
        (tmp_path / f"{name}.hea").write_text(f"{name} 1 10 30\n{name}.dat 16 1/mV 16 0 0 0 0 II\n")
    (tmp_path / "layout.hea").write_text("layout 1 10 0\n~ 0 1/mV 16 0 0 0 0 II\n")
    (tmp_path / "all.hea").write_text("all/3 1 10 60\nlayout 0\none 30\ntwo 30\n")
    signals = open_signals(tmp_path, window="2s")
    assert_array_equal(samples_of(signals).ravel(), np.arange(60) % 30)


def test_predict_matches_channels_by_name_and_converts_rate_and_units(run):
    write_edf("a.edf", wrist())
    result = run("signals", "train", "a.edf", "--window", "2s", "-o", "m.dwsc").result
    assert (result["bands"][0]["channel"], result["held_out_accuracy"]) == ("right", 1)
    other = wrist(250, seed=1)[[1, 0, 0]] / 1000
    write_edf("b.edf", other, 250, ["RIGHT", "ear", "Left"], "mV")
    result = run("predict", "m.dwsc", "b.edf", "--step", "1s", "-o", "b.csv").result
    assert (result["error"], result["auc"], result["labelled_rows"]) == (0, 1, 54)
    table = pd.read_csv("b.csv")
    assert table[["start", "end"]].to_numpy().tolist() == [[k, k + 2] for k in range(59)]
    model = dwsc.load_model("m.dwsc")
    expected = model.predict_proba(open_signals("b.edf", cutting=model.cutting_, step="1s"))
    assert_allclose(table[["probability_rest", "probability_tremor"]], expected, rtol=1e-5)

    write_edf("c.edf", wrist(seed=2), names=["L", "R"])
    assert (
        "no channel left, right" in run("predict", "m.dwsc", "c.edf", "-o", "c.csv", status=2).log
    )
    assert (
        run("predict", "m.dwsc", "c.edf", "--channels", "L,R", "-o", "c.csv").result["error"] == 0
    )
    run("ingest", "a.edf", "swapped.zarr", "--window", "2s", "--channels", "1,0")
    assert "right uV, left" in run("predict", "m.dwsc", "swapped.zarr", "-o", "d.csv", status=2).log


def test_a_store_keeps_its_windows_places_and_how_they_are_held_out(run):
    write_edf("a.edf", wrist())
    cutting = ["--window", "2s", "--step", "0.5s"]
    run("ingest", "a.edf", "a.zarr", *cutting)
    run("ingest", "a.edf", "a.zarr", *cutting)
    run("ingest", "a.edf", "a.zarr", "--window", "2s", status=2)
    direct = run("signals", "train", "a.edf", *cutting, "--folds", 2, "-o", "a.dwsc").result
    stored = run("signals", "train", "a.zarr", "--folds", 2, "-o", "b.dwsc").result
    assert direct | {"output": ""} == stored | {"output": ""}
    assert stored["not_used"] == [{"left_out": "windows without one label", "count": 5}]


def test_no_training_window_shares_a_sample_with_a_held_out_one():
    write_edf("a.edf", wrist())
    signals = require_labels(open_signals("a.edf", window="2s", step="0.1s"))
    plan = HeldOut.plan(signals, 5, seed=0)
    starts = signals.windows.starts
    assert sorted(np.concatenate(plan.folds)) == list(range(len(signals)))
    for held in plan.folds:
        apart = np.abs(starts[:, None] - starts[held]).min(axis=1) >= 200
        assert_array_equal(plan.training_rows(held), np.flatnonzero(apart))


def test_recordings_of_a_patient_are_held_out_together(tmp_path):
    rows = []
    for number in range(4):
        write_wav(f"take{number}.wav", number)
        rows += [(f"take{number}", number // 2, a, a + b, label) for a, b, label in STAGES]
    table = pd.DataFrame(rows, columns=["recording", "patient", "start", "end", "label"])
    for columns, together in [([], 2), (["patient"], 1)]:
        table.drop(columns=columns).to_csv("labels.csv", index=False)
        signals = open_signals(tmp_path, window="5s", annotations="labels.csv")
        folds = HeldOut.plan(signals, 5, seed=0).folds
        assert [len(held) for held in folds] == [12 * together] * (4 // together)
        assert all(len(set(signals.windows.recordings[held])) == together for held in folds)


def test_long_sounds_in_class_folders_are_cut_and_scaled_as_short_ones(tmp_path):
    for number, name in enumerate(["good", "worn"]):
        (tmp_path / name).mkdir()
        write_wav(f"{name}/motor.wav", number)
    signals = open_signals(tmp_path, window="3s")
    assert signals.labels.tolist() == ["good"] * 20 + ["worn"] * 20
    assert_allclose(np.hstack(samples_of(signals)[20:]), samples_of(open_signals("."))[1], 1e-4)
    assert HeldOut.plan(signals, 5, seed=0).groups.by == ("stretches of time",)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("start,end,label\n1,10,a\n20,21,b", {}, [(1, "a"), (5, "a"), (18.5, "b")]),
        ("Onset (ms);Duration (ms);Stage\n1500,0;4000;a", {}, [(1.5, "a")]),
        ("start,end,label\n0:00:02,0:00:04,a\n0:00:04,0:00:06,a", {}, [(2, "a")]),
        ("time,label\n1,a\n30,b\n40,c", {"classes": "a,b"}, [(28, "b")]),
        ("start,end,label\n0,8,a\n4,12,b", {}, [(0, "a"), (4, ""), (4, ""), (8, "b")]),
        ("start,end,label\n5,57,a", {"background": "b", "classes": "b"}, [(0, "b")]),
        ("start,end,label\n0,3,a\n22,50,b", {"step": "20s"}, [(0, "a"), (20, ""), (40, "b")]),
        ("time,label\n0.5,a\n2.5,b\n43,c", {"step": "20s"}, [(0, "b"), (20, ""), (40, "c")]),
    ],
)
def test_a_table_places_and_labels_windows(text, settings, expected, tmp_path):
    write_wav("a.wav")
    (tmp_path / "a.csv").write_text(text)
    assert placed(open_signals("a.wav", window="4s", annotations="csv", **settings)) == expected


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("start,end,label\n5,3,a", {}, "row 1 starts at 5 s and ends at 3 s"),
        ("start,end,label\n1:30,2:00,a", {}, "row 1 has '1:30' for start"),
        ("first,last,label\n1,3,a\n4,6,b", {}, "no column of start times"),
        ("start,end,label\n1000,3000,a", {}, "No window of 4 s fits"),
        ("file,start,end,label\nb.wav,1,9,a", {}, "is about b.wav"),
        ("patient,time,label\nJo,3,a\njo,6,b\nAl,9,b", {}, "the patient 'jo' and 'al'"),
        ("start,end,label\n1,9,a", {"classes": "z"}, "`classes` has z"),
        ("start,end,label\n1,9,a", {"window": "4"}, "with its unit"),
        ("start,end,label\n1,9,a", {"window": None}, "Pass `window` too"),
        ("start,end,label\n1,9,a", {"step": "1ms"}, "at least 2 and 1"),
        ("start,end,label\n1,9,a", {"before": "1s"}, "around events"),
        ("start,end,label\n1,9,a", {"channels": "ECG"}, "no channel ECG"),
        ("start,end,label\n1,9,a", {}, "outside the intervals with `background`"),
    ],
)
def test_what_cannot_be_cut_is_explained(text, settings, message, tmp_path):
    write_wav("a.wav")
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        require_labels(open_signals("a.wav", **{"window": "4s", "annotations": "a.csv"} | settings))


def test_a_model_of_events_needs_events_and_never_replaces_them(run, tmp_path):
    write_edf("a.edf", wrist(), marks=[(t, None, "ab"[t // 10 % 2]) for t in range(1, 60, 2)])
    run("signals", "train", "a.edf", "--window", "2s", "--folds", 0, "-o", "m.dwsc")
    write_edf("b.edf", wrist(seed=1), marks=[])
    assert "pass --step" in run("predict", "m.dwsc", "b.edf", "-o", "p.csv", status=2).log
    (tmp_path / "b.csv").write_text("time\n5\n15\n")
    predict = ["predict", "m.dwsc", "b.edf", "--annotations", "csv", "--overwrite", "-o"]
    run(*predict, "b.csv", status=2)
    run(*predict, "p.csv")
    found = pd.read_csv("p.csv")[["event", "prediction"]]
    assert found.to_numpy().tolist() == [[5, "a"], [15, "b"]]
