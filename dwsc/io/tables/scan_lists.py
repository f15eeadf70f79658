"""The table that lists scans and their labels."""

import re
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.locations import locate
from dwsc.io.joined_paths import locate_scan
from dwsc.io.tables.columns import read_lines
from dwsc.io.tables.names import key_of

_IMAGE_WORDS = {"image", "img", "scan", "volume", "ct"}
_LABEL_WORDS = {"label", "mask", "segmentation", "seg", "annotation", "truth"}


def read_path_pairs(path: Path) -> list[tuple[Path, Path]]:
    """The paths of each scan and of its labels, which are relative to the table's folder.

    The columns are named like image and labels, or are the only two of a table without a header.
    """
    lines = read_lines(path)
    rows, columns = _below_header([lines.cells(row) for row in lines.filled], path)
    if not rows:
        raise InputError(f"{path} lists no scans. Give an image and its labels in each row.")
    pairs = []
    for row in rows:
        image, labels = (_portable(_cell(row, column)) for column in columns)
        if not image or not labels:
            raise InputError(
                f"{path} has a row without an image or its labels: {','.join(row)}. "
                "Complete or remove it."
            )
        pairs.append((locate_scan(image, path.parent), locate(labels, path.parent)))
    return pairs


def _below_header(rows: list[list[str]], path: Path) -> tuple[list[list[str]], list[int]]:
    """The rows that name scans, and the places of the image and the labels in them."""
    for number, row in enumerate(rows):
        words = list(map(_words_of, row))
        labels = [place for place, own in enumerate(words) if own & _LABEL_WORDS]
        images = [place for place, own in enumerate(words) if own & _IMAGE_WORDS]
        images = [place for place in images if place not in labels]
        if images and labels:
            body = _without_comments(rows[number + 1 :], path.parent)
            return body, [_column_of_paths(body, places, path) for places in (images, labels)]
    body = _without_comments(rows, path.parent)
    if any(len(row) != 2 for row in body):
        raise InputError(f"{path} has no header with the columns image and labels. Add one.")
    return body, [0, 1]


def _words_of(name: str) -> set[str]:
    """The words of a column's name, in the singular. A path has none."""
    if re.search(r"[\d./\\]", name):
        return set()
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return {word.removesuffix("s") for word in re.split(r"[\W_]+", key_of(parted))}


def _without_comments(rows: list[list[str]], folder: Path) -> list[list[str]]:
    """A row that starts with # is a comment, unless that is part of a file's name or of an ID."""
    return [
        row
        for row in rows
        if not row[0].startswith("#") or row[0][1:].isdigit() or (folder / row[0]).exists()
    ]


def _column_of_paths(rows: list[list[str]], places: list[int], path: Path) -> int:
    """Of columns with a fitting name, the one that holds paths. Others hold IDs or diagnoses."""
    with_paths = [
        place
        for place in places
        if any(re.search(r"\.\D|[/\\]", _cell(row, place)) for row in rows)
    ]
    if len(with_paths) > 1:
        raise InputError(
            f"{path} has paths of one kind in columns {with_paths[0] + 1} and {with_paths[1] + 1}. "
            "Keep one column of images and one of labels."
        )
    return (with_paths or places)[0]


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _portable(cell: str) -> str:
    """Windows puts quotes around a copied path, and backslashes between its folders."""
    return cell.strip('"').replace("\\", "/")
