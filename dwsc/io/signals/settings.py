"""How to read a collection of signals."""

from dataclasses import dataclass

from dwsc.base.options import option


@dataclass
class SignalReading:
    """What a file of signals does not say itself."""

    target: str | None = option(
        None,
        "The column or array of labels, or a file with one a line.  [default: label, class, "
        "target or y; without a header, the first or last column, and columns count from 0]",
        metavar="NAME",
    )
    id_column: str | None = option(
        None, "The column or array that names each record.  [default: id]", metavar="NAME"
    )
    groups: str | None = option(
        None,
        "The column, array or file of groups, such as patients, that are held out together.",
        metavar="NAME",
    )
    rate: float | None = option(
        None, "Samples a second, where the file does not say.", metavar="HZ", between=(1e-12, 1e15)
    )
    ndim: int | None = option(
        None,
        "1 if an array of three axes holds channels, 2 if it holds images.  "
        "[default: by its shape]",
        between=(1, 2),
    )
