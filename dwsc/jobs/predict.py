"""Applying a model of tables or of signals."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import argument, required
from dwsc.io.tables.settings import TableLayout, TableReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Writes
from dwsc.jobs.signals import SignalData


@dataclass
class ModelAndOutput:
    model: Path = argument("MODEL")
    output: Path = required("The table to write.", flags=OUTPUT_FLAGS, metavar="CSV")


@dataclass
class Predict(Writes, TableLayout, SignalData, ModelAndOutput):
    """Classify the rows of a table, or signals, with a model from select or signals train.

    DATA is laid out as for training. A table needs only the selected columns, in any order. If DATA has labels, the
    error is given too.
    """

    def run(self) -> dict:
        import numpy as np
        import pandas as pd

        from dwsc.engine.destinations import write_bytes
        from dwsc.io.tables.delimited import csv_bytes
        from dwsc.models.file import load_model

        self.check_paths(self.inputs, [self.output])
        if self.output.suffix.lower() != ".csv":
            raise InputError(f"{self.output} would hold comma-separated text. End it in .csv.")
        model = load_model(self.model)
        X, id_name, ids, labels = self._open_for(model)
        scores = model.decision_function(X)
        if scores.ndim == 1:
            predicted, columns = model.classes_[(scores > 0).astype(int)], {"score": scores}
        else:
            predicted = model.classes_[scores.argmax(axis=1)]
            columns = {
                f"score_{name}": column
                for name, column in zip(model.classes_, scores.T, strict=True)
            }
        table = pd.DataFrame({"prediction": predicted, **columns})
        table.insert(0, id_name, ids, allow_duplicates=True)
        write_bytes(self.output, csv_bytes(table), self.overwrite)
        result = {
            "output": str(self.output),
            "rows": len(table),
            "predicted": {str(name): int(np.sum(predicted == name)) for name in model.classes_},
        }
        if labels is None:
            return result
        return result | {"error": float(np.mean(predicted.astype(str) != np.asarray(labels, str)))}

    def _open_for(self, model: Any) -> tuple[Any, str, Any, Any]:
        """What the model takes as X, the name of its IDs, those IDs, and any labels."""
        from dwsc.io.tables.samples import read_features
        from dwsc.signals.inputs import SignalEstimator
        from dwsc.validation import TableClassifier

        if isinstance(model, TableClassifier):
            settings = TableReading(
                target=self.target, id_column=self.id_column, features_in_rows=self.features_in_rows
            )
            features, ids, labels, _ = read_features(
                self.data, model.selected_, settings, model.columns_
            )
            return features, str(ids.name), ids, labels
        if isinstance(model, SignalEstimator) and hasattr(model, "decision_function"):
            signals = self.open(model.shape_)
            return signals, "row" if signals.ids is None else "id", signals.names, signals.labels
        raise InputError(
            f"{self.model} holds a {type(model).__name__}, not a model from select or signals train. "
            "Apply a Segmenter with dwsc segment, and others with dwsc.load_model."
        )
