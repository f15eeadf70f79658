"""RTSTRUCT and SEG."""

import pickle
import shutil

import highdicom
import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon
from studies import AXIAL, rectangle, slices_in, write_rtstruct, write_series

import dwsc
from dwsc.io.volumes.formats.dicom.polygons import border, interior, outline
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory

FLIPPED = np.diag([0.8, -0.6, -2.5])
SAGITTAL = np.array([[0, 0.8, 0], [0, 0, -0.6], [-2, 0, 0]])
ENDINGS = ["seg.dcm", "rtstruct.dcm"]


def drawn_on(folder, labels):
    scan = dwsc.open_volume(folder)
    return scan.copy(data=labels.read(labels.box)).assign_attrs(
        names=labels.layout.names, colours={2: (250, 20, 20)}
    )


def source_images(folder, thickness):
    """A series' datasets, with the attributes that highdicom needs."""
    images = slices_in(folder)
    for image in images:
        image.update(dict.fromkeys(("PatientSex", "StudyID", "StudyTime", "AccessionNumber"), ""))
        image.SliceThickness = thickness
    return images


def write_seg(path, images, pixels, kind="BINARY"):
    tissue = highdicom.sr.CodedConcept("85756007", "SCT", "Tissue")
    segments = [highdicom.seg.SegmentDescription(1, "bright", tissue, tissue, "MANUAL")]
    numbers = "1.2", 1, "1.3", 1
    device = "maker", "model", "1", "1"
    highdicom.seg.Segmentation(images, pixels, kind, segments, *numbers, *device).save_as(path)
    return path


@pytest.mark.parametrize("seed", range(10))
def test_polygons_fill_as_matplotlib_says_and_outlines_are_exact(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-5, 25, (9, 2))
    centres = np.argwhere(np.ones((17, 20)))
    np.testing.assert_array_equal(
        interior([corners], (17, 20)).ravel(), Polygon(corners).contains_points(centres)
    )
    mask = rng.random((17, 20)) < rng.uniform(0.2, 0.9)
    np.testing.assert_array_equal(interior(outline(mask), mask.shape), mask)
    # Filled one by one, as by programs that take no contour for a hole in another.
    filled = sum(Polygon(contour).contains_points(centres) for contour in outline(mask))
    np.testing.assert_array_equal(filled.reshape(mask.shape), mask)


def test_a_polygon_through_centres_has_the_pixels_that_picks_theorem_gives():
    corners = np.array([[1, 1], [1, 13], [7, 10], [5, 6], [12, 6], [9, 1]])
    edges = np.roll(corners, -1, axis=0) - corners
    on_edges = np.gcd(*edges.T).sum()
    area = abs((corners[:, 0] * edges[:, 1] - corners[:, 1] * edges[:, 0]).sum()) / 2
    assert border([corners], (15, 15)).sum() == on_edges
    assert interior([corners], (15, 15)).sum() == area - on_edges / 2 + 1
    for fill in (border, interior):
        whole = fill([corners], (15, 15))
        np.testing.assert_array_equal(fill([corners - 3], (5, 6)), whole[3:8, 3:9])


def test_a_ring_keeps_its_hole_and_degenerate_structures_do_no_harm(tmp_path, voxels, orientations):
    uid = write_series(tmp_path / "ct", voxels)
    ring = [
        rectangle(2, (1, 9), (2, 12)),
        rectangle(2, (3, 6), (4, 8)),
        rectangle(40, (1, 9), (2, 12)),
    ]
    structures = {"ring": ring, "line": [rectangle(1, (1, 9), (2, 12))[:2]], "empty": []}
    path = write_rtstruct(tmp_path / "far/from/here/RS.dcm", uid, structures)
    expected = np.zeros(voxels.shape, np.uint8)
    expected[2, 1:9, 2:12] = 1
    expected[2, 3:6, 4:8] = 0
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct"), expected)
    for store in orientations[::7]:
        stored, grid = store(expected, as_volume(tmp_path / "ct").grid)
        np.testing.assert_array_equal(
            dwsc.open_volume(path, reference=volume_in_memory(stored, grid)), stored
        )
    with pytest.raises(dwsc.InputError, match="`reference`"):
        dwsc.open_volume(path)


def test_contours_from_another_scan_are_refused(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels)
    path = write_rtstruct(
        tmp_path / "RS.dcm", "1.2.3", {"box": [rectangle(1, (2, 5), (3, 9))]}, space="1.2.4"
    )
    with pytest.raises(dwsc.InputError, match="another scan"):
        dwsc.open_volume(path, reference=tmp_path / "ct")


