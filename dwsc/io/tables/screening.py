"""Telling measurements from the columns that would flatter a held-out error, by their values.

Tables are often sorted by class, so a row counter or a subject's number predicts the label
perfectly without saying anything about a new row. So does a second copy of the label.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

EMPTY = "is empty"
DATES = "holds dates or times"
COUNTER = "counts the rows"
SECOND_LABEL = "repeats the label"
IDENTIFIER = "identifies rows or subjects"

#: A name settles only what the values leave open: whole numbers that could be either.
_ID_NAME = re.compile(
    r"[a-z](Id|ID)$"
    r"|(?i:(^|[\W_])id$|^unnamed: 0$|^(patient|subject|participant)[\W_]?(no|nr|number)?$)"
)
_DATE_NAME = re.compile(r"[a-z]Date$|(?i:(^|[\W_])(date|timestamp)($|[\W_]))")
_LEAST_DAY_NUMBER = 10_000  # 1927, as spreadsheets count
_LEAST_ROWS = 8
_LEAST_SUBJECTS = 6
_MOST_GRADES = 6
_COMPARED_COLUMNS = 64
_COMPARED_ROWS = 4096


class Findings(NamedTuple):
    """By the place of a column: why it is no feature, and whether it tells subjects apart.

    A subject's weight, repeated in each of its rows, is a feature and tells subjects apart too.
    """

    reasons: dict[int, str]
    subjects: list[int]


def screen_columns(
    X: np.ndarray, y: np.ndarray, names: Sequence[str], keep: Collection[str] = ()
) -> Findings:
    """Judge each column of `X` but those named in `keep`. `y` numbers the classes from 0.

    A column with gaps is judged by its other rows.

    >>> y = np.repeat([0, 1], 5)
    >>> X = np.c_[np.arange(10), 7 - 2 * y, np.geomspace(1, 50, 10)]
    >>> screen_columns(X, y, ["a", "b", "c"]).reasons
    {0: 'counts the rows', 1: 'repeats the label'}
    """
    reasons = {}
    subjects = []
    profiles = _Profiles(X, y)
    for place, name in enumerate(names):
        if name in keep:
            continue
        values = X[:, place].astype(float)
        is_filled = ~np.isnan(values)
        if not is_filled.any():
            reasons[place] = EMPTY
            continue
        column = Column(values[is_filled], y[is_filled], len(names))
        has_gaps = not is_filled.all()
        if has_gaps and Column(is_filled, y).repeats_label():
            reasons[place] = SECOND_LABEL
        elif reason := column.leak(name):
            reasons[place] = reason
            if column.has_repeats and reason != SECOND_LABEL:
                subjects.append(place)
        elif column.is_scrambled() or (not has_gaps and profiles.resemble(column, place)):
            subjects.append(place)
            if is_serial(column.in_order_of_appearance, len(names)):
                reasons[place] = IDENTIFIER

    # Where most columns are evenly spaced they are ranks, and only one in row order is a counter.
    counters = [place for place, reason in reasons.items() if reason == COUNTER]
    if len(counters) > max(len(names) // 2, 3):
        for place in counters:
            if not _is_monotonic(X[:, place]):
                del reasons[place]
    return Findings(reasons, subjects)


def is_serial(values: np.ndarray, n_columns: int = 1) -> bool:
    """Whether distinct `values`, in the order given, are too regular to be measurements.

    `n_columns` is how many columns are judged, and so could look serial by chance.
    """
    count = len(values)
    if count < _LEAST_ROWS:
        return False
    gaps = np.diff(np.sort(values))
    usual = np.partition(gaps, count // 2)[count // 2]
    if np.mean(np.abs(gaps - usual) <= 0.01 * usual) >= 0.8:
        return True
    whole = _are_whole(values)
    typical = gaps[gaps <= 10 * usual].mean()  # without the leaps between blocks of numbers
    expected_ties = count / (2 * typical)
    if whole and _cannot_be_none(expected_ties, n_columns):
        return True
    if not _is_monotonic(values):
        return False
    # Gaps between sorted measurements vary by at least their mean, and by more if there are tails.
    # Clock times vary less, and serial numbers of which some were drawn have no tails.
    return bool(gaps.std() / gaps.mean() < (1.3 if whole else 1 - 3 / np.sqrt(count)))


class Column:
    """The distinct values of one of `n_columns` columns, and how they go with the classes `y`."""

    def __init__(self, values: np.ndarray, y: np.ndarray, n_columns: int = 1) -> None:
        self.n_columns = n_columns
        self.values = values.astype(float)
        self.y = y
        self.distinct, self.first_rows, self.codes, self.counts = np.unique(
            self.values, return_index=True, return_inverse=True, return_counts=True
        )
        self.has_repeats = len(self.distinct) < len(y)
        #: Whether rows of one value always have one class.
        self.is_pure = bool((y[self.first_rows][self.codes] == y).all())

    @property
    def in_order_of_appearance(self) -> np.ndarray:
        return self.values[np.sort(self.first_rows)]

    def leak(self, name: str = "") -> str | None:
        """Why the column cannot be a measurement, as far as it shows that by itself."""
        if self.repeats_label() or self.grades_label():
            return SECOND_LABEL
        if _DATE_NAME.search(name) and self.distinct[0] >= _LEAST_DAY_NUMBER:
            return DATES
        if self.counts_rows():
            return COUNTER
        if self.is_named_id(name) or self.skips_no_number():
            return IDENTIFIER
        if self.is_pure and self.numbers_subjects():
            return IDENTIFIER
        return None

    def repeats_label(self) -> bool:
        """Whether the class alone gives the value, as in a recoded or one-hot label."""
        n_classes = self.y.max() + 1
        if not 1 < len(self.distinct) <= n_classes <= len(self.y) - 4:
            return False
        value_of_class = np.zeros(n_classes, int)
        value_of_class[self.y] = self.codes
        return bool((value_of_class[self.y] == self.codes).all())

    def grades_label(self) -> bool:
        """Whether 0 marks one class, and a few whole grades the others, as a severity would."""
        if not 2 < len(self.distinct) <= _MOST_GRADES or self.distinct[0] != 0:
            return False
        graded = self.codes > 0
        if not np.array_equal(graded, self.y != self.y[self.first_rows[0]]):
            return False
        smaller_side = min(graded.sum(), (~graded).sum())
        return bool(smaller_side >= _LEAST_ROWS) and _are_whole(self.distinct)

    def counts_rows(self) -> bool:
        """Whether the values are serial, or count up and start again, as in joined tables."""
        if not self.has_repeats:
            return is_serial(self.values, self.n_columns)
        if len(self.distinct) < max(_LEAST_ROWS, len(self.y) / 5):
            return False
        return bool(np.mean(np.diff(self.values) == 1) >= 0.8)

    def is_named_id(self, name: str) -> bool:
        many = len(self.distinct) >= _LEAST_SUBJECTS
        return many and _ID_NAME.search(name) is not None and _are_whole(self.distinct)

    def skips_no_number(self) -> bool:
        """Whether every number of a range occurs, in too few rows for measurements to do that."""
        n_values = len(self.distinct)
        expected_gaps = n_values * np.exp(-len(self.y) / n_values)
        if not _cannot_be_none(expected_gaps, self.n_columns):
            return False
        return bool((np.diff(self.distinct) == 1).all())

    def numbers_subjects(self) -> bool:
        """Whether serial values each fill as many rows, or count up from 0, 1 or 101."""
        n_values = len(self.distinct)
        if not self.has_repeats or n_values < 4:
            return False
        appearing = self.in_order_of_appearance
        counts_up = appearing[0] % 100 in (0, 1) and bool((np.diff(appearing) == 1).all())
        are_many = n_values >= max(10, np.sqrt(len(self.y)))
        if np.ptp(self.counts) == 0:
            return counts_up or (are_many and is_serial(appearing, self.n_columns))
        return counts_up and are_many

    def could_name_subjects(self) -> bool:
        """Whether there are several whole values, most of which repeat, and none is dominant."""
        if len(self.distinct) < _LEAST_SUBJECTS or self.counts.max() > len(self.y) / 4:
            return False
        return bool(np.mean(self.counts > 1) >= 0.5) and _are_whole(self.distinct)

    def is_scrambled(self) -> bool:
        """Whether equal values always share a class, although neighbouring values often do not.

        A strong feature is pure too, but its classes lie in a few stretches.
        """
        n_values = len(self.distinct)
        if not self.is_pure or not self.has_repeats or n_values < _LEAST_SUBJECTS:
            return False
        changes = np.count_nonzero(np.diff(self.y[self.first_rows]))
        unexplained = max(changes - 2 * self.y.max(), 0)
        by_luck = np.sum((np.bincount(self.y) / len(self.y)) ** 2)
        agreement = max(1 - unexplained / (n_values - 1), by_luck)
        chance_of_purity = agreement ** (len(self.y) - n_values)
        return bool(chance_of_purity < 1e-6 and self.counts.max() <= len(self.y) / 4)


class _Profiles:
    """Some columns of a table without their class means, by which rows are compared."""

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        places = np.arange(X.shape[1])[:: X.shape[1] // _COMPARED_COLUMNS + 1]
        self.places = places[~np.isnan(X[:, places]).any(axis=0)]
        self.residuals = X[:, self.places].astype(float)
        for number in np.unique(y):
            self.residuals[y == number] -= self.residuals[y == number].mean(axis=0)
        self.variances = self.residuals.var(axis=0)
        self.shuffled = np.random.default_rng(0).permutation(len(y))
        # The more columns are tried, the more standard errors one will reach by chance.
        self.significant = 4 + np.log10(max(X.shape[1], 1))

    def resemble(self, column: Column, place: int) -> bool:
        """Whether rows of one value are alike in most other columns, and those of the next not.

        With a measurement, rows of neighbouring values would be alike as well.
        """
        others = (self.places != place) & (self.variances > 0)
        if not others.any() or not column.could_name_subjects():
            return False
        rows, same_value, next_value = self._partners(column)
        if len(rows) < _LEAST_ROWS:
            return False
        within = self._squares(rows, same_value, others)
        across = self._squares(rows, next_value, others)
        usual_within = np.median(within.mean(axis=0))
        usual_across = np.median(across.mean(axis=0))
        if usual_across < 0.7 or usual_within > 0.7 * usual_across:
            return False
        gains = (across - within).mean(axis=1)
        return bool(gains.mean() > self.significant * gains.std() / np.sqrt(len(gains)))

    def _partners(self, column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some rows, and for each another with its value, and one with the next larger value."""
        by_value = self.shuffled[np.argsort(column.codes[self.shuffled], kind="stable")]
        codes = column.codes[by_value]
        starts = np.cumsum(column.counts) - column.counts
        ranks = np.arange(len(codes)) - starts[codes]
        # A common value, such as 0, gives no more pairs than a usual one.
        quotas = np.minimum(column.counts - 1, np.median(column.counts))
        quotas[-1] = 0
        chosen = np.flatnonzero(ranks < quotas[codes])[:: len(codes) // _COMPARED_ROWS + 1]
        following = codes[chosen] + 1
        in_following = starts[following] + ranks[chosen] % column.counts[following]
        return by_value[chosen], by_value[chosen + 1], by_value[in_following]

    def _squares(self, rows: np.ndarray, partners: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Squared differences by pair and column, which average 1 for unrelated rows."""
        differences = (self.residuals[rows] - self.residuals[partners])[:, columns]
        return differences**2 / (2 * self.variances[columns])


def _cannot_be_none(expected: float, n_columns: int) -> bool:
    """Whether it is beyond chance that none of the `expected` events occurs, in any column."""
    return bool(expected > 5 + np.log(n_columns))


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
