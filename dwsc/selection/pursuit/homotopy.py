"""Following the basis-pursuit solution from knot to knot as lambda falls.

Z has a row t_i (1, phi_i) for each sample, so that the residuals are r = 1 - Z beta, with the
intercept first in beta. Between knots the active terms A, their signs s and the samples S with
r > 0 stay the same. With the correlations q,

    H beta_A = Z_SA' 1 - lambda s,      H = Z_SA' Z_SA,      q = Z_S' r_S

A knot is where an inactive |q_j| reaches lambda, an active weight reaches 0, or a residual changes
sign. Rates and steps are in units of the fall of lambda.
"""

from typing import NamedTuple

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.estimators.linear_algebra import (
    add_outer,
    add_scaled,
    append_row,
    delete_row,
    dot,
    solve_lower,
    solve_upper,
)

# Relative rates that are this small are rounding. Heeding them would let H become singular.
LEAST_RATE = 1e-9
NEGLIGIBLE_WEIGHT = 1e-12


class State(NamedTuple):
    """Indices i and j run over samples and terms, and a over the active terms, intercept first."""

    active: np.ndarray  # (a,): the j of each
    n_active: np.ndarray  # (1,): an array, so that kernels can change it
    signs: np.ndarray  # (j,): s, and 0 for the intercept and inactive terms
    has_loss: np.ndarray  # (i,): which samples are in S
    sums: np.ndarray  # (j,): Z_S' 1
    cross: np.ndarray  # (a, j): Z_SA' Z_S
    factor: np.ndarray  # (a, a): of H
    spreads: np.ndarray  # (j,): the root mean square of each term
    row_norms: np.ndarray  # (i,): |z_i|, in units of the spreads
    travelled: np.ndarray  # (1,): the length of beta's path so far
    safe_until: np.ndarray  # (i,): how far beta must have travelled before r_i can change sign


def initial_state(Z: np.ndarray) -> State:
    """The intercept alone, which is optimal for a large lambda."""
    n, n_terms = Z.shape
    capacity = min(n, n_terms) + 1
    spreads = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n)
    spreads[spreads == 0] = 1
    state = State(
        active=np.zeros(capacity, np.int64),
        n_active=np.zeros(1, np.int64),
        signs=np.zeros(n_terms),
        has_loss=np.ones(n, bool),
        sums=Z.sum(axis=0),
        cross=np.zeros((capacity, n_terms)),
        factor=np.zeros((capacity, capacity)),
        spreads=spreads,
        row_norms=np.sqrt(np.einsum("ij,ij,j->i", Z, Z, spreads**-2)),
        travelled=np.zeros(1),
        safe_until=np.zeros(n),
    )
    activate(Z, state, 0, 0.0)
    return state


@kernel
def next_knot(Z: np.ndarray, state: State, lam: float, floor: float, beta: np.ndarray) -> float:
    """Lower lambda to the next knot, but not below `floor`, and move the state past that knot.

    Writes the knot's `beta`, and returns its lambda.
    """
    rates, correlations, declines = solve_segment(state, lam, beta)
    scaled_rates = rates * state.spreads
    speed = np.sqrt(dot(scaled_rates, scaled_rates))
    step, term, sign = first_term_change(
        state, lam, beta, rates, correlations, declines, speed, lam - floor
    )
    step, sample = first_crossing(Z, state, beta, rates, speed, step)

    add_scaled(beta, step, rates)
    state.travelled[0] += step * speed
    for j in range(1, len(beta)):
        # After a tie, a term can be active with a weight that is only rounding.
        if state.signs[j] * beta[j] * state.spreads[j] < NEGLIGIBLE_WEIGHT:
            beta[j] = 0
    if sample >= 0:
        toggle_sample(Z, state, sample)
    elif term < 0:
        return floor
    elif sign != 0:
        activate(Z, state, term, sign)
    else:
        beta[term] = 0
        deactivate(state, term)
    return lam - step