@pytest.mark.parametrize("steps", [AXIAL, FLIPPED, SAGITTAL])
@pytest.mark.parametrize("ending", ENDINGS)
def test_written_labels_read_back_and_refer_to_their_series(
    tmp_path, voxels, labels, ending, steps
):
    uid = write_series(tmp_path / "ct", voxels, steps)
    mask = drawn_on(tmp_path / "ct", labels)
    dwsc.write_volume(mask, path := tmp_path / ending)
    for back in (dwsc.open_volume(path), dwsc.open_volume(path, reference=tmp_path / "ct")):
        np.testing.assert_array_equal(back, mask)
        assert back.attrs["names"] == labels.layout.names
        np.testing.assert_allclose(back.attrs["colours"][2], (250, 20, 20), atol=1)
    copy = pickle.loads(pickle.dumps(as_volume(path)))
    np.testing.assert_array_equal(copy.read(copy.box), mask)
    dataset = pydicom.dcmread(path)
    assert uid in [
        element.value for element in dataset.iterall() if element.keyword == "SeriesInstanceUID"
    ]
    assert dataset.PatientID == "MRN8675309"
    assert dwsc.write_volume(mask, path).blocks_computed == 0
    dataset.SeriesDescription = "approved"
    dataset.save_as(path)
    with pytest.raises(dwsc.InputError, match="has changed"):
        dwsc.write_volume(mask, path)
    dataset.remove_private_tags()
    dataset.save_as(path)
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct") > 0, mask > 0)


@pytest.mark.parametrize("steps", [AXIAL, FLIPPED, SAGITTAL])
def test_highdicom_lays_our_seg_on_its_source_images(tmp_path, voxels, labels, steps):
    write_series(tmp_path / "ct", voxels, steps)
    dwsc.write_volume(mask := drawn_on(tmp_path / "ct", labels), tmp_path / "a.seg.dcm")
    images = [pydicom.dcmread(path) for path in as_volume(tmp_path / "ct").paths]
    seg = highdicom.seg.segread(tmp_path / "a.seg.dcm")
    expected = np.searchsorted([0, 2, 7], mask)
    by_source = seg.get_pixels_by_source_instance(
        [image.SOPInstanceUID for image in images], combine_segments=True
    )
    np.testing.assert_array_equal(by_source, expected)
    scan = highdicom.get_volume_from_series(images)
    in_space = seg.get_volume(combine_segments=True).match_geometry(scan).array
    np.testing.assert_array_equal(
        np.sort(scan.array[in_space == 2]), np.sort(voxels[expected == 2])
    )


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_in_another_orientation_than_its_series_is_not_mirrored(
    tmp_path, voxels, labels, kind
):
    write_series(tmp_path / "ct", voxels, FLIPPED)
    images = source_images(tmp_path / "ct", 2.5)
    scan = highdicom.get_volume_from_series(images)
    bright = scan.with_array(
        ((scan.array > 500) & (np.arange(6) % 3 != 1)[:, None, None]).astype(np.uint8)
    )
    turned = bright.flip_spatial([0, 1]).swap_spatial_axes(1, 2).flip_spatial(0)
    write_seg(tmp_path / "s", images, turned, kind)
    mask = dwsc.open_volume(tmp_path / "s", reference=tmp_path / "ct").values
    np.testing.assert_array_equal(mask, (voxels > 500) & (np.arange(6) % 3 != 1)[:, None, None])


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_of_uneven_slices_have_no_gaps(tmp_path, voxels, ending):
    write_series(tmp_path / "ct", voxels, heights=[0, 1, 3, 4, 5, 8])
    scan = dwsc.open_volume(tmp_path / "ct")
    mask = scan.copy(data=np.zeros(scan.shape, np.uint8))
    mask[1:7, 2:6, 3:9] = 1
    dwsc.write_volume(mask, tmp_path / ending)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / ending, reference=scan), mask)


@pytest.mark.parametrize("ending", ENDINGS)
def test_empty_labels_convert_with_a_reference(run, tmp_path, voxels, ending):
    write_series(tmp_path / "ct", voxels)
    np.save(tmp_path / "labels.npy", np.zeros_like(voxels))
    run("ingest", tmp_path / "labels.npy", tmp_path / ending, "--reference", tmp_path / "ct")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / ending), np.zeros_like(voxels))


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_that_are_cut_short_are_refused(tmp_path, voxels, labels, ending):
    write_series(tmp_path / "ct", voxels)
    dwsc.write_volume(drawn_on(tmp_path / "ct", labels), path := tmp_path / ending)
    content = path.read_bytes()
    for share in (0.3, 0.6, 0.9):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(dwsc.InputError, match="cannot be read"):
            dwsc.open_volume(path, reference=tmp_path / "ct")


