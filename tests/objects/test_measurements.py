"""Each column against scikit-image, SciPy, SimpleITK or plain NumPy, and in any blocks."""

import itertools
import math

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import SphericalVoronoi
from scipy.spatial.transform import Rotation
from skimage import measure

import dwsc
from dwsc.objects.measuring import inventory
from dwsc.objects.measuring.sums import PAIRS, covariances_of, geometry_fields

TURN = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
STEPS = {
    "cubic": 0.5 * np.eye(3),
    "anisotropic": np.diag([0.7, -0.9, 2.5]),
    "oblique": TURN * [0.7, 0.9, 2.5],
}


def blobs(shape=(18, 25, 31), seed=0):
    """Two classes of blobs, with specks that touch them by edges and corners."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 1.3)
    labels = (noise > noise.std()) + 3 * (noise < -noise.std())
    return np.where(rng.random(shape) < 0.03, 1, labels).astype(np.uint8)


def saved(path, voxels, steps):
    affine = nibabel.affines.from_matvec(steps, [10, -20, 5])
    nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
    return path


def columns(table, name):
    return table[[name.format(axis) for axis in "xyz"]].to_numpy()


def crofton(mask, steps):
    """The surface from the crossings of lines in 26 directions, whose steps are (x, y, z)."""
    offsets = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
    lines = offsets[:, ::-1] @ steps.T
    lengths = np.linalg.norm(lines, axis=1)
    shares = SphericalVoronoi(lines / lengths[:, None]).calculate_areas() / (4 * np.pi)
    framed = np.pad(mask, 1)
    entries = [(framed & ~np.roll(framed, offset, (0, 1, 2))).sum() for offset in offsets]
    return 4 * abs(np.linalg.det(steps)) * np.sum(shares * entries / lengths)


def check_against_itk(table, numbers, labels_path, image):
    """Compare a table by object with what ITK measures of the volume `numbers`."""
    reference = sitk.ReadImage(labels_path)
    objects = sitk.GetImageFromArray(numbers.astype(np.uint32))
    objects.CopyInformation(reference)
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(objects)
    index = list(shapes.GetLabels())
    assert table["object"].tolist() == index

    def check(ours, theirs, **tolerance):
        expected = list(map(theirs, index))
        np.testing.assert_allclose(ours, expected, **{"rtol": 1e-5, "atol": 1e-4} | tolerance)

    check(table["voxels"], shapes.GetNumberOfPixels)
    check(table["volume_mm3"], shapes.GetPhysicalSize)
    check(table["diameter_mm"] / 2, shapes.GetEquivalentSphericalRadius)
    check(columns(table, "centre_{}_mm"), shapes.GetCentroid)
    check(table["touches_border"], lambda label: shapes.GetNumberOfPixelsOnBorder(label) > 0)
    if np.ptp(reference.GetSpacing()) < 1e-6:  # ITK weighs its lines as for cubes
        check(table["surface_mm2"], shapes.GetPerimeter)
        check(table["sphericity"], shapes.GetRoundness)
    statistics = {"mean": np.mean, "deviation": np.std, "min": np.min, "max": np.max}
    for name, statistic in statistics.items():
        expected = ndimage.labeled_comprehension(
            image.astype(float), numbers, index, statistic, float, 0
        )
        np.testing.assert_allclose(table[name], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("grid", "connectivity"), [*zip(STEPS, (3, 3, 3), strict=True), ("cubic", 1), ("oblique", 2)]
)
def test_objects_equal_independent_measurements(grid, connectivity, tmp_path):
    labels = blobs()
    image = np.random.default_rng(1).normal(50, 9, labels.shape).astype(np.float32)
    path = saved(tmp_path / "labels.nii", labels, STEPS[grid])
    table = dwsc.measure(
        path,
        saved(tmp_path / "image.nii", image, STEPS[grid]),
        by="object",
        connectivity=["face", "edge", "corner"][connectivity - 1],
        objects=tmp_path / "objects.nii.gz",
        block_shape=(7, 9, 11),
    )
    numbers = measure.label(labels, connectivity=connectivity)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "objects.nii.gz"), numbers)
    check_against_itk(table, numbers, path, image)

    to_lps = np.diag([-1, -1, 1]) @ nibabel.load(path).affine[:3]
    for row in table.sort_values("voxels").iloc[::-4][:25].itertuples():
        mask = numbers == row.object
        points = np.argwhere(mask)[:, ::-1] @ to_lps[:, :3].T + to_lps[:, 3]
        variances, vectors = np.linalg.eigh(np.cov(points.T, bias=True))
        lengths = row.minor_axis_mm, row.middle_axis_mm, row.major_axis_mm
        np.testing.assert_allclose(lengths, np.sqrt(20 * variances.clip(0)), atol=1e-6)
        if variances[2] > 1.01 * variances[1] + 1e-9:
            direction = row.direction_x, row.direction_y, row.direction_z
            assert abs(vectors[:, 2] @ direction) == pytest.approx(1)
        one = table.loc[[row.Index]]
        np.testing.assert_allclose(columns(one, "box_min_{}_mm")[0], points.min(axis=0), atol=1e-9)
        np.testing.assert_allclose(columns(one, "box_max_{}_mm")[0], points.max(axis=0), atol=1e-9)
        assert row.surface_mm2 == pytest.approx(crofton(mask, to_lps[:, :3]), rel=1e-4)
        assert one["class"].item() == str(labels[mask][0])


@pytest.mark.parametrize("case", ["abdomen", "liver-slab"])
def test_real_organs_equal_independent_measurements(case, data):
    paths = [data / "volumes" / case / f"{name}.nii.gz" for name in ("labels", "image")]
    labels, image = (sitk.GetArrayFromImage(sitk.ReadImage(path)) for path in paths)
    table = dwsc.measure(*paths, by="object")
    check_against_itk(table, measure.label(labels), paths[0], image)


def test_images_get_areas_and_perimeters_as_in_scikit_image():
    labels = blobs((1, 70, 90))
    table = dwsc.measure(labels[0], by="object", voxel_size="0.5um", block_shape=16)
    regions = measure.regionprops(measure.label(labels[0]))
    expected = {
        "area_um2": [region.area / 4 for region in regions],
        "perimeter_um": [region.perimeter_crofton / 2 for region in regions],
        "circularity": [4 * np.pi * r.area / r.perimeter_crofton**2 for r in regions],
        "diameter_um": [region.equivalent_diameter_area / 2 for region in regions],
        "major_axis_um": [region.axis_major_length / 2 for region in regions],
        "minor_axis_um": [region.axis_minor_length / 2 for region in regions],
        "centre_y_um": [region.centroid[0] / 2 for region in regions],
        "box_max_x_um": [(region.bbox[3] - 1) / 2 for region in regions],
        "touches_border": [0 in r.bbox[:2] or r.bbox[2] == 70 or r.bbox[3] == 90 for r in regions],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, rtol=1e-5, atol=1e-6, err_msg=name)
    assert not [name for name in table if "_z" in name or "volume" in name]


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 1, 1), (3, 0.8, 0.8)])
def test_the_area_of_a_ball_is_within_two_percent(spacing):
    points = (np.indices((42, 42, 42)).T - 20.3) * spacing
    [ball] = dwsc.measure(np.linalg.norm(points, axis=-1).T < 15, voxel_size=spacing).itertuples()
    assert ball.surface_mm2 == pytest.approx(4 * np.pi * 15**2, rel=0.02)


def test_classes_within_a_mask_equal_plain_counts():
    labels = blobs()
    labels[:, 3, 3] = 1
    mask = np.ones(labels.shape, bool)
    mask[:, :, 20:] = False
    image = np.random.default_rng(1).integers(-999, 3000, (2, *labels.shape), np.int16)
    options = {"mask": mask, "background": True, "block_shape": 8}
    table = dwsc.measure(labels, image, **options).set_index("class")
    assert table.index.tolist() == ["background", "1", "3"]
    profile = dwsc.measure(labels, profile="x", **options)
    for value, name in zip((0, 1, 3), table.index, strict=True):
        inside = (labels == value) & mask
        numbers, count = ndimage.label(inside, np.ones((3, 3, 3)))
        row = table.loc[name]
        assert (row["voxels"], row["objects"]) == (inside.sum(), count)
        assert row["share"] == pytest.approx(inside.sum() / mask.sum())
        assert row["surface_voxels"] == pytest.approx(crofton(inside, np.eye(3)), rel=1e-5)
        assert row["mean_1"] == pytest.approx(image[1][inside].mean())
        assert row["deviation_0"] == pytest.approx(image[0][inside].std())
        for axis, letter in enumerate("zyx"):
            on_both = np.intersect1d(numbers.take(0, axis), numbers.take(-1, axis))
            assert row[f"spans_{letter}"] == on_both.any()
        slices = profile[profile["class"] == name]
        np.testing.assert_array_equal(slices["voxels"], inside.sum(axis=(0, 1)))
        np.testing.assert_allclose(slices["share"][:20], inside.mean(axis=(0, 1))[:20])
    assert table["spans_z"]["1"] and not table["spans_x"].any()


@pytest.mark.parametrize(
    "options", [{"by": "object"}, {"by": "object", "instances": True}, {"connectivity": "face"}]
)
def test_blocks_and_bands_do_not_show(options, monkeypatch):
    labels = blobs((11, 17, 21))
    rng = np.random.default_rng(2)
    image = rng.normal(size=labels.shape) * 10.0 ** rng.integers(-12, 12, labels.shape)
    image[rng.random(labels.shape) < 0.1] = np.nan
    whole = dwsc.measure(labels, image, **options)
    monkeypatch.setattr(inventory, "_PAGE_OF_VOXELS", 2**16)
    monkeypatch.setattr("dwsc.objects.measuring.bands._BAND_BYTES", 2**11)
    for block_shape in [(1, 17, 21), (11, 17, 1), (3, 4, 5)]:
        in_blocks = dwsc.measure(labels, image, block_shape=block_shape, **options)
        pd.testing.assert_frame_equal(in_blocks, whole, check_exact=True)
    if options.get("instances"):
        values = image[(labels == 1) & np.isfinite(image)]
        assert whole["mean"][0] == pytest.approx(math.fsum(values) / len(values), rel=1e-14)


def test_instances_keep_their_numbers_even_in_pieces():
    numbers = np.zeros((6, 8, 30), np.uint32)
    numbers[1, 1, [2, 25]] = 4_000_000_000
    numbers[2:4, 2:4, 3:9] = [7, 7, 7, 9, 9, 9]
    table = dwsc.measure(numbers, by="object", instances=True, block_shape=4)
    rows = table[["object", "voxels", "centre_x_voxels"]].to_numpy().tolist()
    assert rows == [[7, 12, 4], [9, 12, 7], [4_000_000_000, 2, 13.5]]


def test_over_a_thousand_values_are_taken_as_instances(caplog):
    table = dwsc.measure(np.arange(1200).reshape(3, 20, 20), block_shape=10)
    assert table[["class", "objects"]].to_numpy().tolist() == [["1", 1199]]
    assert "instances" in caplog.text


def test_the_moments_of_a_vast_object_do_not_wrap_around():
    side = 2**14
    first, second = side**3 * (side - 1) // 2, side**3 * (side - 1) * (2 * side - 1) // 6
    products = [second if i == j else first * (side - 1) // 2 for i, j in zip(*PAIRS, strict=True)]
    cube = np.zeros(1, geometry_fields((side,) * 3))
    cube["voxels"], cube["indices"], cube["rough_products"] = side**3, first, products
    cube["products"] = np.array([product % 2**64 for product in products], np.uint64).view(np.int64)
    expected = np.equal(*PAIRS) * (side**2 - 1) / 12
    np.testing.assert_allclose(covariances_of(cube)[0], expected, atol=1e-6)
