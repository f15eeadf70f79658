"""What the ending of a name says of a volume's format."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from dwsc.base.errors import InputError

ZARR = ".zarr"
#: That of the stores which `dwsc label` puts beside scans.
STROKES = ".strokes.zarr"
JPEG_ENDINGS = (".jpg", ".jpeg")
#: The module in `formats` for each ending. An ending comes before any that it ends in.
KINDS = {
    **dict.fromkeys([".nii.gz", ".nii"], "nifti"),
    **dict.fromkeys([".seg.nrrd", ".nrrd", ".nhdr"], "nrrd"),
    **dict.fromkeys([".mha", ".mhd"], "metaimage"),
    **dict.fromkeys([".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf"], "tiff"),
    **dict.fromkeys([".png", *JPEG_ENDINGS, ".bmp"], "pictures"),
    **dict.fromkeys([".mrc", ".mrc.gz", ".rec", ".map", ".map.gz"], "mrc"),
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".nxs"], "hdf5"),
    ".npy": "npy",
    **dict.fromkeys([".rtstruct.dcm", ".seg.dcm", ".dcm"], "dicom"),
    ZARR: "omezarr",
}


def ending_of(path: Path) -> str:
    """The known ending of `path` in lower case, or "".

    >>> [ending_of(Path(name)) for name in ("CT.NII.GZ", "rtstruct.dcm", "zarr", "notes.txt")]
    ['.nii.gz', '.rtstruct.dcm', '', '']
    """
    name = path.name.lower()
    dotted = f".{name}" if "." in name else name  # a name may be nothing but its ending
    return next((ending for ending in KINDS if dotted.endswith(ending)), "")


def suffix_of(path: Path) -> str:
    """As `ending_of`, for a path that must have one."""
    if ending := ending_of(path):
        return ending
    raise InputError(
        f"{path} is not a known kind of volume. Convert it to one of {', '.join(KINDS)}."
    )


def is_named_as_volume(path: Path) -> bool:
    return bool(ending_of(path))


def kind_of(path: Path) -> str | None:
    """The format that the ending of `path` names, if any."""
    return KINDS.get(ending_of(path))


def module_of(name: str) -> ModuleType:
    """A module in `formats`. Each is imported only when a file needs it, to start quickly."""
    return import_module(f"dwsc.io.volumes.formats.{name}")


def stem_of(path: Path) -> str:
    """The name of a volume without its ending.

    >>> [stem_of(Path(name)) for name in ("ct.nii.gz", "ct.ome.zarr", "seg.nrrd", "1.2.840")]
    ['ct', 'ct', 'seg', '1.2.840']
    """
    ending = ending_of(path)
    if not ending:
        return path.name
    return path.name[: -len(ending)].removesuffix(".ome") or path.stem
