"""Scans with channels: as arrays, chosen by `channels`, and joined from several files."""

import shutil
from pathlib import Path

import dask.array
import numpy as np
import pytest
import SimpleITK
import xarray
from scipy.spatial.transform import Rotation

import dwsc
from dwsc.io.joined_paths import parts_of
from dwsc.io.tables.scan_lists import read_path_pairs
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.opening import as_scan, open_any, open_pair
from dwsc.io.volumes.volume import volume_in_memory

STAINS = ["DAPI", "GFP", "488"]
CT_GRID = Grid.from_axes((12, 20, 24), STANDARD_AXES * (2.0, 1.0, 1.0), (11.0, 9.0, -10.0))
TURN = Rotation.from_euler("xyz", (10, -20, 30), degrees=True).as_matrix()
PET_GRIDS = {
    "coarser": Grid.from_axes((7, 6, 8), STANDARD_AXES * (3.0, 2.7, 2.7), (10.3, 8.1, -9.2)),
    "finer": Grid.from_axes((30, 50, 40), STANDARD_AXES * (0.7, 0.4, 0.45), (9.1, 9.9, -9.2)),
    "reordered": Grid.from_axes((9, 8, 10), np.diag([2.3, -2.1, 1.9]), (-10.2, 8.3, -9.1)),
    "oblique": Grid.from_axes((9, 10, 11), TURN @ STANDARD_AXES * 2.5, (6.1, 17.3, -9.2)),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(shape, dtype="int16", seed=0):
    return np.random.default_rng(seed).uniform(0, 250, shape).astype(dtype)


def save(path, voxels, grid=CT_GRID):
    dwsc.write_volume(volume_in_memory(voxels, grid), path)
    return voxels


def voxels_of(volume):
    return volume.read(volume.box)


@pytest.fixture
def stained():
    return xarray.DataArray(noise((3, 4, 6, 8)), {"c": STAINS}, ("c", "z", "y", "x"))


@pytest.mark.parametrize("wrap", [np.asarray, dask.array.from_array])
def test_an_array_of_four_axes_has_channels(wrap):
    voxels = noise((2, 4, 6, 8))
    scan = dwsc.open_volume(wrap(voxels), 2)
    assert scan.dims == ("c", "z", "y", "x")
    assert scan.c.values.tolist() == ["0", "1"]
    assert np.array_equal(scan, voxels)
    assert dwsc.open_volume(wrap(voxels[:1])).dims == ("z", "y", "x")


@pytest.mark.parametrize(
    ("selection", "index", "names"),
    [
        (lambda scan: scan.isel(c=[2, 0]), [2, 0], ("488", "DAPI")),
        (lambda scan: scan.isel(c=slice(None, None, -1)), [2, 1, 0], ("488", "GFP", "DAPI")),
        (lambda scan: scan.sel(c="GFP"), 1, ("0",)),
        (lambda scan: scan.sel(c=["GFP"]), 1, ("0",)),
        (lambda scan: scan.drop_sel(c="GFP"), [0, 2], ("DAPI", "488")),
        (lambda scan: scan.transpose("z", "y", "x", "c"), [0, 1, 2], ("DAPI", "GFP", "488")),
    ],
)
def test_selections_along_c_are_honoured(stained, selection, index, names):
    scan = as_scan(selection(dwsc.open_volume(stained, 2)))
    assert scan.layout.channels == names
    assert np.array_equal(voxels_of(scan), stained.values[index])


@pytest.mark.parametrize("channels", ["2,0", "2, 0", [2, 0], ["488", "dapi"], "488,0"])
def test_channels_are_chosen_by_number_or_name(stained, channels):
    scan = as_scan(stained, channels=channels)
    assert scan.layout.channels == ("488", "DAPI")
    assert np.array_equal(voxels_of(scan), stained.values[[2, 0]])


def test_each_choice_of_channels_has_its_own_identity(stained):
    choices = [None, 0, 1, "0,1", "1,0"]
    assert len({as_scan(stained, channels=choice).identity for choice in choices}) == len(choices)


@pytest.mark.parametrize("channels", [3, -1, "red", "0,0", "", []])
def test_a_wrong_choice_of_channels_is_refused(stained, channels):
    with pytest.raises(dwsc.InputError, match="`channels`"):
        as_scan(stained, channels=channels)


def test_channels_is_never_without_effect(run):
    save("a.nii", noise(CT_GRID.shape) % 2)
    Path("table.csv").write_text("width,height,depth,label\n1,4,2,a\n2,3,5,b\n")
    for command in ["info a.nii", "info table.csv", "ingest a.nii b.zarr", "score a.nii a.nii"]:
        refusal = run(*command.split(), "--channels", "1", status=2)
        assert "--channels" in refusal.result["error"]


def test_files_on_one_grid_are_joined_without_loss():
    ct = save("ct.nii.gz", -noise(CT_GRID.shape))
    counts = save("counts.nrrd", noise(CT_GRID.shape, "uint16", seed=1) * 250)
    for source in [
        "ct.nii.gz+counts.nrrd",
        ("ct.nii.gz", Path("counts.nrrd")),
        ["ct.nii.gz", counts],
    ]:
        scan = dwsc.open_volume(source)
        assert scan.dtype == np.int32
        assert np.array_equal(scan, [ct, counts])
    assert open_any("ct.nii.gz+counts.nrrd").paths == (Path("ct.nii.gz"), Path("counts.nrrd"))


def test_a_part_may_have_channels_of_its_own(stained):
    scan = as_scan([stained.values[0], stained])
    assert scan.layout.channels == ("0", "1", "2", "3")
    assert np.array_equal(voxels_of(scan), stained.values[[0, 0, 1, 2]])


@pytest.mark.parametrize("name", PET_GRIDS)
def test_another_grid_is_interpolated_as_itk_does_and_alike_in_any_box(name):
    save("ct.nrrd", noise(CT_GRID.shape))
    save("pet.nrrd", noise(PET_GRIDS[name].shape, "float32", seed=1), PET_GRIDS[name])
    ct, pet = SimpleITK.ReadImage("ct.nrrd"), SimpleITK.ReadImage("pet.nrrd")
    moved = SimpleITK.Resample(pet, ct, SimpleITK.Transform(), SimpleITK.sitkLinear, np.nan)
    expected = SimpleITK.GetArrayFromImage(moved)
    assert 0.05 < np.isnan(expected).mean() < 0.8

    scan = as_scan("ct.nrrd+pet.nrrd")
    whole = voxels_of(scan)
    assert np.mean(np.isnan(whole[1]) != np.isnan(expected)) < 0.001
    assert np.nanmax(np.abs(whole[1] - expected)) < 0.3
    for box in scan.box.split((5, 1, 7)) + scan.box.split((1, 20, 1)):
        assert np.array_equal(scan.read(box), whole[(..., *box.slices)], equal_nan=True)


def test_a_flipped_and_cropped_channel_keeps_its_values():
    ct = dwsc.open_volume(volume_in_memory(noise(CT_GRID.shape), CT_GRID))
    joined = dwsc.open_volume([ct, ct[2:, ::-1]]).values
    assert np.isnan(joined[1, :2]).all()
    assert np.array_equal(joined[1, 2:], ct[2:])


def test_files_that_cannot_be_aligned_are_refused():
    save("ct.nii", noise(CT_GRID.shape))
    save("far.nii", noise(CT_GRID.shape), Grid.from_axes(CT_GRID.shape, STANDARD_AXES, 500))
    np.save("bare.npy", noise((5, 6, 7)))
    for source, message in [
        ("ct.nii+far.nii", r"far\.nii lies outside ct\.nii"),
        ("ct.nii+bare.npy", "no geometry"),
        ("ct.nii+lost.nii", r"^lost\.nii does not exist"),
        ("+".join(["ct.nii"] * 40), "40 channels"),
    ]:
        with pytest.raises(dwsc.InputError, match=message):
            dwsc.open_volume(source)
    with pytest.raises(dwsc.InputError, match="labels and masks have one"):
        open_pair("ct.nii", "ct.nii+ct.nii")


def test_a_plus_sign_may_belong_to_a_name():
    for name in ["t1/a", "t1+c/a", "c/a", "a", "b", "a+b", "cells.h5", "CD4+/a"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    for parts in [
        ["a+b"],
        ["t1+c/a"],
        ["t1+c/a", "t1+c/a", "b"],
        ["b", "a"],
        ["CD4+/a", "CD4+", "b"],
        ["cells.h5/red", "cells.h5/green", "cells.h5/blue"],
        ["cells.h5/red+green"],
    ]:
        assert parts_of("+".join(parts)) == list(map(Path, parts))


def test_every_part_counts_from_the_folder_of_its_list_or_job(run):
    ct = save("study/ct.nii", noise(CT_GRID.shape))
    pet = save("study/more/pet.nii", noise(CT_GRID.shape, seed=1))
    save("more/pet.nii", noise(CT_GRID.shape, seed=2))  # of another study
    Path("study/scans.csv").write_text("image,labels\nct.nii+more/pet.nii,ct.nii\n")
    [(image, _)] = read_path_pairs(Path("study/scans.csv"))
    assert np.array_equal(dwsc.open_volume(image), [ct, pet])

    Path("study/job.toml").write_text(
        'command = "ingest"\nsource = "ct.nii+more/pet.nii"\nstore = "pet.zarr"\nchannels = "1"'
    )
    run("run", "study/job.toml")
    assert np.array_equal(dwsc.open_volume("study/pet.zarr"), pet)
    shutil.rmtree("study/more")
    assert "does not exist" in run("run", "study/job.toml", status=2).result["error"]


@pytest.mark.parametrize("wrap", [np.asarray, xarray.DataArray, dask.array.from_array])
def test_an_opened_array_keeps_the_voxels_that_it_had(wrap):
    voxels = noise((4, 6, 8))
    given = wrap(voxels.copy(), **({"dims": tuple("zyx")} if wrap is xarray.DataArray else {}))
    opened = dwsc.open_volume(given)
    given[:] = 0
    opened.compute().values[:] = 0
    assert np.array_equal(opened, voxels)
    assert open_any(opened).identity != open_any(dwsc.open_volume(given)).identity


def test_an_array_keeps_the_unit_of_its_file():
    scan = dwsc.open_volume(noise((2, 4, 6, 8)), "5um")
    for array in (scan, scan[1, :, ::-1], scan.compute()):
        assert open_any(array).grid.unit == "um"


@pytest.mark.parametrize("ending", [".zarr", ".nii.gz", ".nrrd", ".ome.tif"])
def test_ingest_stores_joined_files_and_info_chooses_among_them(run, ending):
    save("ct.nii.gz", noise(CT_GRID.shape))
    save("pet.nii.gz", noise(PET_GRIDS["coarser"].shape, "float32"), PET_GRIDS["coarser"])
    assert run("ingest", "ct.nii.gz+pet.nii.gz", "both" + ending).result["channels"] == ["0", "1"]
    xarray.testing.assert_allclose(
        dwsc.open_volume("both" + ending), dwsc.open_volume("ct.nii.gz+pet.nii.gz"), atol=1e-5
    )
    assert run("info", "both" + ending, "--channels", "1,0").result["channels"] == ["1", "0"]
    assert run("info", "both" + ending, "--channels", "1").result["shape"] == [12, 20, 24]
