"""Zarr stores from other programs, over HTTP, and damaged or changed."""

import os
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import zarr
from imagecodecs.numcodecs import Png

import dwsc
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory


def write_image(group, voxels, unit="micrometer"):
    group.create_array("0", data=voxels, chunks=(4, 8, 8))
    axes = [{"name": name, "type": "space", "unit": unit} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [5, 2, 1]}]}
    about = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    group.attrs.update(about if group.metadata.zarr_format == 2 else {"ome": about})


class WithoutListings(SimpleHTTPRequestHandler):
    def list_directory(self, path):
        self.send_error(404)


@pytest.fixture
def served(tmp_path):
    """The URL of `tmp_path`."""
    handler = partial(WithoutListings, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("unit", "millimetres"), [("attometer", 1e-15), ("foot", 304.8), ("pixel", None), (None, None)]
)
def test_any_unit_is_read(tmp_path, voxels, unit, millimetres):
    write_image(zarr.open_group(tmp_path / "a.zarr"), voxels, unit)
    expected = np.multiply((5, 2, 1), millimetres) if millimetres else 7
    np.testing.assert_allclose(as_volume(tmp_path / "a.zarr", 7).grid.spacing, expected)


@pytest.mark.parametrize("axes", [{}, {"axes": list("tczyx")}])
def test_early_versions_have_five_axes(tmp_path, voxels, axes):
    root = zarr.open_group(tmp_path / "a.zarr", zarr_format=2)
    root.create_array("0", data=voxels[None, None])
    root.attrs["multiscales"] = [{"datasets": [{"path": "0"}], **axes}]
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.zarr"), voxels)


@pytest.mark.parametrize("version", [2, 3])
def test_bioformats2raw_gives_its_only_image(tmp_path, served, voxels, version):
    mark = {"bioformats2raw.layout": 3}
    attributes = mark if version == 2 else {"ome": mark}
    root = zarr.open_group(path := tmp_path / "a.zarr", zarr_format=version, attributes=attributes)
    write_image(root.create_group("0"), voxels)
    for source in (path, f"{served}/a.zarr"):
        np.testing.assert_array_equal(dwsc.open_volume(source), voxels)
    write_image(root.create_group("1"), -voxels)
    with pytest.raises(dwsc.InputError, match=r"several images.*a\.zarr.0"):
        as_volume(path)
    np.testing.assert_array_equal(dwsc.open_volume(path / "1"), -voxels)


def test_a_store_on_the_web_goes_through_the_commands(run, tmp_path, served, voxels):
    write_image(zarr.open_group(tmp_path / "a.zarr", zarr_format=2), voxels)
    assert run("info", f"{served}/a.zarr").result["shape"] == list(voxels.shape)
    for computed in (1, 0):
        outcome = run("ingest", f"{served}/a.zarr", tmp_path / "b.zarr")
        assert outcome.result["blocks_computed"] == computed
    np.testing.assert_array_equal(dwsc.open_volume(f"{served}/b.zarr"), voxels)
    assert "does not exist" in run("info", f"{served}/c.zarr", status=2).log


def test_a_missing_chunk_is_damage_only_where_dwsc_wrote_them_all(tmp_path, served, voxels):
    values = np.tile(voxels, 10)
    values[..., 128:] = 0
    dwsc.write_volume(values, tmp_path / "ours.zarr")
    (tmp_path / "ours.zarr/0/c/0/0/0").unlink()
    zarr.create_array(tmp_path / "theirs.zarr", data=values, chunks=(6, 11, 128))
    assert not (tmp_path / "theirs.zarr/c/0/0/1").exists()
    for folder in (tmp_path, served):
        np.testing.assert_array_equal(dwsc.open_volume(f"{folder}/theirs.zarr"), values)
        with pytest.raises(dwsc.InputError, match=r"ours\.zarr.*0/c/0/0/0 is missing"):
            dwsc.open_volume(f"{folder}/ours.zarr").load()


@pytest.mark.parametrize("shards", [None, (4, 8, 8)])
def test_a_chunk_that_is_rewritten_while_open_is_refused(tmp_path, voxels, shards):
    array = zarr.create_array(tmp_path / "a.zarr", data=voxels, chunks=(2, 4, 4), shards=shards)
    for file in tmp_path.rglob("*"):
        os.utime(file, (1e9, 1e9))
    volume = as_volume(tmp_path / "a.zarr")
    array[5, 10, 13] = 0
    with pytest.raises(dwsc.InputError, match="has changed"):
        volume.read(volume.box)


def test_a_remote_store_that_is_replaced_while_open_is_refused(tmp_path, served, voxels):
    dwsc.write_volume(voxels, tmp_path / "a.zarr")
    volume = as_volume(f"{served}/a.zarr")
    dwsc.write_volume(-voxels, tmp_path / "a.zarr", overwrite=True)
    with pytest.raises(dwsc.InputError, match="has changed"):
        volume.read(volume.box)


def test_a_scale_that_another_program_corrected_counts(tmp_path, labels):
    dwsc.write_volume(labels, path := tmp_path / "a.zarr")
    root = zarr.open_group(path)
    ome = root.attrs["ome"]
    ome["multiscales"][0]["datasets"][0]["coordinateTransformations"][0]["scale"] = [3, 2, 1]
    root.attrs["ome"] = ome
    grid = as_volume(path).grid
    np.testing.assert_allclose(grid.affine[:3, :3], labels.grid.directions * (3, 2, 1))
    np.testing.assert_allclose(grid.affine[:3, 3], labels.grid.affine[:3, 3])


def test_the_codecs_of_imagecodecs_are_found(tmp_path, voxels):
    plane = voxels[0].astype(np.uint16)
    array = zarr.create_array(tmp_path / "a.zarr", data=plane, zarr_format=2, compressors=None)
    file = tmp_path / "a.zarr/.zarray"
    codec = '"compressor": {"id": "imagecodecs_png"}'
    file.write_text(file.read_text().replace('"compressor": null', codec))
    (tmp_path / "a.zarr/0.0").write_bytes(Png().encode(array[:]))
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.zarr")[0], plane)


def test_a_level_of_an_image_has_its_geometry(tmp_path, oblique):
    values = np.random.default_rng(0).integers(0, 2, (4, 6, 300), np.uint8)
    labels = volume_in_memory(values, replace(oblique, shape=values.shape), {1: "pore"})
    dwsc.write_volume(labels, tmp_path / "a.zarr")
    for level, step in enumerate([1, 2]):
        volume = as_volume(tmp_path / f"a.zarr/{level}")
        np.testing.assert_allclose(volume.grid.affine, oblique.affine * (step, step, step, 1))
        np.testing.assert_array_equal(volume.read(volume.box), values[::step, ::step, ::step])
        assert volume.layout.names == {1: "pore"}
