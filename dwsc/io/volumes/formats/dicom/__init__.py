"""DICOM: scans as series of slices, and labels as RTSTRUCT and SEG. pydicom reads, and highdicom writes SEG."""
