"""Strokes behave as an array, and are never lost."""

import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image

import dwsc
from dwsc.io.volumes.collections import list_scans
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.opening import as_scan
from dwsc.segmentation.live.opening import open_saved_strokes, strokes_beside
from dwsc.segmentation.live.strokes import Strokes

SHAPE = (67, 70, 93)


@pytest.fixture
def scan(tmp_path):
    path = tmp_path / "scan.nii.gz"
    dwsc.write_volume(dwsc.open_volume(np.zeros(SHAPE, np.int16), (2, 1, 1)), path)
    return path


def contents(path):
    files = [path] if path.is_file() else sorted(path.rglob("*"))
    return [(file, file.read_bytes()) for file in files if file.is_file()]


def random_index(rng):
    def part(size):
        start, stop = rng.integers(-size - 3, size + 3, 2).tolist()
        step = rng.choice([1, 1, 1, 3, -1, -2])
        choices = [slice(start, stop, step), slice(None), int(rng.integers(-size, size))]
        return [*choices, rng.permutation(size)[:5]][rng.integers(4)]

    parts = tuple(map(part, SHAPE))
    return [parts, parts[:2], (..., parts[2]), rng.random(SHAPE) < 0.001][rng.integers(4)]


def test_strokes_are_indexed_as_numpy_arrays_are():
    rng = np.random.default_rng(0)
    strokes, array = Strokes(Grid.bare(SHAPE)), np.zeros(SHAPE, np.uint16)
    for _ in range(120):
        key = random_index(rng)
        values = rng.integers(4, size=np.shape(array[key])[rng.integers(3) :])
        strokes[key] = array[key] = values
        key = random_index(rng)
        np.testing.assert_array_equal(strokes[key], array[key], strict=True)
    np.testing.assert_array_equal(strokes, array)
    strokes[...] = 0
    assert not strokes.chunks


def test_an_image_takes_two_indices_or_three():
    strokes, array = Strokes(Grid.bare((1, 20, 30))), np.zeros((20, 30))
    strokes[5:9, 10:20] = array[5:9, 10:20] = 1
    strokes[array == 0] = array[array == 0] = 2
    strokes[0, 3, 4] = array[3, 4] = 3
    np.testing.assert_array_equal(strokes[0], array)


@pytest.mark.parametrize("value", [-1, 0.5, 70_000, np.nan, "liver"])
def test_what_is_no_label_is_refused(value):
    strokes = Strokes(Grid.bare(SHAPE))
    with pytest.raises(dwsc.InputError, match="whole numbers"):
        strokes[0, 0, :2] = [1, value]
    with pytest.raises(IndexError):
        strokes[67] = 1
    assert not strokes.chunks


def test_a_huge_scan_costs_only_its_strokes(tmp_path):
    zarr.create_array(tmp_path / "huge.zarr", shape=(4096,) * 3, chunks=(128,) * 3, dtype="i2")
    live = dwsc.LiveSegmenter(tmp_path / "huge.zarr", tmp_path / "strokes.zarr")
    live.labels[[0, 4095], [0, 4095], [0, 4095]] = 1
    assert sum(len(content) for _, content in contents(tmp_path / "strokes.zarr")) < 5000
    assert live.labels[-1, -1, -3:].tolist() == [0, 0, 1]


def test_strokes_outlast_a_kill_and_are_plain_ome_zarr(scan, tmp_path):
    store = tmp_path / "strokes.zarr"
    script = (
        "import dwsc, os, sys\n"
        "live = dwsc.LiveSegmenter(*sys.argv[1:])\n"
        "live.labels.name_class(300, 'pore', (1, 2, 3))\n"
        "live.labels[60:66, 5, 50:80] = 300\n"
        "live.labels[64:] = 0\n"
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, scan, store]).returncode == -signal.SIGKILL
    expected = np.zeros(SHAPE)
    expected[60:64, 5, 50:80] = 300

    np.testing.assert_array_equal(dwsc.LiveSegmenter(scan, store).labels, expected)
    np.testing.assert_array_equal(zarr.open_array(store / "0", mode="r")[:], expected)
    Image.from_zarr(zarr.open_group(store, mode="r"))
    opened = dwsc.open_volume(store)
    assert opened.attrs == {"names": {300: "pore"}, "colours": {300: (1, 2, 3)}}
    assert opened.z.step == 2


