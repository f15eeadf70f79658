"""Orientations, DataArrays, alignment and the list of scans."""

import dask.array
import nibabel
import numpy as np
import pytest
import tifffile
import xarray

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.labels.alignment import aligned
from dwsc.io.tables.scan_lists import read_path_pairs
from dwsc.io.volumes.geometry import Grid, parse_spacing
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory


def test_every_orientation_has_one_standard_form(voxels, oblique, orientations):
    standard, box = oblique.orientation().standard(voxels), Box((1, 0, 2), (4, 5, 6))
    for store in orientations:
        stored, grid = store(voxels, oblique)
        orientation = grid.orientation()
        np.testing.assert_array_equal(
            orientation.standard(stored[orientation.stored_box(box).slices]), standard[box.slices]
        )
        np.testing.assert_array_equal(orientation.stored(standard), stored)
        assert orientation.standard_box(orientation.stored_box(box)) == box


def test_axis_codes_are_nibabels(voxels, orientations):
    for store in orientations:
        _, grid = store(voxels, Grid.spaced(voxels.shape, (3, 2, 1)))
        assert grid.axis_codes() == "".join(nibabel.aff2axcodes(grid.affine[:, [2, 1, 0, 3]]))


@pytest.mark.parametrize("text", ["", "0", "-1", "1,2", "3 furlongs", "2 pixel", "5ms", "nan"])
def test_a_bad_spacing_is_refused(text):
    with pytest.raises(dwsc.InputError, match="--voxel-size"):
        parse_spacing(text, "--voxel-size")


@pytest.mark.parametrize("seed", range(12))
def test_slicing_striding_and_transposing_keep_each_voxel_in_place(oblique, seed):
    rng, numbers = (
        np.random.default_rng(seed),
        np.arange(np.prod(oblique.shape)).reshape(oblique.shape),
    )
    array = dwsc.open_volume(volume_in_memory(numbers, oblique))
    cuts = {name: slice(rng.integers(1, 5), None, rng.choice([-2, -1, 1, 3])) for name in "zyx"}
    part = as_volume(
        array.isel(cuts | ({"y": 3} if seed % 3 == 0 else {})).transpose(
            *rng.permutation(list("zyx")), missing_dims="ignore"
        )
    )
    held = part.read(part.box)
    was, now = np.c_[np.unravel_index(held.ravel(), oblique.shape)], np.argwhere(held >= 0)
    np.testing.assert_allclose(
        *(
            nibabel.affines.apply_affine(g.affine, at)
            for g, at in [(oblique, was), (part.grid, now)]
        ),
        atol=1e-9,
    )


def test_bare_arrays_have_no_spacing_and_odd_ones_are_refused(voxels):
    for array in (
        voxels,
        dask.array.from_array(voxels, 4),
        xarray.DataArray(voxels.T, dims=list("xyz")),
    ):
        np.testing.assert_array_equal(dwsc.open_volume(array), voxels)
        assert not as_volume(array).grid.measured
    for array in (
        voxels[None, None],
        xarray.DataArray(voxels),
        dwsc.open_volume(voxels).isel(z=[0, 1, 5]),
    ):
        with pytest.raises(dwsc.InputError):
            as_volume(array)


def test_labels_align_from_any_orientation_and_crop(labels, orientations):
    values = labels.read(labels.box)
    cropped, expected = as_volume(dwsc.open_volume(labels)[1:4, 2:, :9]), np.zeros_like(values)
    expected[1:4, 2:, :9] = values[1:4, 2:, :9]
    for store in orientations:
        moved = volume_in_memory(*store(cropped.read(cropped.box), cropped.grid))
        np.testing.assert_array_equal(aligned(moved, labels).read(labels.box), expected)


def test_header_noise_is_accepted_and_labels_elsewhere_are_not(labels):
    values, grid = labels.read(labels.box), labels.grid
    noisy = volume_in_memory(values, grid.with_spacing((2.499999, 0.6, 0.8)))
    np.testing.assert_array_equal(aligned(noisy, labels).read(labels.box), values)
    for shift, cause in [(500, "outside"), (3, "lost its geometry")]:
        moved = Grid.from_axes(grid.shape, grid.affine[:3, :3], grid.affine[:3, 3] + shift)
        with pytest.raises(dwsc.InputError, match=cause):
            aligned(volume_in_memory(values, moved), labels)
    with pytest.raises(dwsc.InputError, match="no geometry"):
        aligned(as_volume(values[1:]), labels)


def test_labels_with_a_spacing_but_no_place_take_the_scans_grid(tmp_path, labels):
    values = labels.read(labels.box)
    tifffile.imwrite(
        tmp_path / "a.tif",
        values,
        imagej=True,
        metadata={"axes": "ZYX", "unit": "mm", "spacing": 2},
    )
    for given in (as_volume(tmp_path / "a.tif"), as_volume(values, "2mm"), as_volume(values)):
        np.testing.assert_array_equal(aligned(given, labels).read(labels.box), values)
    flipped = as_volume(dwsc.open_volume(tmp_path / "a.tif")[::-1])
    np.testing.assert_array_equal(
        aligned(as_volume(tmp_path / "a.tif"), flipped).read(labels.box), values[::-1]
    )


@pytest.mark.parametrize(
    "text",
    [
        "a.nii,b c.nii",
        "\ufeffid;Labels;Image\r\n7;b c.nii;a.nii\r\n\r\n",
        '# note\nscan\tmask\na.nii\t"b c.nii"',
    ],
)
def test_a_list_of_scans_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    assert read_path_pairs(tmp_path / "list.csv") == [(tmp_path / "a.nii", tmp_path / "b c.nii")]


@pytest.mark.parametrize(
    ("text", "cause"), [("a,b,c", "no header"), ("image,labels\na.nii,", "without an image")]
)
def test_a_faulty_list_is_refused(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(dwsc.InputError, match=cause):
        read_path_pairs(tmp_path / "list.csv")


@pytest.mark.parametrize(("units", "spacing"), [("um", 0.005), ("cm", 50), ("pixel", 7)])
def test_coordinates_are_in_their_own_unit(units, spacing):
    coordinates = {name: (name, 5 * np.arange(4), {"units": units}) for name in "yx"}
    array = xarray.DataArray(np.zeros((4, 4)), coordinates, ("y", "x"))
    np.testing.assert_allclose(as_volume(array, 7).grid.spacing, spacing)