@kernel
def solve_segment(
    state: State, lam: float, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for `beta` afresh, so that errors do not pile up.

    Returns its rates, the correlations q, and the rates at which those decline.
    """
    size = state.n_active[0]
    weights = np.zeros(size)
    weight_rates = np.zeros(size)
    for a in range(size):
        weight_rates[a] = state.signs[state.active[a]]
        weights[a] = state.sums[state.active[a]] - lam * weight_rates[a]
    for vector in (weights, weight_rates):
        solve_lower(state.factor, vector)
        solve_upper(state.factor, vector)

    beta[:] = 0
    rates = np.zeros(len(beta))
    correlations = state.sums.copy()
    declines = np.zeros(len(beta))
    for a in range(size):
        beta[state.active[a]] = weights[a]
        rates[state.active[a]] = weight_rates[a]
        add_scaled(correlations, -weights[a], state.cross[a])
        add_scaled(declines, weight_rates[a], state.cross[a])
    return rates, correlations, declines


@kernel
def first_term_change(
    state: State,
    lam: float,
    beta: np.ndarray,
    rates: np.ndarray,
    correlations: np.ndarray,
    declines: np.ndarray,
    speed: float,
    step: float,
) -> tuple[float, int, float]:
    """The first term to enter or leave within `step`: (step, term, its new sign).

    The term is -1 if there is none.
    """
    has_room = state.n_active[0] < len(state.active)
    term = -1
    new_sign = 0.0
    for j in range(1, len(beta)):
        if state.signs[j] != 0:
            shrinks = -state.signs[j] * rates[j] * state.spreads[j] > LEAST_RATE * speed
            if shrinks and -beta[j] / rates[j] < step:
                step = max(-beta[j] / rates[j], 0)
                term = j
                new_sign = 0.0
        elif has_room:
            for sign in (-1.0, 1.0):
                distance = lam - sign * correlations[j]
                closing_rate = 1 - sign * declines[j]
                if closing_rate > LEAST_RATE and distance < step * closing_rate:
                    step = max(distance / closing_rate, 0)
                    term = j
                    new_sign = sign
    return step, term, new_sign


@kernel
def first_crossing(
    Z: np.ndarray, state: State, beta: np.ndarray, rates: np.ndarray, speed: float, step: float
) -> tuple[float, int]:
    """The first residual to change sign within `step`: (step, sample), with -1 for none.

    Samples that are too far from their margin are not read.
    """
    travelled = state.travelled[0]
    safe_until = state.safe_until
    sample = -1
    for i in range(len(Z)):
        if safe_until[i] > travelled + step * speed:
            continue
        side = 1.0 if state.has_loss[i] else -1.0
        distance = max(side * (1 - dot(Z[i], beta)), 0)
        closing_rate = side * dot(Z[i], rates)
        safe_until[i] = travelled + distance / state.row_norms[i]
        is_closing = closing_rate > LEAST_RATE * speed * state.row_norms[i]
        if is_closing and distance < step * closing_rate:
            step = distance / closing_rate
            sample = i
    return step, sample


@kernel
def toggle_sample(Z: np.ndarray, state: State, i: int) -> None:
    """Take sample i out of S, or into it."""
    sign = -1.0 if state.has_loss[i] else 1.0
    state.has_loss[i] = not state.has_loss[i]
    add_scaled(state.sums, sign, Z[i])
    values = np.zeros(state.n_active[0])
    for a in range(len(values)):
        values[a] = Z[i, state.active[a]]
        add_scaled(state.cross[a], sign * values[a], Z[i])
    if not add_outer(state.factor, values, sign):
        for a in range(len(values)):
            factor_term(state, a)


@kernel
def activate(Z: np.ndarray, state: State, j: int, sign: float) -> None:
    """Add term j to A."""
    a = state.n_active[0]
    state.active[a] = j
    state.signs[j] = sign
    state.n_active[0] += 1
    state.cross[a] = 0
    for i in range(len(Z)):
        if state.has_loss[i]:
            add_scaled(state.cross[a], Z[i, j], Z[i])
    factor_term(state, a)


@kernel
def deactivate(state: State, j: int) -> None:
    """Remove term j from A."""
    size = state.n_active[0]
    position = 0
    while state.active[position] != j:
        position += 1
    delete_row(state.factor, size, position)
    for a in range(position, size - 1):
        state.active[a] = state.active[a + 1]
        # This copies the next row, and compiles far faster than assigning one array to another.
        state.cross[a] = 0
        add_scaled(state.cross[a], 1.0, state.cross[a + 1])
    state.signs[j] = 0
    state.n_active[0] -= 1


@kernel
def factor_term(state: State, a: int) -> None:
    """Extend the factor of the first a active terms by the next."""
    row = np.zeros(a + 1)
    for other in range(a + 1):
        row[other] = state.cross[a, state.active[other]]
    append_row(state.factor, row)
