"""Refusing parameters, sizes and newer formats, in the same words everywhere."""

import math
from collections.abc import Collection

from dwsc.base.errors import InputError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(choices)}.")


def check_between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} is {value}; it must be from {low} to {high}.")


def check_solver(solver: str) -> None:
    check_choice("`solver`", solver, ("tuned", "cvxpy"))


def check_positive(name: str, value: float, infinite: bool = False) -> None:
    if not (value > 0 and (infinite or value < math.inf)):
        wanted = "positive" if infinite else "positive and finite"
        raise InputError(f"{name} is {value}; it must be {wanted}.")


def check_count(name: str, value: float) -> None:
    if not 1 <= value < math.inf:
        raise InputError(f"{name} is {value}; it must be at least 1 and finite.")


def check_sparsity(value: float) -> None:
    if not 0 <= value < 1:
        raise InputError(f"`sparsity` is {value}; it must be at least 0 and below 1.")


def check_size(method: str, size: int, limit: int, unit: str, alternative: str) -> None:
    if size > limit:
        raise InputError(
            f"{method} takes at most {limit:,} {unit}, but got {size:,}. {alternative}."
        )


def check_format(path: object, kind: str, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(f"{path} has {kind} format {found}, from a newer dwsc. Upgrade dwsc.")
