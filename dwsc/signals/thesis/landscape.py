"""A criterion at many lattice angles, in tasks over batches of angles and of signals."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dwsc.base.checks import check_size
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals, Span
from dwsc.signals.settings import CriterionSettings
from dwsc.signals.thesis.criteria import FROM_SUMS, MINIMISED, ClassSums, kernel_criterion
from dwsc.signals.thesis.norms import SignalNorms
from dwsc.wavelets.lattice import angle_grid, equispaced
from dwsc.wavelets.polynomials import EnergyPolynomials, samples_needed

MAX_POINTS = 2**21
MAX_KERNEL_SIGNALS = 2000
_SIGNALS_AT_ONCE, _SIGNAL_TASKS = 64, 16
_POINTS_AT_ONCE, _POINTS_A_TASK = 512, 2048
_MOST_SUMS = 2**26  # that the tasks return together
_MOST_SAMPLED = 2**16  # filters whose energies are held for one batch of signals

#: Some points as (points, angles), or all those of a grid as a list of its axes.
Angles = np.ndarray | list[np.ndarray]


@dataclass(frozen=True)
class Landscape:
    """The criterion of labelled signals as a function of the angles. `C` is that of the soft bound."""

    signals: Signals
    classes: np.ndarray
    norms: SignalNorms
    settings: CriterionSettings
    C: float = 1.0

    def __post_init__(self) -> None:
        if self.settings.criterion not in FROM_SUMS:
            remedy = "Take a sample, or use centre-distance or fisher"
            check_size(
                f"The criterion {self.settings.criterion}",
                len(self.signals),
                MAX_KERNEL_SIGNALS,
                "signals",
                remedy,
            )

    @property
    def sign(self) -> int:
        """The factor that makes a greater value better."""
        return -1 if self.settings.criterion in MINIMISED else 1

    @property
    def axes(self) -> list[np.ndarray]:
        return [equispaced(self.settings.resolution)] * self.settings.n_angles

    @property
    def interpolates(self) -> bool:
        """Whether the grid follows exactly from transforms at fewer angles."""
        samples = samples_needed(self.norms.bands)
        few = (
            samples < self.settings.resolution and samples**self.settings.n_angles <= _MOST_SAMPLED
        )
        return few and self.norms.bands.power == 2

    def at(self, points: np.ndarray) -> np.ndarray:
        """From a transform for each of the `points`."""
        return self._evaluate(list(_pieces(points, _POINTS_A_TASK // 8)))

    def on_grid(self) -> np.ndarray:
        size = self.settings.resolution**self.settings.n_angles
        check_size("A landscape", size, MAX_POINTS, "points", "Lower --resolution or --n-angles")
        if not self.interpolates:
            batches = list(_pieces(angle_grid(self.axes), _POINTS_A_TASK))
        else:  # each task samples its signals' energies anew, so only costly criteria are worth dividing
            batches = (
                [self.axes]
                if self.settings.criterion in FROM_SUMS
                else list(_pieces(self.axes, _POINTS_A_TASK))
            )
        return self._evaluate(batches).reshape([self.settings.resolution] * self.settings.n_angles)

    def _evaluate(self, batches: list[Angles]) -> np.ndarray:
        if self.settings.criterion not in FROM_SUMS:
            return np.concatenate(run_tasks("Judging wavelets", self._kernel_values, batches))
        points = sum(
            len(batch) if isinstance(batch, np.ndarray) else math.prod(map(len, batch))
            for batch in batches
        )
        size = (
            points * self.signals.channels * self.norms.bands.levels * int(self.classes.max() + 1)
        )
        check_size(
            "A landscape",
            size,
            _MOST_SUMS,
            "sums (points x norms x classes)",
            "Lower --resolution or --levels",
        )
        spans = self.signals.spans(min(_SIGNAL_TASKS, _MOST_SUMS // size))
        parts = run_tasks(
            "Judging wavelets", self._class_sums, list(itertools.product(batches, spans))
        )
        values = []
        for first in range(0, len(parts), len(spans)):
            sums, squares = (
                np.sum(own, axis=0) for own in zip(*parts[first : first + len(spans)], strict=True)
            )
            total = ClassSums(sums, squares, np.bincount(self.classes))
            values.append(
                total.fisher() if self.settings.criterion == "fisher" else total.centre_distance()
            )
        return np.concatenate(values)

    def _class_sums(self, item: tuple[Angles, Span]) -> list[np.ndarray]:
        angles, span = item
        sums = squares = np.zeros(())
        for rows in self.signals.chunks(span, _SIGNALS_AT_ONCE):
            features, classes = self._features(rows, angles), self.classes[rows]
            parts = [
                ClassSums.of(features(piece), classes, self.classes.max() + 1)
                for piece in _pieces(angles)
            ]
            sums = sums + np.concatenate([part.sums for part in parts], axis=1)
            squares = squares + np.concatenate([part.squares for part in parts])
        return [sums, squares]

    def _kernel_values(self, angles: Angles) -> np.ndarray:
        sources = [
            self._features(rows, angles) for rows in self.signals.chunks(most=_SIGNALS_AT_ONCE)
        ]
        judge = partial(
            kernel_criterion,
            self.settings.criterion,
            classes=self.classes,
            sigma=self.settings.sigma,
            C=self.C,
        )
        pieces = (
            np.concatenate([features(piece) for features in sources], axis=2)
            for piece in _pieces(angles)
        )
        return np.array(
            [judge(features) for piece in pieces for features in piece.transpose(1, 2, 0)]
        )

    def _features(self, rows: np.ndarray, angles: Angles) -> Callable[[Angles], np.ndarray]:
        """A function from a piece of the `angles` to (features, points, rows)."""
        channels, bands = self.norms.prepared(self.signals, rows), self.norms.bands
        if isinstance(angles, np.ndarray):
            return lambda piece: self.norms.by_record(
                bands.of(channels, piece).swapaxes(0, 1), len(rows)
            )
        polynomials = EnergyPolynomials.fit(bands, channels, len(angles))
        return lambda piece: self.norms.by_record(polynomials.norms_on(list(piece)), len(rows))


def _pieces(angles: Angles, size: int = _POINTS_AT_ONCE) -> Iterator[Angles]:
    """About `size` points at a time, in order."""
    if isinstance(angles, np.ndarray):
        yield from np.split(angles, range(size, len(angles), size))
    else:
        first, *others = angles
        step = max(size // math.prod(map(len, others)), 1)
        yield from ([part, *others] for part in np.split(first, range(step, len(first), step)))
