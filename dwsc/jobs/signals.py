"""Learning from collections of signals and texture patches."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, flag_of, option, required, seed_option, values_of
from dwsc.io.signals.settings import SignalReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Reports, Writes, fit_once
from dwsc.signals.settings import CriterionSettings

_PICTURES = (".png", ".svg", ".pdf")


@dataclass
class SignalData(SignalReading):
    data: Path = argument("DATA")

    def open(self, shape: tuple[int, ...] = ()) -> Any:
        """The `shape` that a model expects settles what a file leaves open."""
        from dwsc.io.signals.opening import open_signals

        expected = {"length": shape[-1], "ndim": self.ndim or len(shape)} if shape else {}
        return open_signals(self.data, **values_of(SignalReading, self) | expected)

    def open_labelled(self) -> Any:
        from dwsc.io.signals.opening import require_labels

        return require_labels(self.open())

    @property
    def inputs(self) -> list[Path]:
        lists = [Path(name) for name in (self.target, self.id_column, self.groups) if name]
        return [self.data, *filter(Path.is_file, lists)]


@dataclass
class SignalMethod:
    output: Path = required("The model file to write.", flags=OUTPUT_FLAGS, metavar="MODEL")
    method: str = option(
        "histogram",
        "histogram is a linear model on the band histograms of several wavelets. thesis is a Gaussian SVM on the band "
        "norms of one adapted wavelet, and takes --wavelet and the options from --form to --sigma.",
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

    DATA is a table with a record a row (.tsv, .csv, .parquet), a .ts, .npy or .npz file, a zarr store, or a folder that
    has a folder of WAV files or images for each class.
    """

    def run(self) -> dict:
        from dwsc.base.fingerprints import fingerprint
        from dwsc.signals.held_out import held_out_report

        estimator, signals = self._estimator(), self.open_labelled()

        def fit() -> Any:
            estimator.fit(signals, signals.labels)
            estimator.held_out_ = held_out_report(estimator, signals, self.folds, self.seed)
            return estimator

        identity = fingerprint(
            self.method,
            estimator.get_params(),
            self.folds,
            signals,
            signals.labels,
            signals.groups,
            signals.rate,
        )
        self.check_paths(self.inputs, [self.output])
        model = fit_once(fit, self.output, identity, self.overwrite)
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.signals import signal_parts

            write_report(self.report, f"Signal model {self.output.name}", signal_parts(model))
        return {"output": str(self.output), **model.describe()}

    def _estimator(self) -> Any:
        from dwsc import signals

        estimator = (
            signals.AdaptiveWaveletSVC
            if self.method == "thesis"
            else signals.WaveletHistogramClassifier
        )()
        options = values_of(CriterionSettings, self) | {
            "max_features": self.max_features,
            "wavelet": self.wavelet,
        }
        foreign = options.keys() - estimator.get_params().keys()
        for field in dataclasses.fields(self):
            if field.name in foreign and options.pop(field.name) != field.default:
                raise InputError(
                    f"{flag_of(field.name)} does not apply to --method {self.method}. Leave it out."
                )
        return estimator.set_params(**options, random_state=self.seed)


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

        if self.output:
            self.check_paths(self.inputs, [self.output])
            if self.output.suffix.lower() not in (".csv", *_PICTURES):
                raise InputError(
                    f"{self.output} is not a picture or a table. End it in {', '.join(_PICTURES)} or .csv."
                )
        signals = self.open_labelled()
        landscape = criterion_landscape(
            signals, signals.labels, **values_of(CriterionSettings, self)
        )
        if self.output:
            write_bytes(
                self.output, _file_content(landscape, self.output.suffix.lower()), self.overwrite
            )
        best = landscape[getattr(landscape, f"arg{landscape.goal}")(...)]
        angles = [float(best[name]) for name in landscape.dims]
        return {
            **({"output": str(self.output)} if self.output else {}),
            "criterion": self.criterion,
            "goal": landscape.goal,
            "best": _finite(best.item()),
            "haar": _finite(landscape.values.flat[0].item()),
            "angles": angles,
            "lowpass": lattice_filters(angles)[0].tolist(),
        }


def _finite(value: float) -> float | None:
    """JSON has no infinity, which is the bound where no margin exists."""
    return value if value < float("inf") else None


def _file_content(landscape: Any, ending: str) -> bytes:
    if ending == ".csv":
        return landscape.to_series().to_csv().encode()
    from dwsc import plot
    from dwsc.plot.drawing import rendered

    return rendered(partial(plot.landscape, landscape), (7.5, 6), kind=ending[1:])
