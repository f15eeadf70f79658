"""Opening a zarr store as a volume, and noticing that it is damaged or has changed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr
from numcodecs.errors import UnknownCodecError
from zarr.codecs import Crc32cCodec

from dwsc.base.boxes import Box
from dwsc.base.checks import check_format
from dwsc.base.errors import DamageError, InputError, import_extra, reading
from dwsc.base.fingerprints import Fingerprint, fingerprint, fingerprint_files
from dwsc.base.locations import is_remote, list_files
from dwsc.io.stores import attribute_of, is_on_the_web, store_at
from dwsc.io.volumes.access.changes import FileVersion, changed
from dwsc.io.volumes.access.chunks import Chunks
from dwsc.io.volumes.folders import is_store
from dwsc.io.volumes.formats.common.axes import Axes
from dwsc.io.volumes.formats.omezarr import metadata
from dwsc.io.volumes.formats.omezarr.metadata import Attributes
from dwsc.io.volumes.volume import Volume, with_leading_axis


def open_file(path: Path) -> Volume:
    """The finest level of an OME image, the level that `path` names, or a plain array."""
    with reading(path, "zarr"):
        node = _open_node(path)
        attributes: Attributes = node.attrs.asdict()
        if "bioformats2raw.layout" in _ome_in(attributes) and isinstance(node, zarr.Group):
            node = _only_image(path, node)
            attributes = node.attrs.asdict()
        if isinstance(node, zarr.Array):
            attributes = _attributes_of_level(path) or attributes
        ours = attributes.get("dwsc", {})
        check_format(path, "store", ours.get("format", 0), metadata.FORMAT_VERSION)
        if not ours.get("complete", True):
            raise InputError(
                f"{path} is a partial output. Run the command that began it again to finish it."
            )
        ome = _ome_in(attributes)
        array = node if isinstance(node, zarr.Array) else _finest_level(path, node, ome)
        if "multiscales" in ome:
            axes = metadata.image_axes(path, ome, array.shape)
        else:
            axes = Axes.named(path, array.shape, _dimension_names(array))
        layout = metadata.read_layout(path, ome, ours, axes, array.dtype)
        identity = fingerprint(layout, _fingerprint_array(path, array))
        read = with_leading_axis(axes.reader(_stored_array(path, array, ours).read), layout)
    chunks = axes.spatial(array.chunks)
    return Volume(layout, read, identity, str(path), (path,), chunks, placed=bool(ours))


def level_paths(path: Path) -> list[Path]:
    """Those of the levels of an OME image, the finest first. A plain array has none."""
    with reading(path, "zarr"):
        node = _open_node(path)
        if "bioformats2raw.layout" in _ome_in(node.attrs.asdict()) and isinstance(node, zarr.Group):
            node = _only_image(path, node)
        multiscales = _ome_in(node.attrs.asdict()).get("multiscales", [{"datasets": []}])
        return [path / node.path / level["path"] for level in multiscales[0]["datasets"]]


def _ome_in(attributes: Attributes) -> Attributes:
    """Before version 0.5, OME's attributes had no key of their own."""
    return attributes.get("ome", attributes)


def _open_node(path: Path, inner: str = "") -> zarr.Array | zarr.Group:
    store = store_at(path, read_only=True)
    try:
        return zarr.open(store, path=inner, mode="r")
    except UnknownCodecError as error:
        if "imagecodecs_" not in str(error):
            raise
    import_extra("imagecodecs.numcodecs", "tiff", path).register_codecs(verbose=False)
    return zarr.open(store, path=inner, mode="r")


def _attributes_of_level(path: Path) -> Attributes:
    """Those of the OME image of which the array at `path` is a level, as if it had no other."""
    if not is_store(path.parent):
        return {}
    attributes: Attributes = _open_node(path.parent).attrs.asdict()
    ome = _ome_in(attributes)
    for multiscale in ome.get("multiscales", []):
        for level in multiscale["datasets"]:
            if level["path"] == path.name:
                only = multiscale | {"datasets": [level]}
                return attributes | {"ome": ome | {"multiscales": [only]}}
    return {}


