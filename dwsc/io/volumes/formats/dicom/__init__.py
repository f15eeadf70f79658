"""DICOM: scans as series of slices, and labels as RTSTRUCT and SEG."""
