"""What is known of a piece of an object, and how the pieces add up to the same whole in any order.

A record is an element of a structured array. Sums are integers, because floating-point sums would
depend on where blocks cut an object.
"""

import numpy as np

from dwsc.objects.digits import aligned_digits

#: How the fields that are no sums combine.
_COMBINATIONS: dict[str, np.ufunc] = {
    **dict.fromkeys(["key", "low", "least"], np.minimum),
    **dict.fromkeys(["label", "high", "greatest", "longest"], np.maximum),
    **dict.fromkeys(["faces", "spans"], np.bitwise_or),
}


def combined(records: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A record for each value in `groups`, in rising order, made of the records that have it.

    >>> pieces = np.array([(7, 2), (3, 5), (9, 1)], [("key", int), ("voxels", int)])
    >>> combined(pieces, np.array([0, 0, 1])).tolist()
    [(3, 7), (9, 1)]
    """
    if not len(records):
        return records
    order = np.argsort(groups, kind="stable")
    pieces = records.take(order)
    is_first = np.r_[True, np.diff(groups[order]) != 0]
    starts = np.flatnonzero(is_first)
    if len(starts) == len(pieces):
        return pieces
    wholes = np.empty(len(starts), records.dtype)
    for name in records.dtype.names or ():
        values = pieces[name]
        if name == "digits":  # after "least" and "greatest", which set their scale
            values = aligned_digits(pieces, wholes.take(np.cumsum(is_first) - 1))
        wholes[name] = _COMBINATIONS.get(name, np.add).reduceat(values, starts)
    return wholes
