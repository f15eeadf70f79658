"""What the ending of a name says of a volume's format."""

from importlib import import_module
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError

ZARR = ".zarr"
#: The kind of file that each ending names, the longest endings first.
KINDS = {
    **dict.fromkeys([".nii.gz", ".nii"], "nifti"),
    **dict.fromkeys([".seg.nrrd", ".nrrd", ".nhdr"], "nrrd"),
    **dict.fromkeys([".mha", ".mhd"], "metaimage"),
    **dict.fromkeys([".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf"], "tiff"),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], "hdf5"),
    ".npy": "npy",
    **dict.fromkeys([".rtstruct.dcm", ".seg.dcm", ".dcm"], "dicom"),
    ZARR: "omezarr",
}


def ending_of(path: Path) -> str:
    """The known ending of `path` in lower case, or "". The name "rtstruct.dcm" counts as that ending."""
    name = path.name.lower()
    return next(
        (end for end in KINDS if name.endswith(end) or ("." in name and name == end[1:])), ""
    )


def suffix_of(path: Path) -> str:
    """As `ending_of`, for a path that must have one."""
    if ending := ending_of(path):
        return ending
    raise InputError(
        f"{path} is not a known kind of volume. Use a name that ends in {', '.join(KINDS)}."
    )


def is_named_as_volume(path: Path) -> bool:
    return bool(ending_of(path))


def kind_of(path: Path) -> str | None:
    return KINDS.get(ending_of(path))


def module_of(name: str) -> Any:
    return import_module(f"dwsc.io.volumes.formats.{name}")


def stem_of(path: Path) -> str:
    """The name of a volume without its ending.

    >>> [stem_of(Path(name)) for name in ("ct.nii.gz", "ct.ome.zarr", "seg.nrrd", "1.2.840")]
    ['ct', 'ct', 'seg', '1.2.840']
    """
    ending = ending_of(path)
    return (path.name[: -len(ending)].removesuffix(".ome") or path.stem) if ending else path.name
