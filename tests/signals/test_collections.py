"""One collection, saved in each way that people do, and read back."""

import gzip
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import wavfile

from dwsc import InputError, open_signals, write_signals
from dwsc.io.signals.labelled import require_labels
from dwsc.io.signals.opening import holds_signals

X = np.random.default_rng(0).normal(size=(6, 12)).round(3)
Y = np.array([1, -1] * 3)
IDS = [f"00{number}" for number in range(6)]
TABLE = pd.DataFrame(X).add_prefix("t").assign(Label=Y, ID=IDS)
BARE = pd.DataFrame(np.c_[Y, X])


def everything(signals):
    return signals.read(np.arange(len(signals)))[0]


def ts_text(records, labels):
    lines = [
        ":".join([*(",".join(map(str, row)) for row in record), str(y)])
        for record, y in zip(records, labels, strict=True)
    ]
    return "# about\n@classLabel true 1 -1\n@data\n" + "\n".join(lines)


def save_zarr(path, **options):
    root = zarr.create_group(path, **options)
    root.create_array("X", data=X, chunks=(4, 5))
    root.create_array("y", data=Y)


WRITERS = {
    "ucr.tsv": lambda path: BARE.to_csv(path, sep="\t", header=False, index=False),
    "ucr.TSV.gz": lambda path: path.write_bytes(
        gzip.compress(BARE.to_csv(sep="\t", header=False, index=False).encode())
    ),
    "label-last.csv": lambda path: np.savetxt(
        path, np.c_[X, Y], delimiter=",", header="made by hand, in May"
    ),
    "spaces.txt": lambda path: np.savetxt(path, BARE, "%16.7e"),
    "numbered.csv": lambda path: pd.DataFrame(X).assign(label=Y).to_csv(path),
    "times.csv": lambda path: (
        pd.DataFrame(X, columns=np.arange(12) / 250).assign(label=Y).to_csv(path, index=False)
    ),
    "units.csv": lambda path: (
        pd.DataFrame(X, columns=[f"{4 * n - 8}ms" for n in range(12)])
        .assign(label=Y, age=40)
        .sort_index(axis=1)
        .to_csv(path, index=False)
    ),
    "ids.csv": lambda path: TABLE.assign(subject="a").to_csv(path, index=False),
    "ids-sorted.csv": lambda path: TABLE.sort_index(axis=1).to_csv(path, index=False),
    "ids-excel.csv": lambda path: path.write_text(
        "\ufeffMy beats;;\n\n" + TABLE.to_csv(sep=";", decimal=",", index=False) + ";;;\n"
    ),
    "ids.parquet": lambda path: TABLE.set_index("ID").to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame({"signal": list(X), "class": Y}).to_parquet(path),
    "a.ts": lambda path: path.write_text(ts_text(X[:, None], Y)),
    "ids.npz": lambda path: np.savez(path, X=X, y=Y * 1.0, ids=IDS),
    "v3.zarr": save_zarr,
    "v2.zarr": lambda path: save_zarr(path, zarr_format=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_collection_and_store(name, tmp_path):
    WRITERS[name](tmp_path / name)
    write_signals(open_signals(tmp_path / name, rate=250), tmp_path / "copy.zarr")
    for signals in map(open_signals, [tmp_path / name, tmp_path / "copy.zarr"]):
        assert_allclose(everything(pickle.loads(pickle.dumps(signals))), X[:, None], strict=True)
        assert_allclose(signals.read(np.array([1, 4, 5]))[0][:, 0], X[[1, 4, 5]])
        assert_array_equal(signals.labels, Y, strict=True)
        assert not name.startswith("ids") or signals.names.tolist() == IDS
    assert signals.rate == 250


def test_a_bare_array_takes_its_labels_from_another_file(tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(X.reshape(6, 2, 6)))
    (tmp_path / "y.txt").write_text("a\nb\n\n" * 3)
    signals = open_signals(tmp_path / "X.npy", target=str(tmp_path / "y.txt"))
    assert_array_equal(everything(signals), X.reshape(6, 2, 6))
    assert signals.labels.tolist() == ["a", "b"] * 3
    assert open_signals(tmp_path / "X.npy", ndim=2).shape == (2, 6)
    with pytest.raises(InputError, match=r"no labels.*`target`"):
        require_labels(open_signals(tmp_path / "X.npy"))


def test_the_expected_length_tells_whether_rows_have_labels(tmp_path):
    np.savetxt(tmp_path / "bare.csv", X, delimiter=",")
    np.savetxt(tmp_path / "short.csv", np.c_[Y, X[:, 1:]], delimiter=",")
    bare, short = (open_signals(tmp_path / name, length=12) for name in ("bare.csv", "short.csv"))
    assert (bare.labels, bare.shape, short.shape) == (None, (12,), (11,))


def test_ragged_channels(tmp_path):
    (tmp_path / "a.ts").write_text(ts_text([X[:2, :5], X[2:4]], Y[:2]))
    values, lengths = open_signals(tmp_path / "a.ts").read(np.arange(2))
    assert lengths.tolist() == [5, 12]
    assert_array_equal(values[0, :, :5], X[:2, :5])


def test_folders_of_sounds(tmp_path):
    for name, samples in {
        "a/1.wav": np.int16([16384] * 9),
        "b/2.WAV": np.uint8([192] * 5),
        "b/.3.wav": X,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        wavfile.write(tmp_path / name, 8000, samples)
    signals = open_signals(tmp_path)
    assert (signals.ids.tolist(), signals.labels.tolist(), signals.rate) == (
        ["a/1.wav", "b/2.WAV"],
        ["a", "b"],
        8000,
    )
    assert_allclose(everything(signals)[:, 0], [[0.5] * 9, [0.5] * 5 + [np.nan] * 4], atol=1e-4)
    wavfile.write(tmp_path / "b/4.wav", 4000, X[0])
    with pytest.raises(InputError, match=r"4.wav has 1 channel at 4000 Hz, but .* at 8000 Hz"):
        open_signals(tmp_path)


def test_folders_of_images(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(9, 11, 3), dtype=np.uint8)
    (tmp_path / "a").mkdir()
    Image.fromarray(pixels).save(tmp_path / "a/1.png")
    assert_allclose(
        everything(open_signals(tmp_path))[0], pixels.transpose(2, 0, 1) / 255, atol=1e-6
    )
    Image.fromarray(pixels[1:]).save(tmp_path / "a/2.png")
    with pytest.raises(InputError, match="8 x 11 pixels"):
        open_signals(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "label,t1,t2\n", "no records"),
        ("a.csv", "1,0.5,0.1,3\n2,0.5,oops,4\n", "row 2 has 'oops'"),
        ("a.csv", "label,t1,t2\na,1,2\nb,1,2,3\n", "row 2 has more cells"),
        ("a.csv", "label,t1,t2\na,1,2\n,1,3\n", "record 2 has no label"),
        ("a.csv", "label,t1,t1\na,1,2\n", "several columns named 't1'"),
        ("a.csv", "label,t1,t2\na,1,2\na,1,3\n", "1 distinct label"),
        ("a.csv", "label,t1,t2\nill,1,2\nIll,1,3\n", "'Ill' and 'ill'"),
        ("a.ts", "@data\n1,x,3\n", "line 2"),
        ("a.ts", "@timeStamps true\n@data\n(0,1),(1,1),(5,2)\n", "do not rise evenly"),
        ("a.ts", "@timeStamps true\n@data\n(0,1),(1,1)\n(0,1),(2,1)\n", "one rate"),
        ("a.ts", "@timeStamps true\n@data\n(0,1),(1,1):(1,1),(2,1)\n", "other time stamps"),
        ("a.ts", "@timeStamps true\n@data\n1,2\n", "each sample as"),
        ("a.ts", "@targetLabel true\n@data\n1,2:1\n2,3:2\n", "to regress"),
        ("a.ts", "@classLabel true 1 2\n@data\n1,2:1\n2,3:3\n", "record 2 has the label '3'"),
        ("a.ts", "@univariate true\n@data\n1,2:1\n", "2 channels, where 1"),
        ("a.ts", "@dimensions 3\n@data\n1,2:1,2\n", "2 channels, where 3"),
        ("a.ts", "@equalLength true\n@seriesLength 3\n@data\n1,2\n", "2 samples, where 3"),
        ("a.ts", "1,2:a\n@data\n1,2\n", "line 1 comes before @data"),
        ("a.npz", "not an archive", "cannot be read"),
        ("a.mat", "", "not a known kind"),
    ],
)
def test_bad_files_are_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        require_labels(open_signals(tmp_path / name))


def test_a_store_is_replaced_only_on_request_and_its_damage_is_found(tmp_path):
    store = tmp_path / "s.zarr"
    for name, values in (("first.npy", X), ("second.npy", -X)):
        np.save(tmp_path / name, values)
    for _ in range(2):
        write_signals(open_signals(tmp_path / "first.npy"), store)
    with pytest.raises(InputError, match="`overwrite=True`"):
        write_signals(open_signals(tmp_path / "second.npy"), store)
    with pytest.raises(InputError, match="overlaps the input"):
        write_signals(open_signals(store), store, overwrite=True)
    write_signals(open_signals(tmp_path / "second.npy"), store, overwrite=True)
    assert_array_equal(everything(open_signals(store))[:, 0], -X)
    (store / "X/c/0/0/0").unlink()
    with pytest.raises(InputError, match="missing"):
        everything(open_signals(store))
    with pytest.raises(InputError, match="has changed"):
        write_signals(open_signals(tmp_path / "second.npy"), store)


@pytest.mark.parametrize(
    ("stamps", "rate"),
    [
        (range(12), None),
        (pd.date_range("2021-03-01 23:59:59", periods=12, freq="250ms"), 4),
        (pd.timedelta_range(0, periods=12, freq="2s"), 0.5),
    ],
)
def test_even_time_stamps_give_the_rate(tmp_path, stamps, rate):
    channels = [",".join(f"({at},{x})" for at, x in zip(stamps, row, strict=True)) for row in X]
    header = "@TIMESTAMPS True\n@dimensions 6\n@classLabel true Up down\n@data\n"
    (tmp_path / "a.ts").write_text(header + ":".join([*channels, " up"]))
    signals = open_signals(tmp_path / "a.ts")
    assert_array_equal(everything(signals)[0], X)
    assert (signals.rate, signals.labels.tolist()) == (rate, ["Up"])


def test_columns_that_are_not_samples_are_found_by_their_values(tmp_path):
    labels = np.repeat(["a", "b"], 15)
    samples = np.random.default_rng(0).normal(size=(30, 20)).round(2)
    table = pd.DataFrame(samples, columns=[f"{axis}{n}" for axis in "uv" for n in range(10)])
    table = table.assign(label=labels, n=range(30), code=labels == "a", cow=np.arange(30) // 3)
    table.to_csv(tmp_path / "named.csv", index=False)
    signals = open_signals(tmp_path / "named.csv")
    assert_array_equal(everything(signals)[:, 0], samples)
    assert list(signals.table.left_out) == ["n", "code", "cow"]
    assert (signals.grouped_by, len(set(signals.groups))) == ("cow", 10)
    table.iloc[:, :21].to_csv(tmp_path / "bare.csv", header=False)
    signals = open_signals(tmp_path / "bare.csv")
    assert_array_equal(everything(signals)[:, 0], samples)
    assert_array_equal(signals.labels, labels)


def test_samples_are_matched_by_name_to_those_of_a_model(tmp_path):
    names = list("abcdefghijkl")
    pd.DataFrame(X, columns=names).iloc[:, ::-1].assign(z=1).to_csv(tmp_path / "a.csv")
    assert_array_equal(everything(open_signals(tmp_path / "a.csv", columns=names))[:, 0], X)
    TABLE.drop(columns="t4").to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match=r"lacks samples .*: t4"):
        open_signals(tmp_path / "b.csv", columns=list(TABLE)[:12])


@pytest.mark.parametrize("name", ["bare.csv", "named.csv", "a.ts"])
def test_one_long_record_is_not_the_size_of_all(tmp_path, name):
    records = [np.arange(20_000 if n == 3 else 16) % 7 + n + 0.5 for n in range(500)]
    rows = [",".join(map(str, record)) for record in records]
    text = "\n".join(f"{n % 2},{row}" for n, row in enumerate(rows))
    if name == "named.csv":
        text = "label," + ",".join(f"t{n}" for n in range(20_000)) + "\n" + text
    if name == "a.ts":
        text = "@data\n" + "\n".join(rows)
    (tmp_path / name).write_text(text)
    tracemalloc.start()
    signals = open_signals(tmp_path / name)
    signals.probe(np.arange(100))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 500 * 20_000 * 8 / 3
    write_signals(signals, tmp_path / "copy.zarr")
    for collection in (signals, open_signals(tmp_path / "copy.zarr")):
        for found, record in zip(collection.records(), records, strict=True):
            assert_array_equal(found[0], record)


def test_a_short_record_that_starts_like_a_comment_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("#1,0.5,1.5\n" + "#2,0.5,1.5,2.5,0.5\n" * 3)
    assert open_signals(tmp_path / "a.csv").labels.tolist() == ["#1", "#2", "#2", "#2"]


def test_pictures_are_signals_in_folders_of_classes_and_else_slices(tmp_path):
    (tmp_path / "a").mkdir()
    Image.new("L", (9, 9)).save(tmp_path / "a/1.png")
    assert (holds_signals(tmp_path), holds_signals(tmp_path / "a")) == (True, False)


def test_an_empty_row_is_a_record_unless_it_parts_a_title_from_the_table(tmp_path):
    (tmp_path / "a.csv").write_text("Beats,,\n,,\n1,0.5,1.5\n,,\n2,0.5,2.5\n")
    assert open_signals(tmp_path / "a.csv").table.empty_rows == (1,)
