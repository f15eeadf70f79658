"""A folder with one image for each slice of a volume."""

from pathlib import Path

from dwsc.io.volumes.folders import named_files
from dwsc.io.volumes.formats.tiff import open_slices
from dwsc.io.volumes.volume import Volume


def open_folder(folder: Path) -> Volume:
    return open_slices(folder, named_files(folder))
