"""TIFF: multipage, ImageJ and OME files, and slices in a file each."""

from dwsc.io.volumes.formats.tiff.opening import is_slice, open_file, open_slices
from dwsc.io.volumes.formats.tiff.writing import write_file

__all__ = ["is_slice", "open_file", "open_slices", "write_file"]
