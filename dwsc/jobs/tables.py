"""Selecting features from a table."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dwsc.base.options import argument, option, values_of
from dwsc.io.tables.settings import TableReading
from dwsc.jobs.shared import OUTPUT_FLAGS, Reports, fit_once
from dwsc.validation.settings import SelectionSettings

if TYPE_CHECKING:
    from dwsc.io.tables.samples import Samples
    from dwsc.validation.screened import ScreenedTable


@dataclass
class TableData(TableReading):
    table: Path = argument("TABLE")
    output: Path | None = option(
        None, "Write the model that is fitted to all rows.", flags=OUTPUT_FLAGS, metavar="MODEL"
    )


@dataclass
class Select(Reports, SelectionSettings, TableData):
    """Find the columns that tell classes apart, and measure the error by nested cross-validation.

    TABLE has a header and a sample a row, as .csv, .tsv (either may end in .gz), .xlsx or
    .parquet. It may have gaps and text, and may come from dwsc measure.
    """

    def run(self) -> dict:
        from dwsc.io.tables.samples import read_labelled
        from dwsc.validation import TableClassifier
        from dwsc.validation.screened import screen

        classifier = TableClassifier(**values_of(SelectionSettings, self))
        inputs = [*filter(None, (self.table, self.labels))]
        classifier.estimator()  # options that do not apply are refused before a large table is read
        self.check_paths(inputs, [self.output])
        samples = read_labelled(self.table, self, self.keep)
        assert samples.labels is not None
        table = screen(
            samples.features,
            samples.labels,
            samples.groups,
            self.keep,
            samples.annotations,
            samples.id_column,
        )
        table = replace(table, left_out=samples.left_out | table.left_out)

        def fit() -> TableClassifier:
            classifier.fit_screened(table)
            classifier.columns_["id"] = str(samples.ids.name)
            return classifier

        if self.output:
            identity = self._identity(samples, table)
            model = fit_once(fit, self.output, identity, self.overwrite)
            model.left_out_ = table.left_out  # which can differ where the model does not
        else:
            model = fit()
        if self.report:
            from dwsc.report.page import write_report
            from dwsc.report.tables import selection_parts

            write_report(self.report, f"Features of {self.table.name}", selection_parts(model))
        written = {"output": str(self.output)} if self.output else {}
        return written | model.describe() | _left_out_rows(samples)

    def _identity(self, samples: "Samples", table: "ScreenedTable") -> str:
        """A fingerprint of all that the model depends on. `keep` counts through its effect."""
        from dwsc.base.fingerprints import fingerprint

        settings = values_of(SelectionSettings, self)
        del settings["keep"]
        if not self.permutations:  # so that the models of earlier releases are recognised
            del settings["permutations"]
        names = [*table.features, samples.ids.name, table.target]
        names += [values.tolist() for values in table.categories.values()]
        groups = table.groups.numbers if table.groups.by else None
        if samples.groups is not None and len(table.groups.by) == 1:
            groups = samples.groups.to_numpy().astype(str)
        labels = table.classes[table.y].tolist()
        return fingerprint(list(settings.values()), names, table.X, labels, groups)


def _left_out_rows(samples: "Samples") -> dict:
    """The rows that were not learned from. The model keeps no record of single rows."""
    records = [{"row": name, "reason": reason} for name, reason in samples.left_out_rows]
    return {"n_left_out_rows": len(records), "left_out_rows": records} if records else {}
