"""How the entries of a race compare on the rows that have been held out so far.

They are judged by the Brier score, the squared error of their probabilities. It sees how near each
row came to being right, and so tells entries apart on far fewer rows than a count of errors does.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from dwsc.selection.race.entries import Entry

#: What scores of unit spread are multiplied by, to find the best probabilities that they give.
_SHARPNESSES = np.geomspace(0.05, 20, 25, dtype=np.float32)
#: In standard errors of the difference from the leader.
_DROPPED_BEHIND = 2.0
_TIED_WITHIN = 1 / 3
#: Worth about a tenth of a point of error.
_NEGLIGIBLE = 0.002
#: With this many rows, an entry's unsteadiness counts as much as its Brier score.
_UNSTEADY_ROWS = 200
_MOST_UNSTEADINESS = 4.0


class Record(NamedTuple):
    """What an entry gave on each split so far."""

    scores: list[np.ndarray]  # (held-out rows, classes)
    n_features: list[int]


@dataclass(frozen=True)
class Standings:
    """Arrays by entry. `sharpness` is the factor that makes its scores logits."""

    entries: list[Entry]
    losses: np.ndarray  # (entries, rows)
    brier: np.ndarray
    error: np.ndarray
    n_features: np.ndarray
    sharpness: np.ndarray

    @classmethod
    def of(
        cls, records: dict[Entry, Record], rows: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> Self:
        """`rows` numbers those held out, split after split. `y` and `weights` go with them."""
        scores = np.array([np.concatenate(record.scores) for record in records.values()], "f4")
        truth = y[:, None] == np.arange(scores.shape[2])
        sharpness = np.array([_best_sharpness(part, truth, weights) for part in scores])
        probabilities = softmax(sharpness[:, None, None] * scores, axis=2)
        squares = weights * ((probabilities - truth) ** 2).sum(axis=2)

        # The best of many entries on a few rows is mostly the luckiest, and luck favours those that
        # vary. So it counts against an entry if a row's probabilities differ from split to split.
        places = np.unique(rows, return_inverse=True)[1]
        repeats = np.bincount(places)
        mean_by_row = csr_array((1 / repeats[places], (places, np.arange(len(rows)))))
        usual = np.array([mean_by_row @ part for part in probabilities])[:, places]
        deviations = ((probabilities - usual) ** 2).sum(axis=2)
        variances = deviations * (repeats / np.maximum(repeats - 1, 1))[places]
        unsteadiness = min(_UNSTEADY_ROWS / len(repeats), _MOST_UNSTEADINESS)
        return cls(
            entries=list(records),
            losses=(squares + unsteadiness * variances) @ mean_by_row.T,
            brier=squares.mean(axis=1),
            error=(weights * (scores.argmax(axis=2) != y)).mean(axis=1),
            n_features=np.array([np.mean(record.n_features) for record in records.values()]),
            sharpness=sharpness,
        )

    def contenders(self) -> list[Entry]:
        """The entries that might still win, the best first."""
        return [self.entries[place] for place in self._within(_DROPPED_BEHIND)]

    def winner(self) -> int:
        """The place of the simplest entry of those that tie with the leader."""
        return int(min(self._within(_TIED_WITHIN), key=self._complexity))

    def _complexity(self, place: int) -> tuple[int, bool]:
        """Fewer features come first, and of as many, a linear model, whose weights can be read."""
        return round(self.n_features[place]), not self.entries[place].is_linear

    def _within(self, standard_errors: float) -> np.ndarray:
        """The places of the entries that trail the leader by no more than that, the best first."""
        behind = self.losses - self.losses[self.losses.mean(axis=1).argmin()]
        allowed = standard_errors * behind.std(axis=1) / np.sqrt(behind.shape[1])
        # A lead that rests on a single row is none.
        allowed = np.maximum(allowed, behind.max(axis=1) / behind.shape[1])
        order = np.argsort(behind.mean(axis=1), kind="stable")
        return order[(behind.mean(axis=1) <= np.maximum(allowed, _NEGLIGIBLE))[order]]


def _best_sharpness(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The factor for `scores` that gives the least Brier score."""
    by_class = np.ascontiguousarray(scores.T)  # sums over a few classes are slow on the last axis
    spread = np.sqrt(by_class.var(axis=0).mean()) or 1.0
    leads = (by_class - by_class.max(axis=0)) / spread
    odds = np.exp(np.maximum(_SHARPNESSES[:, None, None] * leads, -30))
    misses = odds / odds.sum(axis=1, keepdims=True) - truth.T
    return float(_SHARPNESSES[((misses**2).sum(axis=1) @ weights).argmin()] / spread)
