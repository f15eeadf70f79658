"""Learning from collections of signals and texture patches."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, required, seed_option, values_of
from dwsc.io.signals.settings import SignalReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Reports, Writes, fit_once
from dwsc.signals.settings import CriterionSettings

if TYPE_CHECKING:
    import xarray as xr

    from dwsc.io.signals.collection import Signals
    from dwsc.signals.held_out import HeldOut
    from dwsc.signals.inputs import SignalEstimator

_PICTURES = (".png", ".svg", ".pdf")
_CRITERIA_WITHOUT_KERNEL = ("centre-distance", "fisher")


@dataclass
class SignalData(SignalReading):
    data: Path = argument("DATA")

    def open(self, model: "SignalEstimator | None" = None) -> "Signals":
        """What a fitted `model` expects settles what the file leaves open."""
        from dwsc.io.signals.opening import open_signals

        settings = values_of(SignalReading, self)
        if model is None:
            return open_signals(self.data, **settings)
        settings["ndim"] = self.ndim or len(model.shape_)
        if self.window and not model.cutting_:
            settings["rate"] = self.rate or model.rate_
        settings |= {"columns": model.columns_, "cutting": model.cutting_}
        return open_signals(self.data, length=model.shape_[-1], **settings)

    def open_labelled(self) -> "Signals":
        from dwsc.io.signals.labelled import require_labels

        return require_labels(self.open())

    @property
    def inputs(self) -> list[Path]:
        """DATA, and the files of labels, IDs or groups that options name."""
        lists = [Path(name) for name in (self.target, self.id_column, self.groups) if name]
        return [self.data, *filter(Path.is_file, lists)]


@dataclass
class SignalMethod:
    output: Path = required("The model file to write.", flags=OUTPUT_FLAGS, metavar="MODEL")
    method: str = option(
        "histogram",
        "histogram is a ridge classifier on the histograms and waveforms of wavelet bands. thesis "
        "is a Gaussian SVM on the band norms of one adapted wavelet, and takes --wavelet and the "
        "options from --form to --sigma.",
        choices=("histogram", "thesis"),
    )
    folds: int = option(5, "Folds of the held-out score; 0 skips it.", between=(0, 100))
    max_features: int | None = option(
        None, "Select at most this many features.  [default: all]", between=(1, 10**6)
    )
    wavelet: str = option(
        "adapted", "The thesis method's wavelet, as db3 or, for the dual tree, kingsbury14."
    )
    seed: int = seed_option()


@dataclass
class TrainSignals(Reports, CriterionSettings, SignalData, SignalMethod):
    """Learn to classify signals or texture patches.

    DATA is a table with a record a row (.tsv, .csv, .parquet), a .ts, .npy or .npz file, a zarr
    store, or a folder that has a folder of WAV files or images for each class. With --window it is
    an EDF, WFDB or WAV recording, or a folder of them.
    """

    def run(self) -> dict:
        from dwsc.signals.held_out import HeldOut
        from dwsc.validation.held_out import left_out_report

        estimator = self._estimator()
        self.check_paths(self.inputs, [self.output])
        signals = self.open_labelled()
        self.check_paths(signals.files, [self.output])
        held_out = HeldOut.plan(signals, self.folds, self.seed)
        left_out = {"left_out": left_out_report(signals.table.left_out)}
        if signals.windows:
            left_out |= signals.windows.left_out_report()

        def fit() -> "SignalEstimator":
            estimator.fit(signals, signals.labels)
            report, estimator.calibration_ = held_out.assess(estimator)
            estimator.held_out_ = report | left_out
            return estimator

        identity = self._identity(estimator, signals, held_out)
        model = fit_once(fit, self.output, identity, self.overwrite)
        model.held_out_ |= left_out  # which can differ where the model does not
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.signals import signal_parts

            write_report(self.report, f"Signal model {self.output.name}", signal_parts(model))
        return {"output": str(self.output), **model.describe()}

    def _estimator(self) -> "SignalEstimator":
        from dwsc import signals

        estimator: SignalEstimator
        if self.method == "thesis":
            estimator = signals.AdaptiveWaveletSVC()
        else:
            estimator = signals.WaveletHistogramClassifier()
        options = values_of(CriterionSettings, self)
        options |= {"max_features": self.max_features, "wavelet": self.wavelet}
        known = estimator.get_params()
        _refuse_changed(self, options.keys() - known.keys(), f"`method='{self.method}'`")
        if self.wavelet != "adapted":
            adapting = ["criterion", "n_angles", "resolution"]
            _refuse_changed(self, adapting, f"`wavelet='{self.wavelet}'`")
        taken = {name: value for name, value in options.items() if name in known}
        return estimator.set_params(**taken, random_state=self.seed)

    def _identity(
        self, estimator: "SignalEstimator", signals: "Signals", held_out: "HeldOut"
    ) -> str:
        """A fingerprint of all that the model and its held-out score depend on."""
        from dwsc.base.fingerprints import fingerprint

        parts = [self.method, estimator.get_params(), self.folds]
        parts += [signals, signals.labels, signals.groups, signals.rate]
        if set(held_out.groups.by) - {signals.grouped_by}:
            parts.append(held_out.groups.numbers)
        return fingerprint(*parts)


@dataclass
class MapSignals(Writes, CriterionSettings, SignalData):
    """Map how well each lattice wavelet separates the classes, and give the best."""

    output: Path | None = option(
        None, "Write the map as a picture (.png, .svg, .pdf) or a table (.csv).", flags=OUTPUT_FLAGS
    )

    def run(self) -> dict:
        from dwsc.engine.destinations import write_bytes
        from dwsc.signals import criterion_landscape
        from dwsc.wavelets.lattice import lattice_filters

        if self.criterion in _CRITERIA_WITHOUT_KERNEL:
            _refuse_changed(self, ["sigma"], f"`criterion='{self.criterion}'`")
        if not self.window:
            _refuse_changed(self, ["rate"], "a landscape")
        if self.output:
            self.check_paths(self.inputs, [self.output])
            if self.output.suffix.lower() not in (".csv", *_PICTURES):
                raise InputError(
                    f"{self.output} is not a picture or a table. "
                    f"End it in {', '.join(_PICTURES)} or .csv."
                )
        signals = self.open_labelled()
        assert signals.labels is not None
        self.check_paths(signals.files, [self.output])
        settings = values_of(CriterionSettings, self)
        landscape = criterion_landscape(signals, signals.labels, **settings)
        if self.output:
            content = _file_content(landscape, self.output.suffix.lower())
            write_bytes(self.output, content, self.overwrite)

        place = landscape.argmax(...) if landscape.goal == "max" else landscape.argmin(...)
        best = landscape[place]
        angles = [float(best[name]) for name in landscape.dims]
        written: dict[str, Any] = {"output": str(self.output)} if self.output else {}
        return written | {
            "criterion": self.criterion,
            "goal": landscape.goal,
            "best": _finite(best.item()),
            "haar": _finite(landscape.values.flat[0].item()),
            "angles": angles,
            "lowpass": lattice_filters(angles)[0].tolist(),
        }


def _refuse_changed(job: SignalData, names: Collection[str], choice: str) -> None:
    """Refuse those of the named options that are set, since `choice` leaves them without effect."""
    for field in dataclasses.fields(job):
        if field.name in names and getattr(job, field.name) != field.default:
            raise InputError(f"`{field.name}` does not apply to {choice}. Leave it out.")


def _finite(value: float) -> float | None:
    """JSON has no infinity, which is the bound where no margin exists."""
    return value if value < float("inf") else None


def _file_content(landscape: "xr.DataArray", ending: str) -> bytes:
    if ending == ".csv":
        return landscape.to_series().to_csv().encode()
    from dwsc import plot
    from dwsc.plot.drawing import rendered

    return rendered(partial(plot.landscape, landscape), (7.5, 6), kind=ending[1:])
