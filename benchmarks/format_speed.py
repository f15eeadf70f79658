"""Whole dwsc commands on a 512 x 512 x 500 scan, beside scripts that use SimpleITK or nibabel. Needs 9 GB of disk."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import tifffile
from common import DATA, case, dwsc_command, show

DEPTH, LIVER = 500, 5
REPEATS = int(sys.argv[1]) if len(sys.argv) > 1 else 3

#: Each prints the seconds that it took after its imports.
SIMPLEITK = """
import os, sys, time, SimpleITK as itk, zarr
source, start = sys.argv[1], time.perf_counter()
image = itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(source) if os.path.isdir(source) else source)
zarr.create_array(sys.argv[2], data=itk.GetArrayViewFromImage(image), chunks=(128, 128, 128))
print(time.perf_counter() - start)
"""
NIBABEL = """
import sys, time, nibabel, numpy
labels, start = numpy.load(sys.argv[3]), time.perf_counter()
image = nibabel.load(sys.argv[1])
numpy.asarray(image.dataobj)
nibabel.save(nibabel.Nifti1Image(labels, image.affine), sys.argv[2])
print(time.perf_counter() - start)
"""


def write_scans(folder):
    """A real slab, repeated, as a .nii.gz and as a DICOM series with a real CT header."""
    slab = nibabel.load(case("liver-slab")[0])
    voxels = np.asarray(slab.dataobj, np.int16).take(range(DEPTH), axis=2, mode="wrap")
    nibabel.save(nibabel.Nifti1Image(voxels, slab.affine), folder / "scan.nii.gz")
    (folder / "series").mkdir()
    image = pydicom.dcmread(DATA / "formats/dicom/ct_gantry_tilt_phantom/I80")
    image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    for z, plane in enumerate(voxels.T):
        image.SOPInstanceUID, image.InstanceNumber = pydicom.uid.generate_uid(), z + 1
        image.ImagePositionPatient = [0, 0, 2 * z]
        image.PixelData = (plane + 1024).clip(0, 4095).astype("<u2").tobytes()
        image.save_as(folder / "series" / f"{z}.dcm")
    return voxels


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def compare(task, target, arguments, script, source, *more):
    """The command's last argument is its output."""
    output, runs = arguments[-1], []
    for _ in range(REPEATS):
        ours = dwsc_command(*arguments)
        remove(output)
        start = time.perf_counter()
        work = float(subprocess.check_output([sys.executable, "-c", script, source, output, *more]))
        runs.append((ours.seconds, time.perf_counter() - start, work, ours.gigabytes))
        remove(output)
    seconds, peer, work, gigabytes = map(statistics.median, zip(*runs, strict=True))
    return [task, seconds, peer, seconds / peer, target, seconds / work, gigabytes]


def ingest_large_tiff(folder, voxels):
    planes = [np.tile(plane, (4, 4)) for plane in voxels.T[:20]]
    shape = (512, *planes[0].shape)
    stream = (planes[z % len(planes)] for z in range(shape[0]))
    tifffile.imwrite(folder / "stack.tif", stream, shape=shape, dtype=voxels.dtype, bigtiff=True)
    run = dwsc_command("ingest", folder / "stack.tif", folder / "stack.zarr", "--voxel-size", "5um")
    row = [(folder / "stack.tif").stat().st_size / 1e9, run.seconds, run.gigabytes]
    show("Ingesting a TIFF stack", ["file GB", "seconds", "peak GB"], [row])


def main(folder):
    voxels = write_scans(folder)
    scan, series, store = folder / "scan.nii.gz", folder / "series", folder / "out.zarr"
    model, labels = folder / "liver.dwsc", folder / "labels.nii.gz"
    dwsc_command("train", "--scan", *case("liver-slab"), "--classes", LIVER, "-o", model)
    dwsc_command(
        "segment", model, scan, "-o", labels
    )  # compiles the kernels, and gives the peer labels to write
    np.save(folder / "labels.npy", np.asarray(nibabel.load(labels).dataobj))
    remove(labels)
    rows = [
        compare("ingest DICOM", 1, ["ingest", series, store], SIMPLEITK, series),
        compare("ingest .nii.gz", 1, ["ingest", scan, store], SIMPLEITK, scan),
        compare(
            "segment .nii.gz",
            2,
            ["segment", model, scan, "-o", labels],
            NIBABEL,
            scan,
            folder / "labels.npy",
        ),
    ]
    headers = [
        "task",
        "seconds",
        "peer seconds",
        "ratio",
        "target",
        "ratio to the peer less its start-up",
        "peak GB",
    ]
    show(f"Median of {REPEATS} runs, each a process of its own", headers, rows)
    ingest_large_tiff(folder, voxels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
