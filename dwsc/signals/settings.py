"""The options of the signal methods."""

from dataclasses import dataclass

from dwsc.base.options import check_options, option

CRITERIA = (
    "centre-distance",
    "fisher",
    "alignment",
    "margin",
    "radius-margin",
    "soft-radius-margin",
)


@dataclass
class NormSettings:
    """Which band norms the thesis's method takes."""

    levels: int | None = option(
        None, "Levels of the transform.  [default: by the signals' length]", between=(1, 20)
    )
    form: str = option(
        "decimated",
        "The transform whose band norms are taken.",
        choices=("decimated", "undecimated", "dual-tree"),
    )
    norm: str | float = option("weighted-l2", "The norm of a band: weighted-l2, l2, or lp as l1.")
    normalise: bool = option(
        True, "Give each signal zero mean and unit norm before its band norms are taken."
    )

    def __post_init__(self) -> None:
        check_options(self)


@dataclass
class CriterionSettings(NormSettings):
    """How the thesis's method judges a wavelet, and among which it looks."""

    criterion: str = option(
        "centre-distance", "How the separation of the classes is judged.", choices=CRITERIA
    )
    n_angles: int = option(
        2, "Free lattice angles; the filters have twice as many taps, and 2 more.", between=(1, 5)
    )
    resolution: int = option(128, "Points of the landscape along each angle.", between=(2, 4096))
    sigma: float | None = option(
        None,
        "Width of the Gaussian kernel.  [default: from the features' variance]",
        between=(1e-12, 1e12),
    )
