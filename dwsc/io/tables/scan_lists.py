"""The table that lists scans and their labels."""

from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.locations import locate
from dwsc.io.joined_paths import locate_scan
from dwsc.io.tables.delimited import Lines
from dwsc.io.tables.names import key_of

_HEADERS = ({"image", "images", "scan", "scans"}, {"labels", "label", "mask", "segmentation"})


def read_path_pairs(path: Path) -> list[tuple[Path, Path]]:
    """The columns image and labels, or the only two of a table without a header, relative to the table's folder."""
    text = Lines.read(path)
    rows, columns = _below_header(
        [text.cells(line) for line in text.lines if not line.startswith("#")], path
    )
    pairs = []
    for row in rows:
        image, labels = (row[column] if column < len(row) else "" for column in columns)
        if not image or not labels:
            raise InputError(
                f"{path} has a row without an image or its labels: {','.join(row)}. Complete or remove it."
            )
        pairs.append((locate_scan(image, path.parent), locate(labels, path.parent)))
    return pairs


def _below_header(rows: list[list[str]], path: Path) -> tuple[list[list[str]], list[int]]:
    """The rows that name scans, and the places of the image and the labels in them."""
    for number, row in enumerate(rows):
        found = [
            [place for place, cell in enumerate(row) if key_of(cell) in names] for names in _HEADERS
        ]
        if all(found):
            return rows[number + 1 :], [places[0] for places in found]
    if any(len(row) != 2 for row in rows):
        raise InputError(f"{path} has no header with the columns image and labels. Add one.")
    return rows, [0, 1]
