"""Selecting features from a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.base.options import argument, option, values_of
from dwsc.io.tables.settings import TableReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Reports, fit_once
from dwsc.validation.settings import SelectionSettings


@dataclass
class TableData(TableReading):
    table: Path = argument("TABLE")
    output: Path | None = option(
        None, "Write the model that is fitted to all rows.", flags=OUTPUT_FLAGS, metavar="MODEL"
    )


@dataclass
class Select(Reports, SelectionSettings, TableData):
    """Find the columns that tell classes apart, and measure the error by nested cross-validation.

    TABLE has a header and a sample a row, as .csv, .tsv (either may end in .gz), .xlsx or .parquet.
    """

    def run(self) -> dict:
        from dwsc.base.fingerprints import fingerprint
        from dwsc.io.tables.samples import read_labelled
        from dwsc.validation import TableClassifier

        classifier = TableClassifier(**values_of(SelectionSettings, self))
        inputs = [*filter(None, (self.table, self.labels))]
        classifier.estimator()  # options that do not apply are refused before a large table is read
        self.check_paths(inputs, [self.output])
        features, ids, labels, groups = read_labelled(self.table, self)
        assert labels is not None

        def fit() -> Any:
            classifier.fit(features, labels, groups).columns_["id"] = str(ids.name)
            return classifier

        if self.output:
            names = [*features, ids.name, labels.name]
            identity = fingerprint(classifier, names, features.to_numpy(), labels.tolist(), groups)
            model = fit_once(fit, self.output, identity, self.overwrite)
        else:
            model = fit()
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.tables import selection_parts

            write_report(self.report, f"Features of {self.table.name}", selection_parts(model))
        return {**({"output": str(self.output)} if self.output else {}), **model.describe()}
