"""The estimator that each value of --method stands for."""

from importlib import import_module
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.options import flag_of

#: The package, the class, and the parameters that make it this method.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "l2-l0": ("selection", "L2L0SVC", {}),
    "l2-l1": ("selection", "L2L1SVC", {}),
    "l1": ("selection", "L1SVC", {}),
    "fsv": ("selection", "FSV", {}),
    "quadratic-fsv": ("selection", "QuadraticFSV", {}),
    "rlp": ("selection", "RLP", {}),
    "svm": ("svm", "KernelSVC", {"kernel": "linear"}),
    "gaussian-svm": ("svm", "KernelSVC", {"kernel": "gaussian"}),
    "chi2-svm": ("svm", "KernelSVC", {"kernel": "chi2"}),
    "alignment": ("selection", "AlignmentSelector", {}),
    "ranking": ("selection", "RankingSelector", {}),
    "basis-pursuit": ("selection", "BasisPursuitClassifier", {}),
}


def estimator_of(method: str, seed: int, **parameters: Any) -> Any:
    """Those of the `parameters` that are None keep the method's defaults."""
    package, name, fixed = METHODS[method]
    estimator = getattr(import_module(f"dwsc.{package}"), name)(**fixed)
    known, given = (
        estimator.get_params(),
        {key: value for key, value in parameters.items() if value is not None},
    )
    for key in given:
        if key not in known or key in fixed:
            raise InputError(f"{flag_of(key)} does not apply to --method {method}. Leave it out.")
    return estimator.set_params(
        **given, **({"random_state": seed} if "random_state" in known else {})
    )
