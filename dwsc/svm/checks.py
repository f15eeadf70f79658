"""Refusing parameters and sizes, in the same words everywhere."""

from collections.abc import Collection
from typing import Any

import numpy as np

from dwsc.errors import InputError

SOLVERS = ("tuned", "cvxpy")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, but is {value!r}")


def check_positive(name: str, value: float, infinite: bool = False) -> None:
    if not (value > 0 and (infinite or value < np.inf)):
        raise InputError(f"{name} must be positive{'' if infinite else ' and finite'}, but is {value}")


def check_sparsity(value: float) -> None:
    if not 0 <= value < 1:
        raise InputError(f"sparsity must be at least 0 and below 1, but is {value}")


def check_size(method: str, size: int, limit: int, unit: str, alternative: str) -> None:
    if size > limit:
        raise InputError(f"{method} takes at most {limit:,} {unit}, but got {size:,}. {alternative}.")