def test_two_paintings_in_one_store_keep_each_others_strokes(scan, tmp_path):
    first, second = (dwsc.LiveSegmenter(scan, tmp_path / "s.zarr").labels for _ in range(2))
    first[0, 0, 0] = 1
    second[0, 0, 1] = 2
    assert dwsc.open_volume(tmp_path / "s.zarr").values[0, 0, :3].tolist() == [1, 2, 0]


def test_a_damaged_chunk_is_named(scan, tmp_path):
    dwsc.LiveSegmenter(scan, tmp_path / "s.zarr").labels[0, 0, 70] = 1
    chunk = tmp_path / "s.zarr/0/c/0/0/1"
    chunk.write_bytes(chunk.read_bytes()[:-3])
    with pytest.raises(dwsc.InputError, match="0/0/1 is damaged"):
        dwsc.LiveSegmenter(scan, tmp_path / "s.zarr")


@pytest.mark.parametrize("name", ["labels.seg.nrrd", "labels.zarr"])
def test_other_labels_are_copied_and_never_changed(scan, tmp_path, name):
    labels = dwsc.open_volume(scan).compute().astype(np.uint8).assign_attrs(names={5: "liver"})
    labels[3:9, 4:30, 5] = 5
    dwsc.write_volume(labels.isel(y=slice(None, None, -1)), tmp_path / name)
    before = contents(tmp_path / name)

    in_memory = dwsc.LiveSegmenter(scan, tmp_path / name).labels
    saved = open_saved_strokes(as_scan(scan), scan, tmp_path / name)
    for strokes in (in_memory, saved):
        np.testing.assert_array_equal(strokes, labels)
        assert strokes.layout.names == {5: "liver"}
        strokes[4] = 1

    assert contents(tmp_path / name) == before
    assert saved.store.path == tmp_path / "labels.strokes.zarr"
    assert (open_saved_strokes(as_scan(scan), scan, tmp_path / name)[4] == 1).all()


def test_strokes_are_neither_a_slice_nor_a_scan_of_their_folder(scan, tmp_path):
    slices = [tmp_path / "slices" / f"{number}.png" for number in range(3)]
    for path in slices:
        dwsc.write_volume(np.zeros((8, 9), np.uint8), path)
    for image in (scan, slices[0]):
        open_saved_strokes(as_scan(image), image, None)
    assert dwsc.open_volume(tmp_path / "slices").shape == (3, 8, 9)
    listing = list_scans(tmp_path)
    assert listing.scans == [scan, tmp_path / "slices"]
    assert "strokes" in listing.ignored[tmp_path / "scan.strokes.zarr"]


def test_the_structures_of_a_dicom_study_start_a_painting(data, tmp_path):
    study = shutil.copytree(data / "formats/dicom/ct_rtstruct_sts002", tmp_path / "study")
    for _ in range(2):
        strokes = open_saved_strokes(as_scan(study), study, study)
        assert np.count_nonzero(strokes) == 17_090


def test_a_store_must_suit_its_scan(scan, tmp_path):
    dwsc.LiveSegmenter(scan, tmp_path / "s.zarr")
    for other in (np.zeros((5, 6, 7)), dwsc.open_volume(np.zeros(SHAPE), 3)):
        with pytest.raises(dwsc.InputError, match="another shape or place"):
            dwsc.LiveSegmenter(other, tmp_path / "s.zarr")
    with pytest.raises(dwsc.InputError, match=r"does not exist.*\.zarr"):
        dwsc.LiveSegmenter(scan, tmp_path / "typo.nii.gz")
    with pytest.raises(dwsc.InputError, match="cannot be saved"):
        dwsc.LiveSegmenter(scan, scan.parent / "s.zarr/zarr.json/inner.zarr")


@pytest.mark.parametrize(
    ("source", "store"),
    [
        ("ct.nii.gz", "ct.strokes.zarr"),
        ("study", "study.strokes.zarr"),
        ("scan.h5/entry/data", "scan-entry-data.strokes.zarr"),
        ("scan.ome.zarr/1", "scan-1.strokes.zarr"),
    ],
)
def test_the_store_lies_beside_its_scan(tmp_path, source, store):
    assert strokes_beside(tmp_path / source) == tmp_path / store
