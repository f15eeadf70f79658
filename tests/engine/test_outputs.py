"""Running again is safe."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import dask.array
import numpy as np
import pytest
import zarr

import dwsc
from dwsc.base.boxes import Box
from dwsc.engine.blockwise.planning import plan_blocks
from dwsc.engine.copying import copy_recipe
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import Journal, resuming
from dwsc.engine.outputs import produce
from dwsc.engine.status import status
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.opening import as_scan, as_volume


@pytest.fixture
def segment(segmenter, scan_store):
    return partial(segmenter.segment, scan_store, block_shape=32)


@pytest.mark.parametrize("name", ["labels.zarr", "labels.nii.gz"])
def test_a_finished_output_is_reused_and_another_job_s_is_kept(segment, expected, tmp_path, name):
    output = tmp_path / name
    assert segment(output) == (18, 0)
    assert segment(output) == (0, 18)
    with pytest.raises(dwsc.InputError, match="another input, model or settings"):
        segment(output, clean=False)
    np.testing.assert_array_equal(dwsc.open_volume(output), expected)
    assert segment(output, clean=False, overwrite=True) == (18, 0)
    assert (dwsc.open_volume(output).values != expected).any()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_changed_input_is_not_taken_for_the_old_one(segmenter, scan_store, tmp_path):
    scan = shutil.copytree(scan_store, tmp_path / "scan.zarr")
    segmenter.segment(scan, tmp_path / "labels.zarr")
    zarr.open_group(scan)["0"][0, 0, 0] = 7
    with pytest.raises(dwsc.InputError, match="another input"):
        segmenter.segment(scan, tmp_path / "labels.zarr")


@pytest.mark.parametrize("value", [0, 3])
def test_an_edited_store_is_kept(segment, tmp_path, value):
    segment(tmp_path / "labels.zarr")
    zarr.open_group(tmp_path / "labels.zarr")["0"][:32, :32, :32] = value
    with pytest.raises(dwsc.InputError, match="has changed since"):
        segment(tmp_path / "labels.zarr")


def test_an_edited_file_is_kept(segment, tmp_path):
    segment(output := tmp_path / "labels.nii")
    output.write_bytes(output.read_bytes()[:-1] + b"\2")
    with pytest.raises(dwsc.InputError, match="has changed since"):
        segment(output)


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize(
    ("file", "size"), [("0/c/0/1/1", 40), ("0/c/1/2/2", 0), ("records/blocks/c/0/0/0", 3)]
)
def test_damage_is_found_and_only_it_is_redone(segment, tmp_path, clean, file, size):
    segment(output := tmp_path / "labels.zarr", clean=clean)
    whole = dwsc.open_volume(output).values
    (output / file).write_bytes((output / file).read_bytes()[:size])
    assert status(output)["complete"]
    assert status(output, verify=True) == {
        "unit": "blocks",
        "done": 17,
        "total": 18,
        "complete": False,
        "edited": False,
    }
    assert segment(output, clean=clean) == (1, 17)
    np.testing.assert_array_equal(dwsc.open_volume(output), whole)


@pytest.mark.parametrize("name", ["labels.zarr", "labels.nii.gz"])
@pytest.mark.parametrize("step", ["Segmenting", "Finding components", "Refining"])
def test_an_interrupted_output_is_not_readable_and_resumes(segment, expected, tmp_path, name, step):
    def interrupt(current, done, total):
        if (current, done) == (step, 9):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dwsc.Engine(workers=1, progress=interrupt):
        segment(tmp_path / name)
    with pytest.raises(dwsc.InputError, match=r"partial|does not exist"):
        dwsc.open_volume(tmp_path / name)
    scored, progress = 9 if step == "Segmenting" else 18, status(tmp_path / name)
    assert (progress["done"], progress["complete"]) == (scored, False)
    assert segment(tmp_path / name) == (18 - scored, scored)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / name), expected)


@pytest.mark.parametrize("lost", ["records", "0", "zarr.json"])
def test_a_store_whose_creation_was_cut_short_is_not_in_the_way(segment, expected, tmp_path, lost):
    def interrupt(*progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dwsc.Engine(progress=interrupt):
        segment(output := tmp_path / "labels.zarr")
    shutil.rmtree(output / "records")
    if lost != "records":
        shutil.rmtree(output / "0")
    if lost == "zarr.json":
        (output / lost).rename(output / "zarr.0123.partial")
    segment(output)
    np.testing.assert_array_equal(dwsc.open_volume(output), expected)


def test_two_runs_on_one_output_take_turns(segment, expected, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(segment, [tmp_path / "labels.zarr"] * 3))
    assert sorted(results) == [(0, 18), (0, 18), (18, 0)]
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "labels.zarr"), expected)


def test_a_4096_cube_is_planned_in_about_one_task_a_block(segmenter, tmp_path):
    zarr.create_array(
        tmp_path / "cube.zarr", shape=(4096,) * 3, chunks=(128,) * 3, dtype="i2", fill_value=-1000
    )
    totals = []

    def stop(step, done, total):
        totals.append(total)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), dwsc.Engine(progress=stop):
        segmenter.segment(as_volume(tmp_path / "cube.zarr", 2), tmp_path / "labels.zarr")
    assert totals == [status(tmp_path / "labels.zarr")["total"]]
    assert 256 <= totals[0] <= 512


@pytest.mark.parametrize("seed", range(20))
def test_planned_blocks_are_whole_chunks_within_the_memory_limit(seed):
    rng = np.random.default_rng(seed)
    shape, allowed = tuple(rng.integers(1, 3000, 3).tolist()), rng.integers(128**2, 600**2)
    block = plan_blocks(
        shape,
        (128,) * 3,
        (512,) * 3,
        lambda block: block[1] * block[2],
        allowed,
        rng.integers(1, 50),
    )
    assert block[1] * block[2] <= allowed
    assert not np.remainder(block, 128).any()
    assert sum(piece.size for piece in Box.whole(shape).split(block)) == np.prod(shape)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_large_image_is_copied_in_few_chunks_and_bounded_blocks(channels):
    image = dask.array.zeros((*channels, 1, 20_000, 20_000), dtype="u1", chunks=4096)
    recipe = copy_recipe(as_scan(image))
    with dwsc.Engine(workers=2, memory_limit="1GB"):
        plan = recipe.plan()
    assert len(Box.whole((1, 20_000, 20_000)).split(plan.chunks)) <= 1600
    assert 4 <= recipe.count_blocks(plan) <= 100
    assert recipe.memory(plan.block_shape) <= 350e6


def test_the_labels_of_a_wide_image_have_every_coarser_level(tmp_path):
    labels = np.random.default_rng(0).integers(0, 3, (1, 2100, 2300), dtype="u1")
    dwsc.write_volume(dwsc.open_volume(labels).assign_attrs(names={1: "a"}), tmp_path / "l.zarr")
    store = zarr.open_group(tmp_path / "l.zarr")
    assert store["0"].chunks == (1, 256, 256)
    for level in range(6):
        np.testing.assert_array_equal(store[str(level)], labels[:, :: 2**level, :: 2**level])


def test_a_store_that_finder_has_shown_is_still_complete(segment, tmp_path):
    segment(output := tmp_path / "labels.zarr")
    for folder in ("", "0", "1", "records/blocks/c/0"):
        (output / folder / ".DS_Store").write_bytes(b"12345678")
    assert segment(output) == (0, 18)


@dataclass
class Squarer:
    calls: list
    fails_at: int | None
    identity = "squarer"

    def __call__(self, number):
        if number == self.fails_at:
            time.sleep(0.05)
            raise OSError("interrupted")
        self.calls.append(number)
        return {"square": np.array([number**2]), "box": Box.whole((number,))}


def test_finished_tasks_are_not_run_again(tmp_path):
    first, second = Squarer([], 5), Squarer([], None)
    with (
        pytest.raises(OSError, match="interrupted"),
        dwsc.Engine(workers=1),
        resuming(tmp_path / "model", Evidence("squares")),
    ):
        run_tasks("Squaring", first, range(12))
    assert status(tmp_path / "model")["done"] == len(first.calls) > 0
    with resuming(tmp_path / "model", Evidence("squares")):
        results = run_tasks("Squaring", second, range(12))
    assert sorted(first.calls + second.calls) == [*range(12)]
    assert [result["square"].item() for result in results] == [number**2 for number in range(12)]
    assert not list(tmp_path.iterdir())


def test_the_journal_loads_only_whole_plain_data(tmp_path):
    journal = Journal(tmp_path)
    for key, result in {
        "plain": [np.float32(2)],
        "code": partial(print),
        "cut": np.arange(99),
    }.items():
        journal.save(key, result)
    cut = next(tmp_path.glob("cut*"))
    cut.write_bytes(cut.read_bytes()[:-9])
    assert journal.load(["plain", "code", "cut", "absent"]) == {"plain": [2]}


def test_scans_that_agree_in_name_size_and_time_are_told_apart(segmenter, phantom, tmp_path):
    for folder, scan in [("a", phantom[0]), ("b", phantom[0] + np.int16(1))]:
        dwsc.write_volume(scan, tmp_path / folder / "ct.nii")
        os.utime(tmp_path / folder / "ct.nii", (0, 0))
    segmenter.segment(tmp_path / "a/ct.nii", tmp_path / "labels.nii")
    with pytest.raises(dwsc.InputError, match="another input"):
        segmenter.segment(tmp_path / "b/ct.nii", tmp_path / "labels.nii")


def test_a_damaged_coarser_level_is_made_again(segment, expected, tmp_path):
    segment(output := tmp_path / "labels.zarr")
    (output / "1/c/0/0/0").write_bytes(b"")
    assert not status(output, verify=True)["complete"]
    assert segment(output) == (0, 18)
    np.testing.assert_array_equal(zarr.open_group(output)["1"], expected[::2, ::2, ::2])


@pytest.mark.parametrize(("name", "value"), [("a.png", 0.5), ("a.jpg", 1), ("a.tif", 2**60)])
def test_an_output_that_is_refused_for_its_values_leaves_nothing(tmp_path, name, value):
    recipe = copy_recipe(as_volume(np.full((40, 50), value)))
    with pytest.raises(dwsc.InputError, match="End"):
        produce(recipe, tmp_path / name, block_shape=32)
    assert not list(tmp_path.iterdir())
