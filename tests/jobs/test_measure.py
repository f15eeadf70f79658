"""`dwsc measure`: its files, folders of scans, running again, and bad input."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import dwsc
from dwsc.io.tables.number_rows import text_of_rows
from dwsc.objects.measuring import inventory

SHAPE = (14, 22, 26)


def scan(seed, voxel_size=(2, 1, 1), names=None):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=SHAPE), 1)
    labels = ((noise > 0.2) + 2 * (noise < -0.2)).astype(np.uint8)
    image = dwsc.open_volume(rng.normal(100 * labels, 5).astype(np.float32), voxel_size)
    names = names or {1: "pore", 2: "=grain, hard"}
    return image, dwsc.open_volume(labels, voxel_size).assign_attrs(names=names)


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        image, labels = scan(seed)
        dwsc.write_volume(image, f"images/{name}.nii.gz")
        dwsc.write_volume(labels, f"labels/{name}.nrrd")
    return tmp_path


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_gives_the_rows_of_its_scans(cohort, run, ending):
    arguments = "labels", "--image", "images", "--by", "object", "--objects", "objects"
    result = run("measure", *arguments, "-o", f"table.{ending}").result
    table = getattr(pd, f"read_{ending}")(f"table.{ending}")
    assert list(table)[:5] == ["scan", "class", "object", "voxels", "volume_mm3"]
    assert result["rows"] == len(table) == sum(row["objects"] for row in result["classes"])
    assert set(table["class"]) == {"pore", "'=grain, hard" if ending == "csv" else "=grain, hard"}
    for seed, name in enumerate("abc"):
        image, labels = scan(seed)
        alone = dwsc.measure(labels, image, by="object").iloc[:, 2:]
        rows = table[table["scan"] == name].iloc[:, 2:]
        np.testing.assert_allclose(rows.astype(float), alone.astype(float), rtol=1e-8, atol=1e-12)
        numbers = dwsc.open_volume(f"objects/{name}.nii.gz").values
        np.testing.assert_array_equal(np.bincount(numbers.ravel())[1:], rows["voxels"])
    assert not list(cohort.glob(".*journal*"))


def test_numbers_are_written_to_nine_digits():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    numbers = np.r_[numbers, 0, 0.99999999996, 9.9999999996e-7, 2**42, -3, 0.1, 999999999.9]
    text = text_of_rows([b""], np.zeros(len(numbers), int), numbers[:, None])
    written = [float(line[1:]) for line in text.split()]
    np.testing.assert_allclose(written, numbers, rtol=5.1e-9)
    assert written[-4] == 2**42


def test_a_bad_scan_is_listed_and_done_once_repaired(cohort, run):
    shutil.move("images/b.nii.gz", "b.nii.gz")
    arguments = "measure", "labels", "--image", "images", "-o", "table.csv"
    [failure] = run(*arguments, status=1).result["failures"]
    assert failure["scan"] == "b" and "no single image" in failure["error"]
    assert set(pd.read_csv("table.csv")["scan"]) == {"a", "c"}
    assert list(dwsc.measure("labels", "images").attrs["failures"]) == ["b"]
    shutil.move("b.nii.gz", "images/b.nii.gz")
    run(*arguments)
    assert set(pd.read_csv("table.csv")["scan"]) == {"a", "b", "c"}


def test_scans_in_a_folder_each_find_their_images(cohort):
    for name in "ab":
        (cohort / "cases" / name).mkdir(parents=True)
        shutil.copy(f"images/{name}.nii.gz", f"cases/{name}/ct.nii.gz")
        shutil.copy(f"labels/{name}.nrrd", f"cases/{name}/organs.nrrd")
    table = dwsc.measure(sorted(cohort.glob("cases/*/organs.nrrd")), "cases")
    assert table["scan"].unique().tolist() == ["a", "b"]
    np.testing.assert_array_equal(table["mean"], dwsc.measure("labels", "images")["mean"][:4])


def test_every_scan_has_a_row_for_every_class():
    image, labels = scan(0, "5um")
    table = dwsc.measure({"full": labels, "empty": np.zeros(SHAPE, int)}, image)
    assert table["class"].tolist() == ["pore", "=grain, hard"] * 2
    assert table["volume_um3"].tolist()[1:] == [pytest.approx(125 * (labels == 2).sum()), 0, 0]
    assert table["mean"].isna().tolist() == [False, False, True, True]
    assert dwsc.measure(labels, classes="pore,9")["class"].tolist() == ["pore", "9"]
    assert list(dwsc.measure(0 * labels, by="object"))[:4] == ["scan", "class", "object", "voxels"]


def test_a_folder_of_images_is_a_stack_unless_asked(tmp_path):
    for z in range(3):
        dwsc.write_volume(np.ones((4, 5), np.uint8), tmp_path / f"slice{z}.png")
    assert dwsc.measure(tmp_path)["volume_voxels"].tolist() == [60]
    assert dwsc.measure(tmp_path, stack=False)["area_voxels"].tolist() == [20, 20, 20]


def test_running_again_is_safe(cohort, run):
    arguments = "measure", "labels/a.nrrd", "-o", "table.csv", "--meshes", "meshes"
    first = run(*arguments).result
    assert run(*arguments).result == first | {"reused": True}
    (cohort / "meshes/pore.stl").unlink()
    assert run(*arguments).result == first and (cohort / "meshes/pore.stl").exists()
    assert "other inputs or settings" in run(*arguments, "--by", "object", status=2).log
    run(*arguments, "--by", "object", "--overwrite")
    assert not (cohort / "meshes/pore.stl").exists() and list(cohort.glob("meshes/pore-*.stl"))

    (cohort / "table.csv").write_text("my notes")
    assert "has changed" in run(*arguments, "--by", "object", status=2).log
    assert (cohort / "table.csv").read_text() == "my notes"


def test_an_interrupted_run_does_only_the_rest(cohort, run, monkeypatch):
    calls = []
    find = inventory.components_and_contacts

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 20:
            raise OSError("The disk is full")
        return find(*arguments)

    monkeypatch.setattr(inventory, "components_and_contacts", fail_once)
    arguments = "measure", "labels/a.nrrd", "--by", "object", "--block-shape", 8, "--workers", 1
    run(*arguments, "-o", "resumed.csv", status=1)
    assert run("status", "resumed.csv").result["done"] == 19
    run(*arguments, "-o", "resumed.csv")
    assert len(calls) == 2 * 3 * 4 + 1
    run(*arguments, "-o", "straight.csv")
    assert (cohort / "resumed.csv").read_bytes() == (cohort / "straight.csv").read_bytes()


def test_a_cluster_gives_the_same_table_and_objects(cohort, run, cluster):
    options = {"by": "object", "block_shape": 12}
    expected = dwsc.measure("labels", "images", objects="here", output="here.csv", **options)
    with dwsc.Engine(scheduler=cluster.address):
        one = dwsc.measure("labels/a.nrrd", "images/a.nii.gz", objects="a.zarr", **options)
        dwsc.measure("labels", "images", output="there.csv", **options)
    pd.testing.assert_frame_equal(one, expected[expected["scan"] == "a"], check_exact=True)
    np.testing.assert_array_equal(dwsc.open_volume("a.zarr"), dwsc.open_volume("here/a.nii.gz"))
    assert (cohort / "here.csv").read_bytes() == (cohort / "there.csv").read_bytes()


def test_textures_are_means_of_the_features_in_common_bins():
    image, labels = scan(0)
    scans = {"plain": labels, "turned": labels.transpose("y", "x", "z"), "brighter": labels}
    images = {"plain": image, "turned": image.transpose("y", "x", "z"), "brighter": image + 500}
    table = dwsc.measure(scans, images, texture=True).set_index(["scan", "class"])
    textures = table.filter(like="texture_")
    np.testing.assert_allclose(textures.to_numpy().reshape(6, -1, 10).sum(axis=2), 1, atol=1e-4)
    np.testing.assert_array_equal(textures.loc["plain"], textures.loc["turned"])
    grey = textures.iloc[:, :10]
    assert grey.loc["plain"].iloc[:, -3:].sum().sum() == 0 < grey.loc["brighter"].iloc[0, -3:].sum()

    by_object = dwsc.measure(labels, image, texture=True, by="object")
    in_blocks = dwsc.measure(labels, image, texture=True, by="object", block_shape=(7, 11, 13))
    pd.testing.assert_frame_equal(in_blocks, by_object, check_exact=True)


def test_a_texture_is_the_mean_of_the_voxels_features(monkeypatch):
    image, labels = scan(0)
    edges = np.linspace(-30, 30, 9, dtype=np.float32)
    for module in ("features", "measuring.texture"):
        fixed = lambda responses, bins: np.tile(edges, (responses.shape[1], 1))  # noqa: E731
        monkeypatch.setattr(f"dwsc.segmentation.{module}.quantile_edges", fixed)
    expected = dwsc.texture_features(image).values[:, labels.values == 1].mean(axis=1)
    found = dwsc.measure(labels, image, texture=True).filter(like="texture_").iloc[0]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_report_shows_sizes_and_objects(cohort, run):
    run("measure", "labels/a.nrrd", "-o", "table.csv", "--report", "report.html")
    page = (cohort / "report.html").read_text()
    assert page.count("<img") == 2 and "=grain, hard" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("labels -o table.xlsx", ".csv or .parquet"),
        ("labels -o t.csv --texture", "--image"),
        ("labels -o t.csv --objects o.nii.gz", "must be a folder"),
        ("labels/a.nrrd -o t.csv --objects labels/a.nrrd --overwrite", "overlaps the input"),
        ("labels -o t.csv --split --instances", "leave out --split"),
        ("labels -o t.csv --split-neck 0.5", "need --split"),
        ("labels -o t.csv --profile z --by object", "a run of its own"),
        ("labels/a.nrrd -o t.csv --classes bone", "use one of pore"),
        ("images/a.nii.gz -o t.csv", "labels are whole numbers"),
        ("nothing.nii -o t.csv", "does not exist"),
    ],
)
def test_mistakes_are_refused(cohort, run, arguments, message):
    assert message in run("measure", *arguments.split(), status=2).log
    assert not (cohort / "t.csv").exists()


def test_the_example_job_runs(cohort, run):
    jobs = shutil.copytree(Path(__file__).parents[2] / "jobs", cohort / "jobs")
    shutil.copytree("labels", "dwsc-demo/results")
    shutil.copytree("images", "dwsc-demo/inbox")
    assert run("run", jobs / "measure.toml").result["scans"] == 3
    assert "mean" in pd.read_csv("dwsc-demo/objects.csv")


def test_meshes_may_lie_beside_the_table_and_the_labels(cohort, run):
    run("measure", "labels/a.nrrd", "-o", "table.csv", "--meshes", ".")
    assert (cohort / "pore.stl").exists()
