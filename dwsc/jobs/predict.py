"""Applying a model of tables or of signals."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dwsc.base.errors import InputError
from dwsc.base.options import argument, required, values_of
from dwsc.base.text import listed
from dwsc.io.signals.settings import RecordingSettings
from dwsc.io.tables.settings import TableLayout, TableReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Writes
from dwsc.jobs.signals import SignalData

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from dwsc.io.signals.collection import Signals
    from dwsc.io.signals.windows import Windows
    from dwsc.signals.inputs import SignalEstimator
    from dwsc.validation import TableClassifier

log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """What a model is applied to. Without `ids`, the rows are numbered, the empty ones too."""

    X: "pd.DataFrame | Signals"
    ids: "pd.DataFrame | None"
    labels: "np.ndarray | None"
    empty_rows: tuple[int, ...] = ()
    windows: "Windows | None" = None


@dataclass
class ModelAndOutput:
    model: Path = argument("MODEL")
    output: Path = required("The table to write.", flags=OUTPUT_FLAGS, metavar="CSV")


@dataclass
class Predict(Writes, TableLayout, SignalData, ModelAndOutput):
    """Classify the rows of a table, or signals, with a model from select or signals train.

    DATA is laid out as for training. A table needs only the selected columns, in any order.
    Recordings are cut as in training. If DATA has labels, the error and the AUC are given too.
    """

    def run(self) -> dict:
        from dwsc.engine.destinations import write_bytes
        from dwsc.io.tables.writing import csv_bytes
        from dwsc.models.file import load_model

        self.check_paths(self.inputs, [self.output])
        if self.output.suffix.lower() != ".csv":
            raise InputError(f"{self.output} would hold comma-separated text. End it in .csv.")
        model = load_model(self.model)
        rows = self._open_for(model)
        scores = model.decision_function(rows.X)
        predicted = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        probabilities = _probabilities(model, rows, scores)
        table = _table_of(rows, model.classes_, predicted, scores, probabilities)
        write_bytes(self.output, csv_bytes(table), self.overwrite)

        counts = {
            str(name): int((predicted == number).sum())
            for number, name in enumerate(model.classes_)
        }
        result = {"output": str(self.output), "rows": len(predicted), "predicted": counts}
        if rows.ids is None and rows.empty_rows:
            result["empty_rows"] = [place + 1 for place in rows.empty_rows]
        if rows.windows:
            result |= rows.windows.left_out_report()
        if rows.labels is not None:
            result |= self._error(rows, model.classes_, predicted, probabilities)
        return result

    def _open_for(self, model: object) -> Rows:
        from dwsc.signals.inputs import SignalEstimator
        from dwsc.validation import TableClassifier

        if isinstance(model, TableClassifier):
            return self._open_table(model)
        if isinstance(model, SignalEstimator) and hasattr(model, "decision_function"):
            return self._open_signals(model)
        raise InputError(
            f"{self.model} holds a {type(model).__name__}, not a model from select or signals "
            "train. Apply a Segmenter with dwsc segment, and others with dwsc.load_model."
        )

    def _open_table(self, model: "TableClassifier") -> Rows:
        from dwsc.io.tables.samples import read_features

        self._refuse_options(
            ["groups", "rate", "ndim", *values_of(RecordingSettings, self)], "tables"
        )
        settings = TableReading(
            target=self.target, id_column=self.id_column, features_in_rows=self.features_in_rows
        )
        known = [*model.features_, *(model.left_out_ or ())]
        samples = read_features(self.data, model.selected_, settings, model.columns_, known)
        ids = None if samples.id_column is None else samples.ids.to_frame()
        labels = None if samples.labels is None else samples.labels.to_numpy()
        return Rows(samples.features, ids, labels, samples.empty_rows)

    def _open_signals(self, model: "SignalEstimator") -> Rows:
        import pandas as pd

        self._refuse_options(["features_in_rows"], "signals")
        signals = self.open(model)
        self.check_paths(signals.files, [self.output])
        if windows := signals.windows:
            # As text, since the six digits of other numbers would not tell late windows apart.
            times = {name: at.round(6).astype(str) for name, at in windows.times().items()}
            places = pd.DataFrame({"recording": windows.recordings, **times})
            return Rows(signals, places, signals.labels, windows=windows)
        ids = None if signals.ids is None else pd.DataFrame({"id": signals.ids})
        return Rows(signals, ids, signals.labels, signals.table.empty_rows)

    def _refuse_options(self, names: list[str], kind: str) -> None:
        for name in names:
            if getattr(self, name):
                raise InputError(
                    f"`{name}` does not apply to {self.model}, a model of {kind}. Leave it out."
                )

    def _error(
        self,
        rows: Rows,
        classes: "np.ndarray",
        predicted: "np.ndarray",
        probabilities: "np.ndarray | None",
    ) -> dict[str, Any]:
        """The error on the rows that have a label, unless the labels are of other classes."""
        import numpy as np

        from dwsc.io.tables.targets import as_labels, class_numbers, is_unlabelled
        from dwsc.validation.figures import auc_of, error_interval

        labels = as_labels(np.asarray(rows.labels))
        labelled = ~is_unlabelled(labels)
        if not labelled.any():
            return {}
        truth = class_numbers(labels[labelled], classes)
        if unknown := np.unique(labels[labelled][truth < 0]).tolist():
            log.warning(
                "%s has labels that the model does not know, so no error is given: %s. "
                "Its classes are %s.",
                self.data,
                listed(unknown),
                listed(classes),
            )
            return {"unknown_labels": unknown}
        wrong = truth != predicted[labelled]
        figures: dict[str, Any] = {"error": float(wrong.mean())}
        if not rows.windows:  # which are not independent of their neighbours
            figures["error_interval"] = error_interval(wrong)
        if probabilities is not None and np.ptp(truth):
            figures["auc"] = auc_of(probabilities[labelled], truth)
        return figures if labelled.all() else figures | {"labelled_rows": int(labelled.sum())}


def _probabilities(model: Any, rows: Rows, scores: "np.ndarray") -> "np.ndarray | None":
    """(rows, classes), unless the model has no calibration. Signals are not read a second time."""
    if not hasattr(model, "predict_proba"):
        return None
    if hasattr(model, "probabilities_of"):
        return model.probabilities_of(scores)
    return model.predict_proba(rows.X)


def _table_of(
    rows: Rows,
    classes: "np.ndarray",
    predicted: "np.ndarray",
    scores: "np.ndarray",
    probabilities: "np.ndarray | None",
) -> "pd.DataFrame":
    """Each row's ID or number, its prediction, its scores and any probabilities."""
    import pandas as pd

    names = ["score"] if scores.ndim == 1 else [f"score_{name}" for name in classes]
    table = pd.DataFrame(scores, columns=names)
    table.insert(0, "prediction", classes[predicted].astype(str))
    if probabilities is not None:
        table[[f"probability_{name}" for name in classes]] = probabilities
    if rows.ids is not None:
        return pd.concat([rows.ids.reset_index(drop=True), table], axis=1)
    # Only its place ties a prediction to its row, so an empty row keeps its place.
    places = pd.RangeIndex(len(table) + len(rows.empty_rows))
    table = table.set_axis(places.delete(list(rows.empty_rows))).reindex(places)
    table.insert(0, "row", places + 1)
    return table
