"""What the report of a selection shows."""

from collections.abc import Iterator
from functools import partial

from dwsc import plot
from dwsc.base.summaries import html_of
from dwsc.plot.drawing import rendered
from dwsc.report.page import heading, paragraph, picture
from dwsc.validation.classifier import TableClassifier


def selection_parts(model: TableClassifier) -> Iterator[str]:
    result = model.validation
    yield html_of(model.describe())
    if "selection_frequency" in result:
        yield heading("How steadily features were selected")
        yield paragraph(
            "Columns that carry the same information can take turns, and then each has a low share."
        )
        yield picture(
            rendered(partial(plot.selection_frequency, result, 30), (8, 5)),
            "Share of folds by feature",
        )
    if "inner_error" in result:
        yield heading("The choice of parameters")
        yield paragraph(
            "These errors made the choice, so the least of them flatters. Quote the held-out error above."
        )
        size = 8, 5 if result["inner_error"].ndim > 2 else 2.4
        yield picture(
            rendered(partial(plot.validation_grid, result), size), "Inner error by parameter"
        )
    yield heading("All selected features")
    yield paragraph(", ".join(model.selected_) or "None: the model always gives the same class.")
