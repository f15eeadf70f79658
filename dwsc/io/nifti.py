"""NIfTI-1 and -2. nibabel handles the header; the voxels are x-fastest, which is (z, y, x) in C order."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from dwsc.boxes import Box, Shape
from dwsc.errors import InputError, reading
from dwsc.fingerprints import fingerprint_files
from dwsc.io.decoding import decoded
from dwsc.io.geometry import Grid, millimetres
from dwsc.io.volume import Layout, Volume

_REVERSED_AXES = [2, 1, 0, 3]
_BEST_GZIP_RATIO = 1032
_OUR_EXTENSION = b"dwsc "


def open_file(path: Path) -> Volume:
    with reading(path, "NIfTI"):
        image = nibabel.load(path)
        if not isinstance(image, nibabel.Nifti1Image):
            raise ValueError(f"it is a {type(image).__name__}")
        header, proxy = image.header, image.dataobj
        assert isinstance(proxy, nibabel.arrayproxy.ArrayProxy)
        ours = _our_extension(header)
        stack = ours.get("stack", {})
        if math.prod(image.shape[3:]) > 1 and not stack:
            raise InputError(f"{path} has a fourth axis (shape {image.shape}). Save each volume on its own.")
        shape = (*image.shape, 1, 1)[3 if stack else 2 :: -1]
        scale = float(proxy.slope), float(proxy.inter)
        voxels = _Voxels(path.absolute(), fingerprint_files(path), proxy.offset, proxy.dtype, shape, *scale)
        if voxels.end > path.stat().st_size * (_BEST_GZIP_RATIO if voxels.compressed else 1):
            raise ValueError(f"its header promises {voxels.end} bytes, more than the file holds")
        names = {int(key): str(name) for key, name in (ours.get("names") or _sidecar(path)).items() if key.isdecimal()}
        layout = Layout(_grid(header, shape[-3:]), voxels.dtype, names, stack)
        stamp = header["descrip"].item().decode(errors="replace")
    return Volume(layout, voxels.read, voxels.identity, str(path), (path,), stamp=stamp)


def _grid(header: nibabel.Nifti1Header, shape: Shape) -> Grid:
    unit = nibabel.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8, "unknown")
    placed = header["sform_code"] or header["qform_code"]
    if not placed and unit == "unknown" and (header["pixdim"][1:4] == 1).all():
        return Grid.bare(shape)
    affine = header.get_best_affine()[:, _REVERSED_AXES]
    affine[:3] *= 1 if unit == "unknown" else millimetres(str(unit))
    return Grid(shape, affine)


def _our_extension(header: nibabel.Nifti1Header) -> dict:
    ours = [extension.content for extension in header.extensions if extension.content.startswith(_OUR_EXTENSION)]
    return json.loads(ours[0].removeprefix(_OUR_EXTENSION)) if ours else {}


def _sidecar(path: Path) -> dict:
    """The JSON object beside the volume, which may map label values to names."""
    sidecar = path.with_name(path.name[: path.name.lower().rindex(".nii")] + ".json")
    with reading(sidecar, "JSON"):
        content = json.loads(sidecar.read_bytes()) if sidecar.is_file() else {}
    return content if isinstance(content, dict) else {}


@dataclass(frozen=True)
class _Voxels:
    path: Path
    identity: str
    offset: int
    stored: np.dtype
    shape: Shape
    slope: float
    intercept: float

    @property
    def compressed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.stored.itemsize

    @property
    def scaled(self) -> bool:
        return (self.slope, self.intercept) != (1, 0)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.stored, np.float32) if self.scaled else self.stored.newbyteorder("=")

    def read(self, box: Box) -> np.ndarray:
        with reading(self.path, "NIfTI"):
            if self.compressed:
                stored = decoded(self, self._decode)[(..., *box.slices)]
            else:
                stored = np.array(np.memmap(self.path, self.stored, "r", self.offset, self.shape)[(..., *box.slices)])
        values = stored.astype(self.dtype, copy=False)
        return values * self.slope + self.intercept if self.scaled else values

    def _decode(self) -> np.ndarray:
        content = np.empty(self.end, np.uint8)
        with igzip.open(self.path) as file:
            filled = sum(file.readinto(content[at : at + 2**22].data) for at in range(0, self.end, 2**22))
            while file.read(2**22):  # gzip checks its sum only at the end
                pass
        if filled < self.end:
            raise ValueError(f"its header promises {self.end} bytes, but it holds {filled}")
        return content[self.offset :].view(self.stored).reshape(self.shape)


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    grid, layout = volume.grid, volume.layout
    header = nibabel.Nifti2Header() if max(grid.shape) >= 2**15 else nibabel.Nifti1Header()
    header.set_data_shape((*layout.leading, *grid.shape)[::-1])
    header.set_data_dtype(np.float32 if layout.dtype == np.float16 else layout.dtype)
    header.set_slope_inter(1, 0)
    header["descrip"] = stamp
    if grid.measured:
        # A qform cannot hold shear, and viewers may prefer a wrong one to the sform.
        sheared = not np.allclose(grid.directions.T @ grid.directions, np.eye(3), atol=1e-4)
        header.set_qform(grid.affine[:, _REVERSED_AXES], "unknown" if sheared else "scanner")
        header.set_sform(grid.affine[:, _REVERSED_AXES], "scanner")
        header.set_xyzt_units("mm")
    if layout.names or layout.stack:
        content = _OUR_EXTENSION + json.dumps({"names": layout.names, "stack": layout.stack}).encode()
        header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", content))
    with igzip.open(path, "wb", compresslevel=1) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        header.write_to(file)
        for slab in volume.slabs():
            file.write(slab.astype(header.get_data_dtype(), copy=False).reshape(-1).view(np.uint8).data)
