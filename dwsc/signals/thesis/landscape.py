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
_SIGNALS_AT_ONCE = 64
_SIGNAL_TASKS = 16
_POINTS_AT_ONCE = 512
_POINTS_A_TASK = 2048
_MOST_SUMS = 2**26  # that the tasks return together
_MOST_SAMPLED = 2**16  # filters whose energies are held for one batch of signals

#: Some points as (points, angles), or all those of a grid as a list of its axes.
Angles = np.ndarray | list[np.ndarray]


@dataclass(frozen=True)
class Landscape:
    """The criterion of labelled signals as a function of the angles. `C` is the soft bound's."""

    signals: Signals
    classes: np.ndarray
    norms: SignalNorms
    settings: CriterionSettings
    C: float = 1.0

    def __post_init__(self) -> None:
        if not self.from_sums:
            method = f"The criterion {self.settings.criterion}"
            remedy = "Take a sample, or use centre-distance or fisher"
            check_size(method, len(self.signals), MAX_KERNEL_SIGNALS, "signals", remedy)

    @property
    def from_sums(self) -> bool:
        """Whether sums over each class give the criterion. The others need a kernel matrix."""
        return self.settings.criterion in FROM_SUMS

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
        n_filters = samples**self.settings.n_angles
        worthwhile = samples < self.settings.resolution and n_filters <= _MOST_SAMPLED
        return worthwhile and self.norms.bands.power == 2

    def at(self, points: np.ndarray) -> np.ndarray:
        """The criterion at (points, angles), from a transform for each."""
        return self._evaluate(list(_pieces(points, _POINTS_A_TASK // 8)))

    def on_grid(self) -> np.ndarray:
        """The criterion on the grid of `axes`, with a dimension for each angle."""
        remedy = "Lower `resolution` or `n_angles`"
        check_size("A landscape", _count(self.axes), MAX_POINTS, "points", remedy)
        if not self.interpolates:
            batches = list(_pieces(angle_grid(self.axes), _POINTS_A_TASK))
        elif self.from_sums:  # too cheap to divide, as each task would sample the energies anew
            batches = [self.axes]
        else:
            batches = list(_pieces(self.axes, _POINTS_A_TASK))
        return self._evaluate(batches).reshape([len(axis) for axis in self.axes])

    def _evaluate(self, batches: list[Angles]) -> np.ndarray:
        if self.from_sums:
            return self._evaluate_from_sums(batches)
        return np.concatenate(run_tasks("Judging wavelets", self._kernel_values, batches))

    def _evaluate_from_sums(self, batches: list[Angles]) -> np.ndarray:
        """Each task sums one span of signals for one batch of angles."""
        counts = np.bincount(self.classes)
        n_norms = self.signals.channels * self.norms.bands.levels
        n_sums = sum(map(_count, batches)) * n_norms * len(counts)
        remedy = "Lower `resolution` or `levels`"
        check_size("A landscape", n_sums, _MOST_SUMS, "sums (points x norms x classes)", remedy)
        spans = self.signals.spans(min(_SIGNAL_TASKS, _MOST_SUMS // n_sums))
        tasks = list(itertools.product(batches, spans))
        parts = run_tasks("Judging wavelets", self._class_sums, tasks)
        values = []
        for first in range(0, len(parts), len(spans)):
            sums, squares = zip(*parts[first : first + len(spans)], strict=True)
            total = ClassSums(np.sum(sums, axis=0), np.sum(squares, axis=0), counts)
            fisher = self.settings.criterion == "fisher"
            values.append(total.fisher() if fisher else total.centre_distance())
        return np.concatenate(values)

    def _class_sums(self, task: tuple[Angles, Span]) -> list[np.ndarray]:
        angles, span = task
        n_classes = self.classes.max() + 1
        sums = squares = np.zeros(())
        for rows in self.signals.chunks(span, _SIGNALS_AT_ONCE):
            features_at = self._features(rows, angles)
            classes = self.classes[rows]
            parts = [ClassSums.of(features_at(at), classes, n_classes) for at in _pieces(angles)]
            sums = sums + np.concatenate([part.sums for part in parts], axis=1)
            squares = squares + np.concatenate([part.squares for part in parts])
        return [sums, squares]

    def _kernel_values(self, angles: Angles) -> np.ndarray:
        criterion = self.settings.criterion
        sigma = self.settings.sigma
        chunks = self.signals.chunks(most=_SIGNALS_AT_ONCE)
        by_chunk = [self._features(rows, angles) for rows in chunks]
        values = []
        for piece in _pieces(angles):
            features = np.concatenate([features_at(piece) for features_at in by_chunk], axis=2)
            for table in features.transpose(1, 2, 0):
                values.append(kernel_criterion(criterion, table, self.classes, sigma, self.C))
        return np.array(values)

    def _features(self, rows: np.ndarray, angles: Angles) -> Callable[[Angles], np.ndarray]:
        """A function from a piece of the `angles` to the features (features, points, rows)."""
        channels = self.norms.prepared(self.signals, rows)
        bands = self.norms.bands
        by_record = partial(self.norms.by_record, count=len(rows))
        if isinstance(angles, np.ndarray):
            return lambda piece: by_record(bands.of(channels, piece).swapaxes(0, 1))
        polynomials = EnergyPolynomials.fit(bands, channels, len(angles))
        return lambda piece: by_record(polynomials.norms_on(list(piece)))


def _count(angles: Angles) -> int:
    """How many points there are."""
    return len(angles) if isinstance(angles, np.ndarray) else math.prod(map(len, angles))


def _pieces(angles: Angles, size: int = _POINTS_AT_ONCE) -> Iterator[Angles]:
    """About `size` points at a time, in order. A grid is cut along its first axis."""
    if isinstance(angles, np.ndarray):
        yield from np.split(angles, range(size, len(angles), size))
        return
    first, *others = angles
    step = max(size // _count(others), 1)
    for part in np.split(first, range(step, len(first), step)):
        yield [part, *others]