def _only_image(path: Path, root: zarr.Group) -> zarr.Array | zarr.Group:
    """bioformats2raw numbers the images of the file that it converted."""
    if "plate" in _ome_in(root.attrs.asdict()) or "1" in root:
        raise InputError(f"{path} holds several images. Give the path of one, as {path / '0'}.")
    return root["0"]


def _finest_level(path: Path, group: zarr.Group, ome: Attributes) -> zarr.Array:
    if "multiscales" in ome:
        level = ome["multiscales"][0]["datasets"][0]["path"]
        array = _open_node(path, f"{group.path}/{level}".strip("/"))
        if isinstance(array, zarr.Array):
            return array
    raise InputError(
        f"{path} is a zarr group without an OME image. Give the path of an image or array in it."
    )


def _dimension_names(array: zarr.Array) -> list[str | None]:
    """Version 2 has no names, so xarray keeps them in an attribute."""
    attributes: Attributes = array.attrs.asdict()
    names = getattr(array.metadata, "dimension_names", None)
    return list(names or attributes.get("_ARRAY_DIMENSIONS", []))


def _metadata_file(path: Path, array: zarr.Array) -> Path:
    return path / array.path / ("zarr.json" if array.metadata.zarr_format == 3 else ".zarray")


def _fingerprint_array(path: Path, array: zarr.Array) -> str:
    if not is_on_the_web(path):
        return fingerprint_files(path / array.path)
    # A web server need not list files, and asking about each chunk would take as long as reading.
    file = _metadata_file(path, array)
    about = file.fs.info(file.path)  # type: ignore[attr-defined]
    digest = fingerprint(file, [about.get(key) for key in ("size", "ETag", "Last-Modified")])
    return Fingerprint(digest, [(path,)])


def _stored_array(path: Path, array: zarr.Array, ours: Attributes) -> "_LocalArray | _RemoteArray":
    # dwsc stores every chunk, where other programs leave out those that hold only the fill value.
    # One that rewrites the array may copy dwsc's attribute, but hardly its checksums.
    has_every_chunk = bool(ours) and any(isinstance(c, Crc32cCodec) for c in array.compressors)
    if is_remote(path):
        if has_every_chunk:
            store = store_at(path, read_only=True, has_every_chunk=True)
            array = zarr.open_array(store, path=array.path, mode="r", zarr_format=3)
        return _RemoteArray(path, array, ours.get("run"))
    folder = path.absolute() / array.path
    description = FileVersion.of(str(_metadata_file(path.absolute(), array)))
    newest = max(int(modified) for _, modified in list_files(folder).values())
    return _LocalArray(str(path), folder, Chunks.of(array), has_every_chunk, description, newest)


@dataclass(frozen=True, eq=False)
class _LocalArray:
    """`description` is its metadata file, and `newest` the latest time of a file, when opened."""

    name: str
    folder: Path
    chunks: Chunks
    has_every_chunk: bool
    description: FileVersion
    newest: int

    def read(self, box: Box) -> np.ndarray:
        with reading(self.name, "zarr"):
            try:
                values = self.chunks.read(box)
            finally:
                self.description.check()
                self._check_chunks(box)
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def _check_chunks(self, box: Box) -> None:
        array = self.chunks.array
        for cell in box.cells(array.shards or array.chunks):
            key = self.chunks.key_of(cell)
            try:
                if (self.folder / key).stat().st_mtime_ns > self.newest:
                    raise changed(self.name)
            except FileNotFoundError:
                if self.has_every_chunk:
                    raise DamageError(f"its chunk {array.path}/{key} is missing") from None


@dataclass(frozen=True, eq=False)
class _RemoteArray:
    """`run` marks the run of dwsc that created the store, if one did."""

    path: Path
    array: zarr.Array
    run: str | None

    def read(self, box: Box) -> np.ndarray:
        with reading(self.path, "zarr"):
            values = np.asarray(self.array[box.slices], self.array.dtype.newbyteorder("="))
            if self.run and attribute_of(self.path, "dwsc").get("run") != self.run:
                raise changed(self.path)
        return values
