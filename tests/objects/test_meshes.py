from collections import Counter

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import dwsc
from dwsc.objects import meshes


def triangles_in(path):
    """The corners (n, 3, 3) of a binary STL file."""
    content = path.read_bytes()
    count = int.from_bytes(content[80:84], "little")
    rows = np.frombuffer(content, np.uint8, offset=84).reshape(count, 50)
    return rows[:, 12:48].copy().view("<f4").reshape(-1, 3, 3).astype(float)


def is_closed(triangles):
    """Whether every edge is run through as often in each direction."""
    starts = map(tuple, triangles.reshape(-1, 3))
    ends = map(tuple, np.roll(triangles, 1, axis=1).reshape(-1, 3))
    edges = Counter(zip(starts, ends, strict=True))
    return all(count == edges[end, start] for (start, end), count in edges.items())


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_mesh_encloses_its_object_in_patient_space(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(meshes, "_TILE_SHAPE", (9, 11, 13))
    z, y, x = np.indices((20, 24, 40))
    labels = (np.minimum(abs(x - 10), abs(x - 36)) ** 2 + (y - 11) ** 2 + (z - 9) ** 2) < 60
    steps = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [0.7, 0.9 * mirror, 2]
    affine = nibabel.affines.from_matvec(steps, [10, -20, 5])
    nibabel.save(nibabel.Nifti1Image(labels.T.astype(np.uint8), affine), tmp_path / "labels.nii")
    table = dwsc.measure(tmp_path / "labels.nii", by="object", meshes=tmp_path / "meshes")
    assert len(table) == 2
    for row in table.itertuples():
        triangles = triangles_in(tmp_path / "meshes" / f"1-{row.object}.stl")
        assert is_closed(triangles)
        cones = np.linalg.det(triangles) / 6
        assert cones.sum() == pytest.approx(row.volume_mm3, rel=0.02)
        centre = cones @ triangles.sum(axis=1) / 4 / cones.sum()
        expected = row.centre_x_mm, row.centre_y_mm, row.centre_z_mm
        np.testing.assert_allclose(centre, expected, atol=0.05)


def test_the_meshes_of_ragged_classes_are_closed_and_safely_named(tmp_path, monkeypatch):
    monkeypatch.setattr(meshes, "_TILE_SHAPE", (5, 6, 7))
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(12, 13, 14)), 0.5)
    labels = dwsc.open_volume(np.digitize(noise, [-0.1, 0.2]).astype(np.uint8))
    dwsc.measure(labels.assign_attrs(names={1: "../a", 2: "..:A"}), meshes=tmp_path / "meshes")
    files = list(tmp_path.rglob("*.stl"))
    assert [file.parent.name for file in files] == ["meshes", "meshes"]
    assert all(is_closed(triangles_in(file)) for file in files)
