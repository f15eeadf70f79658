"""The options of selecting features from a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from dwsc.base.options import check_options, option, seed_option
from dwsc.validation.methods import AUTO, TABLE_METHODS

TUNINGS = ("auto", "error", "balanced", "thesis")
_HELD_OUT = "[default: chosen by held-out error]"


@dataclass
class SelectionSettings:
    """The method, its fixed parameters, and how it is tuned and validated."""

    method: str = option(
        AUTO,
        f"One of {', '.join(TABLE_METHODS)}. auto chooses among linear and nonlinear selectors "
        "inside each fold.",
        choices=tuple(TABLE_METHODS),
        metavar="NAME",
    )
    folds: int = option(10, "Folds of the held-out error; 0 skips it.", between=(0, 10_000))
    permutations: int = option(
        0,
        "Repeat the whole validation on this many shuffles of the labels, for a p-value.",
        between=(0, 100_000),
    )
    C: float | None = option(None, f"Weight of the loss.  {_HELD_OUT}")
    D: float | None = option(None, f"Weight of the sparsity term of l2-l0 and l2-l1.  {_HELD_OUT}")
    sparsity: float | None = option(
        None,
        "Lambda of l1, fsv, quadratic-fsv, alignment and basis-pursuit.  "
        "[default: chosen; 0 for alignment]",
    )
    loss: str | None = option(
        None,
        "hinge or logistic for l2-l0 and l2-l1; uniform or balanced for the linear programs.",
        metavar="NAME",
    )
    kernel: str | None = option(
        None,
        "The kernel of alignment and ranking.  [default: gaussian]",
        choices=("gaussian", "chi2"),
    )
    degree: int | None = option(None, "Degree of the terms of basis-pursuit.", between=(1, 5))
    n_features: int | None = option(None, f"How many features ranking keeps.  {_HELD_OUT}")
    tuning: str = option(
        "auto",
        "What chooses parameters: the error, or the balanced error, in which all classes count "
        "alike. auto balances a named method if a class has under a third of the largest's rows. "
        "thesis counts errors on one random half.",
        choices=TUNINGS,
    )
    standardise: bool = option(
        True, "Scale each column inside each fold. Chi-squared kernels never do."
    )
    seed: int = seed_option()
    keep: Sequence[str] = option(
        (),
        "Columns that are features, although they look like a counter, an ID, a note or the label.",
        metavar="LIST",
    )

    def __post_init__(self) -> None:
        check_options(self)
