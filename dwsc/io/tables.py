"""Tables as people save them."""

import csv
from pathlib import Path

from dwsc.errors import InputError, reading

_PAIR_HEADERS = ({"image", "images", "scan", "scans"}, {"labels", "label", "mask", "segmentation"})


def read_path_pairs(path: Path) -> list[tuple[Path, Path]]:
    """The columns image and labels, or the only two of a table without a header, relative to the table's folder."""
    with reading(path, "a table"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        readings = [list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"]
    best = max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))
    rows = [[cell.strip() for cell in row] for row in best if "".join(row).strip() and not row[0].startswith("#")]
    columns = [0, 1]
    for number, row in enumerate(rows):
        found = [[i for i, cell in enumerate(row) if cell.lower() in names] for names in _PAIR_HEADERS]
        if all(found):
            columns, rows = [places[0] for places in found], rows[number + 1 :]
            break
    else:
        if any(len(row) != 2 for row in rows):
            raise InputError(f"{path} has no header with the columns image and labels. Add one.")
    pairs = []
    for row in rows:
        cells = [row[column] if column < len(row) else "" for column in columns]
        if not all(cells):
            raise InputError(
                f"{path} has a row without an image or its labels: {','.join(row)}. Complete or remove it."
            )
        pairs.append((path.parent / Path(cells[0]).expanduser(), path.parent / Path(cells[1]).expanduser()))
    return pairs
