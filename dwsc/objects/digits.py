"""The mean and deviation of an image over objects, from sums that do not depend on their order.

Each value, and its square, is written in base 2^20, and the digits of each place are summed as
integers. Only the four places from the top of an object's largest value are kept, which is more
than double precision holds. See Demmel and Nguyen (2015), "Parallel reproducible summation".
"""

import numpy as np

from dwsc.base.compiled import kernel

_BITS = 20  # so that 2^42 digits fit in a sum
_PLACES = 4
_TINY = 1e-100  # stands in for 0, which has no leading digit


def intensity_fields(channels: int) -> list[tuple]:
    """The fields of a record that describe an image. Only `finite` voxels count."""
    return [
        ("finite", np.int64, (channels,)),
        ("least", np.float64, (channels,)),
        ("greatest", np.float64, (channels,)),
        ("digits", np.int64, (channels, 2, _PLACES)),
    ]


def add_intensities(
    records: np.ndarray, image: np.ndarray, runs: np.ndarray, of_run: np.ndarray
) -> None:
    """Fill those fields from an `image` (c, z, y, x). `of_run` has each run's record."""
    records["least"] = np.inf
    records["greatest"] = -np.inf
    if image.dtype == np.float16 or image.dtype == np.bool_:
        image = image.astype(np.float32)
    for channel, voxels in enumerate(np.ascontiguousarray(image)):
        ranges = [records[name][:, channel] for name in ("finite", "least", "greatest")]
        _find_ranges(voxels, runs, of_run, *ranges)
        scales = 2.0 ** (-_BITS * _top_places(records)[:, channel])
        _sum_digits(voxels, runs, of_run, scales, records["digits"][:, channel])


def aligned_digits(pieces: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """The digits of each piece, moved to the places that its whole keeps."""
    sources = np.arange(_PLACES) - (_top_places(wholes) - _top_places(pieces))[..., None]
    return np.take_along_axis(pieces["digits"], np.maximum(sources, 0), axis=-1) * (sources >= 0)


def statistics_of(records: np.ndarray) -> dict[str, np.ndarray]:
    """Each has the shape (records, channels), and is NaN where no voxel is finite."""
    units = 2.0 ** (_BITS * (_top_places(records)[..., None] - np.arange(_PLACES)))
    count = np.where(records["finite"], records["finite"], np.nan)
    mean, mean_square = np.moveaxis((records["digits"] * units).sum(axis=-1), -1, 0) / count
    is_varied = records["least"] < records["greatest"]
    return {
        "mean": mean,
        "deviation": np.sqrt(np.maximum(mean_square - mean**2, 0)) * is_varied,
        "min": np.where(records["finite"], records["least"], np.nan),
        "max": np.where(records["finite"], records["greatest"], np.nan),
    }


def _top_places(records: np.ndarray) -> np.ndarray:
    """The place of the leading digit of the values and of their squares: (records, channels, 2)."""
    largest = np.maximum(np.maximum(-records["least"], records["greatest"]), _TINY)
    _, exponents = np.frexp(np.stack([largest, largest**2], axis=-1))
    return (exponents - 1) // _BITS


@kernel
def _find_ranges(
    voxels: np.ndarray,
    runs: np.ndarray,
    of_run: np.ndarray,
    finite: np.ndarray,
    least: np.ndarray,
    greatest: np.ndarray,
) -> None:
    for run in range(len(runs)):
        record = of_run[run]
        count, low, high = finite[record], least[record], greatest[record]
        for x in range(runs[run, 2], runs[run, 2] + runs[run, 3]):
            value = np.float64(voxels[runs[run, 0], runs[run, 1], x])
            if np.isfinite(value):
                count += 1
                low = min(low, value)
                high = max(high, value)
        finite[record], least[record], greatest[record] = count, low, high


@kernel
def _sum_digits(
    voxels: np.ndarray, runs: np.ndarray, of_run: np.ndarray, scales: np.ndarray, sums: np.ndarray
) -> None:
    for run in range(len(runs)):
        record = of_run[run]
        for x in range(runs[run, 2], runs[run, 2] + runs[run, 3]):
            value = np.float64(voxels[runs[run, 0], runs[run, 1], x])
            if not np.isfinite(value):
                continue
            for power, term in enumerate((value, value * value)):
                rest = term * scales[record, power]
                for place in range(_PLACES):
                    digit = np.trunc(rest)
                    sums[record, power, place] += np.int64(digit)
                    rest = (rest - digit) * 2.0**_BITS
