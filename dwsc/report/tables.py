"""What the report of a selection shows."""

from collections.abc import Iterator
from functools import partial

from dwsc import plot
from dwsc.base.summaries import html_of
from dwsc.report.page import heading, paragraph, picture
from dwsc.validation.classifier import TableClassifier

_SHOWN_FEATURES = 30


def selection_parts(model: TableClassifier) -> Iterator[str]:
    """The HTML of the report, piece by piece."""
    result = model.validation
    description = model.describe()
    yield html_of(description)
    if "true_positive_rate" in result:
        yield heading("How well the held-out rows were told apart")
        yield picture("ROC curves", partial(plot.roc_curves, result), (5, 5))
        yield picture("Probabilities that came true", partial(plot.reliability, result), (5, 5))
    if "selection_frequency" in result:
        yield heading("How steadily features were selected")
        yield paragraph(
            "Columns that carry the same information can take turns, and then each has a low share."
        )
        draw = partial(plot.selection_frequency, result, _SHOWN_FEATURES)
        yield picture("Share of folds by feature", draw, (8, 5))
    if "inner_error" in result:
        yield heading("The choice of parameters")
        yield paragraph(
            "These errors made the choice, so the least of them flatters. "
            "Quote the held-out error above."
        )
        has_two_parameters = result["inner_error"].ndim > 2
        size = (8, 5 if has_two_parameters else 2.4)
        yield picture("Inner error by parameter", partial(plot.validation_grid, result), size)
    yield heading("All selected features")
    if model.selected_:
        yield html_of({"features": description["by_feature"]})
    else:
        yield paragraph("None: the model always gives the same class.")