def test_centres_on_a_contour_are_inside_and_may_be_shared(tmp_path, voxels):
    steps = np.diag([0.9765625, 0.9765625, 2.5])
    uid = write_series(tmp_path / "ct", voxels, steps)
    left = rectangle(1, (2.5, 7.5), (1.5, 5.5), steps).round(2)
    right = rectangle(1, (2.5, 7.5), (5.5, 11.5), steps).round(2)
    path = write_rtstruct(tmp_path / "RS", uid, {"left": [left], "right": [right]})
    expected = np.zeros(voxels.shape)
    expected[1, 2:8, 5:12] = 2
    np.testing.assert_array_equal(dwsc.open_volume(path, classes="right"), expected)
    expected[1, 2:8, 1:6] = 1
    np.testing.assert_array_equal(dwsc.open_volume(path), expected)
    expected[1, 2:8, 5] = 2
    np.testing.assert_array_equal(dwsc.open_volume(path, overlaps="last"), expected)


@pytest.mark.parametrize("thickness", [3, 2.6])
@pytest.mark.parametrize("is_beside", [True, False])
@pytest.mark.parametrize("kind", ["seg", "rtstruct"])
def test_labels_from_thick_slices_fill_a_thin_series(tmp_path, kind, is_beside, thickness):
    steps = np.diag([1, 1, thickness])
    write_series(tmp_path / "thin", np.zeros((24, 9, 9), int), np.eye(3))
    uid = write_series(tmp_path / "thick", np.zeros((8, 9, 9), int), steps)
    path = tmp_path / "labels.dcm"
    thick = np.zeros((8, 9, 9), np.uint8)
    thick[[1, 2, 3, 4, 5], 2:6, 3:8] = 1
    if kind == "seg":
        write_seg(path, source_images(tmp_path / "thick", thickness), thick)
    else:
        contours = [rectangle(z, (2, 6), (3, 8), steps) for z in range(1, 6)]
        write_rtstruct(path, uid, {"box": contours}, depth=8)
    if not is_beside:
        shutil.rmtree(tmp_path / "thick")
    nearest = np.rint(np.arange(24) / thickness).astype(int).clip(max=7)
    dwsc.write_volume(tmp_path / "thin", tmp_path / "thin.nii")
    for scan in ("thin", "thin.nii"):
        labels = dwsc.open_volume(path, reference=tmp_path / scan)
        np.testing.assert_array_equal(labels, thick[nearest])


@pytest.mark.parametrize("kind", ["seg", "rtstruct"])
def test_labels_on_every_other_slice_stay_there(tmp_path, voxels, kind):
    uid = write_series(tmp_path / "ct", voxels)
    path = tmp_path / "labels.dcm"
    expected = np.zeros(voxels.shape, np.uint8)
    expected[::2, 2:6, 3:8] = 1
    if kind == "seg":
        write_seg(path, source_images(tmp_path / "ct", 2.5), expected)
    else:
        contours = [rectangle(z, (2, 6), (3, 8)) for z in (0, 2, 4)]
        write_rtstruct(path, uid, {"box": contours}, depth=len(voxels))
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct"), expected)
    dwsc.write_volume(tmp_path / "ct", tmp_path / "ct.nii")
    shutil.rmtree(tmp_path / "ct")
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct.nii"), expected)


def test_a_written_rtstruct_has_keyholes_and_no_empty_sequence(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels)
    scan = dwsc.open_volume(tmp_path / "ct")
    mask = scan.copy(data=np.zeros(scan.shape, np.uint8)).assign_attrs(names={1: "wall", 2: "none"})
    mask[2, 1:10, 1:13] = 1
    mask[2, 3:5, 4:9] = mask[2, 6:8, 3:6] = 0
    dwsc.write_volume(mask, tmp_path / "a.rtstruct.dcm")
    wall, none = pydicom.dcmread(tmp_path / "a.rtstruct.dcm").ROIContourSequence
    assert "ContourSequence" not in none
    [contour] = wall.ContourSequence
    points = np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3))
    centres = np.argwhere(np.ones(scan.shape[1:]))[:, ::-1] * (0.8, 0.6) + (-20, 10)
    inside = Polygon(points[:, :2]).contains_points(centres)
    np.testing.assert_array_equal(inside, mask[2].values.ravel())


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_that_are_replaced_after_opening_are_refused(tmp_path, voxels, labels, ending):
    write_series(tmp_path / "ct", voxels)
    dwsc.write_volume(drawn_on(tmp_path / "ct", labels), path := tmp_path / ending)
    volume = as_volume(path)
    path.write_bytes(path.read_bytes() + bytes(2))
    with pytest.raises(dwsc.InputError, match="has changed"):
        volume.read(volume.box)


@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_do_not_inherit_invalid_values(tmp_path, voxels, labels, ending):
    spoiled = {"StudyID": 17 * "x", "PatientAge": "0Y", "PatientSex": "U"}
    write_series(tmp_path / "ct", voxels, **spoiled)
    dwsc.write_volume(drawn_on(tmp_path / "ct", labels), tmp_path / ending)
    dataset = pydicom.dcmread(tmp_path / ending)
    assert not any(dataset.get(keyword) for keyword in spoiled)
    assert dataset.StudyDate == "20190823"
