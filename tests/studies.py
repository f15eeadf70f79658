"""DICOM studies made with pydicom alone, for a patient whose details must not spread."""

import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from dwsc.io.volumes.formats.dicom.attributes import item

PATIENT = {
    "PatientName": "Quillfeather^Odalys",
    "PatientID": "MRN8675309",
    "PatientBirthDate": "19570314",
    "StudyDate": "20190823",
    "SeriesDate": "20190823",
}
SECRETS = ["Quillfeather", "Odalys", "MRN8675309", "19570314", "20190823"]
STUDY = generate_uid(entropy_srcs=["study"])
SPACE = generate_uid(entropy_srcs=["space"])
AXIAL = np.diag([0.8, 0.6, 2.5])


def save(path, kind, **attributes):
    shared = {
        "StudyInstanceUID": STUDY,
        "FrameOfReferenceUID": SPACE,
        "SeriesInstanceUID": generate_uid(),
    }
    dataset = item(SOPClassUID=kind, SOPInstanceUID=generate_uid(), **PATIENT | shared | attributes)
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(
    folder,
    voxels,
    steps=AXIAL,
    origin=(-20, 10, 5),
    heights=None,
    kind=CTImageStorage,
    **attributes,
):
    """Write a CT and give its UID. `steps` has the LPS step along x, y and z as rows.

    The files have no ending, and their names are not in the order of the slices.
    """
    spacing = np.linalg.norm(steps[:2], axis=1)
    uid = generate_uid()
    names = np.random.default_rng(0).permutation(len(voxels))
    for name, plane, height in zip(names, voxels, heights or range(len(voxels)), strict=True):
        image = {
            "Modality": "CT",
            "SeriesInstanceUID": uid,
            "ImagePositionPatient": (origin + height * steps[2]).round(6).tolist(),
            "ImageOrientationPatient": (steps[:2] / spacing[:, None]).ravel().round(9).tolist(),
            "PixelSpacing": spacing[::-1].round(9).tolist(),
            "Rows": plane.shape[0],
            "Columns": plane.shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelRepresentation": 0,
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
            "PixelData": (plane + 1024).astype("<u2").tobytes(),
        }
        save(folder / f"{uid[-6:]}_{name}", kind, **image | attributes)
    return uid


def slices_in(folder):
    """The datasets of an axial series, from the feet up."""
    images = map(pydicom.dcmread, folder.iterdir())
    return sorted(images, key=lambda image: image.ImagePositionPatient[2])


def write_rtstruct(path, series_uid, structures, space=SPACE, depth=0):
    """`structures` gives each name its contours, as rows of LPS points.

    The file lists `depth` images of its series.
    """
    images = [item(ReferencedSOPInstanceUID=generate_uid()) for _ in range(depth)]
    series = item(SeriesInstanceUID=series_uid, ContourImageSequence=images)
    study = item(RTReferencedSeriesSequence=[series])
    contours = [
        [
            item(
                ContourGeometricType="CLOSED_PLANAR", ContourData=np.ravel(points).round(5).tolist()
            )
            for points in drawn
        ]
        for drawn in structures.values()
    ]
    return save(
        path,
        RTStructureSetStorage,
        Modality="RTSTRUCT",
        FrameOfReferenceUID=space,
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=space, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name) for number, name in enumerate(structures, 1)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=drawn)
            for n, drawn in enumerate(contours, 1)
        ],
    )


def rectangle(z, rows, columns, steps=AXIAL, origin=(-20, 10, 5)):
    """The contour around the voxels [z, rows[0]:rows[1], columns[0]:columns[1]]."""
    corners = [(columns[i] - 0.5, rows[j] - 0.5, z) for i, j in [(0, 0), (0, 1), (1, 1), (1, 0)]]
    return np.array(corners) @ steps + origin
