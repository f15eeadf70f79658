"""Following the basis-pursuit solution from knot to knot as lambda falls.

Z has a row t_i (1, phi_i) for each sample, so that the residuals are r = 1 - Z beta, with the intercept first in beta.
Between knots the active terms A, their signs s and the samples S with r > 0 stay the same, and

    H beta_A = Z_SA' 1 - lambda s,      H = Z_SA' Z_SA,      q = Z_S' r_S

A knot is where an inactive |q_j| reaches lambda, an active weight reaches 0, or a residual changes sign.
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

# Rates that are this small, in relative terms, are rounding. Heeding them would let H become singular.
STILL = 1e-9
NO_WEIGHT = 1e-12
NOTHING, TERM_ENTERS, TERM_LEAVES = range(3)


class State(NamedTuple):
    """Indices i and j run over samples and terms; a runs over the active terms, of which the intercept is the first."""

    active: np.ndarray  # (a,): the j of each
    n_active: np.ndarray  # (1,): an array, so that kernels can change it
    signs: np.ndarray  # (j,): s, and 0 for the intercept and inactive terms
    short: np.ndarray  # (i,): which samples are in S
    sums: np.ndarray  # (j,): Z_S' 1
    cross: np.ndarray  # (a, j): Z_SA' Z_S
    factor: np.ndarray  # (a, a): of H
    lengths: np.ndarray  # (i,): |z_i|, in units of the terms' spreads
    spreads: np.ndarray  # (j,)
    safe_until: np.ndarray  # (i,): how far beta must have travelled before r_i can change sign
    travelled: np.ndarray  # (1,)


def initial_state(Z: np.ndarray) -> State:
    """The intercept alone, which is optimal for a large lambda."""
    (n, m), room = Z.shape, min(Z.shape) + 1
    spreads = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n)
    spreads[spreads == 0] = 1
    state = State(
        active=np.zeros(room, np.int64),
        n_active=np.zeros(1, np.int64),
        signs=np.zeros(m),
        short=np.ones(n, bool),
        sums=Z.sum(axis=0),
        cross=np.zeros((room, m)),
        factor=np.zeros((room, room)),
        lengths=np.sqrt(np.einsum("ij,ij,j->i", Z, Z, spreads**-2)),
        spreads=spreads,
        safe_until=np.zeros(n),
        travelled=np.zeros(1),
    )
    activate(Z, state, 0, 0.0)
    return state


@kernel
def next_knot(Z: np.ndarray, state: State, lam: float, floor: float, beta: np.ndarray) -> float:
    """Lower lambda to the next knot, but not below `floor`, and pass it. Writes the knot's `beta`; returns lambda."""
    rates, pulls, pull_rates = segment(state, lam, beta)
    speed = np.sqrt(dot(rates * state.spreads, rates * state.spreads))
    step, event, index, sign = lam - floor, NOTHING, 0, 0.0
    for j in range(1, len(beta)):
        if state.signs[j] != 0:
            if (
                -state.signs[j] * rates[j] * state.spreads[j] > STILL * speed
                and -beta[j] / rates[j] < step
            ):
                step, event, index = max(-beta[j] / rates[j], 0), TERM_LEAVES, j
            continue
        for side in (-1.0, 1.0):
            closing, distance = 1 - side * pull_rates[j], lam - side * pulls[j]
            if (
                closing > STILL
                and distance < step * closing
                and state.n_active[0] < len(state.active)
            ):
                step, event, index, sign = max(distance / closing, 0), TERM_ENTERS, j, side
    step, sample = first_crossing(Z, state, beta, rates, speed, step)

    add_scaled(beta, step, rates)
    state.travelled[0] += step * speed
    for j in range(1, len(beta)):
        # After a tie, a term can be active with a weight that is only rounding.
        if state.signs[j] * beta[j] * state.spreads[j] < NO_WEIGHT:
            beta[j] = 0
    if sample >= 0:
        move_sample(Z, state, sample)
    elif event == TERM_ENTERS:
        activate(Z, state, index, sign)
    elif event == TERM_LEAVES:
        beta[index] = 0
        deactivate(state, index)
    else:
        return floor
    return lam - step


@kernel
def segment(
    state: State, lam: float, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve for `beta` afresh, so that errors do not pile up. Returns its rate as lambda falls, q, and q's decline."""
    size = state.n_active[0]
    weights, weight_rates = np.zeros(size), np.zeros(size)
    for a in range(size):
        weight_rates[a] = state.signs[state.active[a]]
        weights[a] = state.sums[state.active[a]] - lam * weight_rates[a]
    for vector in (weights, weight_rates):
        solve_lower(state.factor, vector)
        solve_upper(state.factor, vector)
    rates, pulls, pull_rates = np.zeros(len(beta)), state.sums.copy(), np.zeros(len(beta))
    beta[:] = 0
    for a in range(size):
        beta[state.active[a]], rates[state.active[a]] = weights[a], weight_rates[a]
        add_scaled(pulls, -weights[a], state.cross[a])
        add_scaled(pull_rates, weight_rates[a], state.cross[a])
    return rates, pulls, pull_rates


@kernel
def first_crossing(
    Z: np.ndarray, state: State, beta: np.ndarray, rates: np.ndarray, speed: float, step: float
) -> tuple[float, int]:
    """The first residual to change sign within `step`, or -1. Samples too far from their margin are not read."""
    first, travelled, safe_until = -1, state.travelled[0], state.safe_until
    for i in range(len(Z)):
        if safe_until[i] > travelled + step * speed:
            continue
        side = 1.0 if state.short[i] else -1.0
        distance, closing = max(side * (1 - dot(Z[i], beta)), 0), side * dot(Z[i], rates)
        safe_until[i] = travelled + distance / state.lengths[i]
        if closing > STILL * speed * state.lengths[i] and distance < step * closing:
            step, first = distance / closing, i
    return step, first


@kernel
def move_sample(Z: np.ndarray, state: State, i: int) -> None:
    """Take sample i out of S, or into it."""
    sign = -1.0 if state.short[i] else 1.0
    state.short[i] = not state.short[i]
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
    a = state.n_active[0]
    state.active[a], state.signs[j], state.n_active[0] = j, sign, a + 1
    state.cross[a] = 0
    for i in range(len(Z)):
        if state.short[i]:
            add_scaled(state.cross[a], Z[i, j], Z[i])
    factor_term(state, a)


@kernel
def deactivate(state: State, j: int) -> None:
    size, position = state.n_active[0], 0
    while state.active[position] != j:
        position += 1
    delete_row(state.factor, size, position)
    for a in range(position, size - 1):
        state.active[a], state.cross[a] = state.active[a + 1], 0
        add_scaled(state.cross[a], 1.0, state.cross[a + 1])
    state.signs[j], state.n_active[0] = 0, size - 1


@kernel
def factor_term(state: State, a: int) -> None:
    """Extend the factor of the first a active terms by the next."""
    row = np.zeros(a + 1)
    for other in range(a + 1):
        row[other] = state.cross[a, state.active[other]]
    append_row(state.factor, row)
