"""Whole dwsc commands on a 512 x 512 x 500 scan, beside scripts that use SimpleITK or nibabel.

Needs 9 GB of disk. The argument is the number of runs of each.
"""

import resource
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
from common import DATA, case, dwsc_command, repeated, show

import dwsc

DEPTH = 500
LIVER = 5
REPEATS = int(sys.argv[1]) if len(sys.argv) > 1 else 3

#: Each prints the seconds that it took after its imports.
SIMPLEITK = """
import os, sys, time, SimpleITK as itk, zarr
source, start = sys.argv[1], time.perf_counter()
if os.path.isdir(source):
    source = itk.ImageSeriesReader.GetGDCMSeriesFileNames(source)
image = itk.ReadImage(source)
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
#: The dwsc command. After "zarr" as its first argument, zarr itself packs and unpacks the chunks.
DWSC = """
import sys
from dwsc.cli import main
from dwsc.io.volumes.access.chunks import Chunks
if sys.argv.pop(1) == "zarr":
    Chunks.of = Chunks
main()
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
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def compare(task, target, arguments, script, source, *more):
    """The command's last argument is its output."""
    output = arguments[-1]
    runs = []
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


def wall_and_cpu_seconds(coder, arguments):
    """Of a dwsc command whose last argument is its output."""

    def cpu_seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = np.array([time.perf_counter(), cpu_seconds()])
    subprocess.run([sys.executable, "-c", DWSC, coder, *arguments], check=True, capture_output=True)
    taken = np.array([time.perf_counter(), cpu_seconds()]) - start
    remove(arguments[-1])
    return taken


def compare_chunk_coders(folder, scan, model):
    """What dwsc gains by packing and unpacking chunks in its own threads, on four of the scan."""
    store = folder / "large.zarr"
    output = folder / "out.zarr"
    dwsc.write_volume(repeated(scan, (1, 2, 2)), store)
    rows = []
    for arguments in (["ingest", store, output], ["segment", model, store, "-o", output]):
        for coder in ("dwsc", "zarr"):
            runs = [wall_and_cpu_seconds(coder, arguments) for _ in range(REPEATS)]
            rows.append([arguments[0], coder, *np.median(runs, axis=0).tolist()])
    remove(store)
    show("From zarr to zarr", ["task", "chunks coded by", "seconds", "CPU seconds"], rows)


def main(folder):
    voxels = write_scans(folder)
    scan = folder / "scan.nii.gz"
    series = folder / "series"
    store = folder / "out.zarr"
    model = folder / "liver.dwsc"
    labels = folder / "labels.nii.gz"
    peer_labels = folder / "labels.npy"
    dwsc_command("train", "--scan", *case("liver-slab"), "--classes", LIVER, "-o", model)
    segment = ["segment", model, scan, "-o", labels]
    dwsc_command(*segment)  # compiles the kernels, and gives the peer labels to write
    np.save(peer_labels, np.asarray(nibabel.load(labels).dataobj))
    remove(labels)
    rows = [
        compare("ingest DICOM", 1, ["ingest", series, store], SIMPLEITK, series),
        compare("ingest .nii.gz", 1, ["ingest", scan, store], SIMPLEITK, scan),
        compare("segment .nii.gz", 2, segment, NIBABEL, scan, peer_labels),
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
    compare_chunk_coders(folder, scan, model)
    ingest_large_tiff(folder, voxels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
