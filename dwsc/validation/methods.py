"""The estimator that each value of `method` stands for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dwsc.base.errors import InputError

if TYPE_CHECKING:
    from dwsc.estimators.base import Classifier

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
AUTO = "auto"
#: Those of `dwsc select`, which can also choose among them.
TABLE_METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    AUTO: ("selection", "AutoSelector", {}),
    **METHODS,
}


def estimator_of(method: str, seed: int, **parameters: Any) -> "Classifier":
    """An unfitted estimator. Those of the `parameters` that are None keep its defaults."""
    package, class_name, fixed = TABLE_METHODS[method]
    estimator = getattr(import_module(f"dwsc.{package}"), class_name)(**fixed)
    known = estimator.get_params()
    given = {name: value for name, value in parameters.items() if value is not None}
    for name in given:
        if method == AUTO:
            raise InputError(
                f"`{name}` does not apply to `method='auto'`, which chooses all parameters. "
                "Name the method that it is for, such as `method='l2-l0'`, or leave it out."
            )
        if name not in known or name in fixed:
            raise InputError(f"`{name}` does not apply to `method='{method}'`. Leave it out.")
    if "random_state" in known:
        given["random_state"] = seed
    return estimator.set_params(**given)
